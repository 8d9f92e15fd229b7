import copy
import io
import pickle

import dask.dataframe as dd
import maketables
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from stargazer.stargazer import Stargazer
from statsmodels.iolib.summary2 import summary_col

import gridge
import gridge.formula.api as grf
from gridge import GRidgeError, GRidgeIV, Ridge
from tests.helpers import assert_close
from tests.iv.helpers import INSTRUMENTS, ONE_ENDOGENOUS, TWO_ENDOGENOUS, make_data


@pytest.fixture
def data():
    return make_data()


def assert_same_fit(actual, expected):
    assert_close(actual.params, expected.params, 1e-7)
    assert_close(actual.cov_params(), expected.cov_params(), 1e-7)
    assert_close(actual.anderson_rubin_set(), expected.anderson_rubin_set(), 1e-7)
    assert_close(actual.compare_estimators().bse, expected.compare_estimators().bse, 1e-7)


@pytest.mark.parametrize("convert", [lambda frame: frame, np.asarray, pl.from_pandas])
def test_arrays_vs_formula(data, convert):
    blocks = data.assign(const=1.0)[["const", "a", "b"]], data[["d", "e"]], data[INSTRUMENTS]
    exog, endog, instruments = map(convert, blocks)
    results = GRidgeIV(convert(data.y), exog, endog, instruments, weights=data.w.to_numpy()).fit()
    expected = grf.gridge_iv(TWO_ENDOGENOUS, data, weights="w").fit()
    assert_same_fit(results, expected)
    assert_close(results.predict(exog, endog), expected.fittedvalues)


def test_params_list_exog_then_endog(data):
    data["g"] = pd.cut(data.d, 3, labels=list("pqr"))
    formula = "y ~ [g ~ z0 + z1*z2 + C(year)] + np.log(b) + a:b"
    results = grf.gridge_iv(formula, data).fit()
    assert list(results.params.index) == ["Intercept", "np.log(b)", "a:b", "g[T.q]", "g[T.r]"]
    assert len(results.model.instrument_names) == 8
    assert results.model.formula == formula
    assert_close(results.predict(data[["a", "b", "g"]]), results.model.exog @ results.params)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ [d ~ z0]", ["Intercept", "d"]),
        ("y ~ 0 + a + [d ~ 1 + z0]", ["a", "d"]),
        ("y ~ a + [d ~ z0] - 1", ["a", "d"]),
        ("y ~ a - 1 + [d ~ z0] + b", ["a", "b", "d"]),
        ("y ~ a + [d ~ 0 + z0]", ["Intercept", "a", "d"]),
        ("y ~ C(year, levels=[4, 3, 2, 1, 0]):a + [d ~ z0] | firm", None),
        ("y ~ a + [d + d:a ~ z0 + a:z0] | firm", ["a", "d", "d:a"]),
    ],
)
def test_formula_forms(data, formula, names):
    actual = grf.gridge_iv(formula, data).exog_names
    assert actual == names if names else len(actual) == 6


def test_formula_resolves_local_names(data):
    def triple(values):
        return 3 * values

    formula, expected = "y ~ [triple(d) ~ z0]", grf.gridge_iv("y ~ [d ~ z0]", data).fit().params
    for model in grf.gridge_iv(formula, data), GRidgeIV.from_chunks(formula, lambda: [data]):
        assert_close(model.fit().params * [1, 3], expected)


def test_incomplete_rows_are_dropped_from_both_stages(data):
    expected = grf.gridge_iv(ONE_ENDOGENOUS, data[2:]).fit(clusters="firm")
    data.loc[0, "z3"] = data.loc[1, "d"] = np.nan
    assert_same_fit(grf.gridge_iv(ONE_ENDOGENOUS, data).fit(clusters=data.firm), expected)
    arguments = data.y, data.assign(c=1)[["c", "a", "b"]], data.d, data[INSTRUMENTS]
    assert_same_fit(GRidgeIV(*arguments, missing="drop").fit(clusters=data.firm), expected)
    with pytest.raises(GRidgeError, match="'z3' is missing"):
        GRidgeIV(*arguments)


def test_absorbed_effects_vs_dummies(data):
    absorbed = grf.gridge_iv(ONE_ENDOGENOUS + " | firm + year", data, weights="w").fit()
    dummies = grf.gridge_iv(ONE_ENDOGENOUS + " + C(firm) + C(year)", data, weights="w").fit()
    names = ["a", "b", "d"]
    assert_close(absorbed.params, dummies.params[names], 1e-7)
    assert_close(absorbed.bse, dummies.bse[names], 1e-7)
    # The correction for leakage takes each absorbed set by itself.
    statistics = [results.anderson_rubin_test(1).statistic for results in (absorbed, dummies)]
    assert_close(*statistics, atol=0.05)
    assert_close(absorbed.resid, dummies.resid, 1e-6)
    assert_close(absorbed.predict(data=data), dummies.fittedvalues, 1e-6)
    assert_close(absorbed.rsquared_adj, dummies.rsquared_adj, 1e-7)


