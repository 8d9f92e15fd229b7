import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import gridge.formula.api as grf
from gridge import Adaptive, Explicit, GRidge, HoerlKennard, Ridge
from gridge.inference.intervals.tail_split import MIN_VARIANCE
from tests.helpers import assert_close, make_collinear, make_panel

DATA = make_panel(70)
FORMULA = "y ~ a * b + c + g"
RULES = [Adaptive(), Explicit(4, 0), HoerlKennard(), Ridge("gcv"), Ridge(300)]
COVARIANCES = {
    "nonrobust": {},
    "HC1": {"cov_type": "HC1", "use_t": False},
    "robust shrinkage": {"cov_type": "HC3", "robust_shrinkage": True},
    "cluster": {"cov_type": "cluster", "cov_kwds": {"groups": "firm"}, "use_t": True},
    "known scale": {"scale": 2.0},
}
MODELS = {
    "plain": grf.gridge(FORMULA, DATA),
    "weights, unpenalized": grf.gridge(FORMULA, DATA, weights="w", unpenalized=["c"]),
    "absorbed": grf.gridge(FORMULA, DATA, absorb="year"),
}


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize("covariance", COVARIANCES)
@pytest.mark.parametrize("model", MODELS)
def test_table_is_consistent(model, covariance, rule):
    results = MODELS[model].fit(rule, **COVARIANCES[covariance])
    method, params = results._estimate.coefficients, results.params.to_numpy()
    assert results.inference == "adaptive"
    assert_close(results.tvalues, params / results.bse)
    assert_close(results.bse**2, np.diag(results.cov_params()))
    assert (results.bse >= results.sampling_se).all()
    assert (results.pvalues >= 2 * stats.t.sf(abs(results.tvalues), method.df) * (1 - 1e-12)).all()
    for alpha in 1e-6, 0.05, 0.9:
        lower, upper = results.conf_int(alpha).to_numpy().T
        assert ((lower < params) & (params < upper)).all()
        assert_close(
            [method.compute_pvalues(x) for x in (lower, upper)], [0 * params + alpha] * 2, 1e-6
        )
        assert ((results.pvalues < alpha) == (lower * upper > 0)).all()


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC2"])
def test_fit_without_shrinkage_vs_statsmodels(cov_type):
    results = grf.gridge(FORMULA, DATA).fit(Ridge(0), cov_type=cov_type, use_t=True)
    expected = smf.ols(FORMULA, DATA).fit(cov_type=cov_type, use_t=True)
    for name in "bse", "tvalues", "pvalues":
        assert_close(getattr(results, name), getattr(expected, name), 1e-7)
    assert_close(results.sampling_se, expected.bse)
    assert_close(*(r.get_prediction(DATA[:4]).summary_frame() for r in (results, expected)))
    nearly = results.model.fit(Ridge(1e-7), cov_type=cov_type, use_t=True)
    assert_close(nearly.conf_int(), expected.conf_int(), 0, atol=1e-4)


def test_contrast_prior_vs_conditioning_on_other_data():
    """Brute force: the likelihood of what is orthogonal to b, for each member of the mixture."""
    results = GRidge(*make_collinear(40, 4)).fit(Ridge("gcv"))
    method = results._estimate.infer_combinations(np.array([[0, 1.0, -2, 0, 0.5]]))
    components = method.fit.components
    mixture, theta, df = components.mixture, components.theta, components.df
    loadings = method.contrasts.loadings[0, 1:]
    axes = np.linalg.qr(loadings[:, None], mode="complete")[0]
    direction, others = loadings / np.linalg.norm(loadings), axes[:, 1:]
    weights, precisions, means = [], [], []
    for weight, variances in zip(mixture.weights, mixture.variances, strict=True):
        marginal = np.diag(1 + variances)
        reduced = others.T @ marginal @ others
        weights.append(
            weight
            * stats.multivariate_t(shape=reduced, df=df).pdf(theta @ others)
            / stats.multivariate_t(shape=marginal, df=df, allow_singular=True).pdf(theta)
        )
        gains = np.linalg.solve(reduced, others.T @ marginal @ direction)
        means.append(gains @ others.T @ theta)
        precisions.append(1 / (direction @ marginal @ (direction - others @ gains)))
    precision = np.average(precisions, weights=weights)
    mean = np.average(means, weights=np.multiply(weights, precisions))
    assert 1 / precision - 1 > MIN_VARIANCE
    assert_close(method.tail_split.variances, [1 / precision - 1], 1e-3)
    assert_close(method.tail_split.distances, [direction @ theta - mean], 1e-3)


