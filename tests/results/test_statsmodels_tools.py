"""statsmodels' attributes, diagnostics and plots, given a result of gridge."""

import copy
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.graphics import regressionplots
from statsmodels.sandbox.regression.predstd import wls_prediction_std
from statsmodels.stats import diagnostic, outliers_influence, sandwich_covariance

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from tests.helpers import assert_close, make_collinear, make_panel, standardize_columns

pytestmark = pytest.mark.filterwarnings("ignore:.*currently returns:FutureWarning")

FORMULA = "y ~ a + b + c"
STATISTICS = [
    *("ssr", "mse_resid", "mse_total", "centered_tss", "uncentered_tss", "k_constant"),
    *("llf", "aic", "bic", "wresid", "resid_pearson", "HC0_se", "HC3_se"),
]


@pytest.fixture
def data():
    """Its integer labels are shuffled, so that a lookup by label differs from one by position."""
    yield make_panel(80).sample(frac=1, random_state=0)
    plt.close("all")


@pytest.fixture
def results(data):
    return grf.gridge(FORMULA, data).fit(Ridge(40))


@pytest.mark.parametrize("formula", [FORMULA, "y ~ 0 + a + b", "y ~ 0 + C(g) + a"])
@pytest.mark.parametrize("weighted", [False, True])
def test_unshrunk_statistics_vs_statsmodels(data, formula, weighted):
    weights = {"weights": data.w} if weighted else {}
    actual = grf.gridge(formula, data, **weights).fit(Ridge(0))
    expected = (smf.wls if weighted else smf.ols)(formula, data, **weights).fit()
    for name in STATISTICS:
        assert_close(getattr(actual, name), getattr(expected, name))
        assert_close(getattr(actual.fit_ols(), name), getattr(expected, name))
    for criterion in "aicc", "hqic":
        assert_close(actual.info_criteria(criterion, 1), expected.info_criteria(criterion, 1))


def test_absorbed_statistics_vs_dummies(data):
    actual = grf.gridge(FORMULA, data, absorb="g", weights="w").fit(Ridge(0))
    peer_result = smf.wls(FORMULA + " + C(g)", data, weights=data.w).fit()
    for name in STATISTICS:
        expected = getattr(peer_result, name)
        expected = expected[actual.params.index] if name.endswith("_se") else expected
        assert_close(getattr(actual, name), expected)


@pytest.mark.parametrize("shape", [(40, 5), (15, 30)])
def test_information_criteria_vs_hat_matrix(shape):
    y, exog = make_collinear(*shape)
    z = standardize_columns(exog)
    hat = 1 / len(y) + z @ np.linalg.solve(z.T @ z + 9 * np.eye(shape[1]), z.T)
    residuals = y - hat @ y
    deviance = -2 * stats.norm.logpdf(residuals, 0, residuals.std()).sum()
    results = GRidge(y, exog).fit(Ridge(9))
    assert_close(results.ssr, residuals @ residuals)
    assert_close(results.aic, deviance + 2 * hat.trace())
    assert_close(results.bic, deviance + np.log(len(y)) * hat.trace())


def test_likelihood_without_rows_in_memory(data):
    expected = grf.gridge(FORMULA, data, weights="w").fit()
    chunked = GRidge.from_chunks(FORMULA, lambda: [data[:30], data[30:]], weights="w").fit()
    assert_close(chunked.aic, expected.aic)
    expected.remove_data()
    assert not hasattr(expected, "aic")


def test_robustcov_results_vs_fit(data):
    model, options = grf.gridge(FORMULA, data), {"groups": "firm"}
    expected = model.fit(cov_type="cluster", cov_kwds=options)
    assert str(model.fit().get_robustcov_results("cluster", **options).summary()) == str(
        expected.summary()
    )
    for results in model.fit(scale=2), model.fit(cov_type="HC0", robust_shrinkage=True):
        with pytest.raises(GRidgeError, match="again"):
            results.get_robustcov_results()


