"""The distributions that a response may have. Code asks a family what it needs to know, and never which one it is.

The core has the same families, under the same names, with their links, variances and deviances.
"""

from typing import NamedTuple, Protocol


class Family(NamedTuple):
    name: str
    has_events: bool  # the response is 1 for an event, and 0 otherwise
    estimates_dispersion: bool  # so tests are t and F; otherwise the mean decides the variance, and a weight is a count
    is_least_squares: bool  # the link is the identity and the variance constant, so residuals are exchangeable
    least_curvature: float  # the share of the deviance that a curve must explain to be worth a caution
    regression: str  # what a sentence calls the model
    ratio_of: str = ""  # what exp(coefficient) multiplies, such as "odds"; empty where an effect is a difference

    @property
    def has_ratios(self) -> bool:
        return bool(self.ratio_of)


GAUSSIAN = Family(
    "gaussian",
    has_events=False,
    estimates_dispersion=True,
    is_least_squares=True,
    least_curvature=0.02,
    regression="least-squares regression",
)
BINOMIAL = Family(
    "binomial",
    has_events=True,
    estimates_dispersion=False,
    is_least_squares=False,
    least_curvature=0.01,
    regression="logistic regression",
    ratio_of="odds",
)
FAMILIES = {family.name: family for family in (GAUSSIAN, BINOMIAL)}


class _Model(Protocol):
    family: str


def family_of(model: _Model) -> Family:
    """Of a model that the core has fitted."""
    return FAMILIES[model.family]
