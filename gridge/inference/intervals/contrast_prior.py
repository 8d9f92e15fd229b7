"""Each contrast's prior, learnt from the part of the data that is independent of its estimate.

Under a normal prior with noise fractions h = 1/(1 + v^2), the posterior mean of a contrast with
loadings L is b - D, where D = sum(L h z). Let H be the regression coefficient of D on b. Taking b's
likelihood out of the posterior leaves the prior N(b - D/H, s^2 (1 - H)/H), whose mean is
uncorrelated with b under any covariance of the coordinates z.
"""

import numpy as np

from gridge.inference.distributions import MAX_DF
from gridge.inference.fit_covariances import FitCovariances
from gridge.inference.intervals.tail_split import MIN_VARIANCE, TailSplit
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.shrinkage.components import ComponentEstimates
from gridge.shrinkage.sensitivity import compute_scale_gradients

# An H below this is a flat prior, to the precision of the limits.
MIN_FRACTION = 1e-12
# Leaving out the members with less posterior weight changes no coverage by 0.001.
MIN_WEIGHT = 1e-6
TINY = np.finfo(float).tiny


def build_tail_split(covariances: FitCovariances, loadings: Array, errors: Array) -> TailSplit:
    """For m x rank canonical ``loadings``, whose least-squares standard errors are ``errors``."""
    fit = covariances.fit
    components, start = fit.components, fit.form.free_rank
    # From here on, the coordinates have a noise variance of 1, and so has each contrast.
    deviations = np.sqrt(components.noise_variances)
    divisors = np.where(errors > 0, errors, np.inf)[:, None]
    covariance_rows = covariances.unshrunk.multiply(loadings)[:, start:] / divisors / deviations
    loadings = loadings[:, start:] / divisors * deviations
    theta = fit.form.coordinates[start:] / deviations

    removed = _average_noise_fractions(components, loadings, theta)
    removed = np.minimum(removed, 1 - fit.shrinkage.least_factors) * loadings
    fractions = np.maximum(np.vecdot(removed, covariance_rows), MIN_FRACTION)
    variances = (1 / fractions - 1) * (1 - _compute_own_shares(components, loadings))
    is_flat = fractions == MIN_FRACTION
    return TailSplit(
        np.where(is_flat, 0.0, removed @ theta / fractions),
        np.where(is_flat, 1 / MIN_FRACTION, np.maximum(variances, MIN_VARIANCE)),
    )


def _compute_own_shares(components: ComponentEstimates, loadings: Array) -> Array:
    """The share of each contrast's prior variance that the term scales learnt from b itself.

    A scale is (df x prior variance + squared posterior mean)/(df + 1), and this is its second
    part. It must go, since delta may not depend on b; delta's damping puts b0 in its place.
    """
    squares, gamma = loadings**2, components.mixture.gamma
    gradients = loadings @ compute_scale_gradients(components).T
    products = (squares @ gamma) * (squares @ (1 - gamma))
    own = np.vecdot(gradients, gradients) * squares.sum(axis=1) / 2
    return np.minimum(own, products) / (products + TINY)


def _average_noise_fractions(
    components: ComponentEstimates, loadings: Array, theta: Array
) -> Array:
    """m x r: h, with each member's weight divided by its density of the contrast's estimate."""
    mixture, df = components.mixture, min(components.df, MAX_DF)
    is_kept = mixture.weights > MIN_WEIGHT
    fractions = mixture.noise_fractions[is_kept]
    squares, residuals = fractions @ theta**2, fractions * theta
    residuals /= np.sqrt(df + squares)[:, None]
    log_priors = np.log(mixture.weights[is_kept]) + np.log1p(squares / df) / 2
    averages = np.empty(loadings.shape)
    for rows in iterate_row_blocks((len(loadings), len(fractions))):
        variances = loadings[rows] ** 2 @ fractions.T + TINY
        # The contrast's share of each member's sum of squares, with sigma^2 integrated out.
        shares = np.minimum(
            (loadings[rows] @ residuals.T) ** 2 / variances, squares / (df + squares)
        )
        log_weights = np.log1p(-shares) * ((1 - df - len(theta)) / 2) + log_priors
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True)) / np.sqrt(variances)
        averages[rows] = weights @ fractions / weights.sum(axis=1, keepdims=True)
    return averages
