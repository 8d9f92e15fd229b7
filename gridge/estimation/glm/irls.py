"""Iterate to a fit that its own working model reproduces.

Each step shrinks the working model, so it learns the prior by Laplace's approximation at the
current fit, and is a Newton step toward the posterior mode under that equivalent prior. A step that
raises the penalised deviance is halved. A rule with a jump may have no fixed point: when the steps
keep reversing, the prior and the weights of the shortest step are frozen, which leaves a convex
problem.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gridge.estimation.glm.dispersion import estimate_dispersion
from gridge.estimation.glm.predictor import Predictor
from gridge.estimation.glm.problem import GLMProblem
from gridge.estimation.glm.separation import Separation, detect_separation
from gridge.estimation.glm.steps import Move, StepControl, map_slopes, measure_change
from gridge.estimation.glm.working_model import WorkingModel, build_working_model
from gridge.estimation.shrinkage import shrink_problem
from gridge.exceptions import ConvergenceError
from gridge.numerics.arrays import Array
from gridge.numerics.error_variance import ErrorVariance
from gridge.shrinkage.canonical_form import build_canonical_form
from gridge.shrinkage.fit import ShrinkageFit
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.rules.base import BaseRule
from gridge.shrinkage.rules.linear import Ridge

# Tolerances on a step's root mean square in the linear predictor. The weights, and so the standard
# errors, lag by one step. A learnt prior need not settle as closely: the fit is the posterior mode
# under the reported prior to about the square of the tolerance.
FIXED_PRIOR_TOLERANCE = 1e-8
LEARNT_PRIOR_TOLERANCE = 1e-5
# The effects of groups with very small weights have no more digits than this.
ABSORBED_TOLERANCE = 1e-7
# The linear predictor's rounding error, over the sum of its terms' sizes.
PREDICTOR_PRECISION = 1e-14
# A shorter step changes the deviance by too little to compare reliably.
MIN_CHECKED_STEP = 1e-4
# The deviance's rounding error, over the size of the log-likelihood's kernel.
DEVIANCE_PRECISION = 1e-12
# Stands in for a point-mass prior's factor of 0 in the penalty.
MIN_SHRINKAGE_FACTOR = 1e-12
# The prior is frozen after this many reversals, or at this iteration.
MAX_REVERSAL_COUNT = 6
MAX_LEARNING_ITERATION_COUNT = 40
# A fit that needs more steps than this is checked for separation by its unpenalised terms.
SLOW_ITERATION_COUNT = 15
# Steps toward infinity keep about their length; shorter ones are not tested for separation.
MIN_SEPARATING_RATIO = 0.5


@dataclass(frozen=True)
class IterationOptions:
    rule: BaseRule
    scale: Any
    maxiter: int
    # The robust covariance that sets each theta, under robust_shrinkage.
    estimate_robust: Callable[[WorkingModel], Any] | None = None
    protect: bool = True

    @property
    def fixed_penalty(self) -> float | None:
        rule = self.rule
        return rule.k if isinstance(rule, Ridge) and not isinstance(rule.k, str) else None


@dataclass(frozen=True)
class Solution:
    working: WorkingModel
    fit: ShrinkageFit
    noise: ErrorVariance
    iteration_count: int = 0
    is_frozen: bool = False
    separation: Separation | None = None

    @property
    def deviance(self) -> float:
        """At the fit, by the quadratic expansion about the working model's point."""
        point, form = self.working.linearization.point, self.fit.form
        assert point is not None
        before, after = (
            np.sum(
                (
                    form.coordinates[form.free_rank :]
                    - _compute_canonical_coordinates(self.fit, params)
                )
                ** 2
            )
            for params in (point.params, self.fit.params)
        )
        return float(self.working.deviance + after - before)


