"""Adaptive intervals for nonlinear functions of the coefficients."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gridge.inference.intervals.adaptive import AdaptiveIntervals
from gridge.inference.intervals.base import IntervalMethod
from gridge.inference.intervals.contrast_prior import build_tail_split
from gridge.inference.intervals.tail_split import TailSplit
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class NonlinearIntervals(AdaptiveIntervals):
    """Each of the two intervals in the hull linearises the function at its own estimate.

    ``matrix`` and ``offsets`` hold the expansion at the shrunk coefficients. Extrapolating that
    to least squares' would bias the interval that the coverage rests on.
    """

    unshrunk: IntervalMethod = field(kw_only=True)  # the expansion at least squares'

    @property
    def ols_estimates(self) -> Array:
        return self.unshrunk.ols_estimates

    @property
    def ols_standard_errors(self) -> Array:
        return self.unshrunk.ols_standard_errors

    @cached_property
    def tail_split(self) -> TailSplit:
        """Equal tails, unless the function is linear: unequal ones need a symmetric statistic."""
        is_linear = np.all(self.matrix == self.unshrunk.matrix, axis=1, keepdims=True)
        loadings = np.where(is_linear, self.contrasts.loadings, 0.0)
        return build_tail_split(self.covariances, loadings, self.ols_standard_errors)
