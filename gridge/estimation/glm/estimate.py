"""A GLM's fit, with maximum likelihood beside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gridge.design.rows import DesignRows
from gridge.estimation.estimate import Estimate
from gridge.estimation.glm.problem import GLMProblem
from gridge.estimation.glm.separation import Separation
from gridge.estimation.glm.working_model import Linearization, build_working_rows
from gridge.inference.intervals.base import IntervalMethod
from gridge.inference.intervals.external import ExternalIntervals
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class MaximumLikelihood:
    estimate: Estimate | None  # None if it did not converge. It holds no rows.
    deviance: float = np.nan
    separation: Separation | None = None

    @property
    def exists(self) -> bool:
        return self.estimate is not None and self.separation is None


@dataclass
class DeferredMaximum:
    """Computed at first use. Until then ``compute`` holds the rows."""

    value: MaximumLikelihood | None = None
    compute: Callable[[], MaximumLikelihood] | None = None

    def resolve(self) -> MaximumLikelihood:
        if compute := self.compute:
            self.value, self.compute = compute(), None
        assert self.value is not None
        return self.value


@dataclass(frozen=True, kw_only=True)
class GLMEstimate(Estimate):
    """``fit`` and ``least_squares`` belong to the last working model; ``design`` is the user's."""

    problem: GLMProblem
    linearization: Linearization
    deviance: float
    iteration_count: int
    is_frozen: bool
    deferred_maximum: DeferredMaximum

    baseline_name = "ML"
    is_linear = False

    @property
    def maximum(self) -> MaximumLikelihood:
        return self.deferred_maximum.resolve()

    @cached_property
    def baseline(self) -> IntervalMethod:
        """Maximum likelihood's coefficients and standard errors; NaN where it has none."""
        maximum, is_missing = self.maximum, np.ones(len(self.index), bool)
        if maximum.estimate:
            is_missing = maximum.separation.is_infinite if maximum.separation else ~is_missing
        gaps: Array = np.where(is_missing, np.nan, 0.0)
        return replace((maximum.estimate or self).coefficients, offsets=gaps, offset_variances=gaps)

    @property
    def interval_method(self) -> Any:
        if self.inference == "exact" and self.maximum.estimate:
            return partial(ExternalIntervals, unshrunk=self.maximum.estimate.covariances)
        return super().interval_method

    def replace_with_working_rows(self) -> GLMEstimate:
        """For code that reads the rows as those of a linear model."""
        if not isinstance(self.design.rows, DesignRows):
            return self
        design = replace(self.design, rows=build_working_rows(self.design.rows, self.linearization))
        return self.replace_design(design)
