"""Keep the shrinkage of the controls out of the unpenalised coefficients.

Shrinking the slopes beta biases an unpenalised coefficient in proportion to pi' Z'Z (beta - shrunk
beta), where pi is that column's regression on Z (Hahn, Carvalho, Puelz and He 2018). Leaving the
direction of an estimate of pi unshrunk removes the bias to first order.
"""

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.eigenspaces import (
    RANK_TOLERANCE,
    Spectrum,
    average_within_eigenspaces,
    canonicalize_eigenvectors,
    compute_spectrum,
)
from gridge.numerics.error_variance import ErrorVariance
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.mixture import fit_mixture
from gridge.priors.prior import Prior, build_coordinate_map
from gridge.priors.scales import has_term_scales, learn_block_variances
from gridge.priors.terms import Term, build_term_basis, list_block_ids
from gridge.shrinkage.rules.adaptive import Adaptive, compute_ramped_factors

# A first stage whose R^2 is this near 0 or 1 is so but for rounding, and has no direction to free.
R_SQUARED_TOLERANCE = 1e-13
# Term scales cost a decomposition for each first stage, so more first stages go without.
MAX_SCALED_STAGE_COUNT = 8


def estimate_first_stages(
    likelihood: QuadraticLikelihood, rule: Adaptive, terms: list[Term]
) -> Array:
    """p x t: the shrunk slopes of the unpenalised columns, but the constant, on the penalised.

    The columns are replaced by their canonical variates, so their coding does not matter.
    """
    slope_count, nobs = len(likelihood.scales), likelihood.nobs
    count = likelihood.free_rank - bool(likelihood.constant.any())
    if count <= 0 or not likelihood.eigenvalues.size:
        return np.zeros((slope_count, 0))
    mapping = _restore_unpenalized_rows(likelihood, count)
    # How well d:x predicts d depends on the origin of x, so such terms take no part.
    for term in terms:
        if term.contains_unpenalized:
            mapping[:, term.columns] = 0.0
    if not mapping.any():
        return np.zeros((slope_count, 0))
    prior = Prior(block_ids=list_block_ids(terms, slope_count))
    if likelihood.is_standardized:
        basis = build_term_basis(mapping, likelihood, terms, np.zeros(slope_count, bool))
        prior = Prior(basis=basis, block_ids=prior.block_ids)
    mapping = prior.restate_rows(mapping)
    spectrum = _decompose_mapping(mapping)
    df = likelihood.df_resid + len(mapping) - len(spectrum.values)

    # Without residuals every canonical correlation is 1, and the variances decide instead.
    loadings = spectrum.left[:count] * (1.0 if df else spectrum.values / spectrum.values[0])
    variates, correlations, _ = np.linalg.svd(loadings, full_matrices=False)
    is_informative = correlations**2 > R_SQUARED_TOLERANCE
    if df:
        is_informative &= 1 - correlations**2 > R_SQUARED_TOLERANCE
    variates = variates[:, is_informative].T
    is_scaled = has_term_scales(likelihood) and len(variates) <= MAX_SCALED_STAGE_COUNT

    slopes = np.zeros((slope_count, len(variates)))
    for index, variate in enumerate(variates):
        coordinates = variate @ spectrum.left[:count]
        noise = ErrorVariance((1 - coordinates @ coordinates) / df if df else 1 / nobs, df)
        deviations, scaled = np.ones(slope_count), spectrum
        if is_scaled:
            reduced = spectrum.left.T @ mapping
            block_ids = list_block_ids(terms, slope_count)
            deviations = np.sqrt(learn_block_variances(reduced, coordinates, noise, block_ids))
            scaled = _decompose_mapping(mapping * deviations)
        slopes[:, index] = deviations * _shrink_variate(scaled, variate, noise, rule, prior, nobs)
    return prior.apply_basis(slopes)


def _restore_unpenalized_rows(likelihood: QuadraticLikelihood, count: int) -> Array:
    """Z with only the constant partialled out. The first ``count`` rows are U's coordinates."""
    loadings = likelihood.free_loadings * likelihood.free_scales[:, None]
    auxiliary = likelihood.auxiliary * likelihood.free_scales[:, None]
    # These loadings have orthogonal columns.
    rows = (loadings / np.sum(loadings**2, axis=0)).T @ auxiliary
    if count < likelihood.free_rank:
        constant = likelihood.compute_constant_direction()[: likelihood.free_rank, None]
        rows = np.linalg.qr(constant, mode="complete")[0][:, 1:].T @ rows
    return np.vstack([rows, build_coordinate_map(likelihood)])


def _decompose_mapping(mapping: Array) -> Spectrum:
    limit = RANK_TOLERANCE * np.linalg.norm(mapping)
    return compute_spectrum(mapping, np.full(mapping.shape[1], limit))


def _shrink_variate(
    spectrum: Spectrum,
    variate: Array,
    noise: ErrorVariance,
    rule: Adaptive,
    prior: Prior,
    nobs: int,
) -> Array:
    vectors, coordinates = spectrum.right.copy(), variate @ spectrum.left[: len(variate)]
    values, ids = canonicalize_eigenvectors(spectrum.values, vectors, coordinates, prior.block_ids)
    size = np.sqrt(average_within_eigenspaces(coordinates**2, ids) / noise.scale)
    mixture = fit_mixture(values**2, size, np.sqrt(noise.scale) / values, noise.df, nobs)
    threshold = rule.compute_threshold(len(size), noise.df)
    shrinkage_factors = compute_ramped_factors(mixture.gamma, size, threshold)
    return vectors @ (shrinkage_factors * coordinates / values)
