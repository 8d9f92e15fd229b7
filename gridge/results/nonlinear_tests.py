"""Tests of nonlinear functions of the coefficients, by the delta method."""

from contextlib import suppress
from typing import Any

import numpy as np

from gridge.design.formula.nonlinear import NonlinearRestriction, read_nonlinear_restrictions
from gridge.estimation.estimate import Estimate
from gridge.exceptions import GRidgeError
from gridge.inference.intervals.adaptive import AdaptiveIntervals
from gridge.inference.intervals.base import IntervalMethod
from gridge.inference.intervals.exact import ExactIntervals
from gridge.inference.intervals.nonlinear import NonlinearIntervals
from gridge.numerics.arrays import Array
from gridge.results.contrast_tests import (
    ContrastTestResults,
    build_contrast_results,
    replace_use_t,
)


def run_nonlinear_test(
    estimate: Estimate, hypotheses: Any, use_t: bool | None
) -> ContrastTestResults:
    estimate = replace_use_t(estimate, use_t)
    # Exact inference reports least squares' estimate, so the function is expanded there.
    is_exact = isinstance(estimate.coefficients, ExactIntervals)
    params = estimate.likelihood.ols_params if is_exact else estimate.fit.params
    restrictions = read_nonlinear_restrictions(hypotheses, estimate.encoder.names, params)
    method = _linearize(estimate, restrictions, params)
    if isinstance(method, AdaptiveIntervals) and not estimate.fit.is_least_squares:
        ols_params = estimate.likelihood.ols_params
        # Where least squares' coefficients are outside the domain, one expansion serves both.
        with suppress(GRidgeError):
            expanded = read_nonlinear_restrictions(hypotheses, estimate.encoder.names, ols_params)
            unshrunk = _linearize(estimate, expanded, ols_params)
            method = NonlinearIntervals(
                method.covariances, method.matrix, method.offsets, unshrunk=unshrunk
            )
    null_values = np.array([restriction.null_value for restriction in restrictions])
    labels = [restriction.label for restriction in restrictions]
    results = build_contrast_results(method, null_values, labels)
    is_unidentified = np.isnan(results.statistic) & ~method.ols_contrasts.is_identified
    if is_unidentified.any():
        raise GRidgeError(
            f"The data cannot identify {labels[is_unidentified.argmax()]!r}, because its columns "
            "depend on others. Drop one of them, or pass inference='posterior' to fit."
        )
    return results


def _linearize(
    estimate: Estimate, restrictions: list[NonlinearRestriction], params: Array
) -> IntervalMethod:
    gradients = np.array([restriction.gradient for restriction in restrictions])
    values = np.array([restriction.value for restriction in restrictions])
    return estimate.infer_combinations(gradients, values - gradients @ params)
