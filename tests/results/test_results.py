import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.base.model import LikelihoodModelResults, Model

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, GRidgeResults, Ridge
from gridge.results.unavailable import UNAVAILABLE_REASONS
from tests.helpers import assert_close, make_collinear

FORMULA = "y ~ a + b + C(g)"


@pytest.fixture
def results_and_ols(data):
    return grf.gridge(FORMULA, data).fit(inference="exact"), smf.ols(FORMULA, data).fit()


@pytest.mark.parametrize(
    ("subclass", "base"), [(GRidgeResults, LikelihoodModelResults), (GRidge, Model)]
)
def test_every_inherited_public_name_is_overridden(subclass, base):
    assert issubclass(subclass, base)
    assert {name for name in dir(base) if not name.startswith("_")} <= {
        name
        for parent in subclass.__mro__
        if parent.__module__.startswith("gridge")
        for name in vars(parent)
    }


def test_every_public_name_works_or_raises_reason(results_and_ols):
    for name in {name for name in dir(results_and_ols[0]) if not name.startswith("_")} | set(
        UNAVAILABLE_REASONS
    ):
        if name in UNAVAILABLE_REASONS:
            assert not hasattr(results_and_ols[0], name)
            with pytest.raises(GRidgeError, match=f"no {name}. .+"):
                getattr(results_and_ols[0], name)
        else:
            assert getattr(results_and_ols[0], name) is not None or name == "k"


def test_cov_params_takes_columns_and_restrictions(results_and_ols):
    results = results_and_ols[0]
    covariance = results.cov_params()
    assert_close(np.sqrt(np.diag(covariance)), results.bse)
    assert_close(results.cov_params(column="a"), covariance.a.a)
    assert_close(results.cov_params(column=[4, 5]), covariance.iloc[4:, 4:])
    assert_close(
        results.cov_params("a - b"), [[covariance.a.a + covariance.b.b - 2 * covariance.a.b]]
    )


def test_pairwise_tests_vs_statsmodels(results_and_ols):
    pd.testing.assert_frame_equal(
        *(r.t_test_pairwise("C(g)").result_frame for r in results_and_ols)
    )


def test_restriction_input_forms(results_and_ols):
    results, expected = results_and_ols[0], results_and_ols[1].f_test("a = b").fvalue
    row = (
        pd.Series(0, results.params.index)
        .mask(lambda s: s.index == "a", 1)
        .mask(lambda s: s.index == "b", -1)
    )
    for form in row.to_numpy(), row[::-1], (row.to_numpy()[None], [0]), "a = b, 2 * a = 2 * b":
        assert_close(results.f_test(form).fvalue, expected)
    for form, message in ("z = 0", "cannot be read"), ("a = 0, a = 1", "contradict"):
        with pytest.raises(GRidgeError, match=message):
            results.f_test(form)


def test_mutating_returned_objects_has_no_effect(results_and_ols):
    results = results_and_ols[0]
    before = str(results.summary())
    for returned in results.params, results.bse, results.components, results.eigenvectors:
        returned.iloc[0] = returned.iloc[1]
    results.model.exog[:] = 0
    results.model.endog[:] = 0
    assert str(results.summary()) == before
    assert len(results.resid) == 240


@pytest.mark.parametrize("edit", ["cell", "shuffle", "nan"])
def test_mutating_array_after_fit_raises(edit):
    y, exog = make_collinear(5000, 4)
    model = GRidge(y, exog)
    results, expected = model.fit(), str(GRidge(y.copy(), exog.copy()).fit().summary())
    if edit == "shuffle":
        y[:], exog[:] = y[::-1].copy(), exog[::-1].copy()
    else:
        exog[17, 2] += 0.01 if edit == "cell" else np.nan
    assert str(results.summary()) == expected
    for later in (
        lambda: results.resid,
        results.get_prediction,
        lambda: model.fit(cov_type="HC0"),
        lambda: model.fit(Ridge("loo")),
    ):
        with pytest.raises(GRidgeError, match="data have changed"):
            later()


def test_mutating_frame_after_fit_has_no_effect(data):
    results = grf.gridge(FORMULA, data, weights="w").fit()
    before = results.resid
    data.loc[:, ["a", "y", "w"]] = 1.0
    data.index = data.index[::-1]
    pd.testing.assert_series_equal(results.resid, before)


def test_mutating_dict_cluster_column_has_no_effect(data):
    columns = {name: data[name].to_numpy(copy=True) for name in ("y", "a", "firm")}
    model, options = grf.gridge("y ~ a", columns), {"groups": "firm"}
    before = model.fit(cov_type="cluster", cov_kwds=options).bse
    columns["firm"].sort()
    assert_close(model.fit(cov_type="cluster", cov_kwds=options).bse, before)
