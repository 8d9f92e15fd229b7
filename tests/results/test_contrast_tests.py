import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import gridge.formula.api as grf
from gridge import GRidgeError, Ridge
from tests.helpers import assert_close, make_panel, trace_memory

FORMULA = "y ~ a + b + C(g)"
DATA = make_panel(60)


@pytest.mark.parametrize("inference", [None, "posterior"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_identity_contrasts_vs_coefficient_table(inference, cov_type):
    results = grf.gridge(FORMULA, DATA).fit(inference=inference, cov_type=cov_type)
    frame = results.t_test(np.eye(6)).summary_frame(alpha=0.1).to_numpy()
    expected = np.column_stack([results.tvalues, results.pvalues, results.conf_int(0.1)])
    assert_close(frame[:, 2:], expected, 1e-6)
    if results.inference != "exact":
        assert_close(frame[:, :2], np.column_stack([results.params, results.bse]))


def test_pvalue_at_interval_limit_is_alpha():
    results = grf.gridge(FORMULA, DATA).fit()
    for limit in results.t_test("a - b").conf_int(0.1)[0]:
        assert_close(results.t_test(f"a - b = {limit}").pvalue, 0.1, 1e-4)


@pytest.mark.parametrize("use_t", [True, False])
def test_exact_t_test_vs_statsmodels(use_t):
    actual, expected = (
        results.t_test("a = b, b = 1", use_t=use_t)
        for results in (
            grf.gridge(FORMULA, DATA).fit(inference="exact"),
            smf.ols(FORMULA, DATA).fit(),
        )
    )
    pd.testing.assert_frame_equal(actual.summary_frame(), expected.summary_frame())
    assert str(actual) == str(expected)


def test_pairwise_tests_vs_single_tests():
    results = grf.gridge(FORMULA, DATA).fit()
    pairwise = results.t_test_pairwise("C(g)", ["hs", "bonferroni"])
    expected = results.t_test(pairwise.contrasts).summary_frame()
    assert_close(pairwise.result_frame.iloc[:, :6], expected)
    assert_close(pairwise.result_frame["pvalue-bonferroni"], (6 * expected["P>|t|"]).clip(upper=1))
    assert results.t_test_pairwise("C(g)", factor_labels="ENSW").contrast_labels[2] == "W-E"
    with pytest.raises(GRidgeError, match="method cannot be 'tukey'"):
        results.t_test_pairwise("C(g)", "tukey")


def test_unidentified_pairs_are_nan_and_excluded_from_correction():
    results = grf.gridge("y ~ C(g) + I(1.0 * (g == 'west'))", DATA).fit(inference="exact")
    frame = results.t_test_pairwise("C(g)", "bonferroni").result_frame
    has_west = frame.index.str.contains("west")
    assert frame["pvalue-bonferroni"][has_west].isna().all()
    assert not frame["reject-bonferroni"][has_west].any()
    tested = frame[~has_west]
    assert_close(tested["pvalue-bonferroni"], (3 * tested["P>|t|"]).clip(upper=1))


def test_pairwise_memory_is_below_the_contrast_matrix():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(900) % 300, "y": rng.normal(size=900)})
    results = grf.gridge("y ~ C(g)", data).fit(Ridge(0))
    with trace_memory() as memory:
        frame = results.t_test_pairwise("C(g)").result_frame
    assert memory.peak < len(frame) * 300 * 8
    means = data.groupby("g").y.mean()
    assert_close(frame.coef["299-7"], means[299] - means[7])
