"""The command line. Nothing but click is loaded until a command runs."""

from covary.cli.commands import main

__all__ = ["main"]
