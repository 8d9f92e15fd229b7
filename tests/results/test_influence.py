import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import gridge.formula.api as grf
from gridge import Adaptive, GRidge, GRidgeError, Ridge
from tests.helpers import assert_close, make_collinear, make_panel

FORMULA = "y ~ a + b + c"


@pytest.fixture
def data():
    return make_panel(40).sample(frac=1, random_state=0)


def test_unshrunk_influence_vs_statsmodels(data):
    pair = grf.gridge(FORMULA, data).fit(Ridge(0)), smf.ols(FORMULA, data).fit()
    actual, expected = (results.get_influence() for results in pair)
    pd.testing.assert_frame_equal(actual.summary_frame(), expected.summary_frame(), rtol=1e-8)
    assert str(actual.summary_table()) == str(expected.summary_table())
    for name in "cov_ratio", "params_not_obsi", "cooks_distance", "ess_press", "resid_std":
        assert_close(getattr(actual, name), getattr(expected, name), 1e-8)
    points = [sm.graphics.influence_plot(r).axes[0].collections[0].get_offsets() for r in pair]
    plt.close("all")
    assert_close(*points)


def test_absorbed_influence_vs_dummies(data):
    actual = grf.gridge(FORMULA, data, absorb="g").fit(Ridge(0)).get_influence().summary_frame()
    expected = smf.ols(FORMULA + " + C(g)", data).fit().get_influence().summary_frame()
    pd.testing.assert_frame_equal(actual, expected[actual.columns], rtol=1e-7)


@pytest.mark.parametrize("rule", [Ridge(12), Adaptive()])
@pytest.mark.parametrize("formula", [FORMULA, "y ~ a * b + C(g)"])
def test_influence_vs_refits_under_equivalent_prior(data, rule, formula):
    results = grf.gridge(formula, data, weights="w").fit(rule)
    exog, y, w = results.model.exog, data.y.to_numpy(), data.w.to_numpy()
    penalty = np.pad(results.scale * np.linalg.inv(results.prior_cov), (1, 0))
    refits = [
        np.linalg.solve(exog.T * others @ exog + penalty, exog.T * others @ y)
        for others in w * (1 - np.eye(len(y)))
    ]
    influence = results.get_influence()
    assert_close(influence.params_not_obsi, refits, 1e-6)
    assert_close(influence.resid_press, np.sqrt(w) * (y - (exog * refits).sum(axis=1)), 1e-6)
    assert_close(influence.hat_matrix_diag.sum(), results.df_effective)


def test_singleton_dummy_row_has_no_studentized_residual(data):
    data["first"] = 1.0 * (np.arange(len(data)) == 0)
    results = grf.gridge(FORMULA + " + first", data, unpenalized="first").fit(Ridge(3))
    frame = results.get_influence().summary_frame()
    assert_close(frame.hat_diag.iloc[0], 1)
    assert frame.drop(columns="hat_diag").iloc[0].isna().all()
    assert np.isfinite(frame.iloc[1:]).all(axis=None)


def test_influence_without_residuals_raises():
    with pytest.raises(GRidgeError, match="df_resid is 0"):
        GRidge(*make_collinear(10, 20)).fit().get_influence()
