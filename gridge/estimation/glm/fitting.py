"""Fit a GLM with a rule, and by maximum likelihood."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gridge.design.rows import MemoryRows
from gridge.estimation.covariance_options import CovarianceOptions, read_covariance_options
from gridge.estimation.effects import estimate_effects
from gridge.estimation.estimate import Estimate
from gridge.estimation.glm.covariance import estimate_robust_covariance
from gridge.estimation.glm.estimate import DeferredMaximum, GLMEstimate, MaximumLikelihood
from gridge.estimation.glm.irls import IterationOptions, Solution, run_irls
from gridge.estimation.glm.predictor import Predictor
from gridge.estimation.glm.problem import GLMProblem, drop_separated_rows
from gridge.estimation.linear import check_rule, choose_inference
from gridge.exceptions import ConvergenceError, GRidgeError
from gridge.inference.least_squares import LeastSquaresInference
from gridge.shrinkage.rules.base import BaseRule
from gridge.shrinkage.rules.linear import Ridge
from gridge.validation import check_between, check_flag

DEFAULT_MAXITER = 100


@dataclass(frozen=True)
class GLMFitOptions:
    """The arguments of ``GRidgeGLM.fit``."""

    cov_type: str | None
    cov_kwds: Any
    use_t: bool | None
    scale: float | str | None
    inference: str | None
    robust_shrinkage: bool
    maxiter: int

    def __post_init__(self) -> None:
        check_flag("robust_shrinkage", self.robust_shrinkage)
        check_between("maxiter", self.maxiter, 0, np.inf)
        if isinstance(self.scale, str):
            if self.scale.upper() != "X2":
                raise GRidgeError(f"scale must be a number, 'X2' or None, not {self.scale!r}.")
        elif self.scale is not None:
            check_between("scale", self.scale, 0, np.inf)


def estimate_glm(problem: GLMProblem, rule: BaseRule, options: GLMFitOptions) -> GLMEstimate:
    check_rule(rule)
    # Amounts and fractions have no variance under the family, so only robust errors are valid.
    needs_robust = not problem.outcomes.are_counts and problem.likelihood.df_resid
    default_type = "HC1" if needs_robust and options.scale is None else "nonrobust"
    cov_type = default_type if options.cov_type is None else options.cov_type
    covariance = read_covariance_options(cov_type, options.cov_kwds, options.use_t)
    iteration = IterationOptions(rule, options.scale, int(options.maxiter))
    is_maximum = iteration.fixed_penalty == 0
    if is_maximum and options.scale is None:
        iteration = replace(iteration, scale=1.0)

    problem, solution = _solve(problem, iteration, covariance if options.robust_shrinkage else None)
    if options.cov_type is None and options.scale is None and 0 < solution.noise.df < np.inf:
        # Overdispersion is seldom proportional to the family's variance.
        covariance = replace(covariance, cov_type="HC1")
    if options.use_t is None and "use_t" not in (options.cov_kwds or {}):
        # Plain clustered maximum likelihood keeps statsmodels' normal distribution.
        has_cluster_df = covariance.cov_type.startswith("cluster-" if is_maximum else "cluster")
        covariance = replace(covariance, use_t=has_cluster_df or solution.noise.df < np.inf)
    least_squares = _infer_unshrunk(problem, solution, covariance)
    inference = choose_inference(options.inference, solution.noise)
    is_wide = not (problem.likelihood.df_resid or problem.likelihood.spans_all_slopes)
    if is_wide and options.inference is None:
        inference = "posterior"
    target = solution.working.build_predictor(solution.fit.params)

    if is_maximum:
        maximum = DeferredMaximum(_build_maximum(problem, solution, least_squares, covariance))
    else:
        scale = solution.noise.scale if solution.noise.df == np.inf else "X2"
        iteration = IterationOptions(Ridge(0), scale, max(iteration.maxiter, DEFAULT_MAXITER))
        compute = partial(_maximize_likelihood, problem, iteration, covariance, target)
        maximum = DeferredMaximum(compute=compute)
        # Files and the caller's cluster labels may have changed by the time of its first use.
        if not isinstance(problem.design.rows, MemoryRows) or covariance.keywords:
            maximum.resolve()
    if inference == "exact" and not maximum.resolve().exists:
        raise GRidgeError(
            "inference='exact' gives maximum likelihood's tests, and it has no finite estimate "
            "here: the outcomes are separated. Leave inference out."
        )
    return GLMEstimate(
        problem=problem,
        fit=solution.fit,
        least_squares=least_squares,
        inference=inference,
        rule=rule,
        cov_type=covariance.cov_type,
        effects=estimate_effects(solution.working.problem.design, solution.fit.params),
        linearization=solution.working.linearization,
        deviance=solution.deviance,
        iteration_count=solution.iteration_count,
        is_frozen=solution.is_frozen,
        deferred_maximum=maximum,
    )


def _solve(
    problem: GLMProblem, options: IterationOptions, robust: CovarianceOptions | None
) -> tuple[GLMProblem, Solution]:
    """The problem loses any rows that combinations of its absorbed effects separate."""
    if robust:
        estimate_robust = partial(estimate_robust_covariance, problem, robust)
        options = replace(options, estimate_robust=estimate_robust)
    try:
        solution = run_irls(problem, options)
    except ConvergenceError as error:
        # The directions that protect unpenalised columns have no prior, so they too can separate.
        if options.protect and problem.has_unpenalized_columns:
            return _solve(problem, replace(options, protect=False), robust)
        with suppress(ConvergenceError):
            maximum = run_irls(problem, IterationOptions(Ridge(0), 1.0, options.maxiter))
            is_selector = isinstance(options.rule, Ridge) and options.fixed_penalty is None
            if maximum.separation and is_selector:
                error.args = (
                    f"The fit with {options.rule!r} did not converge in maxiter={options.maxiter} "
                    f"iterations. There is separation: {maximum.separation.describe()}, so the "
                    "criterion can keep improving as k goes to 0. Use Adaptive(), Ridge('reml') "
                    "or a fixed k.",
                )
            elif maximum.separation:
                error.args = (f"{error} There is separation: {maximum.separation.describe()}.",)
        raise
    separation = solution.separation
    if separation is None:
        return problem, solution
    if not separation.terms and separation.direction and separation.direction.effects:
        return _solve(drop_separated_rows(problem, separation.direction), options, robust)
    remedy = (
        "Use a rule that shrinks, such as the default, or drop them."
        if options.fixed_penalty == 0
        else "They have no prior: take them out of unpenalized or shrink_toward, or drop them."
    )
    raise ConvergenceError(
        f"The fit with {options.rule!r} cannot converge, because of separation: "
        f"{separation.describe()}, so some coefficients would be infinite. {remedy}"
    )


def _infer_unshrunk(
    problem: GLMProblem, solution: Solution, options: CovarianceOptions
) -> LeastSquaresInference:
    robust = estimate_robust_covariance(problem, options, solution.working)
    return LeastSquaresInference(solution.fit.likelihood, solution.noise, robust, options.use_t)


def _maximize_likelihood(
    problem: GLMProblem, iteration: IterationOptions, options: CovarianceOptions, start: Predictor
) -> MaximumLikelihood:
    try:
        solution = run_irls(problem, iteration, start)
    except ConvergenceError:
        return MaximumLikelihood(None)
    return _build_maximum(problem, solution, _infer_unshrunk(problem, solution, options), options)


def _build_maximum(
    problem: GLMProblem,
    solution: Solution,
    least_squares: LeastSquaresInference,
    options: CovarianceOptions,
) -> MaximumLikelihood:
    separation = solution.separation
    estimate = Estimate(
        problem.remove_data(), solution.fit, least_squares, "exact", Ridge(0), options.cov_type
    )
    is_complete = separation and separation.is_complete
    return MaximumLikelihood(estimate, 0.0 if is_complete else solution.deviance, separation)
