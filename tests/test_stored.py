"""What a release stored must open, whole, in every later one. A released format's samples are never rewritten."""

import dataclasses
import datetime
import decimal
import enum
import fractions
import json
import pickle
import pickletools
import re
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covary as cv
from covary import storage
from covary.models.grouped import GroupSummary
from covary.storage import container, labels
from covary.storage.schema import SCHEMA
from oracles import close
from stored import make_samples

STORED = Path(__file__).parent / "stored"
SAMPLES = sorted(STORED.glob("format-*.pickle"))
DATA = make_samples.table()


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
        if path.stem == "format-1-every-kind" and isinstance(result, cv.Line) and result.method == "ranged_ma":
            # The limits of this intercept were too narrow in 0.1.0, and opening corrects them: see the changelog.
            figures["terms"]["intercept"] = cv.line("x", "y", DATA, method="ranged_ma").to_dict()["terms"]["intercept"]
        assert_holds(result.to_dict(), figures)
        assert str(result)
        if predictions:
            assert result.predict(new) == close(np.array(predictions))


@pytest.mark.parametrize("number", range(1, storage.FORMAT + 1))
def test_each_format_has_a_sample_of_every_kind_of_result(number):
    paths = [path for path in SAMPLES if path.stem.split("-")[1] == str(number)]
    stored = {type(result) for path in paths for result, *_ in pickle.loads(path.read_bytes())[1]}
    stored.remove(GroupSummary)  # which has no public name
    assert stored == {
        kind for name in cv.__all__ if isinstance(kind := getattr(cv, name), type) and hasattr(kind, "to_dict")
    }


def test_a_pickle_names_one_function_of_ours(frame):
    texts = [argument for _, argument, _ in pickletools.genops(pickle.dumps(cv.ols("y ~ x * g", frame)))]
    assert [text for text in texts if isinstance(text, str) and "covary" in text] == ["covary.storage"]


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(cv.DataError, match="Upgrade covary"):
        storage.restore(storage.FORMAT + 1, {})


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_can_be_saved_again(path):
    new, entries = pickle.loads(path.read_bytes())
    for result, _, predictions in entries:
        again = cv.from_bytes(result.to_bytes())
        assert again.to_bytes() == result.to_bytes()
        assert (again.to_dict(), str(again), again.report()) == (result.to_dict(), str(result), result.report())
        if predictions:
            assert np.array_equal(again.predict(new), result.predict(new), equal_nan=True)


@pytest.mark.parametrize("number", range(1, storage.FORMAT + 1))
def test_a_sample_accumulator_takes_more_rows(number):
    samples = pickle.loads((STORED / f"accumulators-{number}.pickle").read_bytes())
    for (unpickled, data, figures), (_, batch) in zip(samples, make_samples.accumulators(DATA), strict=True):
        for total in (unpickled, cv.from_bytes(data), type(unpickled).from_bytes(data)):
            assert_holds(make_samples.figures_after(total, batch), figures)


def test_the_bytes_keep_every_figure_and_are_a_pickles_contents():
    for result in [*make_samples.predicting_results(DATA), *make_samples.other_results(DATA)]:
        data = result.to_bytes()
        opened = cv.from_bytes(data)
        assert type(opened) is type(result)
        assert opened.to_dict() == result.to_dict()
        assert data in pickle.dumps(result)


@pytest.mark.parametrize("record", SCHEMA.records.values(), ids=lambda record: record.name)
def test_the_schema_mentions_each_attribute_of_a_class(record):
    kind = record.load_class()
    names = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else kind._fields
    assert sorted(names) == sorted([*(field.source for field in record.fields.values()), *record.unstored])


def test_the_manual_names_each_record_field_and_type_of_label():
    page = (STORED.parents[1] / "docs/embedding.md").read_text()
    section = page.partition("\n### Records\n")[2].partition("\n#")[0]
    rows = re.findall(r"^\| `([^`]+)` \| (.*) \|$", section, re.MULTILINE)
    documented = {name: set(re.findall(r"`(\w+)`", fields)) for name, fields in rows}
    assert documented == {name: set(record.fields) for name, record in SCHEMA.records.items()}
    assert all(f"`{name}`" in page for name in labels.FORMS)


def tree_of(result):
    return container.unpack(result.to_bytes()).tree(())


