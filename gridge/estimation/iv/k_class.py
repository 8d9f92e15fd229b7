"""OLS, 2SLS and LIML, to compare with."""

import numpy as np

from gridge.estimation.iv.bases import move_solution
from gridge.estimation.iv.estimate import KClassFit, build_slope_map
from gridge.inference.jackknife.form import (
    Solution,
    solve_form,
)
from gridge.inference.jackknife.scan import InstrumentScanner
from gridge.inference.jackknife.units import (
    JackknifeUnits,
)
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood


def solve_k_class(projections: Array, basis: QuadraticLikelihood) -> dict[str, Solution]:
    form, identity = projections.T @ projections, np.eye(projections.shape[1])
    solutions = {"OLS": solve_form(identity, False), "2SLS": solve_form(form, False)}
    # LIML is a ratio to the first stage's residuals, so it needs them in every direction.
    undefined = Solution(np.nan * identity[0], np.nan, np.nan * identity[1:, 1:])
    return solutions | {"LIML": solve_form(form, True) if basis.df_resid else undefined}


def build_k_class_fits(
    scanner: InstrumentScanner, solutions: dict[str, Solution], units: JackknifeUnits, cov_type: str
) -> tuple[KClassFit, ...]:
    """With the textbook covariances, which have no correction for the sample size."""
    likelihood, count = scanner.likelihood, len(units.k_class_meat) // len(solutions)
    slope_map, fits = scanner.residual_norm * build_slope_map(likelihood), []
    for index, (name, solution) in enumerate(solutions.items()):
        # LIML's kappa is 1/(1 - root).
        bread, block = (
            solution.bread * (1 - solution.root),
            slice(index * count, (index + 1) * count),
        )
        if cov_type == "nonrobust":
            covariance = bread * (solution.error @ solution.error) / likelihood.nobs
        else:
            covariance = bread @ units.k_class_meat[block, block] @ bread
        params = move_solution(likelihood, solution, scanner.residual_norm).ols_params
        variances = np.maximum(np.vecdot(slope_map @ covariance, slope_map), 0)
        fits.append(KClassFit(name, params, np.sqrt(variances)))
    return tuple(fits)
