"""Learn a scale for each block of a prior: each term, and each restriction.

The model is z = A u + noise, with independent u_j ~ N(0, sigma^2 d_j). For a term, d is a common
size times a multiplier with an inverse gamma prior, so that its coefficients are Student's. A
restriction is either nearly true or not, so its d follows its own marginal likelihood.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from gridge.numerics.arrays import Array, invert_lower_triangle
from gridge.numerics.error_variance import ErrorVariance
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.mixture import anchor_hyperprior
from gridge.priors.prior import (
    Prior,
    build_coordinate_map,
    center_coordinates,
    is_dense_affordable,
    separate_free_directions,
)
from gridge.priors.restrictions import list_restriction_blocks

TERM_PRIOR_DF = 3.0
# Further steps change the benchmarks' errors by about 1%.
STEP_COUNT = 4
# Above this many columns for each row, the r x r form of a step is the cheaper one.
DUAL_ASPECT_RATIO = 1.5
# The bound on the prior's total signal over the noise. It bounds the condition number of the
# matrix that each step factorises, and above it the scales hardly matter.
MAX_SIGNAL = 1e10
# A restriction's likelihood is multiplied by its largest shrinkage factor to this power, which
# keeps d above 0 (Li and Lahiri 2010). For one restriction it trades the risk where that is true
# against the maximum risk.
BOUNDARY_PENALTY = 0.08
# Values of log(d times the largest precision), and the inverse temperature of their soft maximum,
# which keeps d continuous in the data.
LOG_SIGNAL_GRID = np.arange(-8.0, np.log(MAX_SIGNAL), 0.05)
SHARPNESS = 20.0


def learn_block_scales(
    likelihood: QuadraticLikelihood, noise: ErrorVariance, prior: Prior, restriction_count: int
) -> Prior:
    """``prior`` with each block of its basis rescaled."""
    if not (has_term_scales(likelihood) or (restriction_count and _is_affordable(likelihood))):
        return prior
    mapping = prior.restate_rows(build_coordinate_map(likelihood))
    coordinates = center_coordinates(likelihood, prior)
    axes = separate_free_directions(mapping, prior)[1]
    if axes is not None:
        mapping, coordinates = axes.T @ mapping, coordinates @ axes
    if not coordinates.size:
        return prior
    block_ids = np.arange(mapping.shape[1]) if prior.block_ids is None else prior.block_ids
    blocks = list_restriction_blocks(prior, restriction_count)
    squares, units = np.einsum("ij,ij->j", mapping, mapping), np.ones(mapping.shape[1])
    for block in blocks:
        # A restriction starts like a whitened term, whatever the units of its rows.
        # If the data cannot identify it, it keeps the units of a standardised slope.
        if (mean_square := squares[block].mean()) > likelihood.nobs * np.finfo(float).eps:
            units[block] = likelihood.nobs / max(mean_square, likelihood.nobs / MAX_SIGNAL)
    scaled = mapping * np.sqrt(units)
    variances = units * learn_block_variances(scaled, coordinates, noise, block_ids, blocks)
    # The common size is left to the mixture, so the eigenvalues keep their sum.
    size = float(variances @ squares / squares.sum())
    prior = replace(prior.scale_entries(np.sqrt(variances / size)), scale_df=TERM_PRIOR_DF)
    # A restriction's scale is no statement about R^2, so the mixture must not revise it as one.
    return replace(prior, hyperprior=anchor_hyperprior(size)) if blocks else prior


def has_term_scales(likelihood: QuadraticLikelihood) -> bool:
    return likelihood.is_standardized and len(likelihood.scales) > 1 and _is_affordable(likelihood)


def _is_affordable(likelihood: QuadraticLikelihood) -> bool:
    return is_dense_affordable(likelihood.eigenvectors.T.shape)


def learn_block_variances(
    mapping: Array,
    coordinates: Array,
    noise: ErrorVariance,
    block_ids: Array,
    restriction_blocks: Sequence[Array] = (),
) -> Array:
    """d (p), for A = ``mapping`` (r x p) and z = ``coordinates``."""
    diagonal, explained = np.einsum("ij,ij->j", mapping, mapping), float(coordinates @ coordinates)
    # Each step factorises the smaller of two equivalent matrices.
    infer = partial(_infer_by_rows, mapping, coordinates)
    if mapping.shape[1] <= DUAL_ASPECT_RATIO * len(mapping):
        infer = partial(_infer_by_columns, mapping.T @ mapping, coordinates @ mapping, explained)
    is_term = np.ones(len(diagonal))
    for block in restriction_blocks:
        is_term[block] = 0.0
    multipliers = np.ones(len(diagonal))
    variances = multipliers * max(explained / noise.scale, 1.0) / diagonal.sum()
    for _ in range(STEP_COUNT):
        variances /= max(variances @ diagonal / MAX_SIGNAL, 1.0)
        posterior, scale = infer(np.sqrt(variances), restriction_blocks), noise.scale
        if noise.df < np.inf:
            scale = (noise.df * scale + posterior.deviance) / (noise.df + len(coordinates))
        means = posterior.means / sqrt(max(scale, explained / MAX_SIGNAL**1.5))

        # MacKay's (1992) updates reach the fixed point of EM in fewer steps.
        squares, determined = means * means * is_term, posterior.determined * is_term
        updated = (TERM_PRIOR_DF + multipliers * np.bincount(block_ids, squares)[block_ids]) / (
            TERM_PRIOR_DF + np.bincount(block_ids, determined)[block_ids]
        )
        ratios, multipliers = updated / multipliers, updated
        ratios *= (1 + (squares / ratios).sum()) / (1 + determined.sum())
        for block, covariance in zip(restriction_blocks, posterior.block_covariances, strict=True):
            ratios[block] = _rescale_restriction(covariance, means[block])
        variances *= ratios
    return variances


class _Posterior(NamedTuple):
    """Of u/sqrt(d), whose prior is standard normal. Variances are in units of sigma^2."""

    means: Array
    determined: Array  # 1 less each variance
    deviance: float  # z' (I + A diag(d) A')^-1 z
    block_covariances: list[Array]


def _invert_root(gram: Array) -> Array:
    """The inverse of the lower Cholesky factor of I + ``gram``, which is overwritten."""
    gram.flat[:: len(gram) + 1] += 1.0
    return invert_lower_triangle(np.linalg.cholesky(gram))


def _infer_by_columns(
    gram: Array, moments: Array, explained: float, deviations: Array, blocks: Sequence[Array]
) -> _Posterior:
    root = _invert_root(gram * deviations * deviations[:, None])
    whitened = root @ (deviations * moments)
    covariances = [root[:, block].T @ root[:, block] for block in blocks]
    determined = 1 - np.einsum("ij,ij->j", root, root)
    return _Posterior(whitened @ root, determined, explained - whitened @ whitened, covariances)


def _infer_by_rows(
    mapping: Array, coordinates: Array, deviations: Array, blocks: Sequence[Array]
) -> _Posterior:
    scaled = mapping * deviations
    root = _invert_root(scaled @ scaled.T)
    gains, whitened = root @ scaled, root @ coordinates
    covariances = [np.eye(len(block)) - gains[:, block].T @ gains[:, block] for block in blocks]
    determined = np.einsum("ij,ij->j", gains, gains)
    return _Posterior(whitened @ gains, determined, whitened @ whitened, covariances)


def _rescale_restriction(covariance: Array, means: Array) -> float:
    """The best multiplier for a block's d, from its posterior in units of its prior."""
    remaining, axes = np.linalg.eigh(covariance)
    is_informed = remaining < 1 - 1 / MAX_SIGNAL
    if not is_informed.any():
        return 1.0
    # Dividing the posterior by the prior leaves independent estimates with these precisions.
    remaining = np.maximum(remaining[is_informed], 1 / MAX_SIGNAL)
    precisions = 1 / remaining - 1
    squares = (means @ axes[:, is_informed]) ** 2 / (remaining * (1 - remaining))
    inflation = 1 + np.outer(np.exp(LOG_SIGNAL_GRID), precisions / precisions.max())
    objective = -np.sum(np.log(inflation) + squares / inflation, axis=1) / 2
    objective -= BOUNDARY_PENALTY * np.logaddexp(0, -LOG_SIGNAL_GRID)
    weights = np.exp(SHARPNESS * (objective - objective.max()))
    return float(np.exp(weights @ LOG_SIGNAL_GRID / weights.sum()) / precisions.max())
