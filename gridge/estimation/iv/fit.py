"""Fit the instrumental-variables model. gridge.inference.jackknife has the notation."""

from collections.abc import Sequence

import numpy as np

from gridge.data.clusters import GroupNumbering
from gridge.design.rows import REMOVED_ROWS_MESSAGE
from gridge.estimation.covariance_options import CovarianceOptions
from gridge.estimation.effects import estimate_effects
from gridge.estimation.estimate import Estimate
from gridge.estimation.iv.bases import build_scanner, move_solution, purge_regressors
from gridge.estimation.iv.estimate import IVEstimate
from gridge.estimation.iv.k_class import build_k_class_fits, solve_k_class
from gridge.estimation.iv.problem import IVProblem, replace_response
from gridge.estimation.iv.smoothers import (
    build_reference_smoother,
    combine_smoothers,
    count_free_dimensions,
)
from gridge.estimation.iv.testability import mark_unestimated_directions
from gridge.estimation.linear import check_rule, choose_inference
from gridge.estimation.problem import Problem
from gridge.estimation.shrinkage import shrink_problem
from gridge.exceptions import GRidgeError
from gridge.inference.covariance.base import RobustCovariance
from gridge.inference.jackknife.anderson_rubin import build_anderson_rubin
from gridge.inference.jackknife.clusters import ClusterUnits
from gridge.inference.jackknife.covariance import compute_effective_df, compute_sandwich
from gridge.inference.jackknife.feedback import add_feedback, displace_solution
from gridge.inference.jackknife.form import (
    Solution,
    compute_jackknife_form,
    compute_pair_products,
    solve_form,
)
from gridge.inference.jackknife.rows import RowUnits
from gridge.inference.jackknife.scan import InstrumentScanner
from gridge.inference.jackknife.units import (
    JackknifeEquations,
    JackknifeUnits,
    KClassEquations,
)
from gridge.inference.least_squares import LeastSquaresInference
from gridge.numerics.arrays import Array
from gridge.numerics.error_variance import estimate_error_variance
from gridge.shrinkage.rules.base import BaseRule
from gridge.shrinkage.rules.linear import Ridge
from gridge.validation import check_choice

METHODS = ("hlim", "jive")
# A quadratic form below this fraction of its terms is rounding error.
SIGNAL_TOLERANCE = 1e-12


def estimate_iv_model(
    problem: IVProblem, rule: BaseRule, options: CovarianceOptions, method: str
) -> IVEstimate:
    check_rule(rule)
    check_choice("method", method, METHODS)
    instrumented = problem.instrumented
    if instrumented is None:
        raise GRidgeError(REMOVED_ROWS_MESSAGE)
    first_stages = tuple(_fit_first_stage(stage, rule) for stage in problem.first_stages)
    basis = first_stages[0].likelihood
    reference, reference_weights = build_reference_smoother(problem.first_stages[0])
    scanner, projections = build_scanner(problem, instrumented)
    _check_signal(np.linalg.qr(projections[:, 1:], "r"), 1.0, "are orthogonal to them")
    k_class = solve_k_class(projections, basis)
    units = _create_units(scanner, projections, k_class, options)

    reference_form = compute_jackknife_form(projections, units.moments, reference)
    _check_signal(
        reference_form[1:, 1:],
        np.linalg.norm(projections, 2) ** 2,
        "predict nothing once each row's or cluster's own term is left out",
    )

    def solve_jackknife(stages: Sequence[Estimate]) -> tuple[Array, Solution]:
        smoother = combine_smoothers([stage.fit for stage in stages], basis)
        smoother = reference if smoother is None else smoother
        form = compute_jackknife_form(projections, units.moments, smoother)
        return smoother, solve_form(form, method == "hlim")

    def solve_purged(pilot: Solution) -> tuple[Array, Solution]:
        responses = purge_regressors(problem, scanner, pilot)
        return solve_jackknife(
            [
                _fit_first_stage(replace_response(instrumented, stage, response), rule)
                for stage, response in zip(problem.first_stages, responses, strict=True)
            ]
        )

    # Shrinkage factors that are learnt from X depend on the structural errors, which brings back
    # some own-row bias. So they are learnt again from the part of X that is orthogonal to those.
    _, pilot = solve_jackknife(first_stages)
    smoother, solution = solve_purged(pilot)
    displaced = displace_solution(pilot, units.count)
    solution = add_feedback(
        solution, displaced.error - pilot.error, solve_purged(displaced)[1].error - solution.error
    )

    regressors = (
        solution.purged_regressors if method == "hlim" else np.eye(len(solution.error))[:, 1:]
    )
    equations = JackknifeEquations(
        smoother, smoother @ projections @ regressors, regressors, solution.error
    )
    sums = units.sum_scores(equations, reference)
    covariance = compute_sandwich(solution, equations, units, sums)
    df = compute_effective_df(solution, covariance, units.df)
    robust = RobustCovariance(scanner.residual_norm**2 * covariance, units.description, df)
    robust = mark_unestimated_directions(robust, problem, options)
    likelihood = move_solution(problem.likelihood, solution, scanner.residual_norm)
    noise = estimate_error_variance(likelihood)
    fit = shrink_problem(Problem(problem.design, likelihood), Ridge(0), noise, protect=False)
    return IVEstimate(
        problem=problem,
        fit=fit,
        least_squares=LeastSquaresInference(likelihood, noise, robust, options.use_t),
        inference="exact",
        rule=rule,
        cov_type=options.cov_type,
        effects=estimate_effects(problem.design, fit.params),
        method=method,
        first_stages=first_stages,
        k_class_fits=build_k_class_fits(scanner, k_class, units, options.cov_type),
        anderson_rubin=build_anderson_rubin(
            reference_form - sums.reference_leakage,
            compute_pair_products(units.moments, reference, sums.reference_own_products),
            reference_weights,
            count_free_dimensions(basis),
            units.count,
        ),
        residual_norm=scanner.residual_norm,
    )


def _check_signal(form: Array, size: float, reason: str) -> None:
    """``size`` bounds the terms that cancel in the endogenous regressors' ``form``."""
    if np.linalg.norm(form, -2) <= SIGNAL_TOLERANCE * size:
        raise GRidgeError(
            "The model is under-identified: for some of the endogenous regressors, the instruments "
            f"{reason}. Add instruments, or use finer clusters if there are any."
        )


def _fit_first_stage(problem: Problem, rule: BaseRule) -> Estimate:
    noise = estimate_error_variance(problem.likelihood)
    fit = shrink_problem(problem, rule, noise, protect=False)
    least_squares = LeastSquaresInference(problem.likelihood, noise, None, True)
    inference = choose_inference(None, noise)
    return Estimate(problem.remove_data(), fit, least_squares, inference, rule, "nonrobust")


def _create_units(
    scanner: InstrumentScanner,
    projections: Array,
    k_class: dict[str, Solution],
    options: CovarianceOptions,
) -> JackknifeUnits:
    errors = np.column_stack([solution.error for solution in k_class.values()])
    equations = KClassEquations(projections[:, 1:], errors)
    if options.cov_type == "cluster":
        return ClusterUnits(scanner, equations, options.keywords["groups"], GroupNumbering())
    return RowUnits(scanner, equations, options.cov_type)
