"""Plot coefficients with their intervals: as a list, or as an ordered path."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gridge.design.roles import find_columns
from gridge.estimation.estimate import Estimate
from gridge.estimation.iv.estimate import IVEstimate
from gridge.exceptions import GRidgeError, suggest_choice
from gridge.inference.intervals.base import IntervalMethod
from gridge.numerics.arrays import Array
from gridge.report.axes import (
    CHARACTER_WIDTH,
    COMPACT_LEGEND_STYLE,
    FIGURE_WIDTH,
    REFERENCE_STYLE,
    add_legend,
    create_axes,
    format_label,
    format_labels,
    measure_axes,
)
from gridge.report.coefficient_paths import CoefficientPath, read_path
from gridge.report.column_scales import compute_column_units
from gridge.validation import check_between, check_flag

MAX_COEFFICIENT_COUNT = 40  # unless terms= asks for more
MAX_PREFERRED_COUNT = 10  # up to this many unpenalised columns are always among those shown
ROW_HEIGHT, MIN_ROW_HEIGHT = 0.24, 0.11  # inches
MIN_AXES_WIDTH = 4.8  # inches
MAX_UNROTATED_LABEL_LENGTH = (
    6  # a path's longer tick labels are rotated if they do not fit side by side
)


def plot_coefficients(
    estimate: Estimate,
    ax: Any,
    alpha: float,
    terms: Any,
    standardize: bool,
    path: Any,
    reference: Any,
    labels: Mapping[Any, str] | None,
    ols: bool,
) -> Any:
    check_between("alpha", alpha, 0, 1)
    check_flag("standardize", standardize)
    check_flag("ols", ols)
    if not isinstance(labels, Mapping | None):
        raise GRidgeError("labels must be a dict from names to the text to show for them.")
    if path is None and reference is not None:
        raise GRidgeError("reference needs path=, the term or the columns that it belongs to.")
    if path is None:
        return _plot_list(estimate, ax, alpha, terms, standardize, labels or {}, ols)
    if terms is not None:
        raise GRidgeError("Pass either terms or path, not both.")
    return _plot_path(estimate, ax, alpha, path, reference, labels or {}, ols)


def _apply_labels(names: list[Any], labels: Mapping[Any, str]) -> list[Any]:
    return [labels.get(name, name) for name in names]


def _describe_change(estimate: Estimate, labels: Mapping[Any, str]) -> str:
    response = format_label(labels.get(estimate.encoder.response, estimate.encoder.response), 30)
    is_glm = estimate.likelihood.effective_row_count is not None
    return f"Change in the linear predictor of {response}" if is_glm else f"Change in {response}"


def _draw_estimates(
    ax: Any,
    estimate: Estimate,
    positions: Array,
    values: Array,
    alpha: float,
    ols: bool,
    is_path: bool,
    spacing: float,
) -> None:
    """``values`` has the rows of ``_collect_values``; ``spacing`` is in inches per position."""
    estimates, ols_estimates, lower, upper = values
    size = float(np.clip(40 * spacing, 2, 5))

    def draw_points(heights: Array, *style: Any, **options: Any) -> None:
        ax.plot(*((positions, heights) if is_path else (heights, positions)), *style, **options)

    if np.isfinite(lower).any():
        kind = "credible" if estimate.inference == "posterior" else "confidence"
        label = f"{100 * (1 - alpha):g}% {kind} interval"
        if isinstance(estimate, IVEstimate) and estimate.is_weak:
            label = f"{100 * (1 - alpha):g}% Wald interval (invalid: weak instruments)"
        draw_lines = ax.vlines if is_path else ax.hlines
        draw_lines(positions, lower, upper, color="0.6", linewidth=0.4 * size, label=label)
    if ols and np.isfinite(ols_estimates).any() and not estimate.fit.is_least_squares:
        label = "OLS" if estimate.likelihood.effective_row_count is None else "Unshrunk"
        style = {"color": "0.2", "markerfacecolor": "white", "markeredgewidth": size / 5}
        draw_points(ols_estimates, "o", markersize=1.5 * size, label=label, **style)
    is_instrumented = isinstance(estimate, IVEstimate)
    label = "GRidgeIV" if is_instrumented else format_label(estimate.fit.shrinkage.name, 24)
    draw_points(estimates, "D", color="C1", markersize=size, label=label)
    (ax.axhline if is_path else ax.axvline)(0, **REFERENCE_STYLE)


def _collect_values(method: IntervalMethod, alpha: float) -> Array:
    """4 x m: the estimates, least squares' estimates, and the lower and upper limits."""
    estimates = np.where(method.ols_contrasts.is_nonestimable, np.nan, method.estimates)
    return np.vstack([estimates, method.ols_estimates, method.compute_intervals(alpha).T])


