"""How the program starts, and how a command shows its help and its errors."""

import atexit
import gc
import re
import sys
from typing import Any

import click

import covary as cv
from covary.cli.advice import with_flags
from covary.cli.options import DRAWS, FURTHER, OUTPUT, READING
from covary.display.tables import printable

COUNT = re.compile(r"-?\d[\d_,.]*(e\d+)?")


class Program(click.Group):
    def __call__(self, *args: Any, **settings: Any) -> Any:
        """The garbage collector would spend a fifth of a short run on the modules, as they load and again at exit."""
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        return super().__call__(*args, **settings)


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section in ("Options", FURTHER, OUTPUT, READING):
            options = [
                option
                for option in self.get_params(ctx)
                if isinstance(option, click.Option) and getattr(option, "section", "Options") == section
            ]
            if rows := [row for option in options if (row := option.get_help_record(ctx))]:
                with formatter.section(section):
                    formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The N of `--bootstrap [N]` is optional. Where it is left out, click would take the next word for it."""
        words = [
            f"{word}={DRAWS}" if word in ("--bootstrap", "--permutation") and not COUNT.fullmatch(following) else word
            for word, following in zip(args, [*args[1:], ""], strict=False)
        ]
        return super().parse_args(ctx, words)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (click.ClickException, BrokenPipeError):
            raise
        except (cv.DataError, ImportError, OSError) as error:
            message = with_flags(str(error))
        except MemoryError:
            message = "There is not enough memory for this analysis."
        except Exception as error:
            message = f"covary failed in a way that it should not ({type(error).__name__}: {error}). Please report it."
        raise click.ClickException(printable(message))
