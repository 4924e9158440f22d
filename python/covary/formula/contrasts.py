"""Which factors in each term leave out their baseline. formulaic decides, as R would."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

from covary.errors import DataError

MAX_FACTORS_IN_TERM = 8

Block: TypeAlias = tuple[tuple[int, bool], ...]  # a product of variables, and whether each omits its baseline


@lru_cache(maxsize=256)  # a stream's model is coded for each batch, and formulaic takes milliseconds
def code_terms(
    terms: tuple[tuple[int, ...], ...], intercept: bool, factors: frozenset[int]
) -> tuple[tuple[Block, ...], ...]:
    """The blocks of columns of each term, such that no column repeats what earlier ones span."""
    involved = [term for term in terms if factors.intersection(term)]
    if intercept and all(len(term) == 1 for term in involved):
        return tuple((tuple((variable, variable in factors) for variable in term),) for term in terms)
    if any(len(factors.intersection(term)) > MAX_FACTORS_IN_TERM for term in involved):
        raise DataError(f"A term may cross at most {MAX_FACTORS_IN_TERM} categorical variables.")
    # A numeric term bears on the coding only if factors are crossed with it.
    crossed = {frozenset(term) - factors for term in involved}
    relevant = [term for term in terms if frozenset(term) - factors in crossed]
    coded = dict(zip(relevant, _ask_formulaic(relevant, intercept, factors), strict=True)) if relevant else {}
    return tuple(coded.get(term, (tuple((variable, False) for variable in term),)) for term in terms)


def _ask_formulaic(terms: list[tuple[int, ...]], intercept: bool, factors: frozenset[int]) -> list[tuple[Block, ...]]:
    import formulaic
    import pandas as pd

    no_rows = {
        f"v{variable}": pd.Categorical([], ["a", "b"]) if variable in factors else pd.array([], "float64")
        for term in terms
        for variable in term
    }
    text = "+".join([str(int(intercept)), *(":".join(f"v{variable}" for variable in term) for term in terms)])
    structure = formulaic.model_matrix(text, pd.DataFrame(no_rows), context={}).model_spec.structure
    return [
        tuple(tuple((int(part.factor.expr[1:]), part.reduced) for part in block.factors) for block in term.scoped_terms)
        for term in structure[intercept:]
    ]


def without_baselines(coded: Sequence[Sequence[Block]]) -> list[list[Block]]:
    """Every level gets a column, and each product of variables appears once."""
    seen: set[frozenset[int]] = set()
    terms: list[list[Block]] = []
    for blocks in coded:
        terms.append([])
        for block in blocks:
            if (variables := frozenset(index for index, _ in block)) not in seen:
                seen.add(variables)
                terms[-1].append(tuple((index, False) for index, _ in block))
    return terms
