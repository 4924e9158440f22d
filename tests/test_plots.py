"""What each plot draws, read back from its artists."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import PathCollection, PolyCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import covary as cv
from covary.present.plots.marks import smoother
from test_results import FITS

mpl.use("agg")
approx = pytest.approx


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def of_kind(ax, kind):
    return [each for each in ax.collections if isinstance(each, kind)]


def points(ax, k=0):
    return np.asarray(of_kind(ax, PathCollection)[k].get_offsets())


def band(ax, k=0):
    """Its x, lower and upper edge."""
    edges = pd.DataFrame(of_kind(ax, PolyCollection)[k].get_paths()[0].vertices).groupby(0)[1]
    return edges.min().index.to_numpy(), edges.min().to_numpy(), edges.max().to_numpy()


def heading(ax):
    return " ".join(ax.get_title("left").split())


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def rows(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_every_fit_has_a_labelled_plot_and_one_without_rows(fit, frame):
    result = fit(frame)
    assert all(ax.get_xlabel() and heading(ax) for ax in result.plot().axes)
    (ax,) = pickle.loads(pickle.dumps(result)).plot().axes
    last = result.tidy().dropna(subset="estimate").iloc[-1]
    assert ax.lines[0].get_xdata()[-1] == approx(last.get("odds_ratio", last.estimate))


def test_a_correlation_shows_the_rows_used_and_its_figures(penguins):
    (ax,) = cv.correlate("body_mass_g", "flipper_length_mm", penguins).plot().axes
    assert np.array_equal(points(ax), penguins[["body_mass_g", "flipper_length_mm"]].dropna())
    assert heading(ax) == "Pearson r = 0.87 (95% CI 0.84 to 0.89), n = 342"
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("body_mass_g", "flipper_length_mm")


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_the_points_of_a_partial_correlation_have_that_correlation(frame, method):
    frame.loc[3, "x"] = frame.loc[7, "y"] = np.nan
    result = cv.correlate("x", "y", frame, given=["z", "w"], method=method)
    assert np.corrcoef(points(result.plot().axes[0]).T)[0, 1] == approx(result.estimate)


def test_a_heat_map_has_a_fixed_scale_and_marks_undefined_pairs(frame):
    result = cv.correlation_matrix(frame.assign(flat=1.0), ["x", "y", "flat"])
    ax = result.plot().axes[0]
    assert np.array_equal(ax.images[0].get_array().filled(np.nan), result.estimate, equal_nan=True)
    assert ax.images[0].get_clim() == (-1, 1)
    assert rows(ax) == result.columns
    assert [text.get_text() for text in ax.texts[:3]] == ["1.00", f"{result.estimate[0, 1]:.2f}", "n/a"]


@pytest.mark.parametrize("kind", ["confidence", "prediction"])
def test_each_level_has_its_own_points_line_and_band(frame, kind):
    frame["g"] = pd.Categorical(frame.g, ["c", "unused", "a", "b"])
    fit = cv.ols("y ~ poly(x, 2) * C(g, reference='a')", frame, level=0.9).without([4])
    (ax,) = fit.plot(band=kind).axes
    assert legend(ax) == ["a", "c", "b"]
    assert f"90% {kind} bands" in heading(ax)
    for k, level in enumerate(legend(ax)):
        own, (x, low, high) = frame.drop(4).query("g == @level"), band(ax, k)
        expected = fit.predict_interval({"x": x, "g": [level] * len(x)}, kind=kind)
        assert points(ax, k) == approx(own[["x", "y"]].values)
        assert (x[0], x[-1]) == approx((own.x.min(), own.x.max()))
        assert np.c_[ax.lines[k].get_ydata(), low, high] == approx(
            expected[["estimate", "conf_low", "conf_high"]].values
        )
    assert not of_kind(fit.plot(band=None).axes[0], PolyCollection)


def test_point_areas_follow_the_weights(frame):
    frame.loc[0, "w"] = 0
    areas = of_kind(cv.ols(frame.x.values, frame.y.values, weights=frame.w.values).plot().axes[0], PathCollection)
    assert areas[0].get_sizes() / areas[0].get_sizes().max() == approx(frame.w.values[1:] / 4)


def test_a_factor_alone_shows_its_means(frame):
    (ax,) = cv.ols("y ~ g", frame).plot().axes
    assert ax.lines[-1].get_ydata() == approx(frame.groupby("g").y.mean().values)
    assert np.array_equal(points(ax)[:, 0].round(), frame.g.map({"a": 0, "b": 1, "c": 2}))


def test_dates_stay_dates_and_logarithms_get_a_log_axis(frame):
    frame["day"] = pd.date_range("2021-01-05", periods=90, freq="2D")
    fit = cv.ols("y ~ day", frame)
    (ax,) = fit.plot().axes
    assert "Mar" in [text.get_text() for text in ax.get_xticklabels()]
    assert ax.lines[0].get_ydata()[[0, -1]] == approx(fit.fitted[[0, -1]])
    scales = [cv.ols(formula, frame).plot().axes[0].get_xscale() for formula in ("y ~ log(x)", "y ~ x + log(x)")]
    assert scales == ["log", "linear"]


def test_a_term_that_is_undefined_between_the_rows_is_still_drawn():
    x = np.array([-3, -2, -1.5, 1.5, 2, 3])
    fit = cv.ols("y ~ sqrt(x^2 - 1)", {"x": x, "y": [3, 2, 1, 1.2, 2.1, 2.8]})
    assert set(fit.plot().axes[0].lines[0].get_xdata()) == set(x)


def test_a_larger_model_shows_its_coefficients(frame):
    fit = cv.ols("y ~ x + I(2 * x) + z + h", frame)
    (ax,) = fit.plot().axes
    assert rows(ax) == ["x", "I(2 * x)", "z", "h: q vs p"]
    assert ax.texts[1].get_text() == "not estimated"
    assert ax.collections[0].get_segments()[2][:, 0] == approx([fit["z"].conf_low, fit["z"].conf_high])


def test_a_factor_of_many_levels_shows_its_first_few(rng):
    data = {"y": rng.normal(size=600), "x": rng.normal(size=600), "store": [f"s{k % 100:02}" for k in range(600)]}
    (ax,) = cv.ols("y ~ store + x", data).plot().axes
    assert rows(ax) == [*(f"store: s0{k} vs s00" for k in range(1, 6)), "x"]
    assert "6 of 100 terms" in heading(ax)


def test_an_unbounded_interval_runs_to_the_edges():
    line = cv.line([1, 2, 3, 4, 5], [2, 5, 1, 3, 4], method="ma")
    assert line["slope"].conf_high == np.inf
    (ax,) = line.plot("coefficients").axes
    assert ax.collections[0].get_segments()[1][:, 0] == approx(ax.get_xlim())


def test_a_logit_shows_its_curve_and_the_observed_rates():
    data = {"dose": [1, 1, 2, 2, 4, 4], "ill": [0, 1] * 3, "cases": [18, 2, 11, 9, 3, 27]}
    fit = cv.logit("ill ~ dose", data, weights="cases")
    (ax,) = fit.plot().axes
    x, low, high = band(ax)
    assert np.c_[ax.lines[0].get_ydata(), low, high] == approx(
        fit.predict_interval({"dose": x})[["estimate", "conf_low", "conf_high"]].values
    )
    assert ax.lines[1].get_xydata() == approx(np.array([[1, 0.1], [2, 0.45], [4, 0.9]]))
    assert ax.collections[1].get_segments()[0][:, 1] == approx(stats.binomtest(2, 20).proportion_ci(method="wilson"))


def test_a_larger_logit_shows_odds_ratios(frame):
    fit = cv.logit("ill ~ x + z", frame)
    (ax,) = fit.plot().axes
    assert (ax.get_xscale(), ax.lines[1].get_xdata()[0]) == ("log", 1)
    assert ax.lines[0].get_xdata() == approx(np.exp(fit.coef[1:]))


@pytest.mark.parametrize("log", [False, True])
def test_a_line_has_least_squares_beside_it(frame, log):
    fits = [cv.line("x", "w", frame, log=log, method=method) for method in ("sma", "ols")]
    (ax,) = fits[0].plot().axes
    for fit, drawn in zip(fits, ax.lines, strict=True):
        assert drawn.get_ydata() == approx(fit.predict(drawn.get_xdata()))
    assert ax.get_xscale() == ax.get_yscale() == ("log" if log else "linear")
    assert np.array_equal(points(ax), frame[["x", "w"]])


def test_the_band_of_a_least_squares_line_is_that_of_ols(frame):
    x, low, high = band(cv.line("x", "y", frame, method="ols").plot().axes[0])
    assert np.c_[low, high] == approx(cv.ols("y ~ x", frame).predict_interval(x)[["conf_low", "conf_high"]].values)


def test_compared_lines_are_drawn_by_group(frame):
    result = cv.compare_lines("z", "y", "g", frame)
    (ax,) = result.plot().axes
    for k, level in enumerate(legend(ax)):
        assert np.array_equal(points(ax, k), frame.query("g == @level")[["z", "y"]])
        assert ax.lines[k].get_ydata() == approx(result.groups[level].predict(ax.lines[k].get_xdata()))
    assert k == 2


@pytest.mark.parametrize("fit", [cv.power_law, cv.exponential])
def test_curves_are_in_the_original_units(frame, fit):
    curve = fit("x", "w", frame)
    (ax,) = curve.plot(band="prediction").axes
    x, _, high = band(ax)
    assert np.array_equal(points(ax), frame[["x", "w"]])
    assert high == approx(curve.predict_interval(x, kind="prediction").conf_high.values)


@pytest.mark.parametrize("differences", ["absolute", "percent"])
def test_a_method_comparison_has_the_identity_and_the_limits(rng, differences):
    x = rng.uniform(50, 200, 40)
    y = x + 5 + rng.normal(size=40)
    result = cv.compare_methods(x, y, differences=differences)
    scatter, altman = result.plot().axes
    assert scatter.get_xlim() == scatter.get_ylim() == tuple(scatter.lines[-1].get_ydata())
    assert points(altman)[:, 0] == approx((x + y) / 2)
    assert points(altman)[:, 1].mean() == approx(result["bias"].estimate)
    heights = [line.get_ydata()[0] for line in altman.lines[1:]]
    assert heights == [result[term].estimate for term in ("upper_limit", "bias", "lower_limit")]


def test_checks_show_the_residuals_and_name_the_influential_row(frame):
    frame.loc[0, "y"], frame.loc[17, ["x", "y"]] = np.nan, (15, -20)
    fit = cv.ols("y ~ x", frame)
    influence, (residuals, qq, histogram, leverage) = fit.influence(), fit.check().plot().axes
    assert points(residuals) == approx(np.c_[fit.fitted, fit.residuals][1:])
    assert points(qq) == approx(np.c_[stats.norm.ppf((np.arange(89) + 0.5) / 89), np.sort(influence.std_residual)])
    assert histogram.patches[0].get_data().values.sum() == 89
    assert points(leverage) == approx(influence[["leverage", "std_residual"]].values)
    assert [text.get_text() for text in leverage.texts] == ["17"]


def test_checks_of_a_logit_have_binned_residuals(frame):
    binned, _ = cv.logit("ill ~ x + z", frame).check().plot().axes
    assert len(points(binned)) == 9
    assert points(binned).mean(axis=0) == approx([frame.ill.mean(), 0], abs=1e-6)  # bins of 10 rows each


def test_the_smoother_follows_a_line_exactly_and_a_bend_closely(rng):
    x = rng.uniform(-1, 1, 5000)
    grid, heights = smoother(1e9 + x, 3 * x + 1)
    assert heights == approx(3 * (grid - 1e9) + 1, abs=1e-5)
    grid, heights = smoother(x, x * x)
    assert heights == approx(grid * grid, abs=0.2)


def test_resamples_are_marked_with_the_interval_or_the_observed_value(frame):
    fit = cv.ols("y ~ x + I(2 * x)", frame)
    bootstrap, test = fit.bootstrap(200, seed=1), fit.permutation_test(200, seed=1)
    assert [ax.get_xlabel() for ax in bootstrap.plot().axes] == ["Intercept", "x"]
    (ax,), row = bootstrap.plot("x").axes, bootstrap["x"]
    assert [line.get_xdata()[0] for line in ax.lines] == [row.estimate, row.conf_low, row.conf_high]
    (ax,) = test.plot().axes
    assert (ax.lines[0].get_xdata()[0], ax.patches[0].get_data().values.sum()) == (test.statistic, 200)


def test_many_rows_become_a_density_that_counts_each_once(rng):
    x, y = rng.integers(1, 300, 30_000), np.exp(rng.normal(size=30_000))
    y[:7] = np.nan
    for result in (cv.ols(x, y), cv.line(x, y, log=True), cv.correlate(x, y).check()):
        ax = result.plot().axes[0]
        assert of_kind(ax, QuadMesh)[0].get_array().sum() == 29_993
        assert not of_kind(ax, PathCollection)


def test_a_plot_goes_on_the_axes_given(frame):
    figure = Figure()
    first, second, third = figure.subfigures(1, 2)[0].subplots(3)
    comparison = cv.compare_methods("x", "y", frame)
    assert cv.ols("y ~ x + g", frame).plot(ax=first) is comparison.plot(ax=[second, third]) is figure
    assert "Bland-Altman" in heading(third)
    assert not pyplot.get_fignums()
    with pytest.raises(cv.DataError, match=r"plot\('scatter', ax=ax\)"):
        comparison.plot(ax=first)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda fit: fit.check().plot("leverag"), "Did you mean `leverage`"),
        (lambda fit: fit.plot(Figure().subplots()), "as `ax=`"),
        (lambda fit: fit.plot(band="wide"), "`band` must be one of"),
        (lambda fit: fit.plot("coefficients", band="prediction"), "prediction band belongs"),
        (lambda fit: pickle.loads(pickle.dumps(fit.check())).plot(), "stored without their rows"),
        (lambda _: cv.ols([1, 2, 3], [2, 4, 6]).check().plot(), "fit is exact"),
    ],
)
def test_refusals(frame, attempt, message):
    with pytest.raises(cv.DataError, match=message):
        attempt(cv.ols("y ~ x", frame))


@pytest.mark.parametrize("fit", [cv.ols, cv.correlate, cv.line, cv.power_law, cv.compare_methods])
def test_changed_rows_are_not_drawn(rng, fit):
    x, y = rng.uniform(1, 2, (2, 20))
    result = fit(x, y)
    y[3] += 1
    with pytest.raises(cv.DataError, match="changed since the fit"):
        result.plot()
    assert not pyplot.get_fignums()


HOSTILE = {
    "levels": lambda data, x, y, g: cv.ols(f"`{y}` ~ `{x}` + `{g}`", data),
    "means": lambda data, x, y, g: cv.ols(f"`{y}` ~ `{g}`", data),
    "odds": lambda data, x, y, g: cv.logit(f"`{g}` ~ `{x}` + `{y}`", data, event="_a"),
    "lines": lambda data, x, y, g: cv.compare_lines(x, y, g, data),
    "methods": lambda data, x, y, g: cv.compare_methods(x, y, data),
    "matrix": lambda data, x, y, g: cv.correlation_matrix(data, [x, y]),
    "bootstrap": lambda data, x, y, g: cv.ols(f"`{y}` ~ 0 + `{x}`", data).bootstrap(100, seed=1),
}


@pytest.mark.parametrize("make", HOSTILE.values(), ids=HOSTILE)
def test_names_stay_text_and_inside_the_figure(frame, make):
    x, y, g = r"$\bad{$ x", r"$\worse$ " + "long name " * 20, r"_$\g$"
    data = {x: frame.x, y: frame.y, g: frame.g.map({"a": "_a", "b": r"$\b{$", "c": "c\x1b" + "-" * 90})}
    figure = make(data, x, y, g).plot()
    figure.savefig(BytesIO())  # as mathtext, each name would raise
    named = [text for text in figure.findobj(Text) if "$" in text.get_text() and text.get_visible()]
    assert named
    for text in named:
        assert all(figure.bbox.padded(1).contains(*corner) for corner in text.get_window_extent().corners())


def test_names_are_not_tex_and_underscores_stay_in_legends(frame):
    with mpl.rc_context({"text.usetex": True}):
        (ax,) = cv.ols("y ~ x + g", frame.assign(g="_" + frame.g)).plot().axes
    assert legend(ax) == ["_a", "_b", "_c"]
    assert not any(text.get_usetex() for text in [ax.xaxis.label, ax.yaxis.label, *ax.get_legend().findobj(Text)])


def test_scripts_can_show_the_figure_and_settings_are_left_alone(frame):
    before = dict(mpl.rcParams)
    figure = cv.ols("y ~ x", frame).plot()
    assert pyplot.gcf() is figure
    assert dict(mpl.rcParams) == before


@pytest.mark.parametrize("axes", [lambda: None, pyplot.gca])
def test_a_notebook_that_displays_the_figure_does_not_show_it_again(frame, monkeypatch, axes):
    monkeypatch.setattr(mpl, "get_backend", lambda: "module://matplotlib_inline.backend_inline")
    figure = cv.correlate("x", "y", frame).plot(ax=axes())
    assert pyplot.get_fignums()
    figure._repr_mimebundle_(include=None, exclude=None)
    assert not pyplot.get_fignums()


def test_workers_draw_the_same_picture_without_pyplot(frame):
    def picture(_):
        cv.line("x", "w", frame, log=True).plot().savefig(png := BytesIO(), dpi=30)
        return png.getvalue()

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(picture, range(3)))) == 1
    assert not pyplot.get_fignums()


def test_words_need_no_matplotlib_and_plots_name_it():
    script = (
        "import sys; sys.modules['matplotlib'] = None; import covary as cv; r = cv.correlate([1, 2, 3, 4], [1, 3, "
        "2, 4])"
        "; print(r.report(), r._repr_html_()); r.plot()"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "r = 0.80" in run.stdout
    assert run.stderr.endswith('pip install ".[plot]"\n')


def test_a_rolling_fit_has_a_path_for_each_predictor(frame):
    frame["day"] = pd.date_range("2021-01-05", periods=90, freq="2D")
    fit = cv.rolling_ols("y ~ x + z", frame, window="40d", on="day", min_rows=10)
    _, ax = fit.plot().axes
    assert np.array_equal(ax.lines[0].get_ydata(), fit["z"].estimate, equal_nan=True)
    assert ax.lines[0].get_xdata() == approx(mpl.dates.date2num(frame.day))
    assert band(ax)[2] == approx(fit["z"].conf_high[9:])
    assert pickle.loads(pickle.dumps(fit)).plot("Intercept").axes[0].lines[0].get_xdata()[-1] == 89
    with pytest.raises(cv.DataError, match="No window"):
        cv.rolling_ols("y ~ x", frame, window="3d", on="day", min_rows=10).plot()


def test_a_long_rolling_fit_is_thinned_without_losing_a_spike(rng):
    x, y = rng.normal(size=(2, 50_000))
    y[31_234] = 500
    fit = cv.rolling_ols(x, y, window=5)
    drawn = fit.plot().axes[0].lines[0].get_ydata()
    assert len(drawn) <= 4000
    assert (np.nanmin(drawn), np.nanmax(drawn)) == (np.nanmin(fit.coef[:, 1]), np.nanmax(fit.coef[:, 1]))


SOURCED = {
    "ols": lambda data: cv.ols("y ~ x + g", data),
    "correlation": lambda data: cv.correlate("x", "y", data),
    "line": lambda data: cv.line("x", "y", data),
    "curve": lambda data: cv.power_law("x", "w", data),
    "groups": lambda data: cv.compare_lines("z", "y", "g", data),
}


@pytest.mark.parametrize("fit", SOURCED.values(), ids=SOURCED)
def test_a_file_gives_the_plot_and_report_of_its_frame(fit, frame, tmp_path):
    frame.to_parquet(tmp_path / "rows.parquet")
    from_file, from_frame = fit(tmp_path / "rows.parquet"), fit(frame)
    assert points(from_file.plot().axes[0]) == approx(points(from_frame.plot().axes[0]))
    assert from_file.report() == from_frame.report()


@pytest.mark.parametrize("name", SOURCED)
def test_a_source_that_is_read_once_shows_what_is_left(name, frame):
    result = SOURCED[name](frame[start : start + 2] for start in range(0, 90, 2))
    assert ("does not hold its rows" in heading(result.plot().axes[0])) == (name != "groups")
    assert result.report().startswith(SOURCED[name](frame).report().partition("\n")[0])


def test_a_few_groups_are_listed_by_name(frame):
    frame["g"] = ["_lone$", *frame.g[1:]]
    fits = cv.ols("y ~ x + z", frame, by="g")
    _, ax = fits.plot().axes
    assert rows(ax) == ["_lone$", "a", "b", "c"]
    assert ax.texts[0].get_text() == "not estimated"
    assert ax.lines[0].get_xdata() == approx([fits[key]["z"].estimate for key in "abc"])
    stored = pickle.loads(pickle.dumps(cv.logit("ill ~ z", frame, by=["h"])))
    assert stored.plot().axes[0].lines[0].get_xdata() == approx(np.exp(stored.estimate[:, 1]))
    assert stored["q"].plot().axes[0].lines[0].get_xdata() == approx([stored["q"]["z"].odds_ratio])


def test_many_groups_are_ranked(rng):
    x, y = rng.normal(size=(2, 10_000))
    fits = cv.correlate("x", "y", {"x": x, "y": y, "g": np.arange(10_000) % 1000}, by="g")
    (ax,) = fits.plot().axes
    ranks, estimates = ax.lines[0].get_data()
    assert (len(ranks), ranks[0], ranks[-1]) == (300, 1, 1000)
    assert np.array_equal(estimates, np.sort(fits.estimate[:, 0])[ranks.astype(int) - 1])


def test_many_dated_groups_keep_their_dates(rng):
    x, y, days = *rng.normal(size=(2, 500)), np.datetime64("2024-01-01") + 7 * (np.arange(500) % 50)
    fits = cv.correlate("x", "y", {"x": x, "y": y, "week": days}, by="week")
    places, estimates = fits.plot().axes[0].lines[0].get_data()
    assert np.array_equal(places, days[:50].astype(float))
    assert np.array_equal(estimates, fits.estimate[:, 0])


def test_a_heading_that_all_panels_share_is_shown_once(frame):
    first, second = cv.ols("y ~ x + h", frame, by="g").plot().axes[:2]
    assert ("By g" in heading(first), heading(second)) == (True, "")
    assert "h: q vs p" in second.get_xlabel()
