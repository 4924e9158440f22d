"""The library advises in Python's terms. These rewrite its advice as the running command's options."""

import re

import click

KEYWORD = r"""\b(\w+)=(True|"[\w-]+"|'[\w-]+'|(?=`))"""
METHODS = {"tidy": "csv", "check": "check", "bootstrap": "bootstrap", "permutation_test": "permutation"}


def with_flags(text: str, is_output: bool = False) -> str:
    """Output also holds names and levels, so in it only what stands in backticks is rewritten."""
    command = click.get_current_context().command
    flags = {option.name: option.opts[0] for option in command.params if isinstance(option, click.Option)}

    def for_keyword(found: re.Match[str]) -> str:
        name = found[1]
        value = found[2].strip("'\"")
        return found[0] if name not in flags else f"`{flags[name]}{'' if value in ('', 'True') else ' ' + value}`"

    def for_method(found: re.Match[str]) -> str:
        return f"`{flags[name]}`" if (name := METHODS.get(found[1])) in flags else found[0]

    text = re.sub(r"`cv\.File\(path, .*?\)` or (?=`--)", "", text)
    text = re.sub(f"`{KEYWORD}`" if is_output else f"`?{KEYWORD}`?", for_keyword, text)
    return re.sub(r"`(\w+)\(\)`", for_method, text)
