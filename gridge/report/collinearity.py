"""Collinearity diagnostics, on the user's own columns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridge.estimation.estimate import Estimate
from gridge.numerics.arrays import compute_row_norms
from gridge.numerics.eigenspaces import average_within_eigenspaces
from gridge.report.components import build_component_index
from gridge.report.frame_group import FrameGroup


@dataclass(frozen=True, repr=False)
class Collinearity(FrameGroup):
    """What ``collinearity`` returns, for the penalised columns with the others partialled out.

    Attributes
    ----------
    vif : DataFrame
        Variance inflation factors of ``ols``, and ``shrunk`` with the factors held fixed.
    condition_indices : Series
        The root of the largest eigenvalue over each component's.
    variance_proportions : DataFrame
        The share of each column's least-squares variance that is due to each component (row).
    """

    vif: pd.DataFrame
    condition_indices: pd.Series
    variance_proportions: pd.DataFrame


def diagnose_collinearity(estimate: Estimate) -> Collinearity:
    likelihood, form, names = estimate.likelihood, estimate.fit.form, estimate.penalized_names
    eigenvalues, ids, squares = (
        likelihood.eigenvalues,
        likelihood.eigenspace_ids,
        likelihood.eigenvectors**2,
    )
    parts, column_ss = squares / eigenvalues, squares @ eigenvalues
    variances = parts.sum(axis=1)
    shares = parts / np.where(variances > 0, variances, 1.0)[:, None]
    if len(set(ids)) < len(ids):
        shares = np.apply_along_axis(average_within_eigenspaces, 1, shares, ids)
    relative_variances = estimate.fit.shrinkage.shrinkage_factors**2 / form.eigenvalues
    shrunk = form.component_directions**2 @ relative_variances
    is_identified = likelihood.coefficient_contrasts.is_identified[likelihood.penalized]
    vif = {
        "ols": np.where(is_identified, variances * column_ss, np.inf),
        "shrunk": (shrunk + compute_row_norms(form.free_directions) ** 2) * column_ss,
    }
    index = build_component_index(len(eigenvalues))
    return Collinearity(
        pd.DataFrame(vif, names),
        pd.Series(np.sqrt(eigenvalues[:1] / eigenvalues), index, name="condition_index"),
        pd.DataFrame(shares.T, index, names),
    )
