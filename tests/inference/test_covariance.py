import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats

import gridge.formula.api as grf
from gridge import Explicit, GRidge, GRidgeError, Ridge
from tests.helpers import assert_close, make_collinear, make_panel

FORMULA = "y ~ a + b + np.log(c) + C(g)"
DATA = make_panel(600)
COVARIANCES = [
    ("nonrobust", None),
    *((f"HC{number}", None) for number in range(4)),
    ("HAC", {"maxlags": 0}),
    ("HAC", {"maxlags": 3}),
    ("HAC", {"maxlags": None, "use_correction": True}),
    ("HAC", {"maxlags": 2, "kernel": "uniform"}),
    ("HAC", {"maxlags": 4, "kernel": lambda lag_count: np.linspace(1, 0.1, lag_count + 1) ** 2}),
    ("cluster", {"groups": DATA.firm}),
    ("cluster", {"groups": DATA.firm.to_numpy(), "use_correction": False, "df_correction": False}),
    ("cluster", {"groups": np.c_[DATA.index // 6, DATA.index // 2 % 71]}),
    ("cluster-crv3", {"groups": DATA.firm}),
    ("cluster-jk", {"groups": DATA.firm, "use_correction": False}),
    ("hac-panel", {"groups": DATA.index // 20, "maxlags": 2}),
    ("hac-panel", {"time": DATA.index % 20, "maxlags": 3, "use_correction": "cluster"}),
]


@pytest.mark.parametrize(("cov_type", "keywords"), COVARIANCES)
@pytest.mark.parametrize(("weighted", "use_t"), [(False, None), (True, True), (True, False)])
def test_unshrunk_fit_vs_statsmodels(cov_type, keywords, weighted, use_t):
    options = {"cov_type": cov_type, "cov_kwds": keywords, "use_t": use_t}
    actual = grf.gridge(FORMULA, DATA, weights="w" if weighted else None).fit(Ridge(0), **options)
    options["use_t"] = use_t is not False
    expected = smf.wls(FORMULA, DATA, weights=DATA.w if weighted else 1.0).fit(**options)

    assert list(actual.params.index) == list(expected.params.index)
    for name in (
        *("params", "bse", "tvalues", "pvalues", "fittedvalues", "resid", "scale", "nobs", "use_t"),
        *("df_resid", "df_model", "rsquared", "rsquared_adj"),
    ):
        assert_close(getattr(actual, name), getattr(expected, name), 1e-8)
    assert_close(actual.fvalue, np.squeeze(expected.fvalue), 1e-8)
    assert_close(actual.f_pvalue, np.squeeze(expected.f_pvalue), 1e-6)
    assert_close(actual.cov_params(), expected.cov_params(), 1e-8)
    assert_close(actual.conf_int(0.1), expected.conf_int(0.1), 1e-8)

    hypothesis = "a = 2 * b, C(g)[T.west] = 1"
    assert_close(
        actual.t_test(hypothesis).summary_frame(), expected.t_test(hypothesis).summary_frame(), 1e-8
    )
    for prediction, peer_prediction in (
        (actual.f_test(hypothesis), expected.f_test(hypothesis)),
        (actual.wald_test(hypothesis), expected.wald_test(hypothesis, scalar=True)),
    ):
        assert_close(
            [prediction.statistic, prediction.pvalue],
            [peer_prediction.statistic, peer_prediction.pvalue],
            1e-8,
        )
    tie = np.array([[0, 0, 0, 0, 1, -1, 0]])
    terms = {"combine_terms": ["g"], "extra_constraints": [("tie", tie)], "scalar": True}
    pd.testing.assert_frame_equal(
        actual.wald_test_terms(**terms).table,
        expected.wald_test_terms(**terms).table,
        check_dtype=False,
        rtol=1e-8,
    )
    for new in {}, {"exog": DATA.head(5), "weights": DATA.w.to_numpy()[:5]}:
        prediction, peer_prediction = actual.get_prediction(**new), expected.get_prediction(**new)
        pd.testing.assert_frame_equal(
            prediction.summary_frame(), peer_prediction.summary_frame(), rtol=1e-8
        )
        assert_close(
            [prediction.se_obs, prediction.var_pred_mean],
            [peer_prediction.se_obs, peer_prediction.var_pred_mean],
            1e-8,
        )


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC3", "HAC", "cluster"])
def test_ridge_covariance_vs_dense_sandwich(cov_type):
    keywords = {"HAC": {"maxlags": 4}, "cluster": {"groups": "firm", "use_correction": False}}
    model = grf.gridge(FORMULA, DATA)
    results = model.fit(Ridge(30), cov_type=cov_type, cov_kwds=keywords.get(cov_type))
    x, y, rows = model.exog, model.endog, np.arange(len(DATA))
    hat = x @ np.linalg.pinv(x)
    residuals = y - hat @ y
    products = np.outer(residuals, residuals)
    errors = {
        "nonrobust": results.scale * np.eye(len(x)),
        "HC0": np.diag(residuals**2),
        "HC3": np.diag((residuals / (1 - hat.diagonal())) ** 2),
        "HAC": products * np.maximum(1 - np.abs(rows[:, None] - rows) / 5, 0),
        "cluster": products * np.equal.outer(*[DATA.firm.to_numpy()] * 2),
    }[cov_type]
    bread = np.linalg.inv(x.T @ x + 30 * np.diag(x.var(axis=0)))
    assert_close(results.sampling_se**2, np.diag(bread @ x.T @ errors @ x @ bread))


@pytest.mark.parametrize("cov_type", ["HC2", "HAC", "cluster"])
def test_multiblock_sandwich_vs_statsmodels(cov_type):
    y, exog = make_collinear(60_000, 20)
    keywords = {"HAC": {"maxlags": 5}, "cluster": {"groups": np.arange(60_000) % 25_000}}.get(
        cov_type
    )
    actual = GRidge(y, exog).fit(Ridge(0), cov_type=cov_type, cov_kwds=keywords)
    assert_close(actual.bse, sm.OLS(y, exog).fit(cov_type=cov_type, cov_kwds=keywords).bse, 1e-8)


def test_theta_vs_robust_covariance():
    results = grf.gridge("y ~ a + b + c", DATA).fit(
        Explicit(), cov_type="HC1", robust_shrinkage=True
    )
    scales = DATA[["a", "b", "c"]].std(ddof=0)
    slopes = smf.ols("y ~ a + b + c", DATA).fit(cov_type="HC1").cov_params().iloc[1:, 1:]
    loadings = results.eigenvectors.mul(scales, axis=0)
    assert_close(results.components.sigma**2, np.diag(loadings.T @ slopes @ loadings))


def test_group_input_forms_with_dropped_rows():
    data = DATA.assign(a=DATA.a.mask(DATA.index % 9 == 0), label="f" + DATA.firm.astype(str))
    model, complete = grf.gridge("y ~ a + b", data), data.dropna()
    expected = grf.gridge("y ~ a + b", complete).fit(
        cov_type="cluster", cov_kwds={"groups": "firm"}
    )
    for groups in (
        *("label", ["firm"], data.label.tolist(), data.firm.sample(frac=1, random_state=0)),
        *(complete.firm, complete.firm.to_numpy(), data[["firm"]]),
    ):
        assert_close(model.fit(cov_type="cluster", cov_kwds={"groups": groups}).bse, expected.bse)
    two_way_errors = [
        model.fit(cov_type="cluster", cov_kwds={"groups": g}).bse
        for g in (["firm", "year"], (data.firm, data.year))
    ]
    assert_close(*two_way_errors)


def test_threshold_and_joint_tests_with_few_clusters():
    results = grf.gridge(FORMULA, DATA).fit(
        cov_type="cluster", cov_kwds={"groups": DATA.firm % 4}, robust_shrinkage=True
    )
    assert_close(results.threshold, stats.t.isf(0.01 / 6, 3), 1e-7)
    with pytest.raises(GRidgeError, match="fewer clusters than restrictions"):
        results.f_test(np.eye(7))


def test_cluster_dummies_are_shrunk():
    model = grf.gridge("y ~ C(year)", DATA)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": "year"}, robust_shrinkage=True)
    assert_close(clustered.components.theta, model.fit().components.theta)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov_type": "HC4"}, "cov_type cannot be 'HC4'"),
        ({"cov_type": "HAC", "cov_kwds": {"maxlag": 2}}, "Did you mean 'maxlags'"),
        ({"cov_type": "HAC", "cov_kwds": {"maxlags": -1}}, "maxlags must be"),
        ({"cov_kwds": {"groups": "firm"}}, "cov_type='nonrobust'"),
        ({"cov_type": "cluster"}, "one or two groupings"),
        ({"cov_type": "cluster", "cov_kwds": {"groups": "frim"}}, "Did you mean 'firm'"),
        ({"cov_type": "cluster", "cov_kwds": {"groups": np.ones(600)}}, "single cluster"),
        ({"cov_type": "cluster", "cov_kwds": {"groups": np.arange(7)}}, "has 7 rows"),
        (
            {"cov_type": "cluster", "cov_kwds": {"groups": DATA.firm.mask(DATA.index == 3)}},
            "missing in row 3",
        ),
        ({"cov_type": "HC1", "scale": 1}, "Pass only one"),
        ({"scale": 0}, "scale must be"),
        ({"inference": "bayes"}, "inference cannot be"),
        ({"rule": "gcv"}, "rule must be"),
        ({"rule": Ridge}, "rule must be"),
    ],
)
def test_invalid_options_raise(options, message):
    with pytest.raises(GRidgeError, match=message):
        grf.gridge("y ~ a", DATA).fit(**options)
