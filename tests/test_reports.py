"""Sentences, notebook tables and filed pages."""

import base64
import math
import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import covary as cv
from covary.display.rounding import reported_p, rounded
from covary.models.result import view_of
from covary.present.page import write_page
from covary.present.reports import wording
from test_results import FITS


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(markup)
        self.text = " ".join(" ".join(self.pieces).split())
        self.images = [attributes["src"] for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.fixture
def page_of(tmp_path):
    def write(result):
        result.to_html(tmp_path / "page.html")
        return Page((tmp_path / "page.html").read_text(encoding="utf-8"))

    return write


@pytest.mark.parametrize(
    ("figures", "scale", "shown"),
    [
        ((0.0084021, 0.0071553, 0.0096489), "linear", "0.0084 0.0072 0.0096"),
        ((1375.35, 1264.9, 1485.8), "linear", "1,380 1,260 1,490"),
        ((1e9 + 0.25, 1e9 - 2, 1e9 + 2.5), "linear", "1,000,000,000.2 999,999,998.0 1,000,000,002.5"),
        ((5.4e-201, 5.04e-201, 5.76e-201), "linear", "5.40e-201 5.04e-201 5.76e-201"),
        ((-0.004, -1.5, 1.49), "linear", "0.0 -1.5 1.5"),
        ((2.02, 0.02, 4.02), "linear", "2.02 0.02 4.02"),
        ((1.2, 1.002, 1.398), "slope", "1.200 1.002 1.398"),
        ((2, 2, 2), "linear", "2.00 2.00 2.00"),
        ((3, -math.inf, math.inf), "linear", "3.00 -infinity infinity"),
        ((0.8712, 0.8430, 0.8946), "correlation", "0.87 0.84 0.89"),
        ((0.99991, 0.99985, 0.99995), "correlation", "0.99991 0.99985 0.99995"),
        ((1.00621, 1.00452, 1.00790), "ratio", "1.0062 1.0045 1.0079"),
        ((3.371, 0.5612, 20.25), "ratio", "3.37 0.561 20.2"),
    ],
)
def test_rounding(figures, scale, shown):
    assert " ".join(rounded(*figures, scale)) == shown


@given(st.floats(-1000, 1000), st.floats(0.01, 1000), st.integers(-200, 200))
def test_rounding_moves_no_figure_by_much_of_the_margin(estimate, margin, power):
    values = np.array([estimate, estimate - margin, estimate + margin]) * 10.0**power
    read = [float(text.replace(",", "")) for text in rounded(*values)]
    assert np.abs(read - values).max() <= 0.051 * margin * 10.0**power


@pytest.mark.parametrize(
    ("p", "shown"),
    [
        (0, "< 0.001"),
        (0.0012, "= 0.001"),
        (0.0321, "= 0.032"),
        (0.04996, "= 0.04996"),
        (0.456, "= 0.46"),
        (1, "> 0.99"),
    ],
)
def test_p_values(p, shown):
    assert reported_p(p) == f"p {shown}"


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_every_report_has_n_and_an_interval_and_claims_no_cause(fit, frame):
    result = fit(frame)
    findings = result.report().partition("\n")[0]
    assert "90" in findings
    assert "95% CI" in findings
    assert not re.search(r"\b(caus\w+|effects?|leads?|increase[sd]|nan|None)\b", findings)
    assert pickle.loads(pickle.dumps(result)).report().startswith(findings)


def test_a_correlation(penguins):
    assert cv.correlate("bill_length_mm", "bill_depth_mm", penguins).report().partition("\n")[0] == (
        "There was a very low negative correlation between bill_length_mm and bill_depth_mm (Pearson's r = -0.24, "
        "95% CI -0.33 to -0.13, p < 0.001, n = 342). 2 rows were left out for a missing value."
    )
    report = cv.correlate("bill_length_mm", "bill_depth_mm", penguins, alternative="greater").report()
    assert "no clear evidence of a positive correlation" in report
    assert "one-sided p > 0.99" in report


def test_a_matrix_lists_its_strongest_pairs_first(penguins):
    report = cv.correlation_matrix(penguins.assign(flat=1), adjust="holm").report()
    assert "strongest were: flipper_length_mm with body_mass_g, r = 0.87 (95% CI 0.84 to 0.89, p < 0.001);" in report
    assert "7 of 15 pairs had p < 0.05, adjusted by Holm's method" in report
    assert "Caution: NaN for a constant column: `flat`." in report


def test_a_coefficient_is_worded_only_as_it_can_be_read(frame):
    crossed = cv.ols("y ~ z * C(h, reference='q')", frame).report()
    assert re.search(r"increase of 1 in z was associated with a difference in mean y of [^)]*\) where h = q\.", crossed)
    assert "Compared with h = q where z = 0, mean y differed by" in crossed
    frame["lone"] = ["a"] + ["b"] * 89
    for formula in ("y ~ z + I(z^2)", "y ~ poly(z, 2) * h", "y ~ 0 + g", "y ~ z:g", "y ~ z * lone"):
        assert not re.search("increase of|Compared with", cv.ols(formula, frame).report()), formula


def test_a_regression_says_how_it_was_fitted(frame):
    frame.loc[:1, "w"] = 0
    report = cv.ols("y ~ x + I(2 * x)", frame, weights="w", se="HC3", level=0.9).without([5]).report()
    for words in ("weighted by w (n = 87)", "90% CI", "No estimate was possible for I(2 * x)", "(HC3)"):
        assert words in report
    assert "2 rows were left out for a missing value or a weight of zero. 1 row was left out by choice." in report


def test_a_logit_gives_odds_ratios_and_counts_cases():
    data = {"smokes": ["no", "no", "yes", "yes"], "ill": ["no", "yes"] * 2, "cases": [40, 2, 20, 6]}
    report = cv.logit("ill ~ smokes", data, weights="cases").report()
    assert "(n = 68, with 8 events)" in report
    assert "smokes = no, the odds of ill = yes differed by a factor of 6.00 (95% CI 1.11 to 32.4, p = 0.037)" in report
    assert "Caution: The rarer outcome has only 8 cases" in report


def test_curves_give_their_rate_of_growth(rng):
    x = np.arange(1.0, 30)
    noise = np.exp(rng.normal(0, 0.01, 29))
    assert re.search(r"doubling of x was associated with (8\.0|7\.9)", cv.power_law(x, x**3 * noise).report())
    assert re.search(r"1 in x was associated with (2\.00|1\.99)", cv.exponential(x, 2**x * noise, base=0.1).report())


def test_elevation_is_reported_only_under_a_common_slope(frame):
    frame["parallel"], frame["fanned"] = (
        frame.z + 0.1 * frame.x + (frame.h == "p"),
        frame.y * (1 + 4 * (frame.h == "p")),
    )
    assert "was evidence of a difference in elevation" in cv.compare_lines("z", "parallel", "h", frame).report()
    findings, caution = cv.compare_lines("z", "fanned", "h", frame).report().split("\n\n")
    assert "The slopes differed" in findings
    assert "elevation" not in findings
    assert caution.startswith("Caution: The slopes differ")


def test_resampling_reports_can_be_repeated_from_their_words(frame):
    fit = cv.correlate("z", "y", frame)
    assert (
        "BCa intervals from 500 resamples of the rows, with seed 3" in fit.bootstrap(500, seed=3, method="bca").report()
    )
    assert "199 random orderings with seed 4) gave evidence of an" in fit.permutation_test(199, seed=4).report()
    exact = cv.correlate([1, 2, 3, 4], [1, 3, 2, 4]).permutation_test().report()
    assert "all 24 orderings) gave no clear evidence of an association (r = 0.800, p = 0.33)" in exact


def test_a_report_has_the_cautions_or_says_that_it_did_not_look(rng, monkeypatch):
    x = rng.uniform(-1, 3, 200)
    fit = cv.ols(x, x * x + rng.normal(size=200))
    assert f"\n\nCaution: {fit.check().cautions['nonlinear']}" in fit.report()
    assert fit.check().cautions["nonlinear"] in fit.check().report()
    assert "not checked, as this result does not hold its rows" in pickle.loads(pickle.dumps(fit)).report()
    x[0] = 9
    assert "not checked. The data has changed" in fit.report()
    monkeypatch.setattr(wording, "MOST_CHECKED_ROWS", 100)
    assert "for a fit this large" in fit.report()


def test_a_factor_of_many_levels_is_abridged_everywhere(rng):
    data = {"y": rng.normal(size=600), "x": rng.normal(size=600), "store": [f"s{k % 100:02}" for k in range(600)]}
    fit = cv.ols("y ~ 0 + store + x", data)
    for shown in (str(fit), Page(fit._repr_html_()).text):
        assert re.findall(r"store\[(\w+)", shown) == ["s00", "s01", "s02", "s03", "s04"]
        assert f"{fit['x'].estimate:.4g}" in shown
        assert "first 5 of the 100 terms of store" in shown
    assert "between x and mean y" in fit.report()
    assert "95 further coefficients" in fit.report()
    assert "s05" not in str(cv.compare_lines("x", "y", "store", data)).partition("Each group")[0]


OTHERS = {
    "checks": lambda data: cv.ols("y ~ x + z", data).check(),
    "matrix": cv.correlation_matrix,
    "bootstrap": lambda data: cv.line("x", "y", data).bootstrap(100, seed=1),
    "permutation": lambda data: cv.line("x", "y", data).permutation_test(100, seed=1),
}


@pytest.mark.parametrize("make", (FITS | OTHERS).values(), ids=FITS | OTHERS)
def test_a_notebook_shows_what_print_shows(make, frame):
    result = make(frame)
    page = Page(result._repr_html_())
    assert "".join(page.text.split()) == "".join(str(result).split())
    assert "table" in dict(page.tags)


def test_a_page_is_complete_and_self_contained(frame, page_of):
    fit = cv.ols("y ~ x + g", frame)
    page = page_of(fit)
    for words in (*fit.report().split("\n\n"), "Breusch-Pagan", "on 86 degrees of freedom", f"covary {cv.__version__}"):
        assert words in page.text
    assert [base64.b64decode(source.partition(",")[2])[:4] for source in page.images] == [b"\x89PNG"] * 2
    assert not any("href" in attributes or tag == "script" for tag, attributes in page.tags)


def test_a_page_tabulates_the_verdicts(frame, page_of):
    result = cv.compare_methods(
        frame.x, frame.x + 1 + frame.z / 10, method="deming", decision_levels=[2], allowable_bias=0.5
    )
    assert re.search(r"allowable verdict at 2 [\d. to]+ 0\.500 not acceptable", page_of(result).text)


def test_a_page_says_why_it_has_no_plots(rng, page_of):
    x, y = rng.normal(size=(2, 30))
    fit = cv.ols(x, y)
    stored = page_of(pickle.loads(pickle.dumps(fit)))
    x[0] = 9
    for page, reason in ((stored, "no plots, as this result does not hold"), (page_of(fit), "no plot. The data has")):
        assert reason in page.text
        assert "Intercept" in page.text
        assert not page.images


def test_names_stay_text_in_html(frame, page_of):
    name, level = '"><script>é</script>', "<img src=x onerror=alert(1)>&amp;"
    fit = cv.ols(f"`{name}` ~ g", frame.assign(**{name: frame.y, "g": frame.g.replace("b", level)}))
    for page in (page_of(fit), Page(fit._repr_html_())):
        assert name in page.text
        assert level in page.text
        assert "script" not in dict(page.tags)
        assert all(source.startswith("data:image/png") for source in page.images)
    assert "mathjax_ignore" in page.tags[0][1]["class"]


def test_a_page_can_hold_further_results(frame, tmp_path):
    fit = cv.compare_methods("x", "y", frame, decision_levels=[2])
    write_page(view_of(fit), tmp_path / "page.html", [view_of(bootstrap := fit.bootstrap(100, seed=1))])
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert bootstrap.report() in page.text
    assert "drawn with replacement" in page.text.partition("Method Passing")[2]
    assert len(page.images) == 2


def test_a_rolling_fit_ends_with_the_fit_of_its_last_window(frame, page_of):
    fit, last = cv.rolling_ols("y ~ z", frame, window=30), cv.ols("y ~ z", frame[-30:])
    assert "estimates for 61 of 90 windows (n = 30 in each)" in fit.report()
    assert re.search(r"latest estimate was (.*?\))", fit.report())[1] in last.report()
    assert len(page_of(fit).images) == 1


def test_a_fit_of_very_many_levels_is_reported_briefly_with_its_checks(rng, page_of):
    data = {"y": rng.normal(size=12_000), "x": rng.normal(size=12_000), "store": np.arange(12_000) % 6000}
    page = page_of(cv.ols("y ~ C(store) + x", data))
    for words in ("between x and mean y", "5,994 further coefficients", "Breusch-Pagan", "first 5 of the 5,999"):
        assert words in page.text
    assert len(page.text) < 5000


def test_a_few_groups_are_each_reported_as_their_own_fit_is(frame, page_of):
    frame["g"] = ["<script>", *frame.g[1:]]
    fits = cv.ols("y ~ z", frame, by="g")
    findings, caution = fits.report().split("\n\n")
    own = re.search(r"difference in mean y of (.*?\))", fits["a"].report())[1]
    assert findings.startswith("The least-squares regression y ~ z was fitted separately in 4 groups of g")
    assert f"The coefficient of z was {own} for a," in findings
    assert own in pickle.loads(pickle.dumps(fits))["a"].report()
    assert "in 1 group. <script>: " in caution
    page = page_of(fits)
    assert (len(page.images), "script" in dict(page.tags)) == (1, False)


def test_many_groups_are_reported_by_their_spread(rng):
    x, noise, g = *rng.normal(size=(2, 3000)), np.arange(3000) % 100
    report = cv.line("x", "y", {"x": x, "y": np.where(g < 30, -2, 2) * x + noise / 1e4, "g": g}, by="g").report()
    assert "The slope had a median of 2.00 over 100 groups (quartiles -2.00 and 2.00)" in report
    assert "positive in 70 and negative in 30" in report


def test_a_wide_fit_is_reported_without_its_checks(rng):
    assert "for a fit this large" in cv.ols(rng.normal(size=(400, 301)), rng.normal(size=400)).report()


def test_a_page_files_groups_that_print_leaves_out(rng, page_of):
    fits = cv.ols(rng.normal(size=300), rng.normal(size=300), by=np.arange(300) % 50)
    assert ("49: x0" in str(fits), "49: x0" in page_of(fits).text) == (False, True)


EXACT_X = np.arange(1, 31) * 0.37
EXACT = {"x": EXACT_X, "y": 1.2 * EXACT_X, "z": np.sin(EXACT_X)}


def test_exact_windows_have_no_tests_or_intervals(page_of):
    fit = cv.rolling_ols("y ~ x + z", EXACT, window=10)
    for text in (fit.report(), page_of(fit).text):
        assert "p <" not in text
        assert "% CI" not in text
        assert "exact but for rounding in 21 windows" in text
    assert "exact but for rounding in 21 windows" in str(fit)


def test_a_window_of_constant_y_has_no_interval():
    y = np.concatenate([np.sin(3 * EXACT_X[:15]), np.full(15, 0.3)])
    fit = cv.rolling_ols("y ~ x", EXACT | {"y": y}, window=10)
    assert math.isnan(fit["x"].conf_low[-1])
    assert "its latest estimate was 0.00 (no interval)" in fit.report()


@pytest.mark.parametrize(("curve", "y"), [(cv.power_law, [1, 4, 9, 16]), (cv.exponential, [2, 4, 8, 16])])
def test_an_exact_curve_says_so(curve, y):
    fit = curve([1, 2, 3, 4], y)
    assert "evidence" not in fit.report()
    assert "exact but for rounding" in fit.report()
    assert "exact but for rounding" in str(fit)


def test_an_undefined_p_is_no_evidence_either_way():
    assert [wording.evidence(p, 0.95) for p in (0.01, 0.5, math.nan)] == ["evidence", "no clear evidence", "no test"]
    x = np.tile(EXACT_X[:5], 15)
    groups = cv.ols("y ~ x", {"x": x, "y": 1.2 * x, "g": np.arange(75) // 5}, by="g")
    assert "negative in 0; 15 could not be tested" in groups.report()
    assert "2 could not be tested" in cv.correlation_matrix(EXACT | {"y": np.ones(30)}).report()


def test_an_exact_fit_is_not_resampled():
    fit = cv.ols("y ~ x + z", EXACT)
    curve = cv.power_law([1, 2, 3, 4], [1, 4, 9, 16])
    for resample in (lambda: fit.permutation_test(term="z"), fit.permutation_test, fit.bootstrap, curve.bootstrap):
        with pytest.raises(cv.DataError, match="exact but for rounding"):
            resample()
