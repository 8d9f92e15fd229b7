"""The covariance of a GLM's unshrunk working fit."""

from dataclasses import replace
from functools import partial, reduce
from operator import add

import numpy as np

from gridge.estimation.covariance_options import CovarianceOptions, infer_least_squares
from gridge.estimation.glm.outcomes import get_offsets
from gridge.estimation.glm.predictor import Predictor
from gridge.estimation.glm.problem import GLMProblem
from gridge.estimation.glm.working_model import MIN_RELATIVE_INFORMATION, WorkingModel
from gridge.inference.covariance.base import RobustCovariance
from gridge.numerics.families import Probit
from gridge.numerics.gram_factor import GramFactor, reduce_rows
from gridge.numerics.sample import Sample, get_weights


def estimate_robust_covariance(
    problem: GLMProblem, options: CovarianceOptions, working: WorkingModel
) -> RobustCovariance | None:
    likelihood, point = working.problem.likelihood, working.linearization.point
    robust = infer_least_squares(working.problem.design, likelihood, options).robust
    family = problem.family
    if not (robust and point and isinstance(family, Probit)) or point.effects:
        return robust
    # As in statsmodels and Stata, the sandwich's bread is the observed information.
    gram_factor = reduce(add, problem.rows.map_raw(partial(_reduce_curvature, family, point)))
    root = gram_factor.shift_origin(likelihood.origin).matrix[:, 1:-1]
    root = root @ likelihood.build_orthonormal_basis()
    bread = np.linalg.inv(root.T @ root)
    return replace(robust, matrix=bread @ robust.matrix @ bread)


def _reduce_curvature(family: Probit, point: Predictor, sample: Sample) -> GramFactor:
    curvature = family.compute_curvature(sample.endog, point.evaluate(sample) + get_offsets(sample))
    weights = get_weights(sample) * np.maximum(curvature, MIN_RELATIVE_INFORMATION)
    return reduce_rows(replace(sample, weights=weights))
