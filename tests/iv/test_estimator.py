import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linearmodels.iv import IV2SLS, IVLIML
from scipy import linalg

import gridge.formula.api as grf
from gridge import Adaptive, Explicit, GRidge, GRidgeIV, Ridge
from tests.helpers import RULES, assert_close
from tests.iv.helpers import (
    INSTRUMENTS,
    ONE_ENDOGENOUS,
    TWO_ENDOGENOUS,
    build_annihilator,
    build_jackknife_matrix,
    build_ridge_hat,
    compute_inverse_root,
    make_data,
    solve_hlim,
)

PENALTY = 40.0


def predict_left_out(columns, response, penalties, units):
    """Each unit's prediction from a refit on the other rows, and I minus its own hat block."""
    predictions, complement = np.empty(len(response)), np.eye(len(response))
    inverse = np.linalg.inv(columns.T @ columns + np.diag(penalties))
    for unit in np.unique(units):
        is_own = units == unit
        own, others = columns[is_own], columns[~is_own]
        slopes = np.linalg.solve(
            others.T @ others + np.diag(penalties), others.T @ response[~is_own]
        )
        predictions[is_own] = own @ slopes
        complement[np.ix_(is_own, is_own)] -= own @ inverse @ own.T
    return predictions, complement


@pytest.mark.parametrize("instrument_count", [8, 90])
def test_jive_vs_leave_one_out_refits(instrument_count):
    data, rng = make_data(60), np.random.default_rng(1)
    z = np.hstack([data[INSTRUMENTS], rng.normal(size=(60, instrument_count - 8))])
    controls = np.column_stack([np.ones(60), data.a, data.b])
    annihilator, d, units = build_annihilator(controls), data.d.to_numpy(), np.arange(60)
    penalties = np.r_[0, 0, 0, PENALTY * np.mean((annihilator @ z) ** 2, axis=0)]
    full, complement = predict_left_out(np.hstack([controls, z]), d, penalties, units)
    instrument = complement @ (full - predict_left_out(controls, d, np.zeros(3), units)[0])
    expected = np.linalg.solve(
        np.column_stack([controls, instrument]).T @ np.column_stack([controls, d]),
        np.column_stack([controls, instrument]).T @ data.y,
    )
    results = GRidgeIV(data.y, controls, d, z).fit(Ridge(PENALTY), method="jive")
    assert_close(results.params, expected)


@pytest.mark.parametrize("absorb", [None, "firm"])
def test_clustered_jive_vs_leave_cluster_out_refits(absorb):
    data = make_data()
    columns = data[["y", "d", *INSTRUMENTS]]
    if absorb:
        columns = columns - columns.groupby(data.firm).transform("mean")
    y, d, z = columns.y.to_numpy(), columns.d.to_numpy(), columns[INSTRUMENTS].to_numpy()
    penalties = PENALTY * np.mean(z**2, axis=0)
    predictions, complement = predict_left_out(z, d, penalties, data.firm.to_numpy())
    instrument = complement @ predictions
    model = grf.gridge_iv(ONE_ENDOGENOUS.replace("1 + a + b", "0"), data, absorb=absorb)
    results = model.fit(Ridge(PENALTY), clusters="firm", method="jive")
    assert_close(results.params, [instrument @ y / (instrument @ d)])


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("regressors", "absorb", "clusters"),
    [
        ("1 + a + b", None, None),
        ("1 + a + b", "firm", None),
        ("1 + a + b", ["firm", "year"], None),
        ("1 + a + b", None, "firm"),
        ("1 + a + b", None, "year"),
        ("1 + a + b", "firm", "firm"),
        ("0", "year", "firm"),
        ("1 + a + b", "year", "firm"),
        ("1 + a + b", ["firm", "year"], "firm"),
    ],
)
def test_hlim_vs_dense_matrices(regressors, absorb, clusters, is_weighted):
    data = make_data()
    weights = data.w if is_weighted else np.ones(len(data))
    roots = np.sqrt(np.asarray(weights))[:, None]
    controls = [np.ones(len(data)), data.a, data.b] if regressors != "0" else []
    controls += [pd.get_dummies(data[name]) for name in np.atleast_1d(absorb or [])]
    annihilator = build_annihilator(roots * np.column_stack(controls))
    hat = build_ridge_hat(annihilator, roots * data[INSTRUMENTS].to_numpy(), PENALTY)
    units = data[clusters].to_numpy() if clusters else np.arange(len(data))
    matrix = build_jackknife_matrix(annihilator, hat, np.equal.outer(units, units))
    expected = solve_hlim(matrix, annihilator, roots * data[["y", "d", "e"]].to_numpy())
    formula = TWO_ENDOGENOUS.replace("1 + a + b", regressors)
    model = grf.gridge_iv(formula, data, absorb=absorb, weights=weights)
    results = model.fit(Ridge(PENALTY), clusters=clusters)
    # The adjustments for crossed effects and for the other controls are added, not combined.
    is_exact = not (clusters and "year" in str(absorb) and regressors != "0")
    differences = (results.params[["d", "e"]] - expected) / results.bse[["d", "e"]]
    assert np.abs(differences).max() < (1e-8 if is_exact else 0.02)


