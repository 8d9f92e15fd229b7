"""The weighted least-squares problem that matches a GLM's log-likelihood at one point.

At the linear predictor eta, a row's working weight is its information, and its working response is
eta + score/information. Weighted least squares on those is one step of Fisher scoring.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from gridge.design.rows import DesignRows, MemoryRows, get_design_rows
from gridge.estimation.glm.outcomes import get_offsets
from gridge.estimation.glm.predictor import Predictor
from gridge.estimation.glm.problem import GLMProblem
from gridge.estimation.problem import Problem
from gridge.numerics.arrays import Array
from gridge.numerics.decomposition import decompose_gram_factor
from gridge.numerics.families import Family
from gridge.numerics.gram_factor import GramFactor, reduce_rows
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import Sample, get_weights

# Bounds on the working weights, which leave the scores, and so the solution, unchanged. The first,
# over the mean outcome, keeps the design's rank; the second keeps the working response's digits.
MIN_RELATIVE_INFORMATION = 1e-14
MAX_WORKING_RESIDUAL = 1e8


@dataclass(frozen=True)
class Linearization:
    family: Family
    mean_outcome: float
    point: Predictor | None  # None starts from the outcomes themselves
    weight_point: Predictor | None = None  # where the weights are taken, if not at ``point``

    def transform(self, sample: Sample) -> tuple[Sample, float]:
        """The working rows, and the log-likelihood's kernel at ``point``."""
        family, endog, offsets = self.family, sample.endog, get_offsets(sample)
        if self.point is None:
            eta = family.apply_link((endog + self.mean_outcome) / 2)
        else:
            eta = self.point.evaluate(sample) + offsets
        with np.errstate(all="ignore"):
            kernel, score, information = family.differentiate(endog, eta)
            bounding_score = score
            if self.weight_point is not None:
                weight_eta = self.weight_point.evaluate(sample) + offsets
                _, bounding_score, information = family.differentiate(endog, weight_eta)
            information = np.maximum(information, np.abs(bounding_score) / MAX_WORKING_RESIDUAL)
            information = np.maximum(information, MIN_RELATIVE_INFORMATION * self.mean_outcome)
            response, weights = eta - offsets + score / information, get_weights(sample)
            working = replace(sample, endog=response, weights=weights * information, offsets=None)
            return working, float(weights @ kernel)


class WorkingRows(DesignRows):
    """The working rows of data that are read again for each pass."""

    def __init__(self, rows: DesignRows, linearization: Linearization) -> None:
        self.rows, self.linearization, self.absorbed = rows, linearization, rows.absorbed
        self.structure = rows.absorption.structure if rows.absorbed else None

    def map_raw[T](self, work: Callable[..., T], groups: Any = None) -> Iterator[T]:
        return self.rows.map_raw(partial(_map_working_part, self.linearization, work), groups)


def _map_working_part[T](
    linearization: Linearization, work: Callable[..., T], sample: Sample, *labels: Any
) -> T:
    return work(linearization.transform(sample)[0], *labels)


def build_working_rows(rows: DesignRows, linearization: Linearization) -> DesignRows:
    if not isinstance(rows, MemoryRows):
        return WorkingRows(rows, linearization)
    sample = linearization.transform(rows.raw_sample)[0]
    return rows.reweight(sample.endog, sample.weights)


@dataclass(frozen=True)
class WorkingModel:
    problem: Problem  # with the working rows and their likelihood
    linearization: Linearization
    deviance: float

    def build_predictor(self, params: Array) -> Predictor:
        """With the absorbed effects that fit the working response best, given ``params``."""
        rows = get_design_rows(self.problem.design.rows)
        effects = rows.absorption.combine_effects(params) if rows.absorbed else ()
        return Predictor(params, tuple(effects))


def build_working_model(
    problem: GLMProblem,
    point: Predictor | None,
    weight_point: Predictor | None = None,
    max_deviance: float = np.inf,
) -> WorkingModel | None:
    """None if the deviance at ``point`` is not below ``max_deviance``."""
    source, reference, gram_factor = problem.rows, problem.likelihood, None
    linearization = Linearization(problem.family, problem.outcomes.mean, point, weight_point)
    rows: DesignRows = WorkingRows(source, linearization)
    if isinstance(source, MemoryRows):
        sample, kernel = linearization.transform(source.raw_sample)
        rows = source.reweight(sample.endog, sample.weights)
    elif source.absorbed:
        kernel = sum(source.map_raw(partial(_sum_kernel, linearization)))
    else:
        parts = source.map_raw(partial(_reduce_part, linearization))
        gram_factor, kernel = reduce(_add_parts, parts)
    deviance = 2 * (problem.outcomes.saturated_kernel - kernel)
    if not deviance < max_deviance:
        return None
    precisions = problem.design.precisions
    likelihood = decompose_gram_factor(
        gram_factor or reduce(add, rows.map(reduce_rows)),
        reference.constant,
        ~reference.penalized,
        reference.is_standardized,
        rows.absorption.describe_variation(precisions) if rows.absorbed else None,
        precisions,
        fixed_scales=reference.scales,
    )
    if reference.repeated_row_count:
        likelihood = replace(likelihood, repeated_row_count=likelihood.df_resid, residual_ss=0.0)
    design = replace(problem.design, rows=rows)
    working = Problem(design, _restore_weights(likelihood), problem.restrictions, reference)
    return WorkingModel(working, linearization, deviance)


def _sum_kernel(linearization: Linearization, sample: Sample) -> float:
    return linearization.transform(sample)[1]


def _reduce_part(linearization: Linearization, sample: Sample) -> tuple[GramFactor, float]:
    working, kernel = linearization.transform(sample)
    return reduce_rows(working), kernel


def _add_parts(
    first: tuple[GramFactor, float], second: tuple[GramFactor, float]
) -> tuple[GramFactor, float]:
    with np.errstate(all="ignore"):
        return first[0] + second[0], first[1] + second[1]


def _restore_weights(likelihood: QuadraticLikelihood) -> QuadraticLikelihood:
    """Undo the division by the mean weight, so that each eigenvalue is Fisher information."""
    weight = likelihood.mean_weight
    root = np.sqrt(weight)
    return replace(
        likelihood,
        mean_weight=1.0,
        effective_row_count=weight * likelihood.nobs,
        total_ss=likelihood.total_ss * weight,
        residual_ss=likelihood.residual_ss * weight,
        rounding_errors=likelihood.rounding_errors * root,
        eigenvalues=likelihood.eigenvalues * weight,
        free_coordinates=likelihood.free_coordinates * root,
        free_loadings=likelihood.free_loadings / root,
    )