def test_exact_fit_has_no_likelihood():
    with pytest.raises(GRidgeError, match="unbounded"):
        _ = GRidge(*make_collinear(5, 9)).fit(Ridge(0)).aic


SPECIFICATION_TESTS = {
    "breusch_godfrey": lambda r, _: diagnostic.acorr_breusch_godfrey(r, 3),
    "reset": lambda r, _: diagnostic.linear_reset(r).pvalue,
    "reset_ramsey": lambda r, _: outliers_influence.reset_ramsey(r, 3).pvalue,
    "harvey_collier": lambda r, _: diagnostic.linear_harvey_collier(r, skip=4)[1:],
    "rainbow": lambda r, _: diagnostic.linear_rainbow(r, order_by="a"),
    "recursive": lambda r, _: diagnostic.recursive_olsresiduals(r)[0][4:],
    "hansen": lambda r, _: diagnostic.breaks_hansen(r)[0],
    "cox": lambda r, fit: diagnostic.compare_cox(r, fit("y ~ a + w")),
    "j": lambda r, fit: diagnostic.compare_j(r, fit("y ~ a + w")),
    "encompassing": lambda r, fit: diagnostic.compare_encompassing(r, fit("y ~ a + w")),
    "anova": lambda r, fit: sm.stats.anova_lm(fit("y ~ a"), r),
    "outlier function": lambda r, _: outliers_influence.outlier_test(r),
    "outlier method": lambda r, _: r.outlier_test("sidak"),
}


@pytest.mark.parametrize("name", SPECIFICATION_TESTS)
def test_specification_test_vs_least_squares(data, name):
    values = []
    for fit in lambda f: grf.gridge(f, data).fit(Ridge(40)), lambda f: smf.ols(f, data).fit():
        values.append(np.nan_to_num(SPECIFICATION_TESTS[name](fit(FORMULA), fit)))
    assert np.any(values[1])
    assert_close(*values)


def test_ols_compares_with_restricted_least_squares(data, results):
    larger = smf.ols(FORMULA + " + w", data).fit()
    expected = larger.compare_f_test(smf.ols(FORMULA, data).fit())
    assert_close(larger.compare_f_test(results), expected)


REFUSALS = [
    (lambda r: sm.stats.anova_lm(r, typ=2), "wald_test_terms"),
    (outliers_influence.OLSInfluence, "get_influence"),
    (outliers_influence.MLEInfluence, "get_influence"),
    (outliers_influence.summary_table, "get_influence"),
    (lambda r: regressionplots.plot_partial_residuals(r, "a"), "plot_ccpr"),
    (sandwich_covariance.cov_hc0, "cov_type"),
    (sandwich_covariance.cov_hc3, "cov_params"),
    (sandwich_covariance.cov_hac, "cov_type"),
    (lambda r: sandwich_covariance.cov_cluster(r, np.arange(80) % 5), "cov_type"),
    (lambda r: r.model.fit_regularized(), "Ridge"),
    (lambda r: r.model.data.design_info, "predict"),
]


@pytest.mark.parametrize(("call", "alternative"), REFUSALS)
def test_unsupported_tool_error_names_alternative(results, call, alternative):
    with pytest.raises(GRidgeError, match=alternative):
        call(results)


@pytest.mark.parametrize(
    "call",
    [
        diagnostic.acorr_breusch_godfrey,
        diagnostic.linear_reset,
        outliers_influence.reset_ramsey,
        regressionplots.plot_partregress_grid,
        lambda r: regressionplots.plot_fit(r, "a"),
        lambda r: regressionplots.plot_regress_exog(r, "a"),
        wls_prediction_std,
    ],
)
def test_tools_without_absorb_support_raise(data, call):
    with pytest.raises(GRidgeError, match=r"C\(group\)|get_prediction"):
        call(grf.gridge(FORMULA, data, absorb="g").fit())


def test_least_squares_tools_with_iv_results_raise(data):
    results = grf.gridge_iv("y ~ c + [a ~ b + w]", data).fit()
    for call in diagnostic.acorr_breusch_godfrey, regressionplots.influence_plot, lambda r: r.aic:
        with pytest.raises(GRidgeError, match=r"wald_test|Refit"):
            call(results)