def opened(tree):
    return cv.from_bytes(container.pack(tree)[0])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda tree: tree.update(record="os.system"), "record 'os.system'.*Upgrade covary"),
        (lambda tree: tree["state"]["model"].update(later="log"), "field 'later'.*Upgrade covary"),
        (lambda tree: tree["state"]["model"].update(family="later"), "'later'.*Upgrade covary"),
        (lambda tree: tree["specification"]["steps"][0].update(operation="later"), "'later'.*Upgrade covary"),
        (lambda tree: tree["specification"]["responses"].append(0), "several.*responses.*Upgrade covary"),
        (lambda tree: tree["specification"].update(clusters=[0, 1]), "several.*clusters.*Upgrade covary"),
        (lambda tree: tree["specification"].update(event={"label": "later", "value": 0}), "'later'.*Upgrade covary"),
        (lambda tree: tree.pop("level"), "corrupt"),
        (lambda tree: tree.update(state=tree["covariance"]), "corrupt"),
        (lambda tree: tree["state"]["model"]["kept"].append(9), "corrupt"),
        (lambda tree: tree["state"]["model"]["axes"].pop(), "corrupt"),
        (lambda tree: tree["state"]["model"].update(root=np.ones((1, 2))), "corrupt"),
        (lambda tree: tree["state"]["model"].update(nested=[2]), "corrupt"),
    ],
)
def test_what_is_unknown_or_inconsistent_is_refused(change, words):
    tree = tree_of(cv.ols("y ~ x", DATA))
    assert opened(tree).n == len(DATA)
    change(tree)
    with pytest.raises(cv.DataError, match=words):
        opened(tree)


def test_a_part_of_a_result_does_not_open_alone():
    with pytest.raises(cv.DataError, match="corrupt"):
        opened(tree_of(cv.ols("y ~ x", DATA))["state"])
    with pytest.raises(cv.DataError, match="saved LinearFit, not a Moments"):
        cv.Moments.from_bytes(cv.ols("y ~ x", DATA).to_bytes())


def test_a_default_is_not_written_and_the_header_is_strict_json():
    header = container.unpack(cv.line("x", "y", DATA).to_bytes()).header
    assert "weight_kind" not in json.loads(header, parse_constant=pytest.fail)["specification"]


@pytest.mark.parametrize("dtype", [*container.DTYPES, ">f8"])
@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda array: array[::2, 1:], lambda array: array[:0]])
def test_an_array_keeps_its_dtype(dtype, view):
    array = view(np.arange(15).reshape(3, 5).astype(dtype))
    found = container.unpack(container.pack({"a": array, "b": array})[0]).tree(())["b"]
    assert found.dtype.name == array.dtype.name
    assert np.array_equal(found, array)
    assert found.flags.aligned


KNOWN_LABELS = [
    *(None, True, 0, -0.0, 1.0, np.nan, np.inf, -np.inf, 2**62, -(10**400), "nan", "", "\ud800\udc00", "\U00010000\0"),
    *(b"\xff", (1, ("a", np.int8(2))), 1j, decimal.Decimal("1.50"), fractions.Fraction(1, 3), uuid.UUID(int=7)),
    *(datetime.date(2024, 2, 29), datetime.time(1, 2), datetime.datetime(2024, 1, 1, 3), datetime.timedelta(-1, 5)),
    *(np.float32(0.1), np.uint64(2**64 - 1), np.bool_(True), np.datetime64("2024-01-01"), np.timedelta64(3, "ns")),
    *(pd.Interval(0, 1), pd.Interval(0.5, np.inf, "left")),
]
Dose = enum.Enum("Dose", ["LOW", "HIGH"])
OTHER_LABELS = [
    Dose.LOW,
    (1, Dose.LOW),
    frozenset([1]),
    pd.Period("2024-01"),
    pd.Timestamp("2024-01-01", tz="UTC"),
    datetime.time(1, tzinfo=datetime.UTC),
    pd.Interval(pd.Timestamp("2024"), pd.Timestamp("2025")),
]


def with_event(label):
    fit = cv.logit("ill ~ x", DATA)
    return dataclasses.replace(fit, _specification=dataclasses.replace(fit._specification, event=label))


@pytest.mark.parametrize("label", KNOWN_LABELS + OTHER_LABELS, ids=lambda label: ascii(label)[:30])
def test_a_label_survives(label):
    fit = with_event(label)
    unpickled = pickle.loads(pickle.dumps(fit))._specification.event
    assert (type(unpickled), repr(unpickled)) == (type(label), repr(label))
    expected = str(label) if any(label is other for other in OTHER_LABELS) else label
    found = cv.from_bytes(fit.to_bytes())._specification.event
    assert (type(found), repr(found)) == (type(expected), repr(expected))


def test_levels_that_are_kept_as_text_still_predict():
    data = DATA.assign(dose=pd.Categorical.from_codes(DATA.w % 2, list(Dose)))
    fit = cv.ols("y ~ x + dose", data)
    assert np.array_equal(cv.from_bytes(fit.to_bytes()).predict(data), fit.predict(data))


@pytest.mark.parametrize(("formula", "by"), [("y ~ x + C(id)", None), ("y ~ x", "id")])
def test_the_size_is_in_proportion_to_the_levels_or_groups(formula, by):
    rng = np.random.default_rng(0)
    count = 20_000
    data = {"x": rng.normal(size=3 * count), "y": rng.normal(size=3 * count), "id": np.arange(3 * count) // 3}
    assert len(cv.ols(formula, data, by=by).to_bytes()) < 150 * count
