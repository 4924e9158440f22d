"""The levels of a factor that arrives in batches, each of which codes them differently."""

from collections.abc import Sequence
from itertools import count, filterfalse, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covary import _core
from covary.data.kinds import Factor, View, plain_labels


class Codebook:
    """Numbers labels as they first appear. A code never changes."""

    def __init__(self, labels: Sequence[Any] = (), declared: Sequence[Any] = ()) -> None:
        self.labels = list(labels)
        self.declared = list(declared)  # the levels in their declared order, if that is not the sorted one
        self._known: dict[Any, int] = {}

    @property
    def _codes(self) -> dict[Any, int]:
        """The code of each label. It is filled in lazily, since the codebook of a single batch is never looked up."""
        if (done := len(self._known)) < len(self.labels):
            self._known.update(zip(self.labels[done:], count(done)))
        return self._known

    @classmethod
    def of(cls, factor: Factor, codes: Sequence[int]) -> "Codebook":
        """A codebook of the factor's levels that have these codes, which must be in increasing order."""
        labels = plain_labels(factor.labels)
        return cls(
            labels if len(codes) == len(labels) else [labels[code] for code in codes], _declared_order(labels, factor)
        )

    def copy(self) -> "Codebook":
        return Codebook(self.labels, self.declared)

    def add(self, labels: Sequence[Any]) -> NDArray[np.int32]:
        """Adds the labels that are new, and returns the codes of them all."""
        codes = self._codes_of(labels)
        if len(places := np.flatnonzero(codes < 0)):
            new = list(map(labels.__getitem__, places.tolist()))
            first = len(self.labels)
            distinct = dict.fromkeys(new)
            self.labels += distinct
            codes[places] = np.arange(first, len(self.labels)) if len(distinct) == len(new) else self._codes_of(new)
        return codes

    def _codes_of(self, labels: Sequence[Any]) -> NDArray[np.int32]:
        return np.fromiter(map(self._codes.get, labels, repeat(-1)), np.int32, len(labels))

    def look_up(self, factor: Factor) -> View:
        """The factor's rows in this codebook's codes. A label that is not in it becomes missing."""
        return _core.recode(factor.view, self._codes_of(plain_labels(factor.labels)))

    def declare(self, order: Sequence[Any]) -> None:
        """Merges in a declared order of levels. The longer order takes precedence, whichever batch came first."""
        if order and order != self.declared:
            longer, shorter = sorted([self.declared, list(order)], key=lambda levels: (-len(levels), repr(levels)))
            self.declared = list(dict.fromkeys(longer + shorter))

    def merge(self, other: "Codebook") -> NDArray[np.int32]:
        """Adds the other's labels, and returns the code that each has in this codebook."""
        self.declare(other.declared)
        return self.add(other.labels)

    def recode(self, factor: Factor) -> View:
        labels = plain_labels(factor.labels)
        self.declare(_declared_order(labels, factor))
        return _core.recode(factor.view, self.add(labels))

    def order(self) -> list[int]:
        """The codes, in the order of the levels."""
        first = [self._codes[label] for label in self.declared if label in self._codes]
        return first + _sorted_codes(self.labels, list(filterfalse(set(first).__contains__, range(len(self.labels)))))

    def levels(self) -> tuple[Any, ...]:
        return tuple(map(self.labels.__getitem__, self.order()))


def _sorted_codes(labels: Sequence[Any], codes: Sequence[int]) -> list[int]:
    try:
        return sorted(codes, key=labels.__getitem__)
    except TypeError:  # declared categories may mix numbers and text
        return sorted(codes, key=lambda code: (isinstance(labels[code], str), labels[code]))


def _declared_order(labels: Sequence[Any], factor: Factor) -> list[Any]:
    if (
        factor.declared is None
        or callable(factor.declared)
        or (order := np.asarray(factor.order).tolist()) == _sorted_codes(labels, order)
    ):
        return []
    return [labels[code] for code in order]
