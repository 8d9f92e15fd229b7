"""Marginal effects against closed forms, statsmodels, and differences of predictions."""

import copy
import io
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.tools.numdiff import approx_fprime

import gridge
from gridge import GRidge, GRidgeError, Ridge
from gridge.margins import rows as margin_rows
from gridge.results.margins import compute_marginal_effects
from tests.helpers import assert_close, make_panel

METHODS = ["dydx", "eyex", "dyex", "eydx"]
POINTS = ["overall", "mean", "median", "zero"]


@pytest.fixture
def data(data):
    rng = np.random.default_rng(1)
    return data.assign(y=data.y + 30, d=rng.integers(2, size=240), k=rng.integers(2, 7, 240))


def fit_ols(formula, data, **options):
    return GRidge.from_formula(formula, data, **options).fit(Ridge(0))


def compute_reference(formula, data, variable, method="dydx", levels=None, weights=None):
    """The effect and its standard error, from patsy's design at shifted values."""
    weights = np.ones(len(data)) if weights is None else weights
    y, exog = patsy.dmatrices(formula, data)
    ols = sm.WLS(np.ravel(y), np.asarray(exog), weights).fit()
    step = 1e-5 * np.abs(data[variable]) if levels is None else 0.5
    values = levels or (data[variable] - step, data[variable] + step)
    before, after = (
        np.asarray(patsy.dmatrix(exog.design_info, data.assign(**{variable: v}))) for v in values
    )
    scale = data[variable] if levels is None and method.endswith("ex") else 1
    transform = np.log if method.startswith("ey") else np.asarray

    def compute_effect(params):
        change = transform(after @ params) - transform(before @ params)
        return np.asarray(change * np.asarray(scale / (2 * step))) @ weights / np.sum(weights)

    gradient = np.imag([compute_effect(ols.params + 1e-20j * e) for e in np.eye(exog.shape[1])])
    return compute_effect(ols.params), 1e20 * np.sqrt(gradient @ ols.cov_params() @ gradient)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a + I(a**2) + a:c + np.log(c) + g",
        "y ~ standardize(a) * g + I(center(c)**3) + I(a * c * (g == 'west'))",
        "y ~ bs(a, 5, lower_bound=-9, upper_bound=9) + cr(c, 3):b + C(g, Sum) * w",
        "y ~ 0 + g:C(d):a + np.sqrt(c) + np.maximum(a, 0.3)",
    ],
)
def test_effects_vs_prediction_differences(data, formula, method):
    frame = fit_ols(formula, data, weights="w").get_margeff(method=method).summary_frame()
    for variable in "ac":
        expected = compute_reference(formula, data, variable, method, weights=data.w.to_numpy())
        assert_close(frame.loc[variable].iloc[:2], expected, 1e-5)
    expected = compute_reference(formula, data, "g", method, ("east", "west"), data.w.to_numpy())
    (label,) = [name for name in frame.index if name.endswith("[T.west]")]
    assert_close(frame.loc[label].iloc[:2], expected, 1e-8)


def test_default_inference_vs_t_test(data):
    results = GRidge.from_formula("y ~ a + I(a**2) + b", data).fit(cov_type="HC1")
    effects, test = (
        results.get_margeff(),
        results.t_test([[0, 1, 2 * data.a.mean(), 0], [0, 0, 0, 1]]),
    )
    assert effects.names == ["a", "b"]
    assert_close(effects.margeff, test.effect)
    assert_close(effects.margeff_se, test.sd)
    assert_close(effects.pvalues, test.pvalue, 1e-6)
    assert_close(effects.conf_int(0.1), test.conf_int(0.1), 1e-6)
    assert_close(np.diag(effects.margeff_cov), test.sd**2)


