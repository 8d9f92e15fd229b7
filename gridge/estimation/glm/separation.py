"""Separation: a direction along which the likelihood rises for ever (Albert and Anderson 1984).

Along it, the linear predictor falls only in rows whose outcome is 0, and rises only in those whose
outcome is 1 in a binomial model. IRLS's steps converge to such a direction if there is one, so
testing each step takes the place of a linear program, and works on chunks.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gridge.estimation.glm.predictor import Predictor
from gridge.estimation.glm.problem import INVOLVEMENT_TOLERANCE, GLMProblem
from gridge.exceptions import format_names
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.sample import Sample

# A row may move the wrong way by this fraction of the largest move. Only an outlier some 1e9 times
# the size of its column's other values can be mistaken for separation.
MARGIN_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Separation:
    terms: list[str]  # empty if the absorbed effects separate by themselves
    is_infinite: Array  # k: maximum likelihood has no finite value for the coefficient
    is_complete: bool  # every row is predicted perfectly
    direction: Predictor | None = None  # with a largest move of 1; not saved

    def describe(self) -> str:
        names, rows = format_names(self.terms), "all" if self.is_complete else "some"
        subject = f"{names} predicts" if len(self.terms) == 1 else f"together, {names} predict"
        return (
            f"{subject if self.terms else 'the absorbed effects predict'} {rows} outcomes perfectly"
        )


def detect_separation(problem: GLMProblem, direction: Predictor) -> Separation | None:
    work = partial(_find_margin_range, problem.family.max_outcome, direction)
    ranges = np.array(list(problem.rows.map_raw(work)))
    least, largest = ranges.min(), ranges.max()
    if not (largest > 0 and least >= -MARGIN_TOLERANCE * largest):
        return None
    likelihood = problem.likelihood
    sizes = np.abs(direction.params) / largest
    sizes[likelihood.penalized] *= likelihood.scales
    sizes[~likelihood.penalized] *= likelihood.free_scales
    is_complete = bool(least > MARGIN_TOLERANCE * largest)
    is_infinite = (sizes > INVOLVEMENT_TOLERANCE) | is_complete
    if np.count_nonzero(likelihood.constant) == 1:
        sizes[likelihood.constant != 0] = 0.0
    columns = problem.design.encoder.terms
    term_sizes = {term: sizes[indices].max() for term, indices in columns.items()}
    terms = [term for term in columns if term_sizes[term] > INVOLVEMENT_TOLERANCE]
    terms.sort(key=term_sizes.__getitem__, reverse=True)
    if is_complete and likelihood.constant.any() and len(terms) > 1:
        terms = terms[: _count_sufficient_terms(problem, direction, terms)]
    return Separation(terms, is_infinite, is_complete, direction * (1 / largest))


def _find_margin_range(max_outcome: float, direction: Predictor, sample: Sample) -> list[float]:
    moves, endog = direction.evaluate(sample), sample.endog
    margins = np.where(endog == 0, -moves, np.where(endog == max_outcome, moves, -np.abs(moves)))
    return [margins.min(), margins.max()]


def _count_sufficient_terms(problem: GLMProblem, direction: Predictor, terms: list[str]) -> int:
    """How many of the leading terms still order every 0 below every 1.

    Under complete separation, irrelevant terms also enter the direction, to widen its margin.
    """
    columns = problem.design.encoder.terms
    positions = np.full(len(direction.params), len(terms))
    for position, term in enumerate(terms):
        positions[columns[term]] = position
    work = partial(_find_prefix_extremes, direction.params, positions)
    failures, negated_successes = np.max(list(problem.rows.map_raw(work)), axis=0)
    is_sufficient = (failures < -negated_successes)[np.cumsum(np.bincount(positions)) - 1]
    return int(np.append(is_sufficient, True).argmax()) + 1


def _find_prefix_extremes(params: Array, positions: Array, sample: Sample) -> Array:
    """For each prefix of columns: its largest sum among the 0s, and minus its least among 1s."""
    order, extremes = np.argsort(positions), np.full((2, len(params)), -np.inf)
    for rows in iterate_row_blocks(sample.exog.shape):
        sums = np.cumsum((sample.exog[rows] * params)[:, order], axis=1)
        is_success = sample.endog[rows] == 1
        for extreme, values in zip(extremes, (sums[~is_success], -sums[is_success]), strict=True):
            np.maximum(extreme, values.max(axis=0, initial=-np.inf), out=extreme)
    return extremes
