"""The tests and intervals of an unshrunk fit that has a likelihood of its own."""

from dataclasses import dataclass, replace
from functools import cached_property

from gridge.inference.coordinate_covariance import CoordinateCovariance
from gridge.inference.fit_covariances import FitCovariances
from gridge.inference.intervals.exact import ExactIntervals
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import Contrasts


@dataclass(frozen=True, kw_only=True)
class ExternalIntervals(ExactIntervals):
    """A GLM's maximum likelihood has other working weights than its shrunk fit."""

    unshrunk: FitCovariances

    @cached_property
    def _method(self) -> ExactIntervals:
        least_squares = replace(self.unshrunk.least_squares, use_t=self.least_squares.use_t)
        covariances = replace(self.unshrunk, least_squares=least_squares)
        return ExactIntervals(covariances, self.matrix, self.offsets, self.offset_variances)

    @property
    def tested(self) -> tuple[Array, Array]:
        return self._method.tested

    @property
    def joint_test_inputs(self) -> tuple[Contrasts, CoordinateCovariance, Array]:
        return self._method.joint_test_inputs
