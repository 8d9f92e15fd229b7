"""The first stages' smoothers, on the instruments' orthonormal basis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridge.estimation.problem import Problem
from gridge.estimation.terms import list_terms
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.priors.prior import build_coordinate_map
from gridge.priors.terms import build_term_prior
from gridge.shrinkage.canonical_form import build_canonical_form
from gridge.shrinkage.fit import ShrinkageFit

# The reference smoother gives the most powerful test against standardised first-stage slopes that
# are exchangeable, with this concentration parameter: about where identification becomes strong.
REFERENCE_CONCENTRATION = 30.0
# A smoother's eigenvalue below this fraction of its largest is lost in rounding.
MIN_RELATIVE_WEIGHT = 1e-9


def build_reference_smoother(first_stage: Problem) -> tuple[Array, Array]:
    """A ridge smoother that depends on the instruments alone, and its eigenvalues."""
    likelihood = first_stage.likelihood
    # The term-wise basis frees it of contrasts and origins. Interactions get no less weight.
    terms = [replace(term, order=1) for term in list_terms(first_stage.design.encoder, likelihood)]
    form = build_canonical_form(likelihood, build_term_prior(likelihood, terms, ()))
    values = form.eigenvalues
    weights = values / (values + values.sum() / REFERENCE_CONCENTRATION)
    weights = weights / weights.max()
    weights -= _compute_offset(likelihood, weights)
    if np.abs(weights).max() < MIN_RELATIVE_WEIGHT:
        raise GRidgeError(
            "The model is under-identified: the instruments fit each row separately, so the other "
            "rows predict nothing about it. Leave out instruments that index the rows."
        )
    axes = np.eye(len(weights)) if form.rotation is None else form.rotation
    return (axes * weights) @ axes.T, weights


def combine_smoothers(
    fits: Sequence[ShrinkageFit], likelihood: QuadraticLikelihood
) -> Array | None:
    """The mean of the fits' smoothers, each with largest eigenvalue 1, on ``likelihood``'s basis.

    Returns None if the rule has shrunk away the rank that the endogenous regressors need.
    """
    rank = len(likelihood.eigenvalues)
    smoother, used_counts = np.zeros((rank, rank)), []
    for fit in fits:
        form, own = fit.form, fit.likelihood
        weights = np.append(np.ones(form.free_direction_count), fit.shrinkage.shrinkage_factors)
        if not weights.any():
            return None
        weights /= weights.max()
        used_counts.append(np.sum(weights > MIN_RELATIVE_WEIGHT))
        weights -= _compute_offset(likelihood, weights)
        if np.abs(weights).max() < MIN_RELATIVE_WEIGHT:
            raise GRidgeError(
                f"The first stage of {fit.shrinkage.name} fits all {own.nobs} rows exactly, so "
                "nothing is left once each row's own term is removed. Use the default rule, or "
                "Ridge with a positive k."
            )
        # Tied or reflected eigenvectors make the bases of two responses differ.
        axes = build_coordinate_map(likelihood) @ (own.eigenvectors / np.sqrt(own.eigenvalues))
        axes = axes if form.rotation is None else axes @ form.rotation
        smoother += (axes * weights) @ axes.T / len(fits)
    if max(used_counts) >= len(fits):
        return smoother
    return smoother if np.linalg.matrix_rank(smoother, hermitian=True) >= len(fits) else None


def count_free_dimensions(likelihood: QuadraticLikelihood) -> int:
    """The rank of M, which annihilates the controls and absorbed effects."""
    return likelihood.nobs - likelihood.absorbed_rank - likelihood.free_rank


def _compute_offset(likelihood: QuadraticLikelihood, weights: Array) -> float:
    """If the instruments span all of M, the jackknife form ignores a multiple of the identity.

    Subtracting the mean then keeps the own terms, which the variances approximate, small.
    """
    return float(weights.mean()) if len(weights) == count_free_dimensions(likelihood) else 0.0
