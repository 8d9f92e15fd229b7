"""Ordinary ridge over a range of penalties."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gridge.estimation.estimate import Estimate
from gridge.estimation.shrinkage import build_literal_prior, shrink_problem
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.priors.prior import build_coordinate_map
from gridge.shrinkage.canonical_form import CanonicalForm, build_canonical_form
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.selection import compute_gcv, compute_removed_fractions
from gridge.validation import check_choice

PATH_POINTS = 100


def compute_ridge_path(estimate: Estimate, k: Any, loss: str, truth: Any) -> pd.DataFrame:
    check_choice("loss", loss, ("slopes", "fitted"))
    likelihood, least_squares = estimate.likelihood, estimate.least_squares
    form = build_canonical_form(likelihood, build_literal_prior(estimate.problem))
    eigenvalues = form.eigenvalues
    if not eigenvalues.size:
        raise GRidgeError("The model has no penalised column that varies, so it has no path.")
    if k is None:
        k = np.geomspace(eigenvalues[-1] / 1e3, eigenvalues[0] * 1e3, PATH_POINTS)
    k = np.atleast_1d(k)
    if k.ndim != 1 or k.dtype.kind not in "fiu" or not (k >= 0).all():
        raise GRidgeError("k must be a list of numbers that are not negative.")

    removed = compute_removed_fractions(eigenvalues, k[:, None])
    shrinkage_factors = eigenvalues / (eigenvalues + k[:, None])
    variances = np.full(len(likelihood.coordinates), estimate.fit.components.scale)
    if least_squares.robust:
        variances = np.maximum(form.rotate_covariance(least_squares.robust.matrix).diagonal(), 0)
    variance, squared_bias = _split_error(
        form, shrinkage_factors, variances, _find_true_slopes(estimate, truth), loss
    )
    measures = {
        "df_effective": likelihood.rank - removed.sum(axis=1),
        "gcv": compute_gcv(form, k) * likelihood.mean_weight,
        "variance": variance,
        "squared_bias": squared_bias,
        "mse": variance + squared_bias,
    }
    columns = pd.MultiIndex.from_arrays(
        [[*measures, *["params"] * len(estimate.index)], [*[""] * len(measures), *estimate.index]]
    )
    values = np.column_stack([*measures.values(), form.compute_params(shrinkage_factors)])
    return pd.DataFrame(values, pd.Index(k, float, name="k"), columns)


def _split_error(
    form: CanonicalForm, shrinkage_factors: Array, variances: Array, slopes: Array, loss: str
) -> tuple[Array, Array]:
    """The variance and squared bias at each row of factors, given the coordinates' variances."""
    likelihood = form.likelihood
    mapping, count = build_coordinate_map(likelihood), form.free_direction_count
    # The fit to coordinates without noise is the mean of the fit.
    exact = replace(likelihood, alpha=slopes @ likelihood.eigenvectors)
    bias = build_canonical_form(exact, form.prior).compute_slopes(shrinkage_factors) - slopes
    directions = np.hstack([form.free_directions, form.component_directions])
    weights = np.sum(directions**2, axis=0) / np.append(np.ones(count), form.eigenvalues)
    if loss == "fitted":
        bias, weights = bias @ mapping.T / np.sqrt(likelihood.nobs), 1 / likelihood.nobs
    weights = weights * variances[likelihood.free_rank :]
    return weights[:count].sum() + shrinkage_factors**2 @ weights[count:], np.sum(bias**2, axis=1)


def _find_true_slopes(estimate: Estimate, truth: Any) -> Array:
    """The standardised slopes to measure the bias from."""
    likelihood = estimate.likelihood
    if truth is None:
        # Least squares' own slopes would overstate the bias by their noise.
        return shrink_problem(estimate.problem, Adaptive(), estimate.least_squares.noise).slopes
    if isinstance(truth, pd.Series):
        truth = truth.reindex(estimate.index)
    truth = np.asarray(truth)
    if (
        truth.shape != likelihood.penalized.shape
        or truth.dtype.kind not in "fiu"
        or not np.isfinite(truth).all()
    ):
        raise GRidgeError(
            f"truth must hold one number for each of the {len(likelihood.penalized)} params."
        )
    return truth[likelihood.penalized] * likelihood.scales