@pytest.mark.parametrize(
    ("effects", "clusters"),
    [
        ("", None),
        ("", "firm"),
        (" | firm + year", None),
        (" | year", "firm:year"),
        (" | firm + year", "firm"),
    ],
)
def test_chunks_and_dask_vs_memory(data, effects, clusters):
    formula = TWO_ENDOGENOUS + effects
    expected = grf.gridge_iv(formula, data, weights="w").fit(clusters=clusters)
    models = [GRidgeIV.from_chunks(formula, lambda: [data[:7], data[7:70], data[70:]], weights="w")]
    if clusters == "firm":
        models.append(grf.gridge_iv(formula, dd.from_pandas(data, npartitions=2), weights="w"))
    for model in models:
        results = model.fit(clusters=clusters)
        assert_same_fit(results, expected)
        assert_close(pickle.loads(pickle.dumps(results)).predict(data), expected.fittedvalues, 1e-6)


@pytest.mark.parametrize("clusters", [None, "firm"])
def test_invariance_to_row_block_size(data, clusters, monkeypatch):
    data = make_data(700)
    expected = grf.gridge_iv(ONE_ENDOGENOUS + " | year", data).fit(clusters=clusters)
    monkeypatch.setattr("gridge.numerics.blocks.BLOCK_CELL_COUNT", 1)
    assert_same_fit(
        grf.gridge_iv(ONE_ENDOGENOUS + " | year", data).fit(clusters=clusters), expected
    )


@pytest.mark.parametrize("remove_data", [False, True])
@pytest.mark.parametrize("effects", ["", " | year"])
def test_save_and_load_preserve_results(data, effects, remove_data):
    results, file = grf.gridge_iv(TWO_ENDOGENOUS + effects, data).fit(clusters="firm"), io.BytesIO()
    results.save(file, remove_data=remove_data)
    loaded = gridge.load(io.BytesIO(file.getvalue()))
    assert loaded.summary().as_text() == results.summary().as_text()
    assert_same_fit(loaded, results)
    assert repr(loaded.first_stage) == repr(results.first_stage)
    assert_close(loaded.predict(data), results.fittedvalues)
    assert (data.z0.to_numpy()[5].tobytes() in file.getvalue()) != remove_data
    if remove_data:
        with pytest.raises(GRidgeError, match="removed or not saved"):
            loaded.model.fit()
    else:
        assert_close(loaded.resid, results.resid)
        assert_same_fit(loaded.model.fit(Ridge("loo")), results.model.fit(Ridge("loo")))


def test_saved_size_without_data_is_independent_of_row_count():
    sizes = []
    for row_count in 100, 5000:
        results = grf.gridge_iv(ONE_ENDOGENOUS, make_data(row_count)).fit(Ridge(1))
        results.remove_data()
        sizes.append(len(pickle.dumps(results)))
    assert sizes[1] < 1.5 * sizes[0]


def test_mutating_arrays_has_no_effect(data):
    arguments = [data[names].to_numpy(copy=True) for names in ("y", ["a"], "d", INSTRUMENTS)]
    model = GRidgeIV(*arguments)
    results = copy.deepcopy(model.fit())
    residuals = results.resid
    for array in arguments:
        array[:50] = 0
    assert_same_fit(model.fit(), results)
    assert_close(results.resid, residuals)


def test_tests_and_predictions_vs_cov_params(data):
    results = grf.gridge_iv(TWO_ENDOGENOUS, data).fit()
    params, covariance = results.params.to_numpy(), results.cov_params().to_numpy()
    wald = params[3:] @ np.linalg.solve(covariance[3:, 3:], params[3:])
    assert_close(results.f_test("d = 0, e = 0").fvalue, wald / 2)
    assert_close(results.fvalue, results.f_test("a, b, d, e").fvalue)
    assert_close(results.tvalues, results.params / results.bse)
    exog = results.model.exog[:3]
    assert_close(results.get_prediction(data[:3]).se_mean ** 2, np.diag(exog @ covariance @ exog.T))
    assert_close(results.scale, results.resid @ results.resid / 115)
    assert_close(results.rsquared, 1 - results.resid.var() / data.y.var())


def test_table_packages_vs_params(data):
    pair = [grf.gridge_iv(ONE_ENDOGENOUS + " | year", data).fit(), grf.gridge("y ~ d", data).fit()]
    for text in (
        summary_col(pair, float_format="%.3f").as_text(),
        Stargazer(pair).render_html(),
        maketables.ETable(pair).df.to_string(),
    ):
        assert f"{pair[0].params.d:.3f}" in text
        assert f"{pair[0].bse.d:.3f}" in text


