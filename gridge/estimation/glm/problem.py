"""A GLM's design, without the rows that its absorbed effects fit perfectly."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np

from gridge.design.base import Design, DroppedRowCounts
from gridge.design.rows import DesignRows, get_design_rows
from gridge.design.selection import select_rows, sum_by_level
from gridge.estimation.glm.outcomes import Outcomes, summarize_outcomes
from gridge.estimation.glm.predictor import Predictor
from gridge.estimation.problem import PenaltyOptions, Problem, build_problem
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.families import Family
from gridge.numerics.gram_factor import GramFactor, reduce_rows
from gridge.numerics.sample import Sample

# A column or row that moves by less than this fraction of the largest move is not separated.
INVOLVEMENT_TOLERANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class GLMProblem(Problem):
    """``likelihood`` is least squares' under the user's weights. It fixes each column's scale."""

    family: Family
    outcomes: Outcomes
    # For "offset" and "exposure", if given: the column's name, or None for values.
    offset_columns: dict[str, str | None]

    @property
    def rows(self) -> DesignRows:
        return get_design_rows(self.design.rows)

    @property
    def has_unpenalized_columns(self) -> bool:
        """Other than the constant."""
        return bool(self.likelihood.free_rank > self.likelihood.constant.any())

    @property
    def has_free_terms(self) -> bool:
        """Whether anything without a prior could still separate the outcomes."""
        has_two_sets = len(self.design.absorbed_level_counts) > 1
        return self.has_unpenalized_columns or has_two_sets or bool(self.restrictions)


def build_glm_problem(
    design: Design,
    gram_factor: GramFactor,
    options: PenaltyOptions,
    family: Family,
    offset_columns: dict[str, str | None],
) -> GLMProblem:
    problem = GLMProblem(
        outcomes=summarize_outcomes(design, family),
        **vars(build_problem(design, gram_factor, options)),
        family=family,
        offset_columns=offset_columns,
    )
    # Dropping a binomial group can leave a group of another set with one outcome.
    while level_counts := list(problem.design.absorbed_level_counts.values()):
        counts = sum(problem.rows.map_raw(partial(_count_inner_rows, family, level_counts)))
        is_separated = np.min(counts, axis=0) == 0
        if not is_separated.any():
            break
        flags = np.split(is_separated.astype(float), np.cumsum(level_counts)[:-1])
        direction = Predictor(np.zeros(len(design.encoder.names)), tuple(flags))
        problem = drop_separated_rows(problem, direction)
    return problem


def _count_inner_rows(family: Family, level_counts: list[int], sample: Sample) -> Array:
    """2 x all levels: the rows above the family's lower bound, and those below its upper one."""
    flags = (sample.endog != bound for bound in (0, family.max_outcome))
    return np.array([sum_by_level(sample, level_counts, is_inner) for is_inner in flags])


def drop_separated_rows(problem: GLMProblem, direction: Predictor) -> GLMProblem:
    """Drop the rows that ``direction`` moves; its largest move is about 1.

    Infinite effects would fit them perfectly, so they say nothing about the coefficients.
    """
    rows = select_rows(problem.rows, partial(_flag_unmoved_rows, direction))
    if rows is None:
        raise GRidgeError(
            "The effects in absorb predict every outcome perfectly. Absorb fewer or larger groups."
        )
    design = replace(problem.design, rows=rows, absorbed_level_counts=rows.level_counts)
    previous = problem.likelihood
    unpenalized = np.flatnonzero(~previous.penalized).tolist()
    options = PenaltyOptions(unpenalized, previous.is_standardized, None)
    likelihood = build_problem(design, reduce(add, rows.map(reduce_rows)), options).likelihood
    dropped = DroppedRowCounts(separated=previous.nobs - likelihood.nobs)
    return replace(
        problem,
        design=replace(design, dropped=design.dropped + dropped),
        likelihood=likelihood,
        outcomes=summarize_outcomes(design, problem.family),
    )


def _flag_unmoved_rows(direction: Predictor, sample: Sample) -> Array:
    return np.abs(direction.evaluate(sample)) <= INVOLVEMENT_TOLERANCE
