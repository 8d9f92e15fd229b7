from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib import pyplot

from gridge import Adaptive, Explicit, GRidge, GRidgeError, GRidgeGLM, Laplace, Ridge, plot_risk
from tests.helpers import assert_close, make_collinear


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def get_line_data(figure, label):
    (actual,) = [line for line in figure.axes[0].lines if line.get_label() == label]
    return actual.get_xydata().T


def test_risk_curves():
    theta, risk = get_line_data(plot_risk([Explicit(4, 1), Laplace()]), "Laplace()")
    assert_close(risk, Laplace().risk(theta))
    with pytest.raises(GRidgeError, match="no risk curve"):
        plot_risk(Adaptive())


def test_plotted_values_vs_results():
    y, exog = make_collinear(40, 4)
    results, scales = GRidge(y, exog).fit(Laplace()), exog[:, 1:].std(axis=0)
    assert_close(
        get_line_data(results.plot_components(), "Shrink"),
        results.components[["theta", "shrinkage"]].abs().T,
    )
    assert_close(
        get_line_data(results.plot_coefficients(), "Laplace()")[0], results.params[1:] * scales
    )
    assert_close(
        get_line_data(results.plot_trace(), "x2")[1], results.path()["params"]["x2"] * scales[1]
    )
    assert_close(get_line_data(results.plot_tradeoff(), "MSE")[1], results.path()["mse"])


@pytest.mark.parametrize("name", ["components", "coefficients", "trace", "tradeoff"])
@pytest.mark.parametrize(
    ("rule", "columns"), [(Adaptive(), 1), (Adaptive(), 60), (Explicit(2, 0), 5), (Ridge("gcv"), 5)]
)
def test_plots_use_given_axes(name, rule, columns):
    y, exog = make_collinear(30, columns)
    frame = pd.DataFrame(exog).rename(columns={1: r"_$\broken$"})
    figure, axes = pyplot.subplots(1, 2)
    assert getattr(GRidge(y, frame).fit(rule), f"plot_{name}")(ax=axes[1]) is figure
    figure.canvas.draw()
    assert axes[1].lines
    assert not axes[0].lines
    assert np.isfinite(axes[1].get_xlim()).all()


def get_intervals(figure):
    return np.array(figure.axes[0].collections[0].get_segments())


def get_tick_labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


@pytest.mark.parametrize("formula", ["y ~ a + d + g + c", "y ~ 0 + g + a + d + c"])
@pytest.mark.parametrize("unpenalized", [None, ["a", "d"]])
def test_dummies_are_not_standardized(data, formula, unpenalized):
    data = data.assign(d=(data.b > 0.5) * 1, c=data.c + 1e4)
    results = GRidge.from_formula(formula, data, unpenalized=unpenalized).fit()
    results.remove_data()
    units = pd.Series(1.0, results.params.index.drop("Intercept", errors="ignore"))
    units[["a", "c"]] = data[["a", "c"]].std(ddof=0)
    figure = results.plot_coefficients(alpha=0.1)
    assert get_tick_labels(figure.axes[0].yaxis) == list(units.index)
    assert_close(get_line_data(figure, repr(Adaptive()))[0], results.params[units.index] * units)
    expected = results.conf_int(0.1).loc[units.index].mul(units, axis=0)
    assert_close(get_intervals(figure)[:, :, 0], expected)


def test_absorbed_fit_uses_within_deviations(data):
    data["d"] = (data.b > 0.5) * 1
    results = GRidge.from_formula("y ~ a + d | firm", data).fit(Laplace())
    within = (data.a - data.groupby("firm").a.transform("mean")).std(ddof=0)
    actual = get_line_data(results.plot_coefficients(), "Laplace()")[0]
    assert_close(actual, results.params * [within, 1])


def test_glm_deviations_are_not_under_working_weights(data):
    data = data.assign(d=(data.b > 0.5) * 1, y=np.round(np.exp(data.y / 2)))
    model = GRidgeGLM.from_formula("y ~ a + d", data, family=sm.families.Poisson())
    results = model.fit(Laplace())
    expected = results.params[1:] * [data.a.std(ddof=0), 1]
    assert_close(get_line_data(results.plot_coefficients(), "Laplace()")[0], expected)
    results.remove_data()
    assert_close(get_line_data(results.plot_coefficients(), "Laplace()")[0], expected)


