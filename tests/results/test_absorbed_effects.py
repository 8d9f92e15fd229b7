"""Estimated effects, within R-squared and prediction intervals under ``absorb``."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from linearmodels import PanelOLS

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from gridge.numerics import effect_system
from tests.helpers import REFERENCE, assert_close, make_panel

PANEL = pd.read_csv(REFERENCE / "absorbed_data.csv")
FIXEST = pd.read_csv(REFERENCE / "absorbed.csv", dtype={"label": str})
NEW_ROWS = PANEL.iloc[::7].assign(a=2.0, year=lambda rows: np.roll(rows.year, 1))
DUMMIES = {
    "firm": "C(firm)",
    "year + firm": "C(year) + C(firm)",
    "firm + year + sector": "C(firm) + C(year) + sector",
}


def save_and_load(results, **options):
    file = io.BytesIO()
    results.save(file, **options)
    return pickle.loads(file.getvalue())


@pytest.mark.parametrize(("sets", "weighted"), FIXEST.groupby(["sets", "weighted"]).groups)
def test_outputs_vs_fixest(sets, weighted):
    rows = FIXEST[(FIXEST.sets == sets) & (FIXEST.weighted == weighted)]
    expected = {name: group.set_index("label").value for name, group in rows.groupby("name")}
    fitted = grf.gridge(f"y ~ a + b | {sets}", PANEL, weights="w" if weighted else None)
    results = save_and_load(fitted.fit(Ridge(0)), remove_data=True)
    for name in "params", "rsquared_within", "rsquared":
        assert_close(np.ravel(getattr(results, name)), expected[name], 1e-8)
    assert_close(results.predict(PANEL.head(5).assign(a=2)), expected["predict"], 1e-8)
    if "sector" in expected:
        # fixest's reference in a third set need not be the first level.
        expected["firm"] += expected["sector"]["p"]
        expected["sector"] -= expected["sector"]["p"]
    assert list(results.absorbed_effects) == sets.split(" + ")
    for name, effects in results.absorbed_effects.items():
        labels = ["_".join(map(str, np.ravel(level))) for level in effects.index]
        assert_close(effects, expected[name][labels], 1e-8, 1e-9)


def test_effects_and_within_rsquared_vs_linearmodels():
    indexed = PANEL.set_index(["firm", "year"])
    formula = "y ~ a + b + EntityEffects + TimeEffects"
    expected = PanelOLS.from_formula(formula, indexed).fit()
    results = grf.gridge("y ~ a + b | firm + year", PANEL).fit(Ridge(0))
    effects = results.absorbed_effects
    sums = PANEL.firm.map(effects["firm"]) + PANEL.year.map(effects["year"])
    assert_close(sums, expected.estimated_effects.squeeze())
    assert_close(results.rsquared_within, expected.rsquared)


def test_fitted_values_vs_slopes_plus_effects():
    results = grf.gridge("y ~ a + b | firm", PANEL).fit(Ridge(30))
    fitted = PANEL[["a", "b"]] @ results.params + PANEL.firm.map(results.absorbed_effects["firm"])
    assert_close(fitted, results.fittedvalues)
    within = PANEL.y - PANEL.groupby("firm").y.transform("mean")
    assert_close(results.rsquared_within, 1 - (results.resid**2).sum() / (within**2).sum())


def test_reference_level_matches_category_order():
    data = PANEL.assign(sector=pd.Categorical(PANEL.sector, ["unused", "r", "p", "q"]))
    effects = grf.gridge("y ~ a | firm + sector", data).fit(Ridge(0)).absorbed_effects["sector"]
    assert effects.index.tolist() == ["r", "p", "q"]
    expected = smf.ols("y ~ a + C(firm) + C(sector, Treatment('r'))", PANEL).fit().params
    assert_close(effects, [0, *expected.filter(like="sector")])


def test_effects_of_redundant_sets_ignore_row_order():
    data, formula = make_panel().assign(age=lambda d: d.year - d.firm), "y ~ a | firm + year + age"
    first, second = (grf.gridge(formula, d).fit(Ridge(0)) for d in (data, data[::-1]))
    for name, effects in first.absorbed_effects.items():
        assert_close(effects, second.absorbed_effects[name], atol=1e-9)


def test_absorbed_effects_is_empty_without_absorb():
    results = grf.gridge("y ~ a", PANEL).fit()
    assert results.absorbed_effects == {}
    assert np.isnan(results.rsquared_within)


@pytest.mark.parametrize("sets", DUMMIES)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1", "HC2", "HC3"])
def test_prediction_vs_dummy_regression(sets, weights, cov_type):
    model = smf.wls(f"y ~ a + b + {DUMMIES[sets]}", PANEL, weights=PANEL.w if weights else 1.0)
    expected = model.fit(cov_type=cov_type, use_t=True)
    results = grf.gridge(f"y ~ a + b | {sets}", PANEL, weights=weights).fit(
        Ridge(0), cov_type=cov_type, use_t=True
    )
    assert_close(
        results.get_prediction().summary_frame(), expected.get_prediction().summary_frame()
    )
    assert_close(
        save_and_load(results).get_prediction(NEW_ROWS, weights=2.0).summary_frame(),
        expected.get_prediction(NEW_ROWS, weights=2.0).summary_frame(),
    )


def test_iterative_prediction_vs_dummy_regression(monkeypatch):
    monkeypatch.setattr(effect_system, "MAX_DIRECT_LEVELS", 0)
    monkeypatch.setattr(effect_system, "MAX_DENSE_LEVELS", 0)
    expected = smf.ols("y ~ a + C(firm) + C(year) + sector", PANEL).fit().get_prediction(NEW_ROWS)
    results = grf.gridge("y ~ a | firm + year + sector", PANEL).fit(Ridge(0))
    assert_close(results.get_prediction(NEW_ROWS).summary_frame(), expected.summary_frame())


@pytest.mark.parametrize("inference", ["exact", "posterior"])
def test_shrunk_prediction_vs_unpenalized_dummies(inference):
    absorbed = grf.gridge("y ~ a + b | firm + year", PANEL)
    dummies = grf.gridge("y ~ a + b + C(firm) + C(year)", PANEL, unpenalized=["firm", "year"])
    actual, expected = (
        model.fit(Ridge(20), inference=inference).get_prediction(NEW_ROWS).summary_frame()
        for model in (absorbed, dummies)
    )
    assert_close(actual, expected)


def test_default_intervals_cover_and_contain_prediction():
    rng, is_covered = np.random.default_rng(0), []
    truth = lambda rows: 0.2 * rows.a + np.sin(rows.firm) + np.cos(rows.year)  # noqa: E731
    for _ in range(30):
        data = PANEL.assign(y=truth(PANEL) + rng.normal(size=len(PANEL)))
        results = grf.gridge("y ~ a + b | firm + year", data).fit()
        frame = results.get_prediction(NEW_ROWS).summary_frame()
        assert_close(frame["mean"], results.predict(NEW_ROWS))
        assert frame["mean"].between(frame.mean_ci_lower, frame.mean_ci_upper).all()
        is_covered.append(truth(NEW_ROWS).between(frame.mean_ci_lower, frame.mean_ci_upper))
    assert 0.92 < np.mean(is_covered) < 0.985


def test_effect_variance_within_clusters():
    """Residuals sum to zero in each firm, so the dummies' clustered variance would be zero."""
    model = grf.gridge("y ~ a | firm", PANEL)
    results = model.fit(Ridge(0), cov_type="cluster", cov_kwds={"groups": "firm"})
    groups = PANEL.groupby("firm").a
    slope_variances = ((PANEL.a - groups.transform("mean")) * results.bse["a"]) ** 2
    expected = slope_variances + results.scale / groups.transform("size")
    assert_close(results.get_prediction().var_pred_mean, expected)


