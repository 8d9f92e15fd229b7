import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from gridge import GRidge, Ridge
from tests.helpers import assert_close, make_collinear

Y, EXOG = make_collinear(40, 3)
RESULTS, OLS = GRidge(Y, EXOG).fit(Ridge(0)), sm.OLS(Y, EXOG).fit()


@pytest.mark.parametrize("name", ["params", "bse", "tvalues", "pvalues"])
@pytest.mark.parametrize(
    "key", [1, -1, np.int64(2), [2, 0], np.array([1]), slice(1, 3), EXOG[0] == 1], ids=repr
)
def test_series_indexing_vs_statsmodels(name, key):
    assert_close(getattr(RESULTS, name)[key], getattr(OLS, name)[key], 1e-7)


@pytest.mark.parametrize("key", [(1, 0), np.s_[:, 1], np.s_[2, :], np.s_[1:, 1:]], ids=repr)
def test_frame_indexing_vs_statsmodels(key):
    assert_close(RESULTS.conf_int()[key], OLS.conf_int()[key])
    assert_close(RESULTS.cov_params()[key], OLS.cov_params()[key])


def test_labels_and_derived_series():
    assert_close(RESULTS.params[["x2", "const"]], OLS.params[[2, 0]])
    assert_close((RESULTS.params / RESULTS.bse)[1], OLS.tvalues[1])
    assert_close(RESULTS.conf_int()[1], OLS.conf_int()[:, 1])
    assert_close(RESULTS.conf_int().loc["x1"][0], OLS.conf_int()[1, 0])
    assert_close(RESULTS.cov_params()[1][2], OLS.cov_params()[1][2])
    params = RESULTS.params
    params[1] = 7.0
    assert (len(params), params["x1"]) == (4, 7.0)


def test_named_columns_are_never_positional():
    params = GRidge(Y, pd.DataFrame(EXOG, columns=[3, 2, 1, 0])).fit(Ridge(0)).params
    assert type(params) is pd.Series
    assert_close(params[0], OLS.params[3])
