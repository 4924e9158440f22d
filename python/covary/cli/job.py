"""What every command does around its fit: open the files, add the further analyses, and write the output."""

import json
import os
import sys
from dataclasses import fields
from typing import Any

import click

from covary.cli.advice import with_flags
from covary.cli.options import DRAWS
from covary.extras import require

ANALYSES = ("check", "bootstrap", "permutation")
FORMATS = ("report", "json", "csv")
FOR_FINISH = (*ANALYSES, *FORMATS, "bca", "seed", "plot", "plot_of", "html")
DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


class Job:
    """Sorts the options given into `data`, the `model`'s keywords, and those for `finish`."""

    def __init__(self, options: dict[str, Any]) -> None:
        from covary.files import File

        given = {
            name: value for name, value in options.items() if value is not None and value is not False and value != ()
        }
        paths = given.pop("files")
        reading = {field.name: given.pop(field.name) for field in fields(File) if field.name in given}
        self._asked = {name: given.pop(name) for name in FOR_FINISH if name in given}
        self.model = given
        if len(given.get("by", ())) == 1:
            given["by"] = given["by"][0]
        if "delimiter" in reading:
            reading["delimiter"] = DELIMITERS.get(reading["delimiter"], reading["delimiter"])
        if "-" in paths and len(paths) > 1:
            raise click.UsageError("Give either - for standard input or files, not both.")
        if "-" in paths and sys.stdin is None:
            raise click.UsageError("Standard input is closed.")
        self._check_options(paths)
        self.data = File(sys.stdin.buffer if "-" in paths else list(paths), **reading)

    def _check_options(self, paths: tuple[str, ...]) -> None:
        """Before a row is read, refuses options that conflict, and adds those that others imply."""
        asked = self._asked
        if len(formats := [f"--{name}" for name in FORMATS if name in asked]) > 1:
            raise click.UsageError(f"Choose one of {' and '.join(formats)}.")
        if "plot_of" in asked and "plot" not in asked:
            raise click.UsageError("--plot-of needs --plot FILE.")
        if (subject := asked.get("plot_of", "fit")) != "fit":
            asked.setdefault(subject, True if subject == "check" else DRAWS)
        if "bca" in asked:
            asked.setdefault("bootstrap", DRAWS)
        if "by" in self.model and (further := [name for name in ANALYSES if name in asked]):
            raise click.UsageError(f"--{further[0]} applies to one fit, so it cannot go with --by.")
        for name in asked.keys() & {"plot", "html"}:
            if asked[name].exists() and any(os.path.exists(path) and asked[name].samefile(path) for path in paths):
                raise click.UsageError(f"--{name} would overwrite the data in {asked[name]}.")
            require("matplotlib", "plot").use("agg")

    def finish(self, fit: Any) -> None:
        asked = self._asked
        results = self._analyse(fit)
        if "plot" in asked:
            results[asked.get("plot_of", "fit")].plot().savefig(asked["plot"], dpi=200)
        if "html" in asked:
            from covary.models.result import view_of
            from covary.present.page import write_page

            sections = [view_of(results[name]) for name in ("bootstrap", "permutation") if name in results]
            write_page(view_of(fit), asked["html"], sections)
        further = {name: result for name, result in results.items() if name != "fit"}
        if "json" in asked:
            whole = fit.to_dict() | {name: result.to_dict() for name, result in further.items()}
            click.echo(json.dumps(whole, indent=2, allow_nan=False))
        elif "csv" in asked:
            from covary.cli.spreadsheet import as_csv

            click.echo(as_csv(fit, further.pop("bootstrap", None)).encode(errors="backslashreplace"), nl=False)
            for result in further.values():  # these have no place in the CSV, so they go to stderr
                click.echo(with_flags(str(result)), err=True)
        elif "report" in asked:  # a fit's report already has the cautions of its checks
            paragraphs = (paragraph for result in results.values() for paragraph in result.report().split("\n\n"))
            click.echo(with_flags("\n\n".join(dict.fromkeys(paragraphs))))
        else:
            click.echo(with_flags("\n\n".join(map(str, results.values()))))

    def _analyse(self, fit: Any) -> dict[str, Any]:
        asked = self._asked
        results = {"fit": fit}
        for name, method in zip(ANALYSES, ("check", "bootstrap", "permutation_test"), strict=True):
            if name in asked and not hasattr(fit, method):
                raise click.UsageError(f"This result has no {name}.")
        if "check" in asked:
            results["check"] = fit.check()
        if "bootstrap" in asked:
            method = "bca" if "bca" in asked else "percentile"
            results["bootstrap"] = fit.bootstrap(asked["bootstrap"], seed=asked.get("seed"), method=method)
        if "permutation" in asked:
            results["permutation"] = fit.permutation_test(asked["permutation"], seed=asked.get("seed"))
        return results