def _choose_largest(estimate: Estimate, columns: Array, sizes: Array, count: int) -> Array:
    is_free = ~estimate.likelihood.penalized[columns]
    priorities = np.nan_to_num(np.abs(sizes[columns]))
    if is_free.sum() <= MAX_PREFERRED_COUNT:
        priorities[is_free] = np.inf
    return columns[np.sort(np.argsort(-priorities, kind="stable")[:count])]


def _measure_rows(ax: Any, is_own_figure: bool) -> float:
    """The height in inches that is left for the rows, at least."""
    width, height = measure_axes(ax)
    legend_height = 0 if is_own_figure else 0.5 if width >= MIN_AXES_WIDTH else 0.85
    return max(height - legend_height, height / 2)


def _plot_list(
    estimate: Estimate,
    ax: Any,
    alpha: float,
    terms: Any,
    standardize: bool,
    labels: Mapping[Any, str],
    ols: bool,
) -> Any:
    encoder, constant = estimate.encoder, estimate.likelihood.constant
    for name in labels.keys() - {*encoder.names, encoder.response}:
        raise GRidgeError(
            f"labels names {name!r}, which is not a column of the model. "
            + suggest_choice(name, encoder.names)
        )
    is_intercept = (constant != 0) & (np.count_nonzero(constant) == 1)
    if terms is None:
        columns = np.flatnonzero(~is_intercept)
    else:
        columns = np.array(list(dict.fromkeys(find_columns(terms, encoder, "terms"))), int)
    if not columns.size:
        raise GRidgeError("No coefficient but the constant is left, so there is nothing to plot.")
    deviations, is_dummy, is_within = compute_column_units(estimate)
    is_unscaled = is_dummy | is_intercept
    units = np.where(is_unscaled, 1.0, deviations)
    total, is_own_figure = len(columns), ax is None
    if terms is None:
        count = MAX_COEFFICIENT_COUNT
        if not is_own_figure:
            fitting_count = int(_measure_rows(ax, False) / MIN_ROW_HEIGHT)
            count = min(count, max(fitting_count, MAX_PREFERRED_COUNT))
        columns = _choose_largest(estimate, columns, estimate.fit.params * units, count)

    names = format_labels(_apply_labels([encoder.names[j] for j in columns], labels))
    width = max(FIGURE_WIDTH, MIN_AXES_WIDTH + CHARACTER_WIDTH * max(map(len, names)))
    ax = create_axes(ax, width, max(2.4, 1.3 + ROW_HEIGHT * len(columns)))
    rows, spacing = np.arange(len(columns)), _measure_rows(ax, is_own_figure) / len(columns)
    values = _collect_values(estimate.coefficients, alpha)[:, columns]
    with np.errstate(invalid="ignore"):
        values *= units[columns] if standardize else 1.0
    _draw_estimates(ax, estimate, rows, values, alpha, ols, False, spacing)
    ax.set_yticks(rows, names)
    if spacing < ROW_HEIGHT * 2 / 3:
        ax.tick_params("y", labelsize=56 * spacing)
    ax.set_ylim(len(rows) - 0.5, -0.5)

    unit, remarks = "unit", []
    if standardize and not is_unscaled[columns].all():
        unit = "within standard deviation" if is_within else "standard deviation"
        remarks += ["dummies from 0 to 1"] * bool(is_dummy[columns].any())
    remarks += [f"the {len(columns)} largest of {total}"] * (len(columns) < total)
    title, remark = f"{_describe_change(estimate, labels)} per {unit}", "; ".join(remarks)
    if is_own_figure:
        ax.set_xlabel(f"{title}\n({remark})" if remark else title)
        add_legend(ax, True)
        return ax.figure
    # The caller's margins may be narrow, so the legend gets an empty band above the rows.
    ax.set_xlabel(title)
    column_count = 3 if measure_axes(ax)[0] >= MIN_AXES_WIDTH else 1
    style = COMPACT_LEGEND_STYLE | {"title": remark or None, "title_fontsize": "small"}
    style |= {"frameon": True, "framealpha": 1, "edgecolor": "none"}
    legend = ax.legend(loc="upper center", ncols=column_count, **style)
    share = min((legend.get_window_extent().height + ax.figure.dpi / 10) / ax.bbox.height, 0.5)
    ax.set_ylim(top=-0.5 - len(rows) * share / (1 - share))
    return ax.figure


