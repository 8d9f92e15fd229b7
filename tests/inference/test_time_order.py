"""Which rows the HAC covariances treat as neighbours."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gridge.formula.api as grf
from gridge import GRidge, GRidgeError, Ridge
from gridge.data.periods import number_periods
from gridge.inference.covariance.lagged_products import sum_lagged_products
from tests.helpers import assert_close

RNG = np.random.default_rng(0)
SERIES = pd.DataFrame(RNG.normal(size=(120, 2)).cumsum(axis=0), columns=["x", "y"])
INCOMPLETE = SERIES.assign(
    x=SERIES.x.mask((SERIES.index % 7 < 2) | SERIES.index.isin(range(50, 60)))
)


def compute_expected(data, times, lag_count, units=0):
    """The Bartlett sandwich, from the n x n matrix of weights."""
    complete = data.dropna().assign(time=pd.Series(times, data.index), unit=units)
    exog, times = np.c_[np.ones(len(complete)), complete.x], complete.time.to_numpy()
    inverse = np.linalg.pinv(exog)
    scores = inverse * (complete.y - exog @ inverse @ complete.y).to_numpy()
    weights = np.maximum(1 - np.abs(times[:, None] - times) / (lag_count + 1), 0)
    return scores @ (weights * np.equal.outer(*[complete.unit.to_numpy()] * 2)) @ scores.T


def compute_covariance(model, cov_type="HAC", **keywords):
    keywords = {"maxlags": 4, "use_correction": False} | keywords
    return model.fit(Ridge(0), cov_type=cov_type, cov_kwds=keywords).cov_params()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 90), st.integers(1, 150), st.integers(1, 60), st.integers(1, 4))
def test_lagged_products_vs_dense_weights(lag_count, row_count, block_size, max_step):
    rng = np.random.default_rng(row_count)
    positions = rng.integers(1, max_step + 1, row_count).cumsum()
    positions[row_count // 2 :] += 1000 * (max_step == 2)
    scores, kernel = rng.normal(size=(row_count, 2)), rng.random(lag_count + 1)
    lags = np.minimum(np.abs(positions[:, None] - positions), lag_count + 1)
    blocks = np.split(scores, range(block_size, row_count, block_size))
    expected = scores.T @ np.append(kernel, 0)[lags] @ scores
    assert_close(sum_lagged_products(kernel, positions, blocks), expected, atol=1e-10)


@pytest.mark.parametrize("lag_count", [4, 40, 200])
def test_dropped_rows_count_as_lags(lag_count):
    expected = compute_expected(INCOMPLETE, np.arange(120), lag_count)
    model = grf.gridge("y ~ x", INCOMPLETE)
    for other in (
        model,
        pickle.loads(pickle.dumps(model)),
        grf.gridge("y ~ x", SERIES, weights=1.0 * INCOMPLETE.x.notna()),
        GRidge(SERIES.y.to_numpy(), np.c_[np.ones(120), INCOMPLETE.x], missing="drop"),
    ):
        assert_close(compute_covariance(other, maxlags=lag_count), expected)


@pytest.mark.parametrize(
    "index",
    [
        pd.bdate_range("2001", periods=120, tz="Europe/Paris"),
        pd.date_range("2001", periods=120, freq="ME"),
        pd.period_range("2001", periods=120, freq="Q"),
        pd.Index(pd.bdate_range("2001", periods=120).date),
    ],
)
def test_shuffled_rows_vs_time_ordered_rows(index):
    expected = compute_expected(INCOMPLETE, np.arange(120), 4)
    shuffled = INCOMPLETE.set_axis(index.rename("date")).sample(frac=1, random_state=0)
    model, frame = grf.gridge("y ~ x", shuffled), shuffled.reset_index()
    assert_close(compute_covariance(model), expected)
    assert_close(compute_covariance(pickle.loads(pickle.dumps(model))), expected)
    arrays = GRidge(shuffled.y, shuffled[["x"]].assign(const=1)[["const", "x"]], missing="drop")
    assert_close(compute_covariance(arrays), expected)
    for time in "date", frame.date:
        assert_close(compute_covariance(grf.gridge("y ~ x", frame), time=time), expected)
    chunked = GRidge.from_chunks("y ~ x", lambda: [frame[:50], frame[50:]])
    assert_close(compute_covariance(chunked, time="date"), expected)


def test_groups_and_time_as_polars_series():
    import polars as pl

    units, periods = pd.Series(np.arange(120) // 30), np.arange(120) % 30
    dates = pl.Series(np.datetime64("2001-01-01") + periods.astype("m8[D]"))
    model = grf.gridge("y ~ x", pl.from_pandas(INCOMPLETE))
    actual = compute_covariance(model, "hac-panel", groups=pl.Series(units.to_numpy()), time=dates)
    assert_close(actual, compute_expected(INCOMPLETE, periods, 4, units))


def test_unsorted_repeated_dates_raise():
    index = pd.date_range("2001", periods=60)
    model = grf.gridge("y ~ x", SERIES.set_axis(index.append(index)))
    with pytest.raises(GRidgeError, match="hac-panel"):
        compute_covariance(model)


def test_panel_lags_count_gaps_within_groups():
    units, periods = pd.Series(np.arange(120) // 30), np.arange(120) % 30
    expected = compute_expected(INCOMPLETE, periods, 4, units)
    data = INCOMPLETE.assign(unit=units, year=1900 + 5 * periods)
    shuffled = data.sample(frac=1, random_state=0)
    dated = shuffled.set_axis(pd.to_datetime(shuffled.year.astype(str)))
    for frame, keywords in [
        (data, {"groups": "unit"}),
        (data, {"time": "year"}),
        (shuffled.dropna(), {"groups": "unit", "time": "year"}),
        (dated, {"groups": "unit"}),
    ]:
        model = grf.gridge("y ~ x", frame)
        assert_close(compute_covariance(model, "hac-panel", **keywords), expected)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([1990, 1980, 1995], [2, 0, 3]),
        ([1990.0, 1991.0, 1993.0], [0, 1, 3]),
        ([1990.5, 1990.25, 1992.0], [1, 0, 2]),
        (["10", "9", "12"], [1, 0, 3]),
        (["2001Q1", "2000Q4", "2001Q3"], [1, 0, 3]),
        (["2001-03-31", "2001-06-30", "2001-12-31"], [0, 1, 3]),
        (pd.to_datetime(["2024-01-05", "2024-01-08", "2024-01-04"]).date, [1, 2, 0]),
    ],
)
def test_number_periods(times, expected):
    assert number_periods(pd.Index(times)).tolist() == expected