def test_singleton_uses_pooled_variance_under_hc():
    data = PANEL.assign(firm=PANEL.firm.mask(PANEL.index == 0, 99))
    results = grf.gridge("y ~ a | firm", data).fit(Ridge(0), cov_type="HC3")
    assert_close(results.get_prediction(data.head(1)).var_pred_mean, [results.scale])


@pytest.mark.parametrize("sets", ["a + b + c", "c + b + a", "b + a + c"])
def test_unidentified_sum_of_effects_has_no_prediction(sets):
    data = pd.DataFrame({"a": [*"AAAABBBB"], "b": [*"ppqqppqq"], "c": [*"uuuuvvvv"]})
    data = data.assign(x=[1, 4, 2, 3, 1, 5, 9, 2], y=[2, 1, 4, 3, 3, 1, 7, 8])
    results = grf.gridge(f"y ~ x | {sets}", data).fit()
    new = pd.DataFrame({"a": ["A", "A", None], "b": "p", "c": ["v", "u", "u"], "x": 1})
    for fit in results, save_and_load(results, remove_data=True):
        with pytest.raises(GRidgeError, match="Row 0 .* not identified"):
            fit.predict(new)
    frame = results.get_prediction(new).summary_frame()
    assert frame.isna().sum(axis=1).tolist() == [6, 0, 6]
    assert_close(frame["mean"][1], results.fittedvalues[0])


