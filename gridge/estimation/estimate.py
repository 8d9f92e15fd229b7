"""A fit together with its design: all that results, reports and saved files are made of."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from gridge.design.arrays import ArrayEncoder
from gridge.design.base import Design, Encoder
from gridge.design.labels import build_column_index
from gridge.estimation.effects import FittedEffects
from gridge.estimation.problem import Problem
from gridge.exceptions import GRidgeError
from gridge.inference.fit_covariances import FitCovariances
from gridge.inference.intervals.adaptive import AdaptiveIntervals
from gridge.inference.intervals.base import IntervalMethod
from gridge.inference.intervals.exact import ExactIntervals
from gridge.inference.intervals.posterior import PosteriorIntervals
from gridge.inference.least_squares import LeastSquaresInference
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.shrinkage.bias import Bias
from gridge.shrinkage.fit import ShrinkageFit

INTERVAL_METHODS: dict[str, type[IntervalMethod]] = {
    "adaptive": AdaptiveIntervals,
    "exact": ExactIntervals,
    "posterior": PosteriorIntervals,
}


@dataclass(frozen=True)
class Estimate:
    problem: Problem
    fit: ShrinkageFit
    least_squares: LeastSquaresInference
    inference: str  # a key of INTERVAL_METHODS
    rule: Any
    cov_type: str
    effects: tuple[FittedEffects, ...] = ()
    stored_bias: Bias | None = None  # of a loaded fit; otherwise the learnt prior gives it

    baseline_name = "OLS"
    is_linear = True

    @property
    def design(self) -> Design:
        return self.problem.design

    @property
    def encoder(self) -> Encoder:
        return self.problem.design.encoder

    @property
    def likelihood(self) -> QuadraticLikelihood:
        return self.fit.likelihood

    @cached_property
    def index(self) -> pd.Index:
        return build_column_index(self.encoder)

    @property
    def penalized_names(self) -> pd.Index:
        return self.index[self.likelihood.penalized]

    @property
    def scale(self) -> float:
        """sigma^2, for a row whose weight is 1 as the user gave it."""
        return float(self.fit.components.scale * self.likelihood.mean_weight)

    def replace_names(self, yname: str | None, xname: list[str] | None) -> Self:
        """For a report: with other names for the response and the columns, where given."""
        encoder = self.encoder
        if xname is not None and len(xname) != len(encoder.names):
            raise GRidgeError(f"xname must hold {len(encoder.names)} names, not {len(xname)}.")
        if yname is None and xname is None:
            return self
        names = list(encoder.names if xname is None else xname)
        design = replace(self.design, encoder=ArrayEncoder(yname or encoder.response, names, True))
        return self.replace_design(design)

    def replace_design(self, design: Design) -> Self:
        return replace(self, problem=replace(self.problem, design=design))

    @cached_property
    def covariances(self) -> FitCovariances:
        return FitCovariances(self.fit, self.least_squares, self.stored_bias)

    @property
    def interval_method(self) -> type[IntervalMethod]:
        if self.inference == "adaptive" and self.fit.is_least_squares:
            return ExactIntervals
        return INTERVAL_METHODS[self.inference]

    @cached_property
    def coefficients(self) -> IntervalMethod:
        """The inference for each coefficient."""
        return self.interval_method(self.covariances)

    @property
    def baseline(self) -> IntervalMethod:
        """Its ``ols_estimates`` and their standard errors are the unshrunk fit's."""
        return self.coefficients

    def infer_combinations(
        self, matrix: Array, offsets: Array | float = 0.0, offset_variances: Array | float = 0.0
    ) -> IntervalMethod:
        """The inference for each row of ``matrix`` (m x k) times beta, plus ``offsets``."""
        return self.interval_method(self.covariances, matrix, offsets, offset_variances)
