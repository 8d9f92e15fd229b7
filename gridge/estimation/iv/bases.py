"""Between the columns of the design and the orthonormal bases of the jackknife."""

from dataclasses import replace

import numpy as np

from gridge.design.instruments import InstrumentedDesign
from gridge.design.rows import get_design_rows
from gridge.estimation.iv.estimate import build_slope_map
from gridge.estimation.iv.problem import IVProblem
from gridge.inference.jackknife.form import (
    Solution,
)
from gridge.inference.jackknife.scan import AbsorbedLevels, InstrumentScanner
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood


def build_scanner(
    problem: IVProblem, instrumented: InstrumentedDesign
) -> tuple[InstrumentScanner, Array]:
    """The passes over the rows in the bases Q, V and U, and z = U'V."""
    likelihood, first_stage = problem.likelihood, problem.first_stages[0].likelihood
    regressors, predictors = instrumented.regressor_columns, instrumented.first_stage_columns
    gram_factor, start = instrumented.gram_factor, likelihood.free_rank
    origin = np.zeros(len(gram_factor.shift))
    origin[predictors] = first_stage.origin[:-1]
    origin[np.append(regressors, -1)] = likelihood.origin

    stop = len(likelihood.coordinates) + 1
    residual_norm = float(max(np.sqrt(likelihood.residual_ss), likelihood.rounding_errors[-1]))
    transform = np.zeros((len(origin) + 1, stop + len(first_stage.eigenvalues)))
    residual = -likelihood.compute_shifted_params(likelihood.ols_slopes) / residual_norm
    transform[1 + regressors, :stop] = np.insert(
        likelihood.build_orthonormal_basis(), start, residual, axis=1
    )
    transform[-1, start] = 1 / residual_norm
    transform[1 + predictors, stop:] = first_stage.build_orthonormal_basis()[:, start:]
    transform /= np.sqrt(likelihood.mean_weight)
    reduced = gram_factor.shift_origin(origin).matrix @ transform
    rows = get_design_rows(instrumented.design.rows)
    effects = AbsorbedLevels([], True)
    if rows.absorbed:
        effects = AbsorbedLevels(rows.absorption.system.totals, rows.absorption.system.is_direct)
    scanner = InstrumentScanner(rows, likelihood, origin, transform, residual_norm, effects)
    return scanner, reduced[:, stop:].T @ reduced[:, start:stop]


def purge_regressors(problem: IVProblem, scanner: InstrumentScanner, pilot: Solution) -> Array:
    """m rows of coefficients on [X y]: each endogenous column, less its fit on the residual."""
    likelihood, (start, stop) = problem.likelihood, scanner.bounds
    purged = pilot.purged_regressors @ np.linalg.inv(build_slope_map(likelihood))
    return (scanner.transform[1:, start:stop] @ purged).T * np.sqrt(likelihood.mean_weight)


def move_solution(
    likelihood: QuadraticLikelihood, solution: Solution, residual_norm: float
) -> QuadraticLikelihood:
    """Least squares' likelihood, with its coefficients and residuals moved to the solution's."""
    step = -residual_norm * solution.error[1:]
    return replace(
        likelihood,
        alpha=likelihood.alpha + step / np.sqrt(likelihood.eigenvalues),
        residual_ss=likelihood.residual_ss + float(step @ step),
    )
