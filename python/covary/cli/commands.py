"""The commands. Each passes on only the options that were given, so the defaults are the library's."""

from contextlib import suppress
from typing import Any

import click

import covary as cv
from covary.cli import options
from covary.cli.command import Command, Program
from covary.cli.job import Job
from covary.cli.options import choice, names


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="covary", message="covary %(version)s")
def main() -> None:
    """Correlation and regression on CSV, TSV, Excel, Parquet and Arrow files.

    FILE may be several files, a glob or a directory, and - is standard input.

    \b
    Examples:
      covary correlate mass flipper penguins.csv --plot scatter.png
      covary ols "flipper ~ mass + species" penguins.xlsx --check
      covary logit "churned ~ tenure + plan" "users/*.parquet" --json
      covary ols --help
    """


main.command_class = Command


@main.command()
@click.argument("x")
@click.argument("y")
@click.option("--method", type=choice("pearson", "spearman", "kendall"), help="[default: pearson]")
@names("--given", "Allow for these columns: a partial correlation.")
@click.option("--alternative", type=choice("two-sided", "less", "greater"), help="[default: two-sided]")
@options.by
@options.level
@options.missing
@options.analyses
@options.files_and_output
def correlate(x: str, y: str, **given: Any) -> None:
    """Correlate two columns.

    \b
    Examples:
      covary correlate mass flipper penguins.csv
      covary correlate mass flipper penguins.csv --method spearman --by species
      cat penguins.csv | covary correlate mass flipper - --bootstrap --seed 1
    """
    job = Job(given)
    job.finish(cv.correlate(x, y, job.data, **job.model))


@main.command()
@names("--columns", "The columns to correlate.  [default: all numeric ones]")
@click.option("--method", type=choice("pearson", "spearman", "kendall"), help="[default: pearson]")
@click.option("--adjust", type=choice("holm", "bh"), help="Correct the p-values for the number of pairs.")
@options.level
@click.option(
    "--missing",
    type=choice("pairwise", "complete", "raise"),
    help="Use the rows complete for each pair (the default) or for all columns, or refuse gaps.",
)
@options.files_and_output
def matrix(**given: Any) -> None:
    """Correlate every pair of columns.

    \b
    Examples:
      covary matrix penguins.csv --plot heat.png
      covary matrix penguins.csv --columns mass,flipper,bill --adjust holm --csv
    """
    job = Job(given)
    job.finish(cv.correlation_matrix(job.data, **job.model))


@main.command()
@click.argument("formula")
@options.weights
@options.weight_kind
@click.option(
    "--se",
    type=choice("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"),
    metavar="KIND",
    help="Standard errors: classical (the default), HC0 to HC3, cluster or HAC.",
)
@options.cluster
@click.option("--lags", type=int, metavar="N", help="The lags of HAC errors.")
@options.by
@options.level
@options.missing
@options.analyses
@options.files_and_output
def ols(formula: str, **given: Any) -> None:
    """Fit a linear model by least squares.

    In FORMULA, + adds a term, * adds an interaction too, C(x) makes numbers categories, and backticks quote a name
    with spaces.

    \b
    Examples:
      covary ols "flipper ~ mass" penguins.csv --check --html fit.html
      covary ols 'log(`body mass`) ~ bill * species' penguins.xlsx --se HC3
      covary ols "sales ~ price" "sales/*.parquet" --by store --csv
    """
    job = Job(given)
    job.finish(cv.ols(formula, job.data, **job.model))