@pytest.mark.parametrize("interface", ["arrays", "formula"])
@pytest.mark.parametrize(
    "options",
    [
        *({"at": at, "method": method} for at in POINTS[:3] for method in METHODS),
        {"at": "zero"},
        {"at": "all", "method": "eyex"},
        {"dummy": True, "count": True},
        {"at": "mean", "dummy": True, "count": True, "method": "eydx"},
        {"atexog": {1: 0.5}},
        {"atexog": np.array([[1, 0.5, 1, 3], [1, -1, 0, 4.0]])},
    ],
    ids=str,
)
def test_link_vs_statsmodels_logit(data, interface, options):
    """With the logit's coefficients planted in an exact linear fit, the effects must agree."""
    exog = sm.add_constant(data[["a", "d", "k"]].astype(float))
    logit = sm.Logit((data.y > 31.5).astype(float), exog).fit(disp=0)
    data["z"] = exog @ logit.params + sm.OLS(data.y, exog).fit().resid
    model = (
        GRidge(data.z, exog) if interface == "arrays" else GRidge.from_formula("z ~ a+d+k", data)
    )
    results = model.fit(Ridge(0))
    actual = compute_marginal_effects(results._estimate, **options, link=sm.families.links.Logit())
    expected = logit.get_margeff(**options)
    assert_close(actual.margeff, expected.margeff, 1e-8)
    if options.get("at") == "all":
        return

    def compute_effects(params):
        shifted = copy.copy(logit._results)
        shifted.params = params
        return shifted.get_margeff(**options).margeff

    gradient = approx_fprime(logit.params.to_numpy(), compute_effects, centered=True)
    assert_close(actual.margeff_cov, gradient @ results.cov_params().to_numpy() @ gradient.T, 1e-5)
    assert actual.summary_frame().columns.equals(expected.summary_frame().columns)
    assert actual.summary_frame().index.equals(expected.summary_frame().index)


def test_points_vs_closed_form(data):
    results = fit_ols("y ~ a * g + I(a**3) + I(c * (g == 'west'))", data)
    b, shares = results.params, data.g.value_counts(normalize=True)
    interactions = {"east": 0} | {g: b[f"a:g[T.{g}]"] for g in ("north", "south", "west")}
    for options, a, weights in [
        ({"at": "mean"}, data.a.mean(), shares),
        ({"at": "median"}, data.a.median(), {shares.idxmax(): 1}),
        ({"at": "zero"}, 0, {"east": 1}),
        ({"at": "zero", "atexog": {"a": 2, "g": "west"}}, 2, {"west": 1}),
        ({"atexog": {"a": 20}}, 20, shares),
        ({"atexog": pd.DataFrame({"a": [2], "g": "south", "c": 1.0})}, 2, {"south": 1}),
    ]:
        effects = results.get_margeff(**options).summary_frame()["dy/dx"]
        slope = sum(share * interactions[g] for g, share in weights.items())
        assert_close(effects["a"], b["a"] + slope + 3 * a**2 * b["I(a ** 3)"], 1e-7)
        assert_close(effects["c"], b["I(c * (g == 'west'))"] * weights.get("west", 0), 1e-8, 1e-12)
        assert_close(effects["g[T.north]"], b["g[T.north]"] + a * interactions["north"])


@pytest.mark.parametrize("at", POINTS[:2])
@pytest.mark.parametrize("method", ["dydx", "eyex"])
def test_absorbed_vs_dummies(data, at, method):
    formula = "y ~ a * c + I(a**2) + g"
    absorbed = fit_ols(formula + " | firm + year", data, weights="w").get_margeff(at, method)
    dummies = fit_ols(formula + " + C(firm) + C(year)", data, weights="w")
    expected = dummies.get_margeff(at, method).summary_frame().loc[absorbed.names]
    assert_close(absorbed.summary_frame(), expected, 1e-6)


@pytest.mark.parametrize("at", ["overall", "mean"])
def test_absorbed_chunks_vs_memory(data, at):
    formula = "y ~ a * c + g | firm + year"
    chunks = GRidge.from_chunks(formula, lambda: iter([data[:100], data[100:]])).fit(Ridge(0))
    expected = fit_ols(formula, data).get_margeff(at, "eyex").summary_frame()
    assert_close(chunks.get_margeff(at, "eyex").summary_frame(), expected, 1e-6)


def test_absorbed_variable_has_no_effect(data):
    assert fit_ols("y ~ a + a:C(year) | year", data).get_margeff().names == ["a"]