def run_irls(
    problem: GLMProblem, options: IterationOptions, point: Predictor | None = None
) -> Solution:
    """The converged fit, or the last one if directions without a prior separate the outcomes."""
    is_learning = options.fixed_penalty is None
    tolerance = LEARNT_PRIOR_TOLERANCE if is_learning else FIXED_PRIOR_TOLERANCE
    tolerance = max(tolerance, ABSORBED_TOLERANCE * bool(problem.design.absorbed_level_counts))
    origin_sizes = np.abs(problem.likelihood.origin[:-1])
    working, frozen, control = build_working_model(problem, point), None, StepControl(is_learning)
    closest: tuple[Solution, Predictor, Move] | None = None
    for iteration in range(1, options.maxiter + 1):
        if working is None:
            break
        solution = _shrink(problem, working, options) if frozen is None else _refit(frozen, working)
        solution = replace(solution, iteration_count=iteration)
        point, target = working.linearization.point, working.build_predictor(solution.fit.params)
        if point is None:
            working = build_working_model(problem, target)
            continue
        step = measure_change(problem, target - point)
        if step.length <= max(tolerance, PREDICTOR_PRECISION * np.abs(point.params) @ origin_sizes):
            return solution
        control.record_step(step)
        if separation := _find_separation(problem, options, control, iteration):
            return replace(solution, separation=separation)
        if closest is None or not control.reversal_count or step.length < closest[2].length:
            closest = solution, point, step
        if control.is_damped and (
            control.reversal_count >= MAX_REVERSAL_COUNT
            or iteration >= MAX_LEARNING_ITERATION_COUNT
        ):
            # On the other side of a jump, the prior may be a point mass that ignores the data.
            solution, point, step = closest
            frozen, control = replace(solution, is_frozen=True), StepControl(False, steps=[step])
        weight_point = frozen.working.linearization.point if frozen else None
        for move in control.propose_moves():
            limit = _compute_deviance_limit(problem, solution, point, move)
            if working := build_working_model(problem, point + move.change, weight_point, limit):
                control.moves.append(move)
                break
    raise ConvergenceError(
        f"The fit with {options.rule!r} did not converge in maxiter={options.maxiter} iterations. "
        "Raise maxiter, or use a rule that shrinks more, such as Adaptive() or Ridge(1)."
    )


def _find_separation(
    problem: GLMProblem, options: IterationOptions, control: StepControl, iteration: int
) -> Separation | None:
    """By directions that have no prior. With k = 0 or inf, a step has no others."""
    if options.fixed_penalty in (0, np.inf):
        is_slow = control.ratio > MIN_SEPARATING_RATIO
        return detect_separation(problem, control.steps[-1].change) if is_slow else None
    if iteration == SLOW_ITERATION_COUNT and problem.has_free_terms:
        return run_irls(problem, IterationOptions(Ridge(np.inf), 1.0, options.maxiter)).separation
    return None


def _shrink(problem: GLMProblem, working: WorkingModel, options: IterationOptions) -> Solution:
    likelihood = working.problem.likelihood
    noise = estimate_dispersion(problem.outcomes, likelihood, options.scale)
    # With this n, the prior on R^2 is one on the linear predictor's variance, whatever the weights.
    row_count = likelihood.prior_row_count * problem.family.latent_variance / noise.scale
    likelihood = replace(likelihood, effective_row_count=row_count)
    working = replace(working, problem=replace(working.problem, likelihood=likelihood))
    robust = options.estimate_robust(working) if options.estimate_robust else None
    fit = shrink_problem(working.problem, options.rule, noise, robust, options.protect)
    if isinstance(options.rule, Adaptive):
        # Under separation the iteration stops on the ramp in every sample, so the variance that
        # crossing it adds in a linear model does not arise.
        fit = replace(fit, shrinkage=replace(fit.shrinkage, variance=fit.shrinkage.slope**2))
    return Solution(working, fit, noise)


def _refit(frozen: Solution, working: WorkingModel) -> Solution:
    """The weights are those of ``frozen``, so its prior has the same components as before."""
    fit = frozen.fit
    form = build_canonical_form(working.problem.likelihood, fit.form.prior)
    components = replace(fit.components, form=form, stored_mixture=fit.components.mixture)
    return replace(frozen, working=working, fit=replace(fit, components=components))


def _compute_deviance_limit(
    problem: GLMProblem, solution: Solution, point: Predictor, move: Move
) -> float:
    """The deviance after ``move`` at which the penalised deviance would be as it was."""
    if move.length < MIN_CHECKED_STEP:
        return np.inf
    fit, deviance = solution.fit, solution.working.deviance
    precisions = 1 / np.maximum(fit.shrinkage.shrinkage_factors, MIN_SHRINKAGE_FACTOR) - 1
    before, after = (
        _compute_canonical_coordinates(fit, p)
        for p in (point.params, point.params + move.change.params)
    )
    rounding_error = DEVIANCE_PRECISION * (deviance + abs(problem.outcomes.saturated_kernel))
    return float(deviance + (before**2 - after**2) @ precisions + rounding_error)


def _compute_canonical_coordinates(fit: ShrinkageFit, params: Array) -> Array:
    """The shrunk canonical coordinates of any coefficients, measured from the prior mean."""
    form, likelihood = fit.form, fit.likelihood
    slopes = params[likelihood.penalized] * likelihood.scales
    coordinates = map_slopes(
        likelihood, slopes - (0 if form.prior.mean is None else form.prior.mean)
    )
    if form.rotation is None:
        return coordinates
    return coordinates @ form.rotation[:, form.free_direction_count :]
