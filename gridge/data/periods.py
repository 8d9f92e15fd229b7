"""Times as integer positions, whose differences are lags."""

from contextlib import suppress

import numpy as np
import pandas as pd

from gridge.data.columns import is_temporal
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array


def number_periods(times: pd.Index) -> Array:
    """The position of each distinct time, from 0.

    Whole numbers, periods and monthly, quarterly or yearly dates lie on the coarsest grid that
    holds them all, so an absent period is a gap. Other times are ranked, as trading days should be.
    """
    times = _parse_times(times)
    values = _find_grid_values(times)
    if values is None or len(np.unique(values)) < len(values):
        return np.argsort(times.argsort())
    values = values - values.min()
    return values // max(np.gcd.reduce(values), 1)


def _parse_times(times: pd.Index) -> pd.Index:
    if isinstance(times, pd.PeriodIndex) or times.dtype.kind in "iufbm":
        return times
    with suppress(ValueError, TypeError, AttributeError):
        if is_temporal(times):
            return pd.DatetimeIndex(times)
        if times.str.fullmatch(r"\d+").all():
            return times.astype(np.int64)
        if times.str.fullmatch(r"\d{4}-?[qQ][1-4]").all():
            return pd.PeriodIndex(times, freq="Q")
        return pd.to_datetime(times, format="ISO8601")
    raise GRidgeError(
        f"time holds values such as {times[0]!r}, whose order is unknown. Pass numbers, dates or "
        "periods: convert the column with pd.to_datetime, or an ordered category with .cat.codes."
    )


def _find_grid_values(times: pd.Index) -> Array | None:
    if isinstance(times, pd.PeriodIndex):
        return times.asi8
    if isinstance(times, pd.DatetimeIndex):
        return (12 * times.year + times.month).to_numpy(np.int64)
    if times.dtype.kind == "m" or (times.dtype.kind == "f" and (times % 1 != 0).any()):
        return None
    return times.to_numpy(np.int64)
