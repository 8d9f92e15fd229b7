"""Fit the linear model."""

from gridge.estimation.covariance_options import CovarianceOptions, infer_least_squares
from gridge.estimation.effects import estimate_effects
from gridge.estimation.estimate import INTERVAL_METHODS, Estimate
from gridge.estimation.problem import Problem
from gridge.estimation.shrinkage import shrink_problem
from gridge.exceptions import GRidgeError
from gridge.numerics.error_variance import ErrorVariance
from gridge.shrinkage.rules.base import BaseRule
from gridge.validation import check_choice, check_flag


def estimate_linear_model(
    problem: Problem,
    rule: BaseRule,
    options: CovarianceOptions,
    inference: str | None,
    robust_shrinkage: bool,
) -> Estimate:
    check_rule(rule)
    check_flag("robust_shrinkage", robust_shrinkage)
    design, likelihood = problem.design, problem.likelihood
    least_squares = infer_least_squares(design, likelihood, options)
    inference = choose_inference(inference, least_squares.noise)
    robust = least_squares.robust if robust_shrinkage else None
    fit = shrink_problem(problem, rule, least_squares.noise, robust)
    effects = estimate_effects(design, fit.params)
    return Estimate(problem, fit, least_squares, inference, rule, options.cov_type, effects)


def check_rule(rule: object) -> None:
    if not isinstance(rule, BaseRule):
        raise GRidgeError(
            "rule must be a rule object such as Ridge('gcv'), Ridge(1.5) or Explicit(), "
            f"not {rule!r}."
        )


def choose_inference(inference: str | None, noise: ErrorVariance) -> str:
    if inference is None:
        return "adaptive" if noise.df else "posterior"
    check_choice("inference", inference, INTERVAL_METHODS)
    if inference != "posterior" and not noise.df:
        raise GRidgeError(
            f"inference={inference!r} needs residual degrees of freedom, and there are none. "
            "Pass a known variance as scale=, or use inference='posterior'."
        )
    return inference
