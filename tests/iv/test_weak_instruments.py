import numpy as np
import pytest
from scipy import optimize, stats

import gridge.formula.api as grf
from gridge import Explicit, GRidgeError, GRidgeIV
from tests.helpers import assert_close
from tests.iv.helpers import (
    INSTRUMENTS,
    ONE_ENDOGENOUS,
    TWO_ENDOGENOUS,
    build_annihilator,
    build_jackknife_matrix,
    build_ridge_hat,
    compute_inverse_root,
    make_data,
)


@pytest.mark.parametrize("clusters", [None, "firm"])
def test_statistic_vs_dense_matrices(clusters):
    data = make_data()
    results = grf.gridge_iv(TWO_ENDOGENOUS, data).fit(Explicit(), clusters=clusters)
    annihilator = build_annihilator(results.model.exog[:, :3])
    hat = build_ridge_hat(annihilator, data[INSTRUMENTS].to_numpy(), 120 * 8 / 30)
    units = data.firm.to_numpy() if clusters else np.arange(120)
    is_same, members = np.equal.outer(units, units), np.equal.outer(units, np.unique(units))
    error = annihilator @ (data.y - 0.7 * data.d + 0.2 * data.e)
    scores = members * (compute_inverse_root(annihilator, is_same) @ error)[:, None]
    variance = 2 * np.sum((scores.T @ (hat * ~is_same) @ scores) ** 2)
    matrix = build_jackknife_matrix(annihilator, hat, is_same)
    if not clusters:
        matrix -= annihilator * (matrix.diagonal() / annihilator.diagonal()) @ annihilator
    expected = error @ matrix @ error / variance**0.5
    assert_close(results.anderson_rubin_test({"e": -0.2, "d": 0.7}).statistic, expected)


def test_one_instrument_vs_robust_score_test():
    data = make_data(5000)
    results = grf.gridge_iv("y ~ [d ~ z1]", data).fit()
    error = data.y - 1.15 * data.d
    scores = (data.z1 - data.z1.mean()) * (error - error.mean())
    expected = stats.chi2.sf(scores.sum() ** 2 / (scores @ scores), 1)
    assert 1e-4 < expected < 0.9
    assert_close(results.anderson_rubin_test(1.15).pvalue, expected, 0.02)


def test_set_vs_test_inversion():
    shapes = set()
    for seed, strength in [(0, 1.0), (1, 0.0), *((seed, 0.2) for seed in range(8))]:
        results = grf.gridge_iv(ONE_ENDOGENOUS, make_data(seed=seed, strength=strength)).fit()
        limits = results.anderson_rubin_set(0.1).to_numpy()
        shapes.add((len(limits), int(np.isinf(limits).sum())))
        for limit in limits[np.isfinite(limits)]:
            assert_close(results.anderson_rubin_test(limit).pvalue, 0.1, 1e-6)
        for value in np.tan(np.linspace(-1.57, 1.57, 41)):
            is_inside = ((limits[:, 0] <= value) & (value <= limits[:, 1])).any()
            assert is_inside == (results.anderson_rubin_test(value).pvalue >= 0.1)
    assert shapes >= {(1, 0), (1, 2), (2, 2)}


def test_sets_of_two_coefficients_are_projections():
    results = grf.gridge_iv(TWO_ENDOGENOUS, make_data()).fit()
    sets = results.anderson_rubin_set()
    assert list(sets.index) == ["d", "e"]
    for name, other in ("de", "ed"):
        for limit in sets.loc[name]:

            def compute_negated_pvalue(value, name=name, other=other, limit=limit):
                return -results.anderson_rubin_test({name: limit, other: value}).pvalue

            best = optimize.minimize_scalar(compute_negated_pvalue, bounds=tuple(sets.loc[other]))
            assert_close(-best.fun, 0.05, 1e-5)


def test_size_and_is_weak_with_irrelevant_instruments():
    rng, pvalues, flags = np.random.default_rng(0), [], []
    for _ in range(40):
        z, (u, v) = rng.normal(size=(80, 20)), rng.normal(size=(2, 80))
        results = GRidgeIV(u * z[:, 0], np.ones(80), u * z[:, 0] + 0.3 * v, z).fit()
        pvalues.append(results.anderson_rubin_test(0).pvalue)
        flags.append(results.is_weak)
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
    assert all(flags)


def test_precise_first_stage_in_small_sample_is_not_weak():
    z, u, v = np.random.default_rng(0).normal(size=(3, 25))
    assert not GRidgeIV(z + u, np.ones(25), 5 * z + u + v, z).fit().is_weak


def test_one_unpredicted_combination_is_weak():
    data = make_data(600)
    data["e"] = data.d + np.random.default_rng(5).normal(size=600)
    results = grf.gridge_iv(TWO_ENDOGENOUS, data).fit()
    assert (results.first_stage.diagnostics.fvalue > 10).all()
    assert results.is_weak


@pytest.mark.parametrize(
    ("strength", "first_title"), [(0.0, "Anderson-Rubin"), (1.0, "Coefficients")]
)
def test_weak_summary_lists_anderson_rubin_set_first(strength, first_title):
    summary = grf.gridge_iv(ONE_ENDOGENOUS, make_data(strength=strength)).fit().summary()
    assert summary.tables[1].title.startswith(first_title)
    assert ("Identification is weak" in summary.as_text()) == (not strength)


def test_invalid_instruments_give_an_empty_set():
    data = make_data(2000)
    results = grf.gridge_iv(ONE_ENDOGENOUS, data.assign(y=data.y + data.z0 - data.z1)).fit()
    assert results.anderson_rubin_set().empty
    assert "empty" in results.summary().as_text()


@pytest.mark.parametrize("values", [[1, 2], {"e": 1}, "d = 1", np.nan])
def test_invalid_null_values_raise(values):
    with pytest.raises(GRidgeError, match="finite number for each of 'd'"):
        grf.gridge_iv(ONE_ENDOGENOUS, make_data()).fit().anderson_rubin_test(values)


def test_set_is_invariant_to_contrasts_and_origins():
    data, formula = make_data(300), "y ~ a + [d ~ C(year) * z0 + I(z0**2) + z1]"
    first = grf.gridge_iv(formula, data).fit()
    second = grf.gridge_iv(formula.replace("year", "year, Sum"), data.assign(z0=data.z0 + 7)).fit()
    assert_close(second.anderson_rubin_set(), first.anderson_rubin_set(), 1e-7)
    assert_close(second.params, first.params, 1e-7)


def test_statistic_with_absorbed_effects_vs_dummies():
    data, formula = make_data(), ONE_ENDOGENOUS.replace("1 + a + b", "1")
    first, second = (
        grf.gridge_iv(formula + effects, data, weights="w").fit().anderson_rubin_test(0.5).statistic
        for effects in (" | firm", " + C(firm)")
    )
    assert_close(first, second, 1e-8)
