"""Plots. Each draws on ``ax``, or on a new figure, and returns the figure."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gridge.estimation.estimate import Estimate
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.report.axes import (
    CHARACTER_WIDTH,
    FIGURE_WIDTH,
    REFERENCE_STYLE,
    add_legend,
    create_axes,
    format_label,
    format_labels,
)
from gridge.report.column_scales import compute_penalized_scales
from gridge.report.components import collect_component_columns
from gridge.shrinkage.risk import ExplicitCurve
from gridge.shrinkage.rules.adaptive import compute_ramped_factors
from gridge.shrinkage.rules.base import Rule

MAX_LABEL_COUNT = 10
MAX_CURVE_COUNT = 40
LEGEND_WIDTH = 1.5  # inches
MAX_NUMBERED_COUNT = 40
# The share of the axes' width and height that a component's number needs to itself.
NUMBER_SIZE = 0.035, 0.05


def _require_components(estimate: Estimate) -> None:
    if not estimate.likelihood.eigenvalues.size:
        raise GRidgeError(
            "The model has no penalised column that varies, so there is nothing to plot."
        )


def plot_risk(
    rules: Rule | Iterable[Rule], ax: Any = None, *, theta: ArrayLike | None = None
) -> Any:
    """Plot r(theta) for one or more rules that need no data, by default from 0 to 10."""
    chosen = list(rules) if isinstance(rules, Iterable) else [rules]
    for rule in chosen:
        if not isinstance(rule, Rule):
            raise GRidgeError(
                f"{rule!r} has no risk curve of its own. Pass Explicit, HoerlKennard, Laplace or "
                "a Rule of yours; for a fitted rule see plot_components."
            )
    ax = create_axes(ax)
    grid = np.linspace(0, 10, 401) if theta is None else np.asarray(theta, float)
    for position, rule in enumerate(chosen):
        style = ("-", "--", "-.", ":")[position % 4]
        ax.plot(grid, rule.risk(grid), style, label=format_label(repr(rule)))
    ax.axhline(1, label="Least squares", **REFERENCE_STYLE)
    ax.set(xlabel=r"True $\theta = \alpha/\sigma$", ylabel="MSE relative to least squares")
    ax.set_ylim(bottom=0)
    ax.margins(x=0)
    ax.legend(frameon=False)
    return ax.figure


def plot_components(estimate: Estimate, ax: Any) -> Any:
    _require_components(estimate)
    is_own_figure, ax = ax is None, create_axes(ax, FIGURE_WIDTH + LEGEND_WIDTH)
    shrinkage = estimate.fit.shrinkage
    columns, curve = collect_component_columns(estimate), shrinkage.curve
    size, shrinkage_factors = np.abs(columns["theta"]), columns["shrinkage"]
    threshold = shrinkage.threshold
    upper_limit = 1.3 * max(size.max(), 5, threshold if threshold < np.inf else 0)
    grid = np.r_[np.linspace(0, 5, 300), np.geomspace(5, upper_limit, 300)]
    if threshold < np.inf:
        ax.axvline(threshold, linestyle="--", label="Threshold", **REFERENCE_STYLE)
        grid = np.sort(np.r_[grid, np.nextafter(threshold, 0), threshold])

    if isinstance(curve, ExplicitCurve) and curve.gamma.ndim:
        # Each component has a gamma of its own.
        gamma = curve.gamma[:: len(curve.gamma) // MAX_CURVE_COUNT + 1]
        lines = compute_ramped_factors(gamma, grid[:, None], threshold)
        ax.plot(grid, lines, color="C0", linewidth=0.8, alpha=0.5)[0].set_label(
            "Each component's curve"
        )
    else:
        ax.plot(
            grid,
            np.where(grid == threshold, np.nan, curve.compute_shrinkage_factors(grid)),
            color="C0",
            label="The rule",
        )
    for regime, style in (("shrink", "C1o"), ("root", "C2s"), ("free", "C4^")):
        if (chosen := columns["regime"] == regime).any():
            points = size[chosen], shrinkage_factors[chosen]
            marker_size = 6 if len(size) <= MAX_NUMBERED_COUNT else 3
            ax.plot(*points, style, markersize=marker_size, label=regime.title(), clip_on=False)
    ax.set_xscale("asinh", linear_width=3)
    decades = int(np.log10(upper_limit))
    ticks = [0, 1, 2, 3, 4, 6, 10, 20, 50, 100, 200, 500]
    if decades > 2:
        ticks = [0, *10.0 ** np.arange(1, decades + 1, decades // 7 + 1)]
    ax.minorticks_off()
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(
        xlim=(0, upper_limit),
        ylim=(-0.04, 1.08),
        title=format_label(shrinkage.name),
        ylabel="Shrinkage factor",
    )
    ax.set_xlabel(r"Estimated $|\theta|$, on a compressed scale")
    if len(size) <= MAX_NUMBERED_COUNT:
        _number_points(ax, np.column_stack([size, shrinkage_factors]))
    add_legend(ax, is_own_figure, "right")
    return ax.figure


def _number_points(ax: Any, points: Array) -> None:
    """Number the points that are apart from all those numbered before them."""
    fractions = (ax.transScale + ax.transLimits).transform(points)
    numbered: list[int] = []
    for index, fraction in enumerate(fractions):
        if (np.abs(fractions[numbered] - fraction) > NUMBER_SIZE).any(axis=1).all():
            numbered.append(index)
            ax.annotate(str(index + 1), points[index], (4, 4), textcoords="offset points", size=8)


def plot_trace(estimate: Estimate, path: pd.DataFrame, ax: Any) -> Any:
    likelihood = estimate.likelihood
    slopes = path["params"].to_numpy()[:, likelihood.penalized]
    slopes = slopes * compute_penalized_scales(likelihood)
    labelled = np.sort(np.argsort(-np.abs(slopes).max(axis=0))[:MAX_LABEL_COUNT])
    names = format_labels(estimate.penalized_names[labelled].tolist(), 30)
    width = FIGURE_WIDTH + CHARACTER_WIDTH * max(map(len, names))
    is_own_figure, ax = ax is None, create_axes(ax, width)
    ax.plot(path.index, np.delete(slopes, labelled, axis=1), color="0.8", linewidth=0.7)
    for column, name in zip(labelled, names, strict=True):
        ax.plot(path.index, slopes[:, column], label=name)
    ax.axhline(0, **REFERENCE_STYLE)
    k = estimate.fit.shrinkage.k
    if k and k < np.inf:
        ax.axvline(k, linestyle="--", label=f"k = {k:.3g}", **REFERENCE_STYLE)
    ax.set(xscale="log", xlabel="Penalty k", ylabel="Standardised slope")
    ax.margins(x=0)
    add_legend(ax, is_own_figure, "right")
    return ax.figure


def plot_tradeoff(path: pd.DataFrame, loss: str, ax: Any) -> Any:
    ax, mse = create_axes(ax), path["mse"]
    ax.plot(path.index, path["squared_bias"], "--", label="Squared bias")
    ax.plot(path.index, path["variance"], "-.", label="Variance")
    ax.plot(path.index, mse, color="0.1", label="MSE")
    ax.plot(
        mse.idxmin(), mse.min(), "o", color="0.1", label=f"Least MSE, at k = {mse.idxmin():.3g}"
    )
    of = "standardised slopes" if loss == "slopes" else "fitted values"
    ax.set(xscale="log", xlabel="Penalty k", ylabel=f"Error of the {of}")
    # The bias at large k can dwarf the part of the curves that matters.
    ax.set_ylim(0, 1.05 * min(mse.max(), 3 * mse.iloc[0]))
    ax.margins(x=0)
    ax.legend(frameon=False)
    return ax.figure