def _plot_path(
    estimate: Estimate,
    ax: Any,
    alpha: float,
    selection: Any,
    reference: Any,
    labels: Mapping[Any, str],
    ols: bool,
) -> Any:
    path = read_path(estimate.encoder, selection, reference)
    is_estimated, positions = path.matrix.any(axis=1), path.positions
    values = np.full((4, len(positions)), np.nan)
    values[0] = 0.0
    values[:, is_estimated] = _collect_values(
        estimate.infer_combinations(path.matrix[is_estimated]), alpha
    )
    is_own_figure, ax = ax is None, create_axes(ax)
    width = measure_axes(ax)[0]
    _draw_estimates(ax, estimate, positions, values, alpha, ols, True, width / len(positions))
    if path.reference is not None:
        ax.axvline(positions[path.reference], linestyle="--", **REFERENCE_STYLE)
        ax.plot(positions[path.reference], 0, "s", color="0.2", markersize=7, label="Reference")

    line = [np.insert(coordinates, path.breaks, np.nan) for coordinates in (positions, values[0])]
    ax.plot(*line, color="C1", linewidth=1.2, zorder=1)
    _set_path_ticks(ax, path, format_labels(_apply_labels(path.labels, labels), 24))
    axis_name = format_label(labels.get(path.axis_name, path.axis_name))
    ax.set(xlabel=axis_name, ylabel=_describe_change(estimate, labels))
    add_legend(ax, is_own_figure)
    return ax.figure


def _set_path_ticks(ax: Any, path: CoefficientPath, names: list[str]) -> None:
    """Label the reference and the ends beyond a break, then each other point that has room."""
    widths = np.array([CHARACTER_WIDTH * 1.2 * (len(name) + 1) for name in names])
    axes_width, count = 0.9 * measure_axes(ax)[0], len(names)
    is_rotated = (
        max(map(len, names)) > MAX_UNROTATED_LABEL_LENGTH and widths.max() * count > axes_width
    )
    if is_rotated:
        widths[:] = ROW_HEIGHT
    inches = path.positions * axes_width / (np.ptp(path.positions) or 1)
    anchor = path.reference or 0
    shown: list[int] = []
    ends = [0, count - 1] if path.breaks.size else []
    for index in [anchor, *ends, *range(anchor, count), *range(anchor, -1, -1)]:
        if (np.abs(inches[shown] - inches[index]) >= (widths[shown] + widths[index]) / 2).all():
            shown.append(index)
    shown.sort()
    style = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_rotated else {}
    ax.set_xticks(path.positions[shown], [names[index] for index in shown], **style)
