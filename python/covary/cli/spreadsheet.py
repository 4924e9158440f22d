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
        drawn = _tidy(bootstrap).set_index("term").filter(["std_error", "conf_low", "conf_high", "verdict"])
        table = table.join(drawn.add_prefix("bootstrap_"), on="term")
    for position, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufM":
            codes, values = pd.factorize(table.iloc[:, position])
            table.isetitem(position, pd.Series(list(map(_as_text, values)), dtype=object).reindex(codes).to_numpy())
    return str(table.to_csv(index=False, header=list(map(_as_text, table.columns)), lineterminator="\n"))


def _tidy(result: Any) -> Any:
    """With a row for the bias at each decision level, if there are any."""
    table = _pandas(result.tidy())
    if not hasattr(result, "bias_at") or not len(bias := _pandas(result.bias_at)):
        return table
    bias["term"] = [f"bias_at[{level:g}]" for level in bias.pop("decision_level")]
    return pd.concat([table[~table["term"].str.startswith("bias_at[")], bias], ignore_index=True)


def _pandas(frame: Any) -> Any:
    return narwhals.from_native(frame, eager_only=True).to_pandas()


def _as_text(value: Any) -> Any:
    """A leading apostrophe is how spreadsheets mark text."""
    return FORMULA_START.sub(r"\1'", value.replace("\r", "\n")) if isinstance(value, str) else value
