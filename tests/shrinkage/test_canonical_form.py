import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import gridge.formula.api as grf
from gridge import Explicit, Fixed, GRidge, GRidgeError, HoerlKennard, Ridge
from tests.helpers import (
    LONGLEY,
    RULES,
    assert_close,
    load_longley,
    make_collinear,
    trace_memory,
)


def make_balanced_dummies():
    rng = np.random.default_rng(3)
    dummies = np.tile(np.eye(6), (8, 1))[:, 1:]
    return dummies @ [0, 1, 3, -2, 0.5] + rng.normal(size=48), sm.add_constant(dummies)


def make_factorial():
    x = np.array(list(itertools.product([-1.0, 1.0], repeat=4)) * 2)
    return x @ [2, 0.3, 0, -0.6] + np.random.default_rng(4).normal(size=32), sm.add_constant(x)


def make_partly_tied():
    """Axes and a mixed direction in one tied space, and a correlated pair beside them."""
    rng = np.random.default_rng(5)
    basis = np.linalg.qr(sm.add_constant(rng.normal(size=(40, 6))))[0][:, 1:]
    correlation = np.eye(6)
    correlation[0, 1:4] = correlation[1:4, 0] = 0.5
    x = basis @ np.linalg.cholesky(correlation).T * np.sqrt(40)
    return x @ [0.5, 0.2, -0.9, 0.1, 0.4, 1] + rng.normal(size=40), sm.add_constant(x)


DESIGNS = {
    "collinear": make_collinear(40, 5),
    "dummies": make_balanced_dummies(),
    "factorial": make_factorial(),
}
DESIGNS["partly tied"] = make_partly_tied()


def test_longley_theta_vs_reference():
    theta = grf.gridge(LONGLEY, load_longley()).fit(Explicit()).components.theta
    assert_close(theta.abs(), [42.6616, 5.3967, 10.6601, 0.5546, 3.9598, 1.7170], atol=5e-5)


@pytest.mark.parametrize("rule", RULES, ids=repr)
@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_invariance_to_order_units_and_origin(rule, name, cov_type):
    y, exog = DESIGNS[name]
    rng = np.random.default_rng(0)
    rows, columns = rng.permutation(len(y)), rng.permutation(exog.shape[1])
    units = np.r_[1, rng.choice([-1e-4, 3, 1e5], exog.shape[1] - 1)]
    origins = np.r_[0, rng.normal(size=exog.shape[1] - 1) * 100]
    transformed = ((exog + origins) * units)[rows][:, columns]

    original = GRidge(y, exog).fit(rule, cov_type=cov_type)
    other = GRidge(y[rows] + 1000, transformed).fit(rule, cov_type=cov_type)
    inverse_order = np.argsort(columns)
    assert_close(
        (other.params.iloc[inverse_order] * units)[1:], original.params[1:], 1e-7, atol=1e-10
    )
    assert_close(
        (other.bse.iloc[inverse_order] * np.abs(units))[1:], original.bse[1:], 1e-6, atol=1e-10
    )
    assert_close(other.fittedvalues - 1000, original.fittedvalues.iloc[rows], 1e-7, atol=1e-8)
    assert_close(other.relative_mse, original.relative_mse, 1e-6)


def test_diagonal_gram_has_axis_eigenvectors():
    y, exog = make_factorial()
    results, ols = GRidge(y, exog).fit(HoerlKennard()), sm.OLS(y, exog).fit()
    assert_close(results.eigenvectors, np.eye(4), atol=1e-12)
    assert_close(results.params[1:], (ols.params * ols.tvalues**2 / (1 + ols.tvalues**2))[1:])


def test_tied_eigenspace_shares_theta_and_kappa():
    model = GRidge(*make_balanced_dummies())
    assert model.fit(Explicit()).components.theta.round(9).nunique() == 2
    assert model.fit(Fixed([1, 1, 1, 1, 5])).df_effective < 6
    with pytest.raises(GRidgeError, match="Components 1 to 4"):
        model.fit(Fixed([1, 2, 3, 4, 5]))


def test_eigenvectors_diagonalize_with_fixed_sign():
    y, exog = make_collinear(30, 4)
    results = GRidge(y, exog).fit()
    z = (exog - exog.mean(axis=0))[:, 1:] @ results.basis.to_numpy()
    vectors = results.eigenvectors.to_numpy()
    assert_close(vectors.T @ z.T @ z @ vectors, np.diag(results.components.eigenvalue), atol=1e-10)
    assert (vectors.max(axis=0) > -vectors.min(axis=0)).all()
    assert results.components.eigenvalue.is_monotonic_decreasing


def test_literal_model_vs_equation_3():
    y, exog = make_collinear(30, 3)
    results = GRidge(y, exog, standardize=False, hasconst=False).fit(Ridge(7))
    assert_close(results.params, np.linalg.solve(exog.T @ exog + 7 * np.eye(4), exog.T @ y))


