"""Data and independent oracles that several test files share."""

import tracemalloc
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import mpmath
import numpy as np
import pandas as pd
import statsmodels.api as sm

from gridge import Adaptive, Explicit, HoerlKennard, Laplace, Ridge

REFERENCE = Path(__file__).parent / "reference"
LONGLEY = "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR"
SELECTORS = ["gcv", "loo", "reml", "hkb", "lw", "kibria"]
RULES = [
    Adaptive(),
    Explicit(),
    Explicit(4, 0),
    Explicit(2, 1),
    HoerlKennard(),
    Laplace(),
    Ridge(2.5),
    *map(Ridge, SELECTORS),
]


def assert_close(actual, expected, rtol=1e-9, atol=0.0):
    """Agreement to ``rtol``, where an entry a million times below the largest counts as zero."""
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert actual.shape == expected.shape
    assert not np.isnan(expected).all() or not expected.size
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol, atol + 1e-6 * rtol * largest)


@contextmanager
def trace_memory():
    """Yield an object whose ``peak`` holds the block's peak allocation in bytes, once it ends."""
    memory = SimpleNamespace()
    tracemalloc.start()
    try:
        yield memory
        memory.peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def load_longley():
    return sm.datasets.longley.load().data


def load_reference(name):
    frame = pd.read_csv(REFERENCE / f"{name}.csv")
    return frame.pop("y"), sm.add_constant(frame)


def make_collinear(rows, columns, seed=0, correlation=0.9, noise=1.0):
    """A response, and regressors of unlike units and origins with the constant first."""
    rng = np.random.default_rng(seed)
    common = np.sqrt(correlation) * rng.normal(size=(rows, 1))
    x = common + np.sqrt(1 - correlation) * rng.normal(size=(rows, columns))
    y = 2 + x @ rng.normal(size=columns) + noise * rng.normal(size=rows)
    x = (x + rng.normal(size=columns)) * rng.uniform(0.5, 5, columns)
    return y, np.column_stack([np.ones(rows), x])


def make_panel(rows=240, seed=0):
    """Collinear numbers, a text category, groups, weights and heteroskedastic errors."""
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows)
    data = pd.DataFrame(
        {
            "a": a,
            "b": a + 0.3 * rng.normal(size=rows),
            "c": rng.lognormal(size=rows),
            "g": rng.choice(["east", "north", "south", "west"], rows),
            "firm": rng.integers(25, size=rows),
            "year": rng.integers(2000, 2015, rows),
            "w": rng.uniform(0.2, 3, rows),
        }
    )
    noise = rng.normal(size=rows) * (1 + np.abs(a) / 2) + rng.normal(size=25)[data.firm]
    return data.assign(y=1 + a + 0.5 * data.b + 0.2 * np.log(data.c) + (data.g == "west") + noise)


def standardize_columns(exog):
    x = np.asarray(exog)[:, 1:]
    return (x - x.mean(axis=0)) / x.std(axis=0)


def solve_exact_least_squares(y, exog):
    """Coefficients and standard errors from the normal equations at 80 digits."""
    with mpmath.workdps(80):
        x, target = mpmath.matrix(np.asarray(exog).tolist()), mpmath.matrix(list(y))
        inverse = (x.T * x) ** -1
        params = inverse * (x.T * target)
        scale = mpmath.norm(target - x * params) ** 2 / (x.rows - x.cols)
        errors = [mpmath.sqrt(scale * inverse[j, j]) for j in range(x.cols)]
        return np.array(list(params), float), np.array(errors, float)


def count_digits(actual, exact):
    return -np.log10(max(np.max(np.abs(np.asarray(actual) / exact - 1)), 1e-16))