def test_specification_test_without_residuals_raises():
    with pytest.raises(GRidgeError, match="no residuals"):
        diagnostic.acorr_breusch_godfrey(GRidge(*make_collinear(12, 20)).fit())


def test_remove_data_discards_least_squares_rows(results):
    diagnostic.acorr_breusch_godfrey(results)
    results.remove_data()
    with pytest.raises(GRidgeError, match="not in memory"):
        diagnostic.acorr_breusch_godfrey(results)


def list_plotted_points(figure):
    return np.vstack([line.get_xydata() for axes in figure.axes for line in axes.lines])


@pytest.mark.parametrize(
    "plot",
    [
        lambda r: regressionplots.plot_fit(r, "b"),
        lambda r: regressionplots.plot_ccpr(r, "b"),
        lambda r: regressionplots.plot_regress_exog(r, 2),
        lambda r: regressionplots.plot_ccpr_grid(r, ["a", "b"]),
        lambda r: regressionplots.plot_partregress_grid(r, ["a", "b", "c"]),
        regressionplots.plot_leverage_resid2,
    ],
)
def test_unshrunk_plot_vs_ols_plot(data, plot):
    pair = grf.gridge(FORMULA, data).fit(Ridge(0)), smf.ols(FORMULA, data).fit()
    assert_close(*(list_plotted_points(plot(results)) for results in pair), 1e-7)


def test_plots_show_shrunk_fit(data, results):
    partial_residuals = regressionplots.plot_ccpr(results, "b").axes[0].lines[0].get_ydata()
    assert_close(partial_residuals, results.resid + results.params["b"] * data.b)
    fitted = regressionplots.plot_fit(results, "b").axes[0].lines[1].get_ydata()
    assert_close(fitted, results.fittedvalues[data.b.sort_values().index])


@pytest.mark.parametrize("name", ["added_variable_resids", "ceres_resids"])
def test_auxiliary_regressions_vs_least_squares(results, name):
    compute, ols = getattr(regressionplots, name), sm.OLS(results.model.endog, results.model.exog)
    assert_close(compute(results, 2), compute(ols.fit(), 2), 1e-7)


def test_prediction_deviation_vs_get_prediction(data):
    results = grf.gridge(FORMULA, data, weights="w").fit()
    assert_close(wls_prediction_std(results)[0], results.get_prediction().se_obs)
    prediction = results.get_prediction(data[:5])
    assert_close(prediction.predicted, results.predict(data[:5]))
    expected = np.sqrt(prediction.se**2 + results.scale)
    assert_close(wls_prediction_std(results, results.model.exog[:5])[0], expected)


def test_model_data_vs_statsmodels(data, results):
    actual, expected = results.model.data, smf.ols(FORMULA, data).data
    pd.testing.assert_frame_equal(actual.orig_exog, expected.orig_exog)
    pd.testing.assert_frame_equal(actual.frame, expected.frame)
    for restored in copy.deepcopy(results), pickle.loads(pickle.dumps(results)):
        assert_close(restored.fit_ols().params, results.fit_ols().params)


def test_summary2_tables_vs_statsmodels(data):
    actual = grf.gridge(FORMULA, data).fit(Ridge(0)).summary2(alpha=0.1)
    expected = smf.ols(FORMULA, data).fit().summary2(alpha=0.1)
    pd.testing.assert_frame_equal(actual.tables[1], expected.tables[1])
    pd.testing.assert_frame_equal(actual.tables[0].iloc[:, 2:], expected.tables[0].iloc[:, 2:])


def test_summary2_escapes_names(results):
    report = results.summary2("<i>", ["<b>", "50%", "b", "c"], "<u>")
    assert "Ridge(k=40)" in str(report)
    assert not any(tag in report.as_html() for tag in ("<i>", "<b>", "<u>"))
    assert r"50\%" in report.as_latex()
