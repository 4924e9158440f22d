"""What a release stored must open, whole, in every later one. The samples in stored/ are never rewritten."""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

import covary as cv
from covary import storage
from oracles import close

SAMPLES = sorted((Path(__file__).parent / "stored").glob("format-*.pickle"))


def assert_holds(now, then):
    """Later releases may add figures, but may not lose or change any."""
    if isinstance(then, dict):
        for key, value in then.items():
            if key not in ("cautions", "notes"):
                assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == (close(then, 1e-6) if isinstance(then, float) else then)


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_keeps_its_figures_and_predicts(path):
    new, entries = pickle.loads(path.read_bytes())
    for result, figures, predictions in entries:
        assert_holds(result.to_dict(), figures)
        assert str(result)
        if predictions:
            assert result.predict(new) == close(np.array(predictions))


def test_the_current_format_has_a_sample_of_every_kind_of_result():
    current = [path for path in SAMPLES if path.stem.split("-")[1] == str(storage.FORMAT)]
    stored = {type(result) for path in current for result, *_ in pickle.loads(path.read_bytes())[1]}
    assert stored == {
        kind for name in cv.__all__ if isinstance(kind := getattr(cv, name), type) and hasattr(kind, "to_dict")
    }


def test_a_pickle_names_one_function_of_ours(frame):
    texts = [argument for _, argument, _ in pickletools.genops(pickle.dumps(cv.ols("y ~ x * g", frame)))]
    assert [text for text in texts if isinstance(text, str) and "covary" in text] == ["covary.storage"]


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(cv.DataError, match="Upgrade covary"):
        storage.restore(storage.FORMAT + 1, {})
