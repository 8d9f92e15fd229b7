import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from threadpoolctl import threadpool_limits

import gridge.formula.api as grf
from gridge import GRidge, Ridge
from gridge.numerics import gram_factor
from gridge.numerics.sample import Sample
from tests.helpers import (
    LONGLEY,
    assert_close,
    count_digits,
    load_longley,
    make_collinear,
    solve_exact_least_squares,
    trace_memory,
)


def make_conditioned(condition, seed=0, rows=60, columns=6):
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(n, columns)))[0] for n in (rows, columns))
    x = left * np.geomspace(1, 1 / condition, columns) @ right.T
    exog = sm.add_constant(x)
    return exog @ rng.normal(size=columns + 1) + 1e-3 * rng.normal(size=rows), exog


def make_polynomial():
    """Degree 10 on an interval away from zero, like NIST's Filip."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-9, -3, 82)
    return np.sin(x) + 0.01 * rng.normal(size=82), x[:, None] ** np.arange(11)


def make_small_intercept():
    """The intercept is a thousandth of the terms that cancel in it, like NIST's Pontius."""
    x = np.tile(np.arange(1, 21) * 150_000.0, 2)
    noise = 2e-4 * np.random.default_rng(0).normal(size=40)
    return 7e-4 + 7e-7 * x - 3e-15 * x**2 + noise, x[:, None] ** np.arange(3)


PROBLEMS = {f"condition {c:g}": make_conditioned(c) for c in (3, 50, 1e3, 1e6, 1e10)}
PROBLEMS |= {"polynomial": make_polynomial(), "small intercept": make_small_intercept()}

# A backward-stable solver keeps 16 - log10(condition) digits, give or take one by chance. QR's own
# digits vary that much from one BLAS kernel to the next, so they are no basis for a limit.
MIN_DIGITS = {f"condition {c:g}": min(15 - np.log10(c), 12.5) for c in (3, 50, 1e3, 1e6, 1e10)}
MIN_DIGITS |= {"polynomial": 7, "small intercept": 13}


def test_longley_vs_nist():
    results = grf.gridge(LONGLEY, load_longley()).fit(Ridge(0))
    assert_close(
        results.params.iloc[:3], [-3482258.63459582, 15.0618722713733, -0.0358191792925910], 1e-12
    )
    assert_close(
        results.bse.iloc[:3], [890420.383607373, 84.9149257747669, 0.0334910077722432], 1e-12
    )


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("literal", [False, True])
def test_least_squares_digits_vs_mpmath(name, literal):
    y, exog = PROBLEMS[name]
    params, errors = solve_exact_least_squares(y, exog)
    options = {"standardize": False, "hasconst": False} if literal else {}
    results = GRidge(y, exog, **options).fit(Ridge(0))
    assert count_digits(results.params, params) >= MIN_DIGITS[name]
    assert count_digits(results.bse, errors) >= min(MIN_DIGITS[name], 11)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("layout", ["tiled", "sorted", "chunks"])
def test_million_repeated_rows_vs_mpmath(name, layout):
    y, exog = PROBLEMS[name]
    params, _ = solve_exact_least_squares(y, exog)
    rows = np.tile(np.arange(len(y)), 1_000_000 // len(y))
    rows = np.sort(rows) if layout == "sorted" else rows
    if layout == "chunks":
        frame = pd.DataFrame(exog[:, 1:]).add_prefix("x")
        formula = "y ~ " + " + ".join(frame)
        frame["y"] = y
        model = GRidge.from_chunks(formula, lambda: map(frame.take, np.array_split(rows, 7)))
    else:
        model = GRidge(y[rows], exog[rows])
    # The condition number bounds the error of the standardised coefficients as a vector.
    norms = np.linalg.norm(exog, axis=0)
    error = np.linalg.norm((model.fit(Ridge(0)).params - params) * norms)
    assert error <= 10.0 ** -MIN_DIGITS[name] * np.linalg.norm(params * norms)


@pytest.mark.parametrize("correlation", [0.5, 1 - 1e-7])
def test_close_fit_scale_without_householder(monkeypatch, correlation):
    monkeypatch.delattr(gram_factor, "_compute_qr_factor")
    y, exog = make_collinear(5000, 4, correlation=correlation, noise=1e-6)
    assert_close(GRidge(y, exog).fit().scale, sm.OLS(y, exog).fit(method="qr").scale, 1e-8)


def test_collinearity_outside_pilot_vs_mpmath():
    y, exog = make_collinear(6000, 3, correlation=0.0)
    exog[1, 1:3] = 1e7
    results, (params, errors) = GRidge(y, exog).fit(Ridge(0)), solve_exact_least_squares(y, exog)
    assert_close(results.params, params, 1e-8)
    assert_close(results.bse, errors, 1e-8)


@pytest.mark.parametrize("anomaly", ["none", "rare dummy", "almost constant", "outlier", "far"])
def test_unrepresentative_pilot_vs_qr(anomaly):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 70)) + rng.uniform(-1, 1, 70)
    # The pilot holds row 0 and not row 1.
    x[:, 0] = {
        "none": x[:, 0],
        "rare dummy": np.arange(len(x)) == 1,
        "almost constant": 1 + 2.0**-20 * (np.arange(len(x)) == 1),
        "outlier": x[:, 0] + 1e3 + 3e4 * (np.arange(len(x)) == 0),
        "far": x[:, 0] + 1e7,
    }[anomaly]
    centred = x - x[2]
    y = centred @ rng.uniform(1, 2, 70) + 1e-2 * rng.normal(size=len(x))
    actual = GRidge(y, np.column_stack([x, np.full(len(x), 0.1)])).fit(Ridge(0))
    expected = sm.OLS(y, sm.add_constant(centred, prepend=False)).fit(method="qr")
    assert (actual.params.index[-1], actual.df_resid) == ("const", expected.df_resid)
    assert np.abs((actual.params - expected.params) / expected.bse).iloc[:-1].max() < 1e-7
    assert_close(actual.bse.iloc[:-1], expected.bse[:-1], 1e-11)


def test_merged_gram_factors_vs_cross_products():
    y, exog = make_collinear(3000, 3)
    weights = np.random.default_rng(1).uniform(0.1, 2, 3000)
    parts = [
        Sample(exog[r], y[r], weights[r]) for r in (slice(2), slice(2, 2500), slice(2500, None))
    ]
    first, second, third = map(gram_factor.reduce_rows, parts)
    factor = (first + second + third).shift_origin(np.zeros(5)).matrix
    augmented = np.column_stack([np.ones(3000), exog, y])
    assert_close(factor.T @ factor, augmented.T @ (weights[:, None] * augmented), 1e-11)


@pytest.mark.parametrize("make_container", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_peak_memory_below_quarter_of_array(make_container):
    y, exog = make_collinear(300_000, 30)
    container = make_container(exog)
    with trace_memory() as memory:
        with threadpool_limits(16):
            model = GRidge(y, container)
        errors = model.fit(cov_type="HC1").bse
    assert np.isfinite(errors).all()
    assert memory.peak < exog.nbytes / 4
