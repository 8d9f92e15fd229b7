"""Choose how far each IRLS iteration moves.

Relearning the prior makes convergence linear, which Anderson's (1965) extrapolation shortens. It
can also make the steps oscillate: a large coefficient leaves its rows little weight, and so little
evidence for a wide prior. A trust radius that halves at each reversal bisects that oscillation.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from gridge.design.selection import sum_by_level
from gridge.estimation.glm.predictor import Predictor
from gridge.estimation.glm.problem import GLMProblem
from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import Sample

# Steps that shrink faster than the first ratio are converging quadratically. Those that shrink more
# slowly than the second, in one direction, may be heading for infinity.
MIN_EXTRAPOLATED_RATIO, MAX_EXTRAPOLATED_RATIO = 0.05, 0.9
# Longer steps are too far from linear to extrapolate.
MAX_EXTRAPOLATED_LENGTH = 1.0
EXTRAPOLATION_DEPTH = 3
# Steps closer to dependence than this give the extrapolation no further direction.
EXTRAPOLATION_RANK_TOLERANCE = 1e-6
# Slow enough that a cycle of four steps still shrinks the radius.
RADIUS_GROWTH = 1.15
MAX_HALVING_COUNT = 30


@dataclass(frozen=True)
class Move:
    change: Predictor
    vector: Array  # its length is the root mean square change of the linear predictor

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.vector))

    def __add__(self, other: Move) -> Move:
        return Move(self.change + other.change, self.vector + other.vector)

    def __mul__(self, multiplier: float) -> Move:
        return Move(self.change * multiplier, self.vector * multiplier)


@dataclass
class StepControl:
    """A *step* leads from a point to its shrunk working fit; a *move* leads to the next point."""

    is_damped: bool
    radius: float = np.inf
    reversal_count: int = 0
    ratio: float = 0.0  # of the last two steps' lengths
    steps: list[Move] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)  # between the points of ``steps``

    def record_step(self, step: Move) -> None:
        is_linear = False
        if self.steps:
            self.ratio = step.length / self.steps[-1].length
            is_slow = self.ratio > MAX_EXTRAPOLATED_RATIO
            is_reversed = step.vector @ self.steps[-1].vector < 0
            if self.is_damped and is_reversed and is_slow:
                self.radius = self.moves[-1].length / 2
                self.reversal_count += 1
            else:
                self.radius *= RADIUS_GROWTH
            is_linear = self.ratio > MIN_EXTRAPOLATED_RATIO and (is_reversed or not is_slow)
        depth = EXTRAPOLATION_DEPTH if is_linear and step.length < MAX_EXTRAPOLATED_LENGTH else 0
        start = max(len(self.steps) - depth, 0)
        self.steps, self.moves = [*self.steps[start:], step], self.moves[start:]

    def propose_moves(self) -> Iterator[Move]:
        """In order of preference. The one that is taken must be appended to ``moves``."""
        if self.moves:
            yield self._clip_to_radius(self._extrapolate())
        step = self._clip_to_radius(self.steps[-1])
        yield from (step * 0.5**count for count in range(MAX_HALVING_COUNT))

    def _clip_to_radius(self, move: Move) -> Move:
        return move * (self.radius / move.length) if move.length > self.radius else move

    def _extrapolate(self) -> Move:
        """To the affine combination of the recent working fits whose steps cancel best."""
        changes = [b + a * -1 for a, b in zip(self.steps, self.steps[1:], strict=False)]
        matrix, last = np.transpose([change.vector for change in changes]), self.steps[-1]
        weights = np.linalg.lstsq(matrix, last.vector, rcond=EXTRAPOLATION_RANK_TOLERANCE)[0]
        terms = zip(self.moves, changes, weights, strict=True)
        return sum(((move + change) * -weight for move, change, weight in terms), last)


def map_slopes(likelihood: QuadraticLikelihood, slopes: Array) -> Array:
    """The penalised coordinates that these standardised slopes predict."""
    return np.sqrt(likelihood.eigenvalues) * (slopes @ likelihood.eigenvectors)


def measure_change(problem: GLMProblem, change: Predictor) -> Move:
    """Under the data's own weights, so that a row counts even where its working weight is 0."""
    likelihood = problem.likelihood
    shifted = change.params + likelihood.constant * (likelihood.origin[:-1] @ change.params)
    slopes = shifted[likelihood.penalized] * likelihood.scales
    free = np.linalg.solve(
        np.hstack([likelihood.free_loadings, likelihood.free_null_space]),
        shifted[~likelihood.penalized] + likelihood.auxiliary @ slopes,
    )
    parts = [free[: likelihood.free_rank], map_slopes(likelihood, slopes)]
    if level_counts := list(problem.design.absorbed_level_counts.values()):
        # Unlike the effects themselves, the levels' means do not depend on a normalisation.
        sums: Any = sum(problem.rows.map_raw(partial(_sum_changes, change, level_counts)))
        parts.append(sums[0] / np.sqrt(sums[1]))
    return Move(change, np.concatenate(parts) / np.sqrt(likelihood.nobs))


def _sum_changes(change: Predictor, level_counts: list[int], sample: Sample) -> Array:
    columns = change.evaluate(sample), np.ones(len(sample.endog))
    return np.array([sum_by_level(sample, level_counts, values) for values in columns])