def test_unpenalized_terms_vs_normal_equations(data):
    model = grf.gridge("y ~ a + b + c + C(g)", data, unpenalized=["a", "g"], weights="w")
    x, w = model.exog, (data.w / data.w.mean()).to_numpy()
    penalty = np.zeros(7)
    for j in 5, 6:
        penalty[j] = 40 * sm.WLS(x[:, j], x[:, :5], w).fit().ssr / len(x)
    expected = np.linalg.solve(x.T * w @ x + np.diag(penalty), x.T * w @ data.y)
    assert_close(model.fit(Ridge(40)).params, expected)


def test_no_penalized_columns_vs_ols(data):
    for formula, free in ("y ~ 1", None), ("y ~ a + b", ["a", "b"]):
        results, ols = (
            grf.gridge(formula, data, unpenalized=free).fit(),
            smf.ols(formula, data).fit(),
        )
        assert_close(results.params, ols.params)
        assert_close(results.bse, ols.bse)
        assert results.components.empty
        assert "Intercept" in str(results.summary())


def test_constant_spanning_dummies_are_unpenalized(data):
    expected = grf.gridge("y ~ C(g) + a + b", data, unpenalized=["C(g)"]).fit()
    model = grf.gridge("y ~ 0 + C(g) + a + b", data)
    for results in model.fit(), GRidge(data.y, model.exog[:, ::-1]).fit():
        assert_close(results.fittedvalues, expected.fittedvalues)
        assert_close([results.rsquared, results.fvalue], [expected.rsquared, expected.fvalue])


def test_constant_with_any_value_and_index():
    y, exog = make_collinear(30, 3)
    transformed = np.column_stack([exog[:, 1:], np.full(30, 0.1)])
    results = GRidge(y, transformed).fit()
    assert results.model.exog_names == ["x1", "x2", "x3", "const"]
    assert_close(results.params.iloc[[3, 0, 1, 2]] * [0.1, 1, 1, 1], GRidge(y, exog).fit().params)


@pytest.mark.parametrize("origin", [0, 1e7])
def test_linear_dependence_reduces_rank(data, origin):
    ols = smf.ols("y ~ a + b + c", data).fit()
    data = data.assign(a=data.a + origin, total=lambda d: d.a + d.b)
    results = grf.gridge("y ~ a + b + total + c", data).fit()
    assert results.df_resid == ols.df_resid
    assert np.isfinite(results.params).all()
    assert results.pvalues[["a", "b", "total"]].isna().all()
    exact = results.model.fit(inference="exact")
    assert_close(exact.pvalues["c"], ols.pvalues["c"], 1e-6)
    assert_close(exact.t_test("a + total").tvalue.ravel(), [ols.tvalues["a"]], 1e-6)
    assert "cannot identify the coefficients of 'a', 'b', 'total'," in " ".join(
        str(results.summary()).split()
    )
    for test in results.t_test, results.f_test:
        with pytest.raises(GRidgeError, match="cannot identify"):
            test("a = 0")


def test_duplicated_column_shares_coefficient(data):
    results = grf.gridge("y ~ a + twin + c", data.assign(twin=2 * data.a)).fit(Explicit())
    assert_close(results.params["a"], 2 * results.params["twin"])


@pytest.mark.parametrize("value", [0.0, 0.1, 1.0])
def test_constant_column_has_zero_coefficient(data, value):
    results = grf.gridge("y ~ a + k + b", data.assign(k=value)).fit()
    assert results.params["k"] == 0
    assert np.isnan(results.pvalues["k"])
    assert_close(results.params.drop("k"), grf.gridge("y ~ a + b", data).fit().params)
    assert "set to zero: 'k'" in " ".join(str(results.summary()).split())


def test_wide_fit_allocates_no_square_matrix():
    y, exog = make_collinear(40, 6000)
    with trace_memory() as memory:
        results = GRidge(y, pd.DataFrame(exog)).fit()
        text, frame = str(results.summary()), results.get_prediction(exog[:3]).summary_frame()
    assert memory.peak < 6000**2
    assert "nan" not in text.split()
    assert np.isfinite(frame).all(axis=None)


def test_identified_contrast_at_means_vs_ols(data):
    formula, data = "y ~ center(a) + center(b) + center(s)", data.assign(s=data.a + data.b)
    gridge_result, expected = (
        grf.gridge(formula, data).fit(),
        smf.ols("y ~ center(a) + center(b)", data).fit(),
    )
    assert_close(gridge_result.tvalues["Intercept"], expected.tvalues["Intercept"])
    means = data[["a", "b", "s"]].mean().to_frame().T
    observed = grf.gridge("y ~ a + b + s", data).fit().get_prediction(means)
    assert_close(observed.conf_int(), expected.get_prediction(means).conf_int())


def test_constant_spanning_spline_is_shift_invariant(data):
    original, transformed = (
        grf.gridge(f"I(y + {s}) ~ 0 + cr(a, df=4) + b", data).fit() for s in (0, 100)
    )
    assert_close(
        [transformed.params["b"], transformed.rsquared], [original.params["b"], original.rsquared]
    )