@pytest.mark.parametrize("at", [*POINTS, "all"])
def test_parts_vs_memory(data, at, monkeypatch):
    formula = "y ~ a * g + I(standardize(a)**2) + I(c * (d == 1)) + np.log1p(c)"
    data.loc[::17, "c"] = np.nan
    expected = fit_ols(formula, data, weights="w").get_margeff(at, "eydx")
    monkeypatch.setattr(margin_rows, "MAX_BLOCK_ROW_COUNT", 73)
    chunks = GRidge.from_chunks(formula, lambda: iter([data[:100], data[100:]]), weights="w")
    for results in (chunks.fit(Ridge(0)), fit_ols(formula, dd.from_pandas(data, 2), weights="w")):
        actual = results.get_margeff(at, "eydx")
        assert_close(actual.margeff, expected.margeff, 1e-6)
        if at != "all":
            assert_close(actual.conf_int(), expected.conf_int(), 1e-6)


def test_logarithm_over_many_orders_of_magnitude(data):
    data["c"] = 10 ** np.linspace(-7, 9, len(data))
    results = fit_ols("y ~ np.log(c)", data)
    actual = results.get_margeff("all", "dyex").margeff[:, 0]
    assert_close(actual, np.full(len(data), results.params["np.log(c)"]), 1e-7)


def test_spline_with_rows_on_its_boundary(data):
    spline = fit_ols("y ~ bs(k, df=3)", data).get_margeff("all").margeff
    assert_close(
        spline, fit_ols("y ~ k + I(k**2) + I(k**3)", data).get_margeff("all").margeff, 1e-6
    )


def test_raw_polynomial_in_years(data):
    raw = fit_ols("y ~ year + I(year**2)", data).get_margeff()
    centered = smf.ols("y ~ center(year) + I(center(year)**2)", data).fit()
    assert_close(
        [*raw.margeff, *raw.margeff_se], [centered.params.iloc[1], centered.bse.iloc[1]], 1e-6
    )


def test_discontinuity_design(data):
    results = fit_ols("y ~ k * I(k >= 4)", data)
    _, jump, slope, slope_change = results.params
    effects = results.get_margeff().summary_frame()["dy/dx"]
    assert_close(effects["k"], slope + slope_change * (data.k >= 4).mean())
    assert_close(effects["I(k >= 4)[T.True]"], jump + slope_change * data.k.mean())
    assert_close(results.get_margeff(atexog={"k": 5}).margeff[1], slope + slope_change)


def test_jump_inside_a_numeric_term(data):
    results = fit_ols("y ~ np.where(k > 3, k, 0)", data)
    actual = results.get_margeff("all").margeff[:, 0] / results.params.iloc[1]
    assert_close(actual[data.k != 3], (data.k > 3)[data.k != 3])


@pytest.mark.parametrize(
    "term",
    [
        "a.shift(1)",
        "a.rank()",
        "I(1 * (c > 1))",
        "k.map({2: 1, 3: 5, 4: 2, 5: 7, 6: 0})",
        "np.floor(c)",
        "I(np.log1p(k.astype(int)))",
    ],
)
@pytest.mark.parametrize("at", POINTS)
def test_untraceable_term_is_separate_variable(data, term, at):
    results = fit_ols(f"y ~ a + {term}", data)
    effects = results.get_margeff(at)
    assert effects.names == list(results.params.index[1:])
    assert_close(effects.margeff, results.params[1:])


def test_binary_column_in_a_comparison_changes_discretely(data):
    formula = "y ~ d + I(a * (d == 1))"
    expected = compute_reference(formula, data, "d", levels=(0, 1))
    assert_close(fit_ols(formula, data).get_margeff().summary_frame().loc["d"].iloc[:2], expected)


def test_atexog_input_forms(data):
    data["g"] = pd.Categorical(data.g)
    results = fit_ols("y ~ a * d + I(a**2 * (g == 'west')) + g", data)
    row = data[(data.d == 1) & (data.g == "west")].iloc[:1]
    expected = results.get_margeff(atexog=row).summary_frame()
    for atexog in (row.iloc[0], {"a": row.a.item(), "d": True, "g": "west"}):
        assert_close(results.get_margeff(atexog=atexog).summary_frame(), expected, 1e-7)
    shuffled = results.get_margeff("all", atexog={"a": data.b[::-1]}).margeff
    assert_close(shuffled, results.get_margeff("all", atexog=data.assign(a=data.b)).margeff)
    with pytest.raises(GRidgeError, match="Did you mean 'west'"):
        results.get_margeff(atexog={"g": "wset"})


