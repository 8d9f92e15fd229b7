"""A design with its likelihood: what every fit of a model starts from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gridge.design.base import Design
from gridge.design.roles import find_constant_combination, flag_unpenalized_columns
from gridge.design.rows import get_design_rows
from gridge.estimation.restriction_options import read_shrink_toward
from gridge.numerics.decomposition import decompose_gram_factor
from gridge.numerics.gram_factor import GramFactor
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.refinement import refine_solution
from gridge.numerics.repeated_rows import discount_repeated_rows
from gridge.priors.restrictions import Restriction
from gridge.validation import check_flag


@dataclass(frozen=True)
class PenaltyOptions:
    """The model arguments that say which columns are shrunk, and on what scale."""

    unpenalized: Any
    standardize: bool
    hasconst: bool | None
    shrink_toward: Any = None

    def __post_init__(self) -> None:
        check_flag("standardize", self.standardize)
        check_flag("hasconst", self.hasconst or False)


@dataclass(frozen=True)
class Problem:
    design: Design
    likelihood: QuadraticLikelihood
    restrictions: tuple[Restriction, ...] = ()
    # Under the data's own weights, where ``likelihood`` has a GLM's working weights.
    reference: QuadraticLikelihood | None = None

    def replace_restrictions(self, shrink_toward: Any) -> Self:
        """With ``shrink_toward`` in place of the model's own, unless it is None."""
        if shrink_toward is None:
            return self
        restrictions = read_shrink_toward(shrink_toward, self.design.encoder, self.likelihood)
        return replace(self, restrictions=restrictions)

    def remove_data(self) -> Problem:
        return replace(self, design=self.design.remove_data())


def build_problem(design: Design, gram_factor: GramFactor, options: PenaltyOptions) -> Problem:
    encoder, rows = design.encoder, design.rows
    unpenalized = flag_unpenalized_columns(options.unpenalized, encoder)
    if design.absorbed_level_counts:
        absorbed = get_design_rows(rows).absorption.describe_variation(design.precisions)
        constant = np.zeros(len(unpenalized))
    else:
        absorbed, constant = (
            None,
            find_constant_combination(gram_factor, encoder, options.hasconst, design.precisions),
        )
    likelihood = decompose_gram_factor(
        gram_factor, constant, unpenalized, bool(options.standardize), absorbed, design.precisions
    )
    likelihood = refine_solution(discount_repeated_rows(likelihood, rows), rows)
    return Problem(design, likelihood).replace_restrictions(options.shrink_toward)
