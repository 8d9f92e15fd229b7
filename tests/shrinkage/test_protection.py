"""Shrinking the controls must not confound an unpenalised treatment."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import linalg

import gridge.formula.api as grf
from gridge import Explicit, GRidge, Ridge
from tests.helpers import assert_close, make_collinear, make_panel

DATA = make_panel(100)


@pytest.mark.parametrize("formula", ["y ~ a + b + c + w + g", "y ~ a + b * c + I(c**2) | year"])
def test_free_direction_vs_first_stage_fit(formula):
    results = grf.gridge(formula, DATA, unpenalized="a").fit()
    slopes = grf.gridge(formula.replace("y ~ a +", "a ~"), DATA).fit().params[results.basis.index]
    assert list(results.components.regime).count("free") == 1
    direction = results.basis @ results.eigenvectors.iloc[:, -1]
    assert_close(direction / direction["b"], slopes / slopes["b"], 1e-6)
    # So the residuals are orthogonal to the treatment and to its prediction.
    exog = dict(zip(results.params.index, results.model.exog.T, strict=True))
    prediction = sum(exog[name] * slope for name, slope in slopes.items())
    assert_close([results.resid @ exog["a"], results.resid @ prediction], [0, 0], atol=1e-8)


def test_treatment_error_under_confounding():
    rng, errors = np.random.default_rng(0), np.zeros(3)
    root, slopes = (
        np.linalg.cholesky(linalg.toeplitz(0.5 ** np.arange(50))),
        np.arange(1, 51) ** -2.0,
    )
    for _ in range(60):
        controls = rng.normal(size=(100, 50)) @ root.T
        treatment = controls @ slopes * 1.6 + rng.normal(size=100)
        y = 0.5 * treatment + controls @ slopes * 0.8 + rng.normal(size=100)
        model = GRidge(y, np.column_stack([np.ones(100), treatment, controls]), unpenalized=1)
        fits = model.fit(), model.fit(Ridge(0)), model.fit(Ridge("reml"))
        errors += [(fit.params.iloc[1] - 0.5) ** 2 for fit in fits]
    assert errors[0] < errors[1] < errors[2]


def test_many_unpenalized_columns_vs_ols():
    formula = "y ~ a + b + c + C(year)"
    results = grf.gridge(formula, DATA, unpenalized="year").fit()
    assert_close(results.params, smf.ols(formula, DATA).fit().params)
    assert_close(results.bse, smf.ols(formula, DATA).fit().bse)
    assert "belong in absorb" in " ".join(str(results.summary()).split())


def test_other_rules_only_partial_out():
    results = grf.gridge("y ~ a + b + c", DATA, unpenalized="a").fit(Explicit())
    assert "free" not in list(results.components.regime)


@pytest.mark.parametrize("kind", ["orthogonal", "collinear"])
def test_degenerate_first_stage_frees_no_direction(kind):
    treatment = DATA.b + DATA.c if kind == "collinear" else smf.ols("a ~ b + c", DATA).fit().resid
    results = grf.gridge("y ~ d + b + c", DATA.assign(d=treatment), unpenalized="d").fit()
    assert "free" not in list(results.components.regime)
    assert np.abs(results.params).max() < 10


def test_interacted_treatment_is_invariant_to_control_origin():
    fits = [
        grf.gridge("y ~ a * c + b + w", DATA.assign(c=DATA.c + shift), unpenalized="a").fit()
        for shift in (0, 50)
    ]
    assert_close(fits[0].fittedvalues, fits[1].fittedvalues, 0, atol=1e-7)


def test_summary_warns_of_prediction_without_residual_df():
    y, exog = make_collinear(20, 40)
    text = " ".join(str(GRidge(y, exog, unpenalized=1).fit().summary()).split())
    assert "To predict, leave out unpenalized" in text
    assert "To predict" not in str(GRidge(y, exog[:, :9], unpenalized=1).fit().summary())