def test_derivative_of_term_with_frozen_mean(data):
    centered = fit_ols("y ~ I(a - a.mean()) + I((a - a.mean())**2)", data)
    assert_close(centered.get_margeff().margeff, centered.params.iloc[1:2], 1e-7)


@given(st.floats(-6, 6), st.floats(-1e3, 1e3), st.sampled_from(POINTS[:3]))
@settings(max_examples=10)
def test_equivariance_to_units_and_origin(log_scale, origin, at):
    data, scale = make_panel(80), 10**log_scale
    formula = "y ~ cr(a, df=4, constraints='center') + b + center(a):b"
    expected = fit_ols(formula, data).get_margeff(at)
    actual = fit_ols(formula, data.assign(a=scale * (data.a + origin))).get_margeff(at)
    assert_close(actual.margeff * [scale, 1], expected.margeff, 1e-6)
    assert_close(actual.tvalues, expected.tvalues, 1e-6)


def test_reference_level_matches_contrast(data):
    results = fit_ols("y ~ C(g, Treatment('south')) + a", data)
    assert_close(results.get_margeff().summary_frame()["dy/dx"], results.params[1:])
    assert results.get_margeff().names == list(results.params.index[1:])


def test_mutation_and_saving_preserve_effects(data):
    matrix = data[["y", "a", "c"]].to_numpy(copy=True)
    frame = pd.DataFrame(matrix, columns=["y", "a", "c"], copy=False).assign(g=data.g)
    results = GRidge.from_formula("y ~ a * np.log(c) + I(a * (g == 'west')) + g", frame).fit()
    expected = results.get_margeff().summary_frame()
    matrix *= 2
    frame["g"] = "east"
    for other in (results, pickle.loads(pickle.dumps(results)), copy.deepcopy(results)):
        assert_close(other.get_margeff().summary_frame(), expected)

    file = io.BytesIO()
    results.save(file, remove_data=True)
    assert data.c.to_numpy()[:1].tobytes() not in file.getvalue()
    with pytest.raises(GRidgeError, match="remove_data"):
        gridge.load(io.BytesIO(file.getvalue())).get_margeff()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a", {"at": "means"}, "Did you mean 'mean'"),
        ("y ~ a", {"method": "elasticity"}, "method cannot be"),
        ("y ~ a", {"atexog": {"A": 1}}, "Did you mean 'a'"),
        ("y ~ a", {"atexog": {"a": [1, 2]}}, "has 2 values"),
        ("y ~ a", {"atexog": {"a": np.nan}}, "missing"),
        ("y ~ a", {"atexog": {"a": "high"}}, "numeric"),
        ("y ~ a", {"atexog": {"a": [[1, 2]]}}, "one value or a vector"),
        ("y ~ a", {"atexog": np.ones((2, 5))}, "2 columns"),
        ("y ~ a + g", {"atexog": {"g": "moon"}}, "moon"),
        ("y ~ np.log(c)", {"atexog": {"c": -1}}, "undefined"),
        ("y ~ np.log(c)", {"at": "zero"}, "log"),
        ("y ~ np.sqrt(k - 2)", {}, "no finite derivative at k = 2"),
        ("y ~ a + I(a * c.shift(1))", {}, "reads other rows"),
        ("a ~ b + g", {"method": "eydx"}, "positive fitted values"),
        ("y ~ 1", {}, "no regressor"),
    ],
)
def test_error_messages(data, formula, options, message):
    results = fit_ols(formula, data)
    with pytest.raises(GRidgeError, match=message):
        results.get_margeff(**options)


def test_summary_escapes_names(data):
    results = fit_ols("y ~ Q('<b>%') * g", data.rename(columns={"a": "<b>%"}))
    summary = results.get_margeff(atexog={"<b>%": 1}).summary()
    assert "Evaluated at <b>% = 1." in summary.as_text()
    assert "<b>" not in summary.as_html()
    assert r"\%" in summary.as_latex()
