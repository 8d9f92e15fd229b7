"""The classical ways to choose ordinary ridge's k. All assume the classical error variance."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.minimization import find_global_minimum
from gridge.numerics.projection import (
    ProjectedBlock,
    compute_absorbed_leverage,
    compute_residual_fractions,
    scan_rows,
)
from gridge.numerics.sample import RowSource, Sample
from gridge.shrinkage.canonical_form import CanonicalForm
from gridge.shrinkage.components import ComponentEstimates

# This far beyond the eigenvalues, every factor is within 1e-8 of 0 or of 1.
SEARCH_MARGIN = 1e8
# A row with less leverage than this outside the free coordinates has only rounding error there.
ISOLATED_ROW_TOLERANCE = 1e-14
# The errors of this many rows at all penalties stay in the processor's cache.
CACHE_ROW_COUNT = 1024
# A squared component below this fraction of the largest is the rounding error of a zero.
ZERO_COMPONENT_TOLERANCE = 1e-28


def compute_removed_fractions(eigenvalues: Array, k: Array) -> Array:
    """One minus ridge's factor, accurate for small k and defined for k = inf."""
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / (1 + eigenvalues / k)


def compute_gcv(form: CanonicalForm, k: Array) -> Array:
    """n RSS/(n - effective parameters)^2 for each k, counting the constant."""
    removed = compute_removed_fractions(form.eigenvalues, k[:, None])
    if not form.likelihood.df_resid and removed.size:
        # Only the shares' ratios matter then, and those have a limit at k = 0.
        removed[k == 0] = 1 / form.eigenvalues
    rss = form.likelihood.residual_ss + removed**2 @ (form.eigenvalues * form.alpha**2)
    return form.likelihood.nobs * rss / (form.likelihood.df_resid + removed.sum(axis=1)) ** 2


def _compute_reml(components: ComponentEstimates, k: Array) -> Array:
    """Minus twice the restricted log-likelihood, up to a constant."""
    form = components.form
    removed = compute_removed_fractions(form.eigenvalues, k[:, None])
    explained = removed @ (form.eigenvalues * form.alpha**2) / components.scale
    deviance = explained
    if components.df < np.inf:
        contrasts = components.df + removed.shape[1]
        deviance = contrasts * (1 + np.log(components.df + explained + np.finfo(float).tiny))
    return deviance - np.log(removed).sum(axis=1)


def compute_press(form: CanonicalForm, rows: RowSource, k: Array) -> Array:
    """The sum of squared leave-one-out errors for each k, in one pass over the rows."""
    removed = np.zeros((len(k), len(form.coordinates)))
    removed[:, form.free_rank :] = compute_removed_fractions(form.eigenvalues, k[:, None])
    axes = None if form.rotation is None else form.rotate_loadings(np.eye(removed.shape[1]))
    work = partial(_compute_part_press, removed, form.coordinates, form.free_rank, axes)
    return np.sum(list(scan_rows(rows, form.likelihood, work)), axis=0)


def _compute_part_press(
    removed: Array,
    coordinates: Array,
    free_rank: int,
    axes: Array | None,
    sample: Sample,
    blocks: Iterator[ProjectedBlock],
) -> Array:
    total, absorbed = np.zeros(len(removed)), compute_absorbed_leverage(sample)
    # Two more columns let the products below add least squares' own part.
    to_error = np.column_stack([removed * coordinates, np.ones(len(removed))])
    to_remaining = np.column_stack([removed, np.ones(len(removed))])
    for block in blocks:
        remaining = compute_residual_fractions(block, absorbed)
        basis = block.basis if axes is None else block.basis @ axes
        squares = np.vstack([basis.T**2, remaining])
        linear = np.vstack([basis.T, block.residual * (remaining > 0)])
        # A row that the unpenalised terms fit exactly cannot be predicted from the others.
        is_isolated = squares[free_rank:].sum(axis=0) < ISOLATED_ROW_TOLERANCE
        linear[:, is_isolated], squares[-1, is_isolated] = 0.0, 1.0
        for start in range(0, len(remaining), CACHE_ROW_COUNT):
            errors = to_error @ linear[:, start : start + CACHE_ROW_COUNT]
            errors /= to_remaining @ squares[:, start : start + CACHE_ROW_COUNT]
            total += np.einsum("ij,ij->i", errors, errors)
    return total


def _compute_search_range(form: CanonicalForm) -> tuple[float, float]:
    return form.eigenvalues[-1] / SEARCH_MARGIN, form.eigenvalues[0] * SEARCH_MARGIN


def describe_boundary(form: CanonicalForm, k: float) -> str:
    """A clause for the summary if a selected k is at an end of its range; else empty."""
    if not form.eigenvalues.size:
        return ""
    if k == np.inf:
        return " at the upper end of its range, where every component is shrunk to its prior mean"
    if k > _compute_search_range(form)[0]:
        return ""
    if form.likelihood.df_resid:
        return " at the lower end of its range, where nothing is shrunk"
    return (
        " at the lower end of its range, where the fit interpolates the rows and the error "
        "variance is near 0, so intervals are too narrow"
    )


def _search_penalty(form: CanonicalForm, criterion: Callable[[Array], Array]) -> float:
    lowest, highest = _compute_search_range(form)
    k = find_global_minimum(criterion, lowest, highest)
    # With no residuals, k = 0 would leave the posterior without a prior.
    return np.inf if k == highest else 0.0 if k == lowest and form.likelihood.df_resid else k


def _divide_or_inf(scale: float, size: float) -> float:
    return float(scale / size) if size else np.inf


def _select_hkb(components: ComponentEstimates, rows: RowSource) -> float:
    return _divide_or_inf(components.scale, np.mean(components.form.alpha**2))


def _select_lw(components: ComponentEstimates, rows: RowSource) -> float:
    """n/F for standardised regressors, whose mean eigenvalue is n."""
    form = components.form
    return _divide_or_inf(components.scale, np.average(form.alpha**2, weights=form.eigenvalues))


def _select_kibria(components: ComponentEstimates, rows: RowSource) -> float:
    squares = components.form.average_within_eigenspaces(components.form.alpha**2)
    # A component that is zero but for rounding would otherwise set k by its rounding error.
    if squares.min() <= ZERO_COMPONENT_TOLERANCE * squares.max():
        return np.inf
    return _divide_or_inf(components.scale, np.exp(np.log(squares).mean()))


class Selector(NamedTuple):
    name: str
    choose: Callable[[ComponentEstimates, RowSource], float]
    needs_scale: bool = False


SELECTORS = {
    "gcv": Selector(
        "generalized cross-validation (GCV)",
        lambda components, rows: _search_penalty(
            components.form, partial(compute_gcv, components.form)
        ),
    ),
    "loo": Selector(
        "exact leave-one-out cross-validation (LOO)",
        lambda components, rows: _search_penalty(
            components.form, partial(compute_press, components.form, rows)
        ),
    ),
    "reml": Selector(
        "restricted maximum likelihood (REML)",
        lambda components, rows: _search_penalty(
            components.form, partial(_compute_reml, components)
        ),
    ),
    "hkb": Selector("Hoerl, Kennard and Baldwin's formula (HKB)", _select_hkb, True),
    "lw": Selector("Lawless and Wang's formula (LW)", _select_lw, True),
    "kibria": Selector("Kibria's geometric mean", _select_kibria, True),
}
