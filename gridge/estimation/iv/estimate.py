"""An instrumental-variables fit: all that its results, reports and saved files are made of."""

from dataclasses import dataclass

import numpy as np

from gridge.estimation.estimate import Estimate
from gridge.estimation.iv.problem import IVProblem
from gridge.inference.jackknife.anderson_rubin import AndersonRubin
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood


@dataclass(frozen=True)
class KClassFit:
    name: str
    params: Array
    standard_errors: Array  # of the endogenous regressors' coefficients


@dataclass(frozen=True, kw_only=True)
class IVEstimate(Estimate):
    """``fit`` and ``least_squares`` hold the estimate as an unshrunk fit with its covariance."""

    problem: IVProblem
    method: str
    first_stages: tuple[Estimate, ...]
    k_class_fits: tuple[KClassFit, ...]
    anderson_rubin: AndersonRubin
    residual_norm: float  # the unit of the Anderson-Rubin statistic's coordinates

    @property
    def is_weak(self) -> bool:
        return not self.anderson_rubin.strength >= self.anderson_rubin.strength_threshold

    def compute_robust_sets(self, alpha: float) -> list[Array]:
        """For each endogenous coefficient, the intervals (rows) of its Anderson-Rubin set."""
        likelihood = self.problem.likelihood
        centers = likelihood.ols_params[likelihood.penalized]
        return [
            center + self.anderson_rubin.compute_set(self.residual_norm * direction, alpha)
            for center, direction in zip(centers, build_slope_map(likelihood), strict=True)
        ]

    def compute_robust_statistic(self, values: Array) -> float:
        """The Anderson-Rubin statistic for these endogenous coefficients."""
        likelihood = self.problem.likelihood
        differences = likelihood.ols_params[likelihood.penalized] - values
        error = np.append(
            self.residual_norm, np.linalg.solve(build_slope_map(likelihood), differences)
        )
        return float(self.anderson_rubin.compute_statistics(error[None] / np.abs(error).max())[0])


def build_slope_map(likelihood: QuadraticLikelihood) -> Array:
    """m x m: from the endogenous regressors' coordinates to their coefficients."""
    return likelihood.eigenvectors / np.sqrt(likelihood.eigenvalues) / likelihood.scales[:, None]
