"""The contrasts of an instrumental-variables fit that have no robust variance."""

from dataclasses import replace

import numpy as np

from gridge.data.clusters import GroupNumbering
from gridge.estimation.covariance_options import CovarianceOptions
from gridge.estimation.iv.problem import IVProblem
from gridge.inference.covariance.base import (
    COMPONENT_TOLERANCE,
    CovarianceEstimator,
    RobustCovariance,
)
from gridge.inference.covariance.cluster_sums import Groupings
from gridge.inference.covariance.clustered import ClusteredCovariance
from gridge.inference.covariance.heteroskedastic import HeteroskedasticCovariance
from gridge.numerics.error_variance import estimate_error_variance


def mark_unestimated_directions(
    robust: RobustCovariance, problem: IVProblem, options: CovarianceOptions
) -> RobustCovariance:
    """Add the regressors' directions that are confined to one row or cluster, as in OLS."""
    if options.cov_type == "nonrobust":
        return robust
    # Without absorbed effects such a direction has a variance of 0, so most fits need no pass.
    variances = np.linalg.eigvalsh(robust.matrix)
    is_regular = variances[0] > COMPONENT_TOLERANCE**2 * variances[-1]
    if is_regular and not problem.design.absorbed_level_counts:
        return robust
    estimator: CovarianceEstimator = HeteroskedasticCovariance("HC0")
    if options.cov_type == "cluster":
        groupings = Groupings(options.keywords["groups"], GroupNumbering)
        estimator = ClusteredCovariance(groupings, use_correction=False, df_correction=False)
    ols = estimator.estimate(problem.likelihood, problem.design.rows)
    assert ols.unestimated is not None
    scale = estimate_error_variance(problem.likelihood).scale
    matrix = robust.matrix + scale * (ols.unestimated.T @ ols.unestimated)
    return replace(robust, matrix=matrix, unestimated=ols.unestimated, unit=ols.unit)
