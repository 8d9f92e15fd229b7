"""The HAC estimators' ``cov_kwds``: the kernel, and each row's position in time."""

from collections.abc import Hashable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.sandwich_covariance import kernel_dict

from gridge.data.clusters import GroupNumbering
from gridge.data.columns import is_temporal
from gridge.data.groups import split_groups
from gridge.data.periods import number_periods
from gridge.design.base import Design
from gridge.design.rows import MemoryRows
from gridge.exceptions import GRidgeError
from gridge.inference.covariance.base import CovarianceEstimator
from gridge.inference.covariance.cluster_sums import Groupings
from gridge.numerics.arrays import Array
from gridge.numerics.grouped_rows import MAX_BUFFERED_CELL_COUNT
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import RowSource, Sample
from gridge.validation import check_choice
lazy from gridge.inference.covariance.autocorrelated import (
    AutocorrelatedCovariance,
    DriscollKraayCovariance,
)

DEFAULT_CORRECTIONS = {"HAC": "hac", "hac-panel": "hac", "hac-groupsum": "cluster"}


def create_hac_estimator(
    design: Design, likelihood: QuadraticLikelihood, cov_type: str, keywords: Mapping[str, Any]
) -> CovarianceEstimator:
    rows, nobs = design.rows, likelihood.nobs
    correction = keywords.get("use_correction")
    if not isinstance(correction, str):
        is_corrected = cov_type != "HAC" if correction is None else correction
        correction = DEFAULT_CORRECTIONS[cov_type] if is_corrected else None
    df_correction = keywords.get("df_correction") is None or bool(keywords["df_correction"])
    compute_kernel = partial(_compute_kernel_weights, keywords, nobs)
    units, time = (_read_column_option(keywords, key) for key in ("groups", "time"))

    if cov_type == "hac-groupsum":
        if not time:
            raise GRidgeError("cov_type='hac-groupsum' needs cov_kwds={'time': 'year'}.")
        return DriscollKraayCovariance(
            Groupings(time, GroupNumbering),
            number_periods,
            compute_kernel,
            correction,
            df_correction,
        )

    is_panel, is_single_part = cov_type == "hac-panel", isinstance(rows, MemoryRows)
    if is_panel and not (units or time):
        raise GRidgeError("cov_type='hac-panel' needs cov_kwds={'groups': 'firm', 'time': 'year'}.")
    if not is_single_part:
        _check_parts(likelihood, cov_type, bool(time) and is_panel == bool(units))
    unit_numbers, periods, unit_labels = _locate_rows(rows, units, time, is_panel)
    unit_count = int(np.count_nonzero(np.bincount(unit_numbers)))
    if is_panel and unit_count < 2:
        raise GRidgeError(
            "cov_type='hac-panel' found a single group. Pass the panel's units as groups, or use "
            "cov_type='HAC' for one time series."
        )
    kernel = compute_kernel(nobs // unit_count)
    stride = int(periods.max()) + len(kernel) + 1
    if stride * (int(unit_numbers.max()) + 1) >= 2**63:
        raise GRidgeError("time has too fine a resolution. Pass dates, or number the periods.")
    positions = unit_numbers * stride + periods
    _check_distinct(unit_numbers, positions, unit_labels)
    return AutocorrelatedCovariance(
        kernel, positions, is_single_part, correction, unit_count * is_panel or None, df_correction
    )


def _read_column_option(keywords: Mapping[str, Any], key: str) -> dict[Hashable, Any]:
    if keywords.get(key) is None:
        return {}
    columns = split_groups(keywords[key], key)
    if len(columns) != 1:
        raise GRidgeError(f"{key} must be one column or its name, not {len(columns)} columns.")
    ((name, values),) = columns.items()
    # Two Series can share a name; a column's name must stay the key, for chunks.
    return {name if isinstance(values, str) else key: values}


def _check_parts(likelihood: QuadraticLikelihood, cov_type: str, has_columns: bool) -> None:
    if not has_columns:
        columns = "'time': 'date'" if cov_type == "HAC" else "'groups': 'firm', 'time': 'year'"
        raise GRidgeError(
            f"cov_type={cov_type!r} needs the rows' time order, which chunks or Dask partitions "
            f"do not define. Name the columns, as in cov_kwds={{{columns}}}."
        )
    if likelihood.nobs * (len(likelihood.coordinates) + 2) > MAX_BUFFERED_CELL_COUNT:
        raise GRidgeError(
            f"From chunks or Dask, cov_type={cov_type!r} holds every row's scores, and allows "
            f"{MAX_BUFFERED_CELL_COUNT:,} numbers (rows x columns). Use cov_type='cluster' or "
            "'hac-groupsum', or load the data into memory."
        )


def _locate_rows(
    rows: Any, units: dict[Hashable, Any], time: dict[Hashable, Any], is_panel: bool
) -> tuple[Array, Array, pd.Index | None]:
    """Each row's unit and period, and the units' labels."""
    if units.keys() & time.keys():
        raise GRidgeError(f"groups and time are both {next(iter(time))!r}. Name two columns.")
    columns = _read_columns(rows, units | time) if units or time else []
    numbers, labels = columns[0] if units else (None, None)
    if time:
        codes, times = columns[-1]
        periods = number_periods(times)[codes]
    else:
        periods = _order_by_index(rows, numbers)
    if numbers is None:
        # As in statsmodels, a panel with no groups starts a new one wherever time decreases.
        numbers = np.cumsum(np.diff(periods, prepend=periods[0]) < 0) * is_panel
    return numbers, periods, labels


def _get_groupings(sample: Sample, *groupings: tuple[Array, Any]) -> tuple[tuple[Array, Any], ...]:
    return groupings


def _read_columns(rows: RowSource, columns: dict[Hashable, Any]) -> list[tuple[Array, pd.Index]]:
    numberings = [GroupNumbering() for _ in columns]
    parts = [
        [number(labels)[codes] for number, (codes, labels) in zip(numberings, part, strict=True)]
        for part in rows.map(_get_groupings, columns)
    ]
    for numbering in numberings:
        numbering.check_labels()
    return [
        (np.concatenate(numbers), numbering.labels)
        for numbering, numbers in zip(numberings, zip(*parts, strict=True), strict=True)
    ]


def _order_by_index(rows: MemoryRows, unit_numbers: Array | None) -> Array:
    """Periods from an index of times, or else the rows' positions. Dropped rows count."""
    index, kept = rows.given_rows or (rows.index, slice(None))
    if index.nlevels == 1 and is_temporal(index):
        if index.hasnans:
            raise GRidgeError("The index holds NaT, so the time order is unknown. Drop those rows.")
        if unit_numbers is not None:
            codes, times = index.factorize()
            return number_periods(times)[codes[kept]]
        if not index.is_monotonic_increasing:
            if index.has_duplicates:
                raise GRidgeError(
                    "The index repeats dates and is not sorted, so the time order is ambiguous. "
                    "For a panel, use cov_type='hac-panel' or 'hac-groupsum'."
                )
            return np.argsort(index.argsort())[kept]
    elif unit_numbers is not None and not _has_adjacent_rows(unit_numbers):
        raise GRidgeError(
            "The rows of each group are not adjacent, so their time order is unknown. "
            "Add the column of periods, as in cov_kwds={'groups': 'firm', 'time': 'year'}."
        )
    return np.arange(len(index))[kept]


def _has_adjacent_rows(unit_numbers: Array) -> bool:
    change_count = np.count_nonzero(np.diff(unit_numbers))
    return bool(change_count < np.count_nonzero(np.bincount(unit_numbers)))


def _check_distinct(unit_numbers: Array, positions: Array, labels: pd.Index | None) -> None:
    ordered = np.sort(positions)
    if (is_repeat := np.diff(ordered) == 0).any():
        number = unit_numbers[np.argmax(positions == ordered[is_repeat.argmax()])]
        where = "" if labels is None else f" within group {labels[[number]].tolist()[0]!r}"
        raise GRidgeError(
            f"time repeats a period{where}. Pass groups and time that identify each row, with "
            "cov_type='hac-panel', or use cov_type='hac-groupsum' or 'cluster'."
        )


def _compute_kernel_weights(keywords: Mapping[str, Any], nobs: int, period_count: int) -> Array:
    lag_count = keywords.get("maxlags")
    if lag_count is None:
        lag_count = int(4 * (period_count / 100) ** (2 / 9))
    if not (isinstance(lag_count, Integral) and 0 <= int(lag_count) <= 10 * nobs):
        raise GRidgeError(
            f"maxlags must be a whole number of lags within the sample, not {lag_count!r}."
        )
    kernel = keywords.get("weights_func", keywords.get("kernel", "bartlett"))
    if not callable(kernel):
        check_choice("kernel", kernel, kernel_dict)
        kernel = kernel_dict[kernel]
    weights = np.asarray(kernel(int(lag_count)), float)
    if weights.ndim != 1 or len(weights) <= int(lag_count) or not np.isfinite(weights).all():
        raise GRidgeError(
            f"kernel({lag_count}) must return {int(lag_count) + 1} finite weights, for the lags "
            f"0 to maxlags. It returned an array of shape {weights.shape}."
        )
    return weights[: int(lag_count) + 1]