def test_summary_escapes_names_and_lists_other_estimators(data):
    results = grf.gridge_iv(ONE_ENDOGENOUS, data).fit()
    summary = results.summary(xname=["c", "a", "b", "<i>&"])
    assert "<i>" not in summary.as_html()
    for value in results.compare_estimators().params.loc["d"]:
        assert f"{value:.15g}" in summary.as_csv()
    assert "First stage of <i>&: canonical" in summary.as_text()
    assert "canonical" not in results.summary(slim=True).as_text()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + d", "exactly one bracket"),
        ("y ~ a + [d]", "exactly one bracket"),
        ("y ~ a + [d ~ ]", "exactly one bracket"),
        ("y ~ [d ~ z0] + [e ~ z1]", "exactly one bracket"),
        ("y ~ [d ~ z0]:a", "exactly one bracket"),
        ("y ~ a + [d + e ~ z0]", "under-identified: it has 1 instrument"),
        ("y ~ a + [d ~ 1]", "under-identified: it has 0 instrument"),
        ("y ~ a + [d + e ~ z0 + I(2 * z0 + a)]", "under-identified.*rank 1"),
        ("y ~ a + [d ~ firm] | firm", "under-identified.*rank 0"),
        ("y ~ a + [I(a + 1) ~ z0]", "under-identified.*cannot be separated"),
        ("y ~ a + [d ~ a + z0]", "'a' as both an instrument and a regressor"),
        ("y ~ a:b + [d ~ b:a + z0]", "as both an instrument and a regressor"),
        ("y ~ a + [d ~ d + z0]", "'d' as both an instrument and a regressor"),
        ("y ~ d + [d ~ z0]", "'d' as both an endogenous"),
        ("y ~ a + [d ~ I(2 * a) + z0]", "copy of the regressor 'a'"),
        ("y ~ a + [d ~ I(-d) + z0] | firm", "copy of the regressor 'd'"),
        ("y ~ a + [d ~ I(d + 1) + z0]", "reproduce 'd' exactly"),
        ("y ~ a + [d ~ I(y) + z0]", "copy of the response"),
    ],
)
def test_invalid_formulas_raise(data, formula, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge_iv(formula, data)


@pytest.mark.parametrize(
    ("build_instruments", "message"),
    [
        (lambda data: None, "instruments is None"),
        (lambda data: data[["z0", "a"]], "'a' occurs twice"),
        (lambda data: data[["z0", "a"]].to_numpy(), "copy of the regressor 'a'"),
        (lambda data: data.z0[::-1], "dependent and instruments are not aligned"),
        (lambda data: np.ones(5), "instruments has 5"),
        (lambda data: np.ones((120, 0)), "under-identified"),
    ],
)
def test_invalid_arrays_raise(data, build_instruments, message):
    with pytest.raises(GRidgeError, match=message):
        GRidgeIV(data.y, data.a, data.d, build_instruments(data))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov_type": "HAC"}, "blocks of time"),
        ({"cov_type": "cluster"}, "exactly one grouping"),
        ({"clusters": ["firm", "year"]}, "exactly one grouping"),
        ({"clusters": np.arange(120) % 2}, "2 clusters"),
        ({"cov_type": "robust", "clusters": "firm"}, "groups"),
        ({"method": "2sls"}, "method cannot be"),
        ({"rule": 1.0}, "rule must be"),
    ],
)
def test_invalid_options_raise(data, options, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge_iv(ONE_ENDOGENOUS, data).fit(**options)


def test_wide_first_stage_needs_shrinkage(data):
    instruments = np.random.default_rng(0).normal(size=(120, 150))
    model = GRidgeIV(data.y, np.ones(120), data.d, instruments)
    comparison = model.fit().compare_estimators().params
    assert_close(comparison["2SLS"], comparison.OLS)
    assert comparison.LIML.isna().all()
    with pytest.raises(GRidgeError, match="fits all 120 rows exactly"):
        model.fit(Ridge(0))


def test_instruments_without_signal_raise(data):
    with pytest.raises(GRidgeError, match="are orthogonal"):
        GRidgeIV([1, 2, 4, 3, 5, 1, 2, 2], np.ones(8), np.arange(8) // 2, [1, -1] * 4).fit()
    with pytest.raises(GRidgeError, match="cluster's own term"):
        grf.gridge_iv("y ~ [d ~ C(year):z0] | year", data).fit(clusters="year")


def test_bracket_formula_in_linear_model_raises(data):
    with pytest.raises(GRidgeError, match="gridge_iv"):
        grf.gridge(ONE_ENDOGENOUS, data)


def test_marginal_effect_vs_structural_equation(data):
    results = grf.gridge_iv("y ~ a + [d + d:a ~ (z0 + z1) + (z0 + z1):a]", data).fit()
    frame, expected = (
        results.get_margeff().summary_frame(),
        results.t_test([0, 0, 1, data.a.mean()]),
    )
    assert list(frame.index) == ["a", "d"]
    assert_close(frame.loc["d"].iloc[:2], [expected.effect.item(), expected.sd.item()], 1e-6)


@pytest.mark.parametrize("absorb", [None, "year"])
@pytest.mark.parametrize("unit", ["row", "cluster"])
def test_dummy_confined_to_one_unit_has_no_test(data, unit, absorb):
    data["dummy"] = 1.0 * (data.index == 4 if unit == "row" else data.firm == 3)
    model = grf.gridge_iv(ONE_ENDOGENOUS + " + dummy", data, absorb=absorb)
    results = model.fit(clusters="firm" if unit == "cluster" else None)
    assert list(results.pvalues.index[results.pvalues.isna()]) == ["dummy"]
    assert "the estimate rests on" in " ".join(str(results.summary()).split())
    assert model.fit(cov_type="nonrobust").pvalues.notna().all()


def test_chunks_give_marginal_effects_and_prediction_intervals(data):
    formula = "y ~ a + I(a**2) + [d ~ z0 + np.exp(z1) + region] | firm"
    data["region"] = data.year.map("r{}".format)
    data.loc[5, "z0"] = np.nan
    expected = grf.gridge_iv(formula, data).fit()
    actual = GRidgeIV.from_chunks(formula, lambda: iter([data[:50], data[50:]])).fit()
    slope = expected.params["a"] + 2 * expected.params["I(a ** 2)"] * data.a.drop(5).mean()
    for results in expected, actual:
        assert_close(results.get_margeff().margeff, [slope, expected.params["d"]], 1e-6)
    assert_close(actual.get_prediction(data).se, expected.get_prediction(data).se, 1e-7)


@pytest.mark.parametrize("strength", [0.0, 2.0])
def test_plot_coefficients_draws_estimates_and_wald_intervals(strength):
    results = grf.gridge_iv(ONE_ENDOGENOUS, make_data(strength=strength)).fit()
    ax = Figure().subplots()
    results.plot_coefficients(ax, standardize=False)
    (intervals, points), labels = ax.get_legend_handles_labels()
    assert_close(points.get_xdata(), results.params.iloc[1:])
    assert_close(np.array(intervals.get_segments())[:, :, 0], results.conf_int().iloc[1:])
    assert ("weak" in labels[0]) == (strength == 0)


@pytest.mark.parametrize(
    ("formula", "margin"),
    [
        ("y ~ a:C(year) + [d ~ z0 + a]", "a"),
        ("y ~ C(year):C(a > 0) + [d ~ z0 + C(year)]", r"C\(year\)"),
        ("y ~ 0 + C(year):C(a > 0) + [d ~ C(z0 > 0)]", "1"),
    ],
)
def test_instrument_spanned_by_interaction_raises(data, formula, margin):
    with pytest.raises(GRidgeError, match=f"both span the term '{margin}'"):
        grf.gridge_iv(formula, data)


def test_instrument_interacted_with_controls_leaves_their_coding(data):
    results = grf.gridge_iv("y ~ a:C(year) + [d ~ z0:C(year) + a:C(year):C(b > 5)]", data).fit()
    assert list(results.params.index) == grf.gridge("y ~ a:C(year) + d", data).exog_names


def test_dask_arguments_are_matched_by_name(data):
    def fit_model(frame):
        return GRidgeIV(frame.y, frame[["a", "b"]], frame[["d"]], frame[INSTRUMENTS]).fit()

    lazy = dd.from_pandas(data, 2)
    actual, expected = fit_model(lazy), fit_model(data)
    pd.testing.assert_series_equal(actual.params, expected.params)
    assert_close(actual.predict(lazy[["b", "a"]], lazy[["d"]]), expected.fittedvalues)


def test_polars_series_keep_their_names(data):
    frame = pl.from_pandas(data)
    results = GRidgeIV(frame["y"], frame["a"], frame["d"], frame["z0"]).fit()
    assert_close(results.predict(data), results.params["a"] * data.a + results.params["d"] * data.d)


def test_saving_does_not_read_chunks_again(data):
    chunks = [data]
    model = GRidgeIV.from_chunks(ONE_ENDOGENOUS + " | firm", lambda: iter(chunks))
    results = model.fit(cov_type="nonrobust")
    chunks.clear()
    assert_close(pickle.loads(pickle.dumps(results)).predict(data), results.predict(data))
