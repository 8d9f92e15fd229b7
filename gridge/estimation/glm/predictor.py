"""A linear predictor: coefficients and absorbed effects."""

from dataclasses import dataclass

from gridge.numerics.arrays import Array
from gridge.numerics.blocks import multiply_blockwise
from gridge.numerics.demeaning import sum_level_values
from gridge.numerics.sample import Sample


@dataclass(frozen=True)
class Predictor:
    """A linear predictor without the offsets, or the difference of two."""

    params: Array
    effects: tuple[Array, ...] = ()  # for each absorbed set, by level

    def evaluate(self, sample: Sample) -> Array:
        effects = sum_level_values(self.effects, sample.absorbed_codes)
        return multiply_blockwise(sample.exog, self.params) + effects

    def __add__(self, other: Predictor) -> Predictor:
        pairs = zip(self.effects, other.effects, strict=True)
        return Predictor(self.params + other.params, tuple(a + b for a, b in pairs))

    def __sub__(self, other: Predictor) -> Predictor:
        return self + other * -1.0

    def __mul__(self, multiplier: float) -> Predictor:
        return Predictor(self.params * multiplier, tuple(e * multiplier for e in self.effects))
