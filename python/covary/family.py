"""The distributions that a response may have. Code asks a family what it needs to know, and never which one it is."""

from typing import NamedTuple


class Family(NamedTuple):
    name: str  # as the core knows it
    has_events: bool  # the response is 1 for an event, and 0 otherwise
    has_dispersion: bool  # a variance is estimated beside the coefficients, so tests are t and F


GAUSSIAN = Family("gaussian", has_events=False, has_dispersion=True)
BINOMIAL = Family("binomial", has_events=True, has_dispersion=False)
FAMILIES = {family.name: family for family in (GAUSSIAN, BINOMIAL)}