def test_age_period_cohort_identification():
    data = make_panel(600).assign(age=lambda d: d.year - d.firm)
    results = grf.gridge("y ~ a | firm + year + age", data).fit()
    new = pd.DataFrame({"a": 0.0, "firm": 10, "year": 2007, "age": [1997, 1998]})
    assert np.isnan(results.get_prediction(new).predicted_mean).tolist() == [False, True]


def test_absorbed_regressor_has_intervals_at_observed_values():
    data = PANEL.assign(firm=PANEL.firm.mask(PANEL.index == 0, 99))
    data["size"] = 1e3 + np.sin(data.firm) + np.cos(data.year)
    expected = grf.gridge("y ~ a | firm + year", data).fit(Ridge(0)).get_prediction(data)
    results = grf.gridge("y ~ a + size | firm + year", data, unpenalized="size").fit(Ridge(0))
    assert_close(results.get_prediction(data).summary_frame(), expected.summary_frame(), 1e-7)
    assert results.predict(data.assign(size=0.0)).isna().all()


def test_collinear_unpenalized_columns_predict_nan_outside_their_span():
    data = PANEL.assign(twice=2 * PANEL.b)
    results = grf.gridge("y ~ a + b + twice", data, unpenalized=["b", "twice"]).fit()
    new = data.head(2).assign(twice=[data.twice[0], 50.0])
    assert results.predict(new).isna().tolist() == [False, True]
    assert results.get_prediction(new).summary_frame().isna().sum(axis=1).tolist() == [0, 6]


@pytest.mark.parametrize("sets", ["firm", "firm + year"])
def test_balanced_panel_intervals_after_remove_data(sets):
    data = make_panel(120).assign(firm=np.arange(120) // 6, year=np.arange(120) % 6)
    results = grf.gridge(f"y ~ a + b | {sets}", data).fit()
    chunked = GRidge.from_chunks(f"y ~ a + b | {sets}", lambda: [data[:50], data[50:]]).fit()
    expected = results.get_prediction(data).summary_frame()
    for loaded in save_and_load(results, remove_data=True), save_and_load(chunked):
        assert_close(loaded.get_prediction(data).summary_frame(), expected, 1e-7)


@pytest.mark.parametrize("sets", ["single", "firm + year"])
def test_remove_data_discards_row_level_values(sets):
    data = PANEL.assign(single=PANEL.firm.mask(PANEL.index == 0, 99))
    results = grf.gridge(f"y ~ a | {sets}", data).fit()
    loaded = save_and_load(results, remove_data=True)
    assert_close(loaded.predict(data), results.fittedvalues)
    with pytest.raises(GRidgeError, match="needs the rows of the fit"):
        loaded.get_prediction(data)


def test_mutating_rows_before_save_raises():
    exog = PANEL[["a", "b"]].to_numpy(copy=True)
    results = GRidge(PANEL.y, exog, absorb=PANEL.firm.to_numpy()).fit()
    exog *= 2
    with pytest.raises(GRidgeError, match="data have changed"):
        save_and_load(results).get_prediction({"x1": [0.0], "x2": [0.0], "absorb1": [1]})
