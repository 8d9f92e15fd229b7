"""How the default rule's estimates move with the data, given that its prior is learnt from them.

The Jacobian of a posterior mean is the posterior covariance (Tweedie's formula). So each learnt
parameter of the prior adds its posterior variance times the outer product of its gradient.
"""

import numpy as np
from scipy.special import ndtr

from gridge.numerics.arrays import Array
from gridge.shrinkage.components import ComponentEstimates

# Only the Jacobian's diagonal is kept. The term scales' part lies largely off it, and this
# multiplier restores its share of the variance, as simulation measures it.
OFF_DIAGONAL_MULTIPLIER = 1.4
# The variance reported in the middle of a ramp from factor 0 to 1. The true one peaks near half of
# this, but few samples fall on the ramp, and over all samples this value matches it.
RAMP_PEAK_VARIANCE = 7.0


def compute_scale_gradients(components: ComponentEstimates) -> Array:
    """B x r: the change in each shrunk theta, per standard deviation of each block's log scale."""
    form, gamma = components.form, components.mixture.gamma
    prior, vectors = form.prior, form.eigenvectors
    if prior.scale_df == np.inf:
        return np.zeros((0, len(gamma)))
    gradients, determined = vectors * (vectors @ (gamma * form.alpha))[:, None], vectors**2 @ gamma
    if prior.block_ids is not None:
        order = np.argsort(prior.block_ids)
        starts = np.searchsorted(prior.block_ids, np.unique(prior.block_ids), sorter=order)
        gradients, determined = (np.add.reduceat(x[order], starts) for x in (gradients, determined))
    # The logarithm of a chi-square variable has about the variance 2/df.
    gradients *= np.sqrt(2 / (prior.scale_df + determined))[:, None]
    return gradients * ((1 - gamma) / components.sigma)


def compute_scale_variances(components: ComponentEstimates) -> Array:
    """What the uncertainty of the scales adds to each theta's posterior variance."""
    gradients = compute_scale_gradients(components)
    variances = components.form.average_within_eigenspaces(np.sum(gradients**2, axis=0))
    return np.minimum(variances, 1 - components.mixture.gamma)


def compute_mean_slopes(components: ComponentEstimates, shrinkage_factors: Array) -> Array:
    """The derivative of each estimate in its own component, up to least squares' 1."""
    from_scales = OFF_DIAGONAL_MULTIPLIER * compute_scale_variances(components)
    from_mixture = components.mixture.gamma_variance * components.theta**2
    return np.minimum(shrinkage_factors + from_mixture + from_scales, 1.0)


def compute_ramp_variances(sizes: Array, start: float, end: float, increments: Array) -> Array:
    """From the ramp over which the factors gain ``increments``, at abs(theta) = ``sizes``."""
    probabilities = ndtr((2 * sizes - start - end) / (end - start))
    return 4 * RAMP_PEAK_VARIANCE * increments**2 * probabilities * (1 - probabilities)
