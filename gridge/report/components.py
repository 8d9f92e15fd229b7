"""The canonical components as labelled frames."""

import numpy as np
import pandas as pd

from gridge.estimation.estimate import Estimate
from gridge.numerics.arrays import Array
from gridge.numerics.eigenspaces import choose_signs


def build_component_index(count: int) -> pd.Index:
    return pd.RangeIndex(1, count + 1, name="component")


def collect_component_columns(estimate: Estimate) -> dict[str, Array]:
    """The shrunk components, then the prior's free directions."""
    fit = estimate.fit
    form, theta, shrinkage = fit.form, fit.components.theta, fit.shrinkage
    values = form.find_free_components()[0]
    alpha = form.coordinates[form.likelihood.free_rank : form.free_rank] / values
    sigma, ones = np.sqrt(fit.components.scale) / values, np.ones(len(values))
    regimes = np.where(np.abs(theta) >= shrinkage.threshold, "root", "shrink")
    columns = {
        "eigenvalue": (form.eigenvalues, values**2),
        "alpha_ols": (form.alpha, alpha),
        "sigma": (fit.components.sigma, sigma),
        "theta": (theta, alpha / sigma),
        "regime": (regimes, np.full(len(values), "free")),
        "shrinkage": (shrinkage.shrinkage_factors, ones),
        "kappa": (shrinkage.kappa, 0 * ones),
        "alpha": (shrinkage.shrinkage_factors * form.alpha, alpha),
        "relative_mse": (fit.risks.estimated, ones),
        "prior_sd": (np.sqrt(fit.prior_variances), np.inf * ones),
    }
    joined = {name: np.concatenate(parts) for name, parts in columns.items()}
    signs, ids = choose_signs(form.stack_eigenvectors()), form.eigenspace_ids
    joined["alpha_ols"] *= signs
    joined["alpha"] *= signs
    # A theta that an eigenspace shares is a root mean square, and has no sign.
    signs[: len(ids)][np.bincount(ids)[ids] > 1] = 1.0
    joined["theta"] *= signs
    return joined


def build_component_frame(estimate: Estimate) -> pd.DataFrame:
    columns = collect_component_columns(estimate)
    return pd.DataFrame(columns, build_component_index(len(columns["theta"])))


def build_eigenvector_frame(estimate: Estimate) -> pd.DataFrame:
    vectors = estimate.fit.form.stack_eigenvectors()
    vectors *= choose_signs(vectors)
    return pd.DataFrame(vectors, estimate.penalized_names, build_component_index(vectors.shape[1]))
