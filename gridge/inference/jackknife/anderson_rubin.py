"""The jackknife Anderson-Rubin test, its confidence sets, and the strength of the instruments.

For a residual V c the statistic is c'Nc over the root of twice the pair products at c (Mikusheva
and Sun 2022). Its smoother does not depend on y or X, so its size does not depend on the first
stage. Its reference distribution is a standardised chi-square, which is the usual Anderson-Rubin
test with one instrument and the normal distribution with many.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from gridge.inference.jackknife.form import solve_form
from gridge.numerics.arrays import Array
from gridge.validation import check_between

# Mikusheva and Sun's least standardised concentration at which a 5% Wald test rejects under 10%.
MIN_CONCENTRATION = 2.5
STRENGTH_TEST_LEVEL = 0.05
# Distances from the centre of a set, in least squares' residual norms, 10% apart. Beyond the last
# one the statistic equals its limit to seven digits.
GRID_OFFSETS = np.geomspace(1e-7, 1e7, 340)
# Narrows a bracket of 10% to a relative 1e-10.
BISECTION_COUNT = 30
# The minimum over other coefficients is found by a fixed-point iteration, which converges linearly.
MINIMIZATION_STEP_COUNT = 12
# Added to a variance matrix, in proportion to its trace, so that rounding cannot make it singular.
VARIANCE_RIDGE = 1e-12


@dataclass(frozen=True)
class AndersonRubin:
    form: Array  # N
    pair_products: Array
    df: float  # of the chi-square with the statistic's skewness
    largest_weight: float  # the largest eigenvalue of the matrix behind N

    def compute_statistics(self, errors: Array) -> Array:
        """For each row of ``errors``, a residual on V."""
        variances = np.einsum("ga,gac,gc->g", errors, self._compute_variances(errors), errors)
        values = np.einsum("ga,ab,gb->g", errors, self.form, errors)
        return values / np.sqrt(np.where(variances > 0, variances, np.inf))

    def compute_pvalue(self, statistic: float) -> float:
        return float(special.chdtrc(self.df, max(self.df + statistic * np.sqrt(2 * self.df), 0)))

    def compute_critical_value(self, alpha: float) -> float:
        check_between("alpha", alpha, 0, 1)
        return self._standardize(special.chdtri(self.df, alpha))

    @property
    def strength(self) -> float:
        """The statistic for the combination of regressors that the instruments predict worst."""
        statistics, errors = self._minimize(np.eye(len(self.form))[None, :, 1:])
        # The variance treats all of the regressor as noise. This removes the predicted fraction.
        explained = errors[0] @ self.form @ errors[0] / self.largest_weight
        return float(statistics[0] / (1 - np.clip(explained, 0, 1 - VARIANCE_RIDGE)))

    @property
    def strength_threshold(self) -> float:
        """Below this ``strength``, identification is weak. It tends to 4.14 as ``df`` grows."""
        noncentrality = MIN_CONCENTRATION * np.sqrt(2 * self.df)
        return self._standardize(special.chndtrix(1 - STRENGTH_TEST_LEVEL, self.df, noncentrality))

    def compute_set(self, direction: Array, alpha: float) -> Array:
        """The values of ``direction``'delta that some residual V (1, -delta) keeps from rejection.

        Returns the limits of disjoint intervals, one in each row.
        """
        critical_value, length = self.compute_critical_value(alpha), np.linalg.norm(direction)
        direction = direction / length
        others = np.linalg.qr(direction[:, None], mode="complete")[0][:, 1:]

        def flag_accepted(values: Array) -> Array:
            bases = np.zeros((len(values), len(self.form), len(direction)))
            bases[:, 0, 0], bases[:, 1:, 0], bases[:, 1:, 1:] = (
                1,
                -np.outer(values, direction),
                others,
            )
            bases[:, :, 0] /= np.hypot(1, values)[:, None]
            return self._minimize(bases)[0] <= critical_value

        center = -solve_form(self.form, True).error[1:] @ direction
        grid = np.unique(np.add.outer([0, center], [*-GRID_OFFSETS, 0, *GRID_OFFSETS]))
        is_accepted = flag_accepted(grid)
        changes = np.flatnonzero(is_accepted[1:] != is_accepted[:-1])
        lower, upper = grid[changes], grid[changes + 1]
        for _ in range(BISECTION_COUNT):
            middle = (lower + upper) / 2
            is_below = flag_accepted(middle) == is_accepted[changes]
            lower, upper = np.where(is_below, middle, lower), np.where(is_below, upper, middle)
        limits = [*[-np.inf] * int(is_accepted[0]), *lower, *[np.inf] * int(is_accepted[-1])]
        return length * np.reshape(limits, (-1, 2))

    def _standardize(self, chi_square: float) -> float:
        return float((chi_square - self.df) / np.sqrt(2 * self.df))

    def _compute_variances(self, errors: Array) -> Array:
        """For each c, the matrix whose quadratic form at c is the variance of c'Nc."""
        return 2 * np.tensordot(errors[:, :, None] * errors[:, None, :], self.pair_products)

    def _minimize(self, bases: Array) -> tuple[Array, Array]:
        """The least statistic in the span of each orthonormal basis, and its unit residual."""
        transposed, size = bases.mT, bases.shape[2]
        forms = transposed @ self.form @ bases
        errors = np.matvec(bases, np.linalg.eigh(forms)[1][:, :, 0])
        best, best_errors = self.compute_statistics(errors), errors
        for _ in range(MINIMIZATION_STEP_COUNT if size > 1 else 0):
            # At a stationary point, c is a generalised eigenvector of N and its own variances.
            values, vectors = np.linalg.eigh(transposed @ self._compute_variances(errors) @ bases)
            floor = VARIANCE_RIDGE * np.abs(values).sum(axis=1, keepdims=True)
            whitening = vectors / np.sqrt(np.maximum(values, floor))[:, None, :]
            least = np.linalg.eigh(whitening.mT @ forms @ whitening)[1][:, :, 0]
            errors = np.matvec(bases @ whitening, least)
            errors /= np.linalg.norm(errors, axis=1, keepdims=True)
            statistics = self.compute_statistics(errors)
            best_errors = np.where((statistics < best)[:, None], errors, best_errors)
            best = np.minimum(statistics, best)
        return best, best_errors


def build_anderson_rubin(
    form: Array, pair_products: Array, weights: Array, dimension: int, unit_count: int
) -> AndersonRubin:
    """``weights`` are the smoother's eigenvalues, and ``dimension`` is the rank of M."""
    # Removing the own terms lowers all of M's eigenvalues by their mean.
    mean, zero_count = weights.sum() / dimension, dimension - len(weights)
    second, third = (
        np.sum((weights - mean) ** power) + zero_count * (-mean) ** power for power in (2, 3)
    )
    df = second**3 / third**2 if third > 0 else np.inf
    return AndersonRubin(
        form, pair_products, float(np.clip(df, 1, unit_count)), float(weights.max() - mean)
    )
