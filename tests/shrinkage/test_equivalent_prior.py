"""The equivalent prior reproduces the estimates through the normal equations."""

import numpy as np
import pytest

import gridge.formula.api as grf
from gridge import Adaptive, Explicit, Ridge, Smooth
from tests.helpers import assert_close, make_panel

FORMULA = "y ~ a * g + I(a**2) + b + c + firm + year"
OPTIONS = [
    {},
    {"unpenalized": "b", "weights": "w"},
    {"shrink_toward": ["b + c = 1", Smooth("g")]},
    {"shrink_toward": "b = c", "unpenalized": "firm", "standardize": False},
]


def compute_posterior_mean(results):
    model, names = results.model, results.params.index
    precision = results.prior_precision.reindex(index=names, columns=names, fill_value=0)
    mean = results.prior_mean.reindex(names, fill_value=0)
    weighted = model.exog.T * model.weights / results.scale
    return np.linalg.solve(
        weighted @ model.exog + precision, weighted @ model.endog + precision @ mean
    )


@pytest.mark.parametrize("rule", [Adaptive(), Ridge(3)], ids=repr)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("row_count", [11, 80])
def test_prior_precision_reproduces_params(row_count, options, rule):
    robust = {"cov_type": "HC1", "robust_shrinkage": True} if row_count == 80 else {}
    data = make_panel(row_count, 2).eval("year = year - 2007")
    results = grf.gridge(FORMULA, data, **options).fit(rule, **robust)
    assert_close(results.params, compute_posterior_mean(results), 1e-6)


@pytest.mark.parametrize("row_count", [11, 80])
def test_prior_precision_inverts_prior_cov(row_count):
    results = grf.gridge(FORMULA, make_panel(row_count, 2), weights="w").fit()
    product = results.prior_precision @ results.prior_cov
    assert_close(product, np.eye(len(product)), atol=1e-7)


def test_point_mass_has_infinite_precision():
    results = grf.gridge("y ~ c", make_panel(30)).fit(Explicit(50, 0))
    assert results.prior_precision.loc["c", "c"] == np.inf


def test_summary_describes_free_components():
    data = make_panel(60)
    text = str(grf.gridge("y ~ a + b + c", data, unpenalized="a").fit().summary())
    assert "flat along the free components" in " ".join(text.split())
    # Without a shrunk component, Sigma would be a table of zeros.
    assert "prior: N(" not in str(grf.gridge("y ~ a + b", data, unpenalized="a").fit().summary())


def test_prior_cov_is_infinite_along_a_free_direction():
    results = grf.gridge("y ~ a + b", make_panel(60), shrink_toward="a + b = 1").fit()
    assert_close(results.prior_cov, [[np.inf, -np.inf], [-np.inf, np.inf]])


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_relative_mse_vs_component_table(options):
    results = grf.gridge(FORMULA, make_panel(80, 2), **options).fit()
    table = results.components
    assert_close(results.relative_mse, np.average(table.relative_mse, weights=table.sigma**2))
