"""Decompose a Gram factor: partial out the free columns, standardise, and decide the rank."""

from dataclasses import dataclass, replace
from math import copysign

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array, compute_column_norms
from gridge.numerics.eigenspaces import (
    Spectrum,
    canonicalize_eigenvectors,
    compute_spectrum,
    rescale_spectrum,
)
from gridge.numerics.gram_factor import GramFactor
from gridge.numerics.likelihood import QuadraticLikelihood

# The fraction of a float64 column's length below which its variation is rounding error.
DATA_PRECISION = 1e-14


@dataclass(frozen=True)
class AbsorbedVariation:
    """What absorbing fixed effects removed from [X y] before the reduction."""

    rank: int
    norms: Array  # of the weighted, centred columns beforehand
    rounding_errors: Array  # the length of the error that may be left in each of them


def decompose_gram_factor(
    gram_factor: GramFactor,
    constant: Array,
    unpenalized: Array,
    standardize: bool,
    absorbed: AbsorbedVariation | None = None,
    precisions: Array | None = None,
    fixed_scales: Array | None = None,
) -> QuadraticLikelihood:
    """``constant`` combines X's columns into ones, or is all zero.

    ``precisions`` are the relative rounding errors of the columns of [X y], if not float64's.
    ``fixed_scales`` divide the penalised columns in place of their own root mean squares.
    """
    precision = DATA_PRECISION if precisions is None else np.maximum(DATA_PRECISION, precisions)
    nobs = gram_factor.nobs
    mean_weight = float(gram_factor.matrix[:, 0] @ gram_factor.matrix[:, 0]) / nobs
    # Only a constant in the model can make up for a shift of the other columns.
    has_constant, is_ordinary = bool(constant.any()), constant == 0
    origin = gram_factor.shift * has_constant
    origin[:-1] *= is_ordinary

    def select_columns(indices: Array) -> Array:
        """Of [1, X, y], under weights of mean 1."""
        columns = gram_factor.select_columns(indices, origin)
        return columns if mean_weight == 1 else columns / np.sqrt(mean_weight)

    if absorbed:
        centered_norms, rounding_errors = np.array(
            [absorbed.norms, absorbed.rounding_errors]
        ) / np.sqrt(mean_weight)
        total_ss = float(centered_norms[-1] ** 2)
    else:
        ones = gram_factor.matrix[:, 0] / np.sqrt(mean_weight * nobs)
        norms = gram_factor.norms / np.sqrt(mean_weight)
        centered_norms = np.sqrt(
            np.maximum(norms**2 - (ones @ gram_factor.matrix)[1:] ** 2 / mean_weight, 0)
        )
        rounding_errors = precision * (norms + np.sqrt(nobs) * np.abs(gram_factor.shift))
        centered = select_columns(np.array([len(origin)]))[:, 0]
        centered = centered - ones * (has_constant * (ones @ centered))
        total_ss = float(centered @ centered)
    if total_ss <= rounding_errors[-1] ** 2:
        raise GRidgeError(
            "The response is constant, so there is nothing to explain. "
            "Check the response column and any subset."
        )

    penalized = ~unpenalized & is_ordinary
    (free_columns,), (slope_columns,) = (~penalized).nonzero(), penalized.nonzero()
    # A column with nothing left to standardise still needs a scale in its own units.
    sizes = np.where(
        centered_norms > rounding_errors,
        centered_norms,
        np.where(rounding_errors > 0, rounding_errors / precision, 1.0),
    )
    free = select_columns(1 + free_columns).copy()
    free_scales, _ = _standardize_columns(
        free, rounding_errors[free_columns], sizes[free_columns], nobs
    )
    free_spectrum = compute_spectrum(free, rounding_errors[free_columns] / free_scales)
    free_loadings = free_spectrum.right / free_spectrum.values / free_scales[:, None]
    on_free, rest = _partial_out(
        free_spectrum.left, select_columns(np.concatenate([1 + slope_columns, [len(origin)]]))
    )

    slopes, response = rest[:, :-1], rest[:, -1]
    scales, is_varying = _standardize_columns(
        slopes, rounding_errors[slope_columns], sizes[slope_columns], nobs
    )
    spectrum = _compute_slope_spectrum(slopes, rounding_errors[slope_columns] / scales, is_varying)
    # Rounding in absorbed data can show more directions than the rows have left.
    max_rank = nobs - len(free_spectrum.values) - (absorbed.rank if absorbed else 0)
    if len(spectrum.values) > max_rank:
        kept = slice(max_rank)
        spectrum = Spectrum(spectrum.left[:, kept], spectrum.values[kept], spectrum.right[:, kept])
    residual = response - spectrum.left @ (spectrum.left.T @ response)
    if not standardize:
        fixed_scales = np.ones_like(scales)
    if fixed_scales is not None:
        ratios = scales / fixed_scales
        spectrum, slopes, scales = rescale_spectrum(spectrum, ratios), slopes * ratios, fixed_scales
    alpha = spectrum.solve(slopes, response)
    values, eigenspace_ids = canonicalize_eigenvectors(spectrum.values, spectrum.right, alpha)

    likelihood = QuadraticLikelihood(
        nobs=nobs,
        mean_weight=mean_weight,
        absorbed_rank=absorbed.rank if absorbed else 0,
        has_constant=has_constant or absorbed is not None,
        is_standardized=standardize,
        total_ss=total_ss,
        residual_ss=float(residual @ residual),
        penalized=penalized,
        origin=origin,
        rounding_errors=rounding_errors,
        constant=constant,
        scales=scales,
        is_varying=is_varying,
        eigenvalues=values**2,
        eigenvectors=spectrum.right,
        eigenspace_ids=eigenspace_ids,
        alpha=alpha,
        free_coordinates=on_free[:, -1].copy(),
        free_loadings=free_loadings,
        free_null_space=_compute_complement(free_spectrum.right) / free_scales[:, None],
        free_scales=free_scales,
        auxiliary=free_loadings @ on_free[:, :-1] / scales,
    )
    return likelihood if likelihood.df_resid else replace(likelihood, residual_ss=0.0)