def test_prior_mean_orthogonality_under_robust_covariance():
    """Moving y along its covariance with b leaves the part that is independent of b unchanged."""
    y, exog = make_collinear(60, 4, noise=3)
    y = y * np.exp(exog[:, 1] / exog[:, 1].std())
    ols = sm.OLS(y, exog).fit(cov_type="HC0")
    means = []
    for step in 0, 0.5:
        shifted = y + step * exog @ ols.cov_params()[2] / ols.bse[2]
        # The penalty is so light that it, and not the learnt prior, sets the noise fractions.
        method = GRidge(shifted, exog).fit(Ridge(1e-3), cov_type="HC0")._estimate.coefficients
        means.append(method.ols_estimates[2] / ols.bse[2] - method.tail_split.distances[2])
    assert_close(means[0], means[1], 1e-6)


def compute_coverage(exog, truth, column, rng, pair_count=60):
    """Only abs(t) above its 95th percentile can be rejected, so t is stratified over those."""
    df, basis = len(exog) - len(truth), np.linalg.qr(exog)[0]
    direction = np.linalg.pinv(exog)[column]
    direction /= np.linalg.norm(direction)
    rejections = []
    for size in stats.t.isf(0.05 * (np.arange(pair_count) + 0.5) / pair_count, df):
        noise = rng.normal(size=len(exog))
        residual = noise - basis @ (basis.T @ noise)
        rest = noise - residual - direction * (direction @ noise)
        radius = np.linalg.norm(noise - rest) / np.sqrt(df + size**2)
        residual *= np.sqrt(df) / np.linalg.norm(residual)
        for t in size, -size:
            y = exog @ truth + rest + radius * (residual + t * direction)
            lower, upper = GRidge(y, exog).fit().conf_int().iloc[column]
            rejections.append(not lower <= truth[column] <= upper)
    return 1 - 0.1 * np.mean(rejections)


@pytest.mark.parametrize("t_ratio", [2, 3.5, 8])
def test_coverage_under_misspecified_prior(t_ratio):
    exog = make_collinear(30, 6, correlation=0.6)[1]
    truth = t_ratio * np.sqrt(np.linalg.inv(exog.T @ exog)[2, 2]) * np.eye(7)[2]
    assert 0.944 < compute_coverage(exog, truth, 2, np.random.default_rng(0)) < 0.97


def test_interval_width_and_bse_calibration_under_weak_signal():
    rng, exog = np.random.default_rng(0), make_collinear(60, 10)[1]
    widths, errors, variances = [], [], []
    for _ in range(80):
        truth = np.r_[1, 0.15 * rng.normal(size=10) / exog[:, 1:].std(axis=0)]
        model = GRidge(exog @ truth + rng.normal(size=60), exog)
        results, ols = model.fit(), model.fit(Ridge(0))
        widths.append(np.diff(results.conf_int())[1:] / np.diff(ols.conf_int())[1:])
        errors.append(((results.params - truth) / ols.bse)[1:] ** 2)
        variances.append((results.bse / ols.bse)[1:] ** 2)
    assert np.mean(widths) < 0.9
    assert 0.9 < np.sqrt(np.mean(variances) / np.mean(errors)) < 1.4


def test_bse_includes_bias_of_large_penalty():
    y, exog = make_collinear(200, 3, correlation=0, noise=0.3)
    results, ols = GRidge(y, exog).fit(Ridge(1e5)), sm.OLS(y, exog).fit()
    assert (results.sampling_se[1:] < 0.01 * ols.bse[1:]).all()
    assert_close(results.bse[1:], np.hypot(results.params - ols.params, ols.bse)[1:], 0.05)


@pytest.mark.parametrize("shape", [(60, 20), (20, 40)])
@pytest.mark.parametrize("scale", [None, 1.0])
def test_protected_coefficient_has_symmetric_interval(shape, scale):
    results = GRidge(*make_collinear(*shape), unpenalized=["x1"]).fit(scale=scale)
    test = results.t_test("2 * x1")
    half_width = stats.t.isf(0.025, results._estimate.coefficients.df) * results.bse["x1"]
    assert_close(
        results.conf_int().loc["x1"], results.params["x1"] + np.array([-1, 1]) * half_width
    )
    assert_close(test.conf_int()[0], 2 * results.conf_int().loc["x1"])
    assert_close(test.pvalue, results.pvalues["x1"])