@main.command()
@click.argument("formula")
@click.option("--event", metavar="VALUE", help="The outcome to model.  [default: 1, TRUE or the last in order]")
@options.weights
@options.weight_kind
@click.option("--firth", is_flag=True, help="Use Firth's penalty, for rare or separated outcomes.")
@click.option("--interval", type=choice("wald", "profile"), help="[default: wald; with --firth, profile]")
@click.option(
    "--se",
    type=choice("classical", "HC0", "HC1", "cluster"),
    metavar="KIND",
    help="Standard errors: classical (the default), HC0, HC1 or cluster.",
)
@options.cluster
@options.by
@options.level
@options.missing
@options.analyses
@options.files_and_output
def logit(formula: str, event: str | None, **given: Any) -> None:
    """Fit a logistic regression.

    \b
    Examples:
      covary logit "sex ~ mass + species" penguins.csv
      covary logit "species ~ bill" penguins.csv --event Gentoo --plot curve.png
    """
    job = Job(given)
    value = _as_value(event)
    try:
        result = cv.logit(formula, job.data, event=value, **job.model)
    except cv.DataError as error:
        if value is event or error.option != "event":
            raise
        result = cv.logit(formula, job.data, event=event, **job.model)  # the levels are text that looks like numbers
    job.finish(result)


def _as_value(text: str | None) -> Any:
    if text is None:
        return None
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.lower(), text)


@main.command()
@click.argument("x")
@click.argument("y")
@click.option(
    "--method",
    metavar="METHOD",
    help="sma (the default), ma, ranged_ma, ols, deming, weighted_deming, passing_bablok or theil_sen.",
)
@click.option("--log", is_flag=True, help="Fit the logarithms of both columns.")
@click.option("--no-intercept", is_flag=True, help="Fit a line through the origin.")
@click.option("--robust", is_flag=True, help="Give outliers less weight.")
@options.error_ratio
@click.option("--ranging", type=choice("interval", "relative"), help="For ranged_ma.  [default: interval]")
@options.by
@click.option("--across", metavar="COLUMN", help="Test whether these groups share a slope and an elevation.")
@options.level
@options.missing
@options.analyses
@options.files_and_output
def line(x: str, y: str, no_intercept: bool, across: str | None, **given: Any) -> None:
    """Fit a line where both columns have error.

    \b
    Examples:
      covary line mass flipper penguins.csv --log --plot line.pdf
      covary line mass flipper penguins.csv --across species
    """
    job = Job(given)
    if across is None:
        job.finish(cv.line(x, y, job.data, intercept=not no_intercept, **job.model))
    elif no_intercept or job.model.keys() - {"method", "log", "level", "missing"}:
        raise click.UsageError("Of the line's options, --across takes only --method, --log, --level and --missing.")
    else:
        job.finish(cv.compare_lines(x, y, across, job.data, **job.model))


@main.command()
@click.argument("x")
@click.argument("y")
@click.option(
    "--method", metavar="METHOD", help="passing_bablok (the default), deming, weighted_deming or another line."
)
@options.error_ratio
@click.option("--differences", type=choice("absolute", "percent"), help="[default: absolute]")
@click.option("--multiplier", type=float, metavar="SDS", help="The limits of agreement, in SDs.  [default: 1.96]")
@click.option(
    "--decision-levels",
    multiple=True,
    callback=options.split_list,
    metavar="VALUES",
    help="Estimate the bias at these values of X.",
)
@click.option(
    "--allowable-bias",
    multiple=True,
    callback=options.split_list,
    metavar="LIMITS",
    help="Judge that bias against a limit such as 4 or 5%, or one for each level.",
)
@options.level
@options.missing
@options.bootstrap
@options.files_and_output
def compare(x: str, y: str, **given: Any) -> None:
    """Compare a candidate method Y with a reference X.

    \b
    Examples:
      covary compare reference candidate glucose.xlsx --html validation.html
      covary compare reference candidate glucose.xlsx --decision-levels 70,126 --allowable-bias 5% --bootstrap
    """
    job = Job(given)
    for name in job.model.keys() & {"decision_levels", "allowable_bias"}:
        job.model[name] = [_as_value(item) for item in job.model[name]]
    if len(limits := job.model.get("allowable_bias", ())) == 1:
        job.model["allowable_bias"] = limits[0]
    job.finish(cv.compare_methods(x, y, job.data, **job.model))
