"""The library's advice, with the running command's flags in place of Python's keywords.

A message puts Python code in backticks. Only that code is read here, and never the words around it.
"""

import ast
import re

import click

CALL_OR_KEYWORD = re.compile(r"`(\w+(?:\(\)|=[^`]*))`")
FILE_OPTION = re.compile(r"`cv\.File\(path, .*?\)` or (?P<flag>`--)")  # as `covary.files.options.option` writes it
OPTION_OF_METHOD = {"tidy": "csv", "check": "check", "bootstrap": "bootstrap", "permutation_test": "permutation"}


def with_flags(text: str) -> str:
    """`se="HC3"` becomes `--se HC3`, and `check()` becomes `--check`. Code that has no flag is left as it is."""
    command = click.get_current_context().command
    flags = {option.name: option.opts[0] for option in command.params if isinstance(option, click.Option)}

    def replacement(found: re.Match[str]) -> str:
        name, argument = _option_of(found[1])
        if name is None or name not in flags:
            return found[0]
        return f"`{flags[name]} {argument}`" if argument else f"`{flags[name]}`"

    return CALL_OR_KEYWORD.sub(replacement, FILE_OPTION.sub(r"\g<flag>", text))


def _option_of(code: str) -> tuple[str | None, str]:
    """The name of the option that does what the code does, if there can be one, and its argument."""
    name, is_keyword, literal = code.partition("=")
    if not is_keyword:
        return OPTION_OF_METHOD.get(code.removesuffix("()")), ""
    if literal in ("", "True"):
        return name, ""
    try:
        value = ast.literal_eval(literal)
    except (SyntaxError, ValueError):
        return None, ""
    return (name, value) if isinstance(value, str) else (None, "")