def test_unprotected_coefficients_vs_exact_inference():
    """Nothing protects the constant, or an unpenalised column under another rule."""
    model = GRidge(*make_collinear(60, 20), unpenalized=["x1"])
    one_sided = model.fit(Ridge(0)).conf_int(0.1)
    for rule, name in (Adaptive(), "const"), (Ridge(1e3), "x1"):
        lower, upper = model.fit(rule).conf_int().loc[name]
        assert lower <= one_sided.loc[name, 0] < one_sided.loc[name, 1] <= upper


@pytest.mark.parametrize("unpenalized", [None, ["a", "b", "total"]])
def test_unidentified_coefficients_have_no_test(unpenalized):
    data = DATA.assign(total=DATA.a + DATA.b)
    results = grf.gridge("y ~ a + b + total + c + g", data, unpenalized=unpenalized).fit()
    table = results.conf_int().assign(t=results.tvalues, p=results.pvalues)
    dependent = ["a", "b", "total"]
    assert table.loc[dependent].isna().all(axis=None)
    assert table.drop(dependent).notna().all(axis=None)
    assert (results.bse[dependent] > 1.2 * results.sampling_se[dependent]).all()


@pytest.mark.parametrize("column_count", [8, 28, 45])
def test_coverage_of_new_observations(column_count):
    coverages = []
    for seed in range(120):
        y, exog = make_collinear(130, column_count, seed, 0.5, np.sqrt(column_count))
        limits = GRidge(y[:30], exog[:30]).fit().get_prediction(exog[30:]).conf_int(obs=True)
        coverages.append((limits[:, 0] < y[30:]) & (y[30:] < limits[:, 1]))
    assert 0.925 < np.mean(coverages) < 0.97


def test_invariance_to_batch_size():
    y, exog = make_collinear(5000, 3)
    results = GRidge(y[:30], exog[:30]).fit()
    large, small = (results.get_prediction(rows).conf_int() for rows in (exog, exog[:20]))
    assert_close(large[:20], small, 1e-8)


@pytest.mark.parametrize("covariance", ["nonrobust", "cluster"])
def test_chunks_and_saved_results_vs_memory(covariance):
    options = {"weights": "w", "unpenalized": ["c"]}
    expected = grf.gridge(FORMULA, DATA, **options).fit(**COVARIANCES[covariance])
    chunked = GRidge.from_chunks(FORMULA, lambda: [DATA[:30], DATA[30:]], **options)
    for results in chunked.fit(**COVARIANCES[covariance]), pickle.loads(pickle.dumps(expected)):
        assert_close(results.conf_int(), expected.conf_int(), 1e-6)
        assert_close(results.sampling_se, expected.sampling_se, 1e-6)


def test_df_per_contrast():
    model = grf.gridge(FORMULA, DATA)
    options = {"cov_type": "cluster-cr2", "cov_kwds": {"groups": "year"}}
    results = model.fit(**options)
    assert np.ptp(results._estimate.coefficients.df) > 1
    for row, limits in zip(np.eye(8), results.conf_int().to_numpy(), strict=True):
        assert_close(results.t_test(row).conf_int()[0], limits, 1e-7)
    assert_close(
        model.fit(Ridge(1e-7), **options).pvalues, model.fit(Ridge(0), **options).pvalues, 1e-3
    )


def test_protected_effect_under_confounding():
    rng, errors, is_covered = np.random.default_rng(0), [], []
    for _ in range(100):
        controls = rng.normal(size=(50, 25))
        confounder = controls @ rng.normal(size=25) / 5
        treatment = 2 * confounder + rng.normal(size=50)
        y = 0.5 * treatment + confounder + rng.normal(size=50)
        model = GRidge(y, np.column_stack([np.ones(50), treatment, controls]), unpenalized=["x1"])
        results = model.fit()
        errors.append([results.params["x1"] - 0.5, model.fit(Ridge(0)).params["x1"] - 0.5])
        is_covered.append(results.t_test("x1 = 0.5").pvalue > 0.05)
    mse, ols_mse = np.mean(np.square(errors), axis=0)
    assert mse < 1.1 * ols_mse
    assert np.mean(is_covered) >= 0.88
