"""The choice of standard errors."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

from covary import _core
from covary.errors import DataError
from covary.fitting.rows import Rows
from covary.formula.specification import Specification
from covary.options import check_choice

LINEAR_KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC")
LOGISTIC_KINDS = ("classical", "HC0", "HC1", "cluster")
FEW_CLUSTERS = 20


class CovarianceType(NamedTuple):
    kind: str = "classical"
    lags: int | None = None
    clusters: int = 0

    @property
    def is_robust(self) -> bool:
        return self.kind != "classical"

    @property
    def singular_reason(self) -> str:
        """Why a joint test may be undefined under it."""
        cause = "fewer clusters than terms" if self.kind == "cluster" else "a level whose rows are fitted exactly"
        return f"the robust covariance is singular, as with {cause}"

    def apply(self, state: _core.LeastSquaresFit | _core.LogisticFit, rows: Rows) -> "CovarianceType":
        """Gives the state's model this covariance. Returns its type with what the rows settled."""
        specification = rows.specification

        def allow(function: Callable[..., Any], *options: int) -> Any:
            return rows.run(function, state.rows, *options, before=(state.model,))

        if self.kind == "cluster":
            codes = len(rows.data.factor(specification.inputs[specification.cluster].name).labels)
            return self._replace(clusters=allow(_core.allow_for_clusters, codes))
        if self.kind == "HAC":
            fitted = state.model, rows.design, rows.source, state.rows
            return self._replace(lags=_core.allow_for_autocorrelation(*fitted, -1 if self.lags is None else self.lags))
        if self.is_robust:
            allow(_core.allow_for_heteroscedasticity, int(self.kind[-1]))
        return self

    def for_groups(self) -> tuple[str, int]:
        """As the core's `CovarianceOptions`."""
        return self.kind, -1 if self.lags is None else self.lags

    def notes(self, specification: Specification) -> list[str]:
        if self.kind == "cluster":
            warning = ", too few to be reliable" if self.clusters < FEW_CLUSTERS else ""
            name = specification.inputs[specification.cluster].name
            return [f"Standard errors are clustered by {name} ({self.clusters:,} clusters{warning})."]
        if self.kind == "HAC":
            return [f"Standard errors allow for unequal variance and serial dependence (Newey-West, lags {self.lags})."]
        return [] if self.kind == "classical" else [f"Standard errors allow for unequal variance ({self.kind})."]


CLASSICAL = CovarianceType()


def require_weight_kind(rows: Rows, purpose: str) -> None:
    """For what a logistic fit gives one way if its weights are counts, and another if they are not."""
    specification = rows.specification
    if specification.weights >= 0 and specification.weight_kind is None and rows.run(_core.may_be_frequencies):
        raise DataError(
            f"{purpose} on what the weights `{specification.weights_name}` are, and whole numbers could be either "
            'kind. Pass `weight_kind="frequency"` if each counts like cases, or `weight_kind="sampling"` if they are '
            "survey or propensity weights.",
            option="weight_kind",
        )


def choose_covariance(
    se: Any, cluster: Any, lags: Any, kinds: tuple[str, ...], weight_kind: str | None
) -> CovarianceType:
    if se is None and cluster is None and lags is None:
        return CovarianceType("HC1") if weight_kind == "sampling" else CLASSICAL
    if se is None:
        se = "HAC" if cluster is None else "cluster"
    se = {kind.lower(): kind for kind in kinds}.get(str(se).lower(), se)
    check_choice("se", se, kinds)
    if (se == "cluster") != (cluster is not None):
        raise DataError(
            '`cluster=`, the column that names each row\'s cluster, and `se="cluster"` go together.', option="cluster"
        )
    if lags is not None and (se != "HAC" or not isinstance(lags, Integral) or not 0 <= int(lags) < 2**63):
        raise DataError(
            f'`lags` goes with `se="HAC"`, and must be a whole number of 0 or more, not {lags!r}.', option="lags"
        )
    if se == "HAC" and weight_kind == "frequency":
        raise DataError(
            "HAC errors need each case in its place in time, which a table of frequencies does not give. Repeat each "
            "row as often as its weight says, or use `cluster=`.",
            option="se",
        )
    return CLASSICAL if se == "classical" else CovarianceType(se, None if lags is None else int(lags))
