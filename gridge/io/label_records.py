"""The saved records of pandas' indexes and labels. None of them names a class of pandas."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from gridge.io.codec import Codec, define_record
from gridge.numerics.arrays import Array


def _encode_time_zone(zone: Any) -> Any:
    """Its IANA name, or its offset from UTC in seconds."""
    if zone is None:
        return None
    offset = zone.utcoffset(None)
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    # dateutil's zones know only the file that they were read from.
    path = getattr(zone, "_filename", "UTC").rpartition("zoneinfo/")[2]
    return path if offset is None else offset.total_seconds()


def _encode_frequency(frequency: Any) -> Any:
    if type(frequency) is pd.DateOffset:
        return {"n": frequency.n, **frequency.kwds}
    # A calendar with holidays has no name that restores it.
    return None if frequency is None or getattr(frequency, "holidays", None) else frequency.freqstr


def _decode_frequency(frequency: Any) -> Any:
    return pd.DateOffset(**frequency) if isinstance(frequency, dict) else to_offset(frequency)


def _encode_times(index: pd.DatetimeIndex | pd.TimedeltaIndex) -> dict[str, Any]:
    zone = getattr(index, "tz", None)
    return {
        "values": (index if zone is None else index.tz_convert(None)).to_numpy(),
        "time_zone": _encode_time_zone(zone),
        "frequency": _encode_frequency(index.freq),
        "name": index.name,
    }


def _decode_times(values: Array, time_zone: Any, frequency: Any, name: Any) -> pd.Index:
    index = pd.Index(values, name=name)
    if time_zone is not None:
        if not isinstance(time_zone, str):
            time_zone = datetime.timezone(datetime.timedelta(seconds=time_zone))
        index = index.tz_localize("UTC").tz_convert(time_zone)
    return type(index)(index, freq=_decode_frequency(frequency))


def _encode_index(index: pd.Index) -> dict[str, Any]:
    is_numpy = isinstance(index.dtype, np.dtype)
    values = index.to_numpy() if is_numpy else index.to_numpy(object, na_value=None)
    dtype = str(index.dtype) if is_numpy or not isinstance(index.dtype, pd.ArrowDtype) else None
    return {"values": values, "dtype": dtype, "name": index.name}


def _decode_index(values: Array, dtype: str | None, name: Any) -> pd.Index:
    return pd.Index(values if dtype else list(values), dtype, name=name, tupleize_cols=False)


def _define_scalar(tag: str, python_type: type) -> Codec:
    """A pandas scalar is saved as an index of one element."""
    return Codec(
        tag, python_type, lambda value: {"index": pd.Index([value])}, lambda index: index[0]
    )


def _define_text(tag: str, python_type: Any, parse: Callable[[str], Any]) -> Codec:
    return Codec(tag, python_type, lambda value: {"text": str(value)}, lambda text: parse(text))


LABEL_CODECS = [
    Codec("index", pd.Index, _encode_index, _decode_index),
    Codec("datetime index", pd.DatetimeIndex, _encode_times, _decode_times),
    Codec("timedelta index", pd.TimedeltaIndex, _encode_times, _decode_times),
    define_record(
        "range index", pd.RangeIndex, start="start", stop="stop", step="step", name="name"
    ),
    Codec(
        "period index",
        pd.PeriodIndex,
        lambda index: {"ordinals": index.asi8, "frequency": index.freqstr, "name": index.name},
        lambda ordinals, frequency, name: pd.PeriodIndex.from_ordinals(
            ordinals, freq=frequency, name=name
        ),
    ),
    Codec(
        "interval index",
        pd.IntervalIndex,
        lambda index: {key: getattr(index, key) for key in ("left", "right", "closed", "name")},
        pd.IntervalIndex.from_arrays,
    ),
    Codec(
        "categorical index",
        pd.CategoricalIndex,
        lambda index: {
            key: getattr(index, key) for key in ("codes", "categories", "ordered", "name")
        },
        lambda name, **entries: pd.Index(pd.Categorical.from_codes(**entries), name=name),
    ),
    Codec(
        "multi index",
        pd.MultiIndex,
        # The levels of a selection still hold the labels of rows that were left out.
        lambda index: {
            key: list(getattr(index.remove_unused_levels(), key))
            for key in ("levels", "codes", "names")
        },
        pd.MultiIndex,
    ),
    Codec(
        "series",
        pd.Series,
        lambda series: {"values": pd.Index(series, tupleize_cols=False), "index": series.index},
        lambda values, index: pd.Series(values, index, values.dtype, values.name),
    ),
    _define_scalar("timestamp", pd.Timestamp),
    _define_scalar("timedelta", pd.Timedelta),
    _define_scalar("period", pd.Period),
    _define_scalar("interval", pd.Interval),
    Codec("missing", type(pd.NA), lambda value: {}, lambda: pd.NA),
    Codec("missing time", type(pd.NaT), lambda value: {}, lambda: pd.NaT),
    _define_text("date", datetime.date, datetime.date.fromisoformat),
    _define_text("datetime", datetime.datetime, datetime.datetime.fromisoformat),
    _define_text("time", datetime.time, datetime.time.fromisoformat),
    _define_text("decimal", Decimal, Decimal),
]