@pytest.mark.parametrize("clusters", [None, "firm"])
@pytest.mark.parametrize("method", ["jive", "hlim"])
def test_covariance_vs_dense_sandwich(method, clusters):
    data = make_data(seed=2)
    model = grf.gridge_iv(TWO_ENDOGENOUS, data)
    results = model.fit(Ridge(PENALTY), method=method, clusters=clusters)
    controls, x = model.exog[:, :3], model.exog[:, 3:]
    annihilator, residual = build_annihilator(controls), results.resid.to_numpy()
    hat = build_ridge_hat(annihilator, data[INSTRUMENTS].to_numpy(), PENALTY)
    units = data.firm if clusters else data.index
    members = pd.get_dummies(units, dtype=float).to_numpy()
    is_same = members @ members.T
    matrix, root = (
        build_jackknife_matrix(annihilator, hat, is_same),
        compute_inverse_root(annihilator, is_same),
    )
    purged, derivative = annihilator @ x, x.T @ matrix @ x
    if method == "hlim":
        purged -= np.outer(residual, residual @ x) / (residual @ residual)
        derivative -= residual @ matrix @ residual / (residual @ residual) * x.T @ annihilator @ x
    own = hat * is_same @ root if clusters else hat * is_same @ root @ root
    adjusted = (root @ residual)[:, None]
    scores = members.T @ (np.hstack([controls, (hat - own) @ purged]) * adjusted)
    if clusters:
        scores[:, 3:] *= np.sqrt(25 / 23)
    else:
        scores *= np.sqrt(117 / 115)
    pairs = np.array(
        [
            (members * c[:, None]).T @ (hat * (1 - is_same)) @ (members * adjusted)
            for c in (root @ purged).T
        ]
    )
    metric = x.T @ annihilator @ x
    values, vectors = linalg.eigh(np.einsum("agh,bhg->ab", pairs, pairs), metric)
    vectors = metric @ vectors
    assert values.max() > 0
    meat = scores.T @ scores
    meat[3:, 3:] += vectors * np.maximum(values, 0) @ vectors.T
    bread = np.linalg.inv(np.block([[controls.T @ model.exog], [np.zeros((2, 3)), derivative]]))
    assert_close(results.cov_params(), bread @ meat @ bread.T, 1e-7)


@pytest.mark.parametrize("cov_type", ["robust", "unadjusted", "clustered"])
@pytest.mark.parametrize("formula", [ONE_ENDOGENOUS, TWO_ENDOGENOUS])
def test_comparison_vs_linearmodels(formula, cov_type):
    data = make_data()
    options = {"cov_type": cov_type} | ({"clusters": data.firm} if cov_type == "clustered" else {})
    comparison = grf.gridge_iv(formula, data, weights=data.w).fit(**options).compare_estimators()
    peers = {
        "2SLS": IV2SLS.from_formula(formula, data, weights=data.w),
        "LIML": IVLIML.from_formula(formula, data, weights=data.w),
    }
    peers["OLS"] = IV2SLS(
        data.y, data.assign(Intercept=1.0)[comparison.params.index], None, None, weights=data.w
    )
    for name, peer in peers.items():
        expected = peer.fit(**options)
        assert list(expected.params.index) == list(comparison.params.index)
        assert_close(comparison.params[name], expected.params, 1e-8)
        assert_close(comparison.bse[name], expected.std_errors[comparison.bse.index], 1e-8)


@pytest.mark.parametrize("cov_type", ["robust", "nonrobust", "HC0", "HC1", "HC3"])
def test_strong_instruments_vs_2sls_in_large_sample(cov_type):
    data = make_data(20_000)
    results = grf.gridge_iv(ONE_ENDOGENOUS, data).fit(cov_type=cov_type)
    peer = IV2SLS.from_formula(ONE_ENDOGENOUS, data)
    expected = peer.fit(cov_type="unadjusted" if cov_type == "nonrobust" else "robust")
    assert (np.abs(results.params - expected.params) < 0.1 * expected.std_errors).all()
    assert_close(results.bse, expected.std_errors, 0.01)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([None, "firm"]), st.floats(-6, 6))