def test_subset_in_data_units(data):
    results = GRidge.from_formula("y ~ a + b + c + g", data).fit(Laplace())
    figure = results.plot_coefficients(terms=["c", "g"], standardize=False, labels={"c": "Cost"})
    assert get_tick_labels(figure.axes[0].yaxis)[:2] == ["Cost", "g[T.north]"]
    assert_close(get_line_data(figure, "Laplace()")[0], results.params.iloc[[6, 1, 2, 3]])


@pytest.mark.parametrize("term", ["treated:C(year)", "C(time, Treatment('-1'))"])
def test_event_study_vs_dummy_regression(data, term):
    data["treated"] = (data.firm < 12) * 1
    data["time"] = np.where(data.treated, data.year - 2008, -1).astype(str)
    results = GRidge.from_formula(f"y ~ {term} | firm + year", data).fit(Ridge(0))
    reference = 2007 if term.startswith("treated") else None
    figure = results.plot_coefficients(path=term, reference=reference)
    ols = smf.ols("y ~ C(time, Treatment('-1')) + C(firm) + C(year)", data).fit()
    names = [f"C(time, Treatment('-1'))[T.{time}]" for time in range(-8, 7) if time != -1]
    positions, estimates = get_line_data(figure, results._estimate.fit.shrinkage.name)
    assert_close(positions, np.arange(-8, 7) + (2008 if reference else 0))
    assert_close(estimates, np.insert(ols.params[names], 7, 0), 1e-7)
    assert_close(get_line_data(figure, "Reference").ravel(), [reference or -1, 0])
    limits = [
        segment[:, 1] for segment in figure.axes[0].collections[0].get_segments() if len(segment)
    ]
    assert_close(limits, ols.conf_int().loc[names], 1e-7)


def test_path_from_columns(data):
    results = GRidge.from_formula("y ~ a + b + c", data).fit(Laplace())
    _, a, b, c = results.params
    for path, reference, expected in [
        (["c", "a"], None, [[0, 1], [c, a]]),
        (["c", "omitted", "a"], "omitted", [[0, 1, 2], [c, 0, a]]),
        (["c", "b"], "c", [[0, 1], [0, b - c]]),
        ({"a": 2, "b": -2, "c": 0}, -1, [[-2, -1, 0, 2], [b, 0, c, a]]),
        ({"a": -1000, "b": 0, "c": 1}, None, [[-2, 0, 1], [a, b, c]]),
    ]:
        figure = results.plot_coefficients(path=path, reference=reference)
        assert_close(get_line_data(figure, "Laplace()"), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"terms": ["A"]}, "Did you mean 'a'"),
        ({"terms": []}, "nothing to plot"),
        ({"path": []}, "no coefficient"),
        ({"path": "g", "reference": "nrth"}, "Did you mean 'north'"),
        ({"path": "g:C(year)"}, "several paths"),
        ({"path": {"g": 1}}, "single columns"),
        ({"reference": 1}, "needs path"),
        ({"labels": {"z": "Z"}}, "not a column"),
        ({"alpha": 95}, "alpha"),
    ],
)
def test_coefficient_plot_errors(data, options, message):
    results = GRidge.from_formula("y ~ a + g * C(year)", data).fit(Ridge(1))
    with pytest.raises(GRidgeError, match=message):
        results.plot_coefficients(**options)
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("column_count", [3, 30, 300])
@pytest.mark.parametrize("is_path", [False, True])
def test_text_is_neither_clipped_nor_overlapping(column_count, is_path):
    y, exog = make_collinear(320, column_count)
    frame = pd.DataFrame(exog).add_prefix("a long name of a price in $ or $ " * 2)
    results = GRidge(y, frame).fit(Ridge("gcv"))
    figure = results.plot_coefficients(path=list(frame.columns[1:]) if is_path else None)
    figure.canvas.draw()
    (ax,) = figure.axes
    labels = (ax.xaxis if is_path else ax.yaxis).get_ticklabels()
    for artist in [ax.get_legend(), ax.yaxis.label if is_path else ax.xaxis.label, *labels]:
        assert all(figure.bbox.padded(1).contains(*p) for p in artist.get_window_extent().corners())
    assert len({label.get_text() for label in labels}) == len(labels)
    if not is_path:
        boxes = [label.get_window_extent() for label in labels]
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))


def test_free_components_are_drawn(data):
    results = GRidge.from_formula("y ~ a + b + c + w", data, unpenalized="a").fit()
    free = results.components.query("regime == 'free'")
    assert_close(
        get_line_data(results.plot_components(), "Free"), free[["theta", "shrinkage"]].abs().T
    )
    assert len(free)
