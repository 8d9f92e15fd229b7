"""The default fit does not depend on how the terms are coded."""

import numpy as np
import pandas as pd
import patsy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import gridge.formula.api as grf
from gridge import Explicit, GRidge, Ridge
from gridge.numerics.error_variance import ErrorVariance
from gridge.priors import prior, scales
from tests.helpers import assert_close, make_collinear, make_panel

TERM_LISTS = [
    ["a", "b", "G"],
    ["a", "I(a**2)", "I(a**3)", "b", "a:b", "np.log(c)"],
    ["a", "G", "a:G", "H"],
    ["G", "H", "G:H", "b"],
    ["a", "b", "H", "a:b", "a:H", "b:H", "a:b:H"],
    ["G", "G:a"],
    ["G:H", "b"],
    ["bs(a, df=4)", "H", "bs(a, df=4):H"],
    ["np.log(c)", "I(np.log(c)**2)", "a", "I(2 * a)"],
    ["a", "b", "I(a * b)", "np.square(a)", "G"],
]
CODINGS = ["Treatment('north')", "Treatment('west')", "Sum", "Helmert", "Poly", "Diff"]


def make_data(row_count, seed, is_balanced=False):
    data = make_panel(row_count, seed).assign(h=np.arange(row_count) // 4 % 3)
    if is_balanced:
        data["g"] = np.resize(["east", "north", "south", "west"], row_count)
    return data


@settings(max_examples=80)
@given(
    terms=st.sampled_from(TERM_LISTS),
    coding=st.sampled_from(CODINGS),
    seed=st.integers(0, 1000),
    row_count=st.sampled_from([24, 48, 120]),
    is_balanced=st.booleans(),
    options=st.fixed_dictionaries(
        {}, optional={"weights": st.just("w"), "unpenalized": st.sampled_from(["g", "z"])}
    ),
)
def test_fit_is_invariant_to_coding(terms, coding, seed, row_count, is_balanced, options):
    rng, data = np.random.default_rng(seed), make_data(row_count, seed, is_balanced)
    data["z"] = data.a + rng.normal(size=row_count)
    if "G" not in terms and options.get("unpenalized") == "g":
        terms = [*terms, "G"]
    if not {"north", "west"} <= set(data.g):
        coding = "Sum"
    plain = " + ".join([*terms, "z"]).replace("G", "C(g)").replace("H", "C(h)")
    other = " + ".join(rng.permutation([*terms, "z"])).replace("G", "{}").replace("H", "C(h, Sum)")
    moved = data.assign(a=(data.a + 30) * -7, b=data.b / 1e3 + 0.01, c=data.c * 9, y=data.y * 3 + 5)
    expected = grf.gridge(f"y ~ {plain}", data, **options).fit()
    formula = "y ~ " + other.replace("{}", f"C(g, {coding})")
    actual = grf.gridge(formula, moved.sample(frac=1, random_state=seed), **options).fit()
    assert_close((actual.fittedvalues.sort_index() - 5) / 3, expected.fittedvalues, 0, atol=1e-6)
    assert_close(actual.df_effective, expected.df_effective, 1e-6)


def test_other_rules_keep_the_standardized_columns():
    data = make_data(60, 0)
    results = grf.gridge("y ~ a + I(a**2) + g", data).fit(Explicit())
    assert_close(results.basis, np.diag(1 / results.model.exog[:, 1:].std(axis=0)))


def test_basis_whitens_terms_hierarchically():
    results = grf.gridge("y ~ g + a + g:a", make_data(200, 0)).fit()
    exog = results.model.exog[:, 1:]
    columns = (exog - exog.mean(axis=0)) @ results.basis.to_numpy()
    gram = columns.T @ columns / len(exog)
    assert_close(gram[:3, :3], gram[0, 0] * np.eye(3), atol=1e-12)
    assert_close(gram[4:, 4:], gram[4, 4] * np.eye(3), atol=1e-12)
    assert_close(gram[4:, :4], np.zeros((3, 4)), atol=1e-12)
    assert gram[4, 4] < 0.2 * gram[0, 0]


def test_initial_variance_decreases_with_term_order(monkeypatch):
    monkeypatch.setattr(scales, "STEP_COUNT", 0)
    results = grf.gridge("y ~ a + I(a**2) + I(a**3)", make_data(60, 0)).fit()
    variances = np.var(results.model.exog[:, 1:] @ results.basis.to_numpy(), axis=0)
    assert_close(variances / variances[0], [1, 0.05, 0.05 * 0.3])


@pytest.mark.parametrize("formula", ["y ~ t + I(t**2) + I(t**3) + a", "y ~ (t + I(t**2)) * g"])
def test_fit_is_invariant_to_a_calendar_origin(formula):
    data = make_data(60, 0)
    fits = [grf.gridge(formula, data.assign(t=data.year - origin)).fit() for origin in (0, 2007)]
    assert_close(fits[0].fittedvalues, fits[1].fittedvalues, 0, atol=1e-6)


@pytest.mark.parametrize("row_count", [9, 80])
@pytest.mark.parametrize(
    "options", [{}, {"unpenalized": "b"}, {"shrink_toward": "a + b = 1"}, {"weights": "w"}], ids=str
)
def test_basis_and_components_reproduce_slopes_and_prior(row_count, options):
    data = make_data(row_count, 1)
    model = grf.gridge("y ~ a * C(h) + I(a**2) + b + c + w + year", data, **options)
    results = model.fit(cov_type="HC1" if row_count > 9 else "nonrobust")
    basis, vectors, table = results.basis, results.eigenvectors.to_numpy(), results.components
    slopes = results.prior_mean + basis.to_numpy() @ vectors @ table.alpha.to_numpy()
    assert_close(slopes, results.params[basis.index], 1e-8)
    assert_close(vectors.T @ vectors, np.eye(len(table)), atol=1e-10)
    if not results.df_resid:
        return
    # The posterior mean under the precision W^-T P K P' W^-1, from the normal equations.
    inverse = np.linalg.inv(basis)
    penalty = pd.DataFrame(0.0, results.params.index, results.params.index)
    penalty.loc[basis.index, basis.index] = (
        inverse.T @ (vectors * table.kappa.to_numpy()) @ vectors.T @ inverse
    )
    weighted = model.exog.T * model.weights / model.weights.mean()
    mean = results.prior_mean.reindex(penalty.index, fill_value=0)
    expected = np.linalg.solve(
        weighted @ model.exog + penalty, weighted @ model.endog + penalty @ mean
    )
    assert_close(results.params, expected, 1e-6)


def test_sparse_basis_vs_dense(monkeypatch):
    data = make_data(12, 0).assign(**{f"z{j}": make_collinear(12, 1, j)[0] for j in range(30)})
    formula = "y ~ a * C(h) + b + " + " + ".join(f"z{j}" for j in range(30))
    model = grf.gridge(formula, data, unpenalized="b", shrink_toward="z0 = z1")
    monkeypatch.setattr(scales, "_is_affordable", lambda _: False)
    expected = model.fit()
    monkeypatch.setattr(prior, "SMALL_ORDER", 0)
    actual = model.fit()
    assert not isinstance(actual._estimate.fit.form.prior.basis, np.ndarray)
    for name in "params", "bse", "basis":
        assert_close(getattr(actual, name), getattr(expected, name), 1e-7, atol=1e-12)


def test_block_variances_maximize_penalized_marginal_likelihood(monkeypatch):
    rng = np.random.default_rng(0)
    mapping, block_ids = rng.normal(size=(6, 6)) * 3, np.array([0, 0, 0, 3, 4, 5])
    coordinates = mapping @ [1, -1, 0.5, 8, 0, 0.1] + rng.normal(size=6)

    def compute_objective(logs):
        covariance = (
            np.eye(6) + mapping * np.exp(logs[0] + logs[1:][[0, 0, 0, 1, 2, 3]]) @ mapping.T
        )
        deviance = np.linalg.slogdet(covariance)[1]
        deviance += coordinates @ np.linalg.solve(covariance, coordinates)
        return deviance + 3 * np.sum(logs[1:] + np.exp(-logs[1:]))

    best = optimize.minimize(compute_objective, np.zeros(5), tol=1e-12).x
    monkeypatch.setattr(scales, "STEP_COUNT", 500)
    actual = scales.learn_block_variances(mapping, coordinates, ErrorVariance(1, np.inf), block_ids)
    assert_close(actual, np.exp(best[0] + best[1:][[0, 0, 0, 1, 2, 3]]), 1e-4)


def test_term_scales_find_sparse_effects():
    rng, errors = np.random.default_rng(0), np.zeros(2)
    truth = np.r_[0, 2, -2, np.zeros(28)]
    for _ in range(15):
        exog = patsy.dmatrix("x", {"x": rng.normal(size=(60, 30))})
        model = GRidge(exog @ truth + rng.normal(size=60), np.asarray(exog))
        errors += [np.sum((fit.params - truth) ** 2) for fit in (model.fit(), model.fit(Ridge()))]
    assert errors[0] < 0.6 * errors[1]


def test_dual_steps_vs_primal(monkeypatch):
    model = GRidge(*make_collinear(12, 30), shrink_toward=["x1 = x2", "x3 = 1, x4 = 0"])
    expected = model.fit().params
    monkeypatch.setattr(scales, "DUAL_ASPECT_RATIO", np.inf)
    assert_close(model.fit().params, expected, 1e-6)