def test_fit_is_equivariant(seed, clusters, exponent):
    """To units, origins, row order, and multiples of regressors added to the response."""
    data, unit = make_data(seed=seed), 10**exponent
    changed = data.assign(
        y=3 * (data.y + 1e4 + 7 * data.a + 2 * data.d),
        d=unit * (data.d + 50 - data.b),
        z0=1e3 + 9 * data.z0 + data.a,
    ).sample(frac=1, random_state=seed)
    first, second = (
        grf.gridge_iv(ONE_ENDOGENOUS, rows).fit(clusters=clusters) for rows in (data, changed)
    )
    assert_close(second.params.d * unit / 3 - 2, first.params.d, 1e-6)
    assert_close(second.bse.d * unit / 3, first.bse.d, 1e-6)
    assert_close(second.anderson_rubin_set() * unit / 3 - 2, first.anderson_rubin_set(), 1e-6)
    assert_close(second.first_stage_strength, first.first_stage_strength, 1e-6)


@pytest.mark.parametrize("rule", [*RULES, Ridge(np.inf)], ids=repr)
def test_params_vs_true_effects_for_every_rule(rule):
    results = grf.gridge_iv(TWO_ENDOGENOUS, make_data(600), weights="w").fit(rule)
    assert (np.abs(results.params[["d", "e"]] - [1, 0]) < 3 * results.bse[["d", "e"]]).all()
    assert results.bse.d < 0.15


def test_first_stage_vs_linear_model():
    data = make_data()
    stage = grf.gridge_iv(TWO_ENDOGENOUS, data).fit(Explicit()).first_stage
    exog = data[["a", "b", *INSTRUMENTS]].assign(const=1.0)
    expected = GRidge(data.e, exog, unpenalized=["a", "b"]).fit(Explicit())
    assert_close(stage.params.e, expected.params[INSTRUMENTS])
    assert_close(stage.components.loc["e"].shrinkage, expected.components.shrinkage)
    assert_close(stage.diagnostics.fvalue.e, expected.f_test(", ".join(INSTRUMENTS)).fvalue)
    peer = IV2SLS.from_formula(TWO_ENDOGENOUS, data).fit().first_stage.diagnostics
    assert_close(stage.diagnostics.partial_rsquared, peer["partial.rsquared"])


def test_bias_from_estimated_shrinkage_factors():
    """Explicit's factors follow each component's own noise: the worst case for the jackknife."""
    rng, estimates = np.random.default_rng(0), []
    for _ in range(12):
        z, (u, v) = rng.normal(size=(400, 80)), rng.normal(size=(2, 400))
        d = z.sum(axis=1) * 0.06 + 0.9 * u + 0.44 * v
        estimates.append(GRidgeIV(u, None, d, z).fit(Explicit()).params.iloc[0])
    assert abs(np.median(estimates)) < 0.09


def test_approximate_absorbed_leverage_vs_exact(monkeypatch):
    data = make_data(600)
    exact = grf.gridge_iv(ONE_ENDOGENOUS + " | firm + year", data, weights="w").fit()
    monkeypatch.setattr("gridge.numerics.effect_system.MAX_DIRECT_LEVELS", 2)
    approximate = grf.gridge_iv(ONE_ENDOGENOUS + " | firm + year", data, weights="w").fit()
    assert 1e-9 < abs(approximate.params.d - exact.params.d) / exact.bse.d < 0.01
    assert_close(approximate.bse, exact.bse, 0.01)


def test_estimated_shrinkage_factors_increase_bse(monkeypatch):
    """With many weak instruments of equal variance, the term scales fit noise."""
    rng = np.random.default_rng(0)
    z, (u, v) = rng.normal(size=(200, 80)), rng.normal(size=(2, 200))
    model = GRidgeIV(u, None, 0.07 * z @ rng.normal(size=80) + 0.6 * u + 0.8 * v, z)
    rules = Adaptive(), Ridge(100)
    errors = np.array([model.fit(rule).bse.item() for rule in rules])
    monkeypatch.setattr("gridge.inference.jackknife.feedback.MAX_FEEDBACK", 0.0)
    learnt, fixed = errors / [model.fit(rule).bse.item() for rule in rules]
    assert 1.03 < learnt < 2
    assert_close(fixed, 1.0)


def test_df_vs_half_first_stage_f():
    z, u, v = np.random.default_rng(0).normal(size=(3, 20_000))
    results = GRidgeIV(u, None, 0.05 * z + v + u, z).fit()
    expected = results.first_stage.diagnostics.fvalue.item() / 2
    assert_close(results.t_test([1]).df_denom, expected, 0.05)
