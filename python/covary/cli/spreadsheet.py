"""Estimates as CSV in which no name or level is a formula."""

import re
from typing import Any

import narwhals
import pandas as pd

# A spreadsheet may split at semicolons, tabs and line ends too, and may look past spaces and quotes for a sign.
FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"\0]*[-=+@\uff0d\uff1d\uff0b\uff20])""")


def as_csv(fit: Any, bootstrap: Any = None) -> str:
    """`tidy()`, beside the bootstrap's standard errors and intervals if there are any."""
    table = _tidy(fit)
    if bootstrap is not None:
        table, drawn = table.set_index("term"), _tidy(bootstrap).set_index("term")
        table = table.reindex(table.index.union(drawn.index, sort=False))
        table["estimate"] = table["estimate"].fillna(drawn["estimate"])
        table = table.join(drawn[["std_error", "conf_low", "conf_high"]].add_prefix("bootstrap_")).reset_index()
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufM":
            codes, values = pd.factorize(table.iloc[:, position])
            table.isetitem(position, pd.Series(list(map(_as_text, values)), dtype=object).reindex(codes).to_numpy())
    return str(table.to_csv(index=False, header=list(map(_as_text, table.columns)), lineterminator="\n"))


def _tidy(result: Any) -> Any:
    return narwhals.from_native(result.tidy(), eager_only=True).to_pandas()


def _as_text(value: Any) -> Any:
    """A leading apostrophe is how spreadsheets mark text."""
    return FORMULA_START.sub(r"\1'", value.replace("\r", "\n")) if isinstance(value, str) else value