def _standardize_columns(
    columns: Array, rounding_errors: Array, fallback: Array, nobs: int
) -> tuple[Array, Array]:
    """Divide in place by the root mean squares; return those, and which columns vary.

    A column that is only rounding error becomes zero, and takes its length from ``fallback``.
    """
    norms = compute_column_norms(columns)
    is_varying = norms > rounding_errors
    scales = np.where(is_varying, norms, fallback) / np.sqrt(nobs)
    columns *= is_varying / scales
    return scales, is_varying


def _partial_out(basis: Array, columns: Array) -> tuple[Array, Array]:
    """The columns' coordinates on an orthonormal basis, and on its complement."""
    rank = basis.shape[1]
    if not rank:
        return columns[:0], columns.copy()
    # One block reflection takes the basis to the first axes. Aligning the basis with those
    # axes first (by the SVD of its top) keeps the reflection well conditioned.
    on_basis = basis.T @ columns
    if rank == 1:
        cosine = basis[0, 0]
        rest = basis[1:] * ((on_basis + copysign(1, cosine) * columns[0]) / -(1 + abs(cosine)))
    else:
        axes, cosines, rotation = np.linalg.svd(basis[:rank])
        reflected = (rotation @ on_basis + axes.T @ columns[:rank]) / -(1 + cosines[:, None])
        rest = basis[rank:] @ rotation.T @ reflected
    rest += columns[rank:]
    return on_basis, rest


def _compute_slope_spectrum(slopes: Array, rounding_errors: Array, is_varying: Array) -> Spectrum:
    if is_varying.all():
        return compute_spectrum(slopes, rounding_errors)
    spectrum = compute_spectrum(slopes[:, is_varying], rounding_errors[is_varying])
    right = np.zeros((len(is_varying), len(spectrum.values)))
    right[is_varying] = spectrum.right
    return replace(spectrum, right=right)


def _compute_complement(basis: Array) -> Array:
    if basis.shape[0] == basis.shape[1]:
        return basis[:, :0]
    return np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :]
