"""The part of the own-row terms that partialling out moves into other rows.

Dividing by M_ii restores it only if the error variances are unrelated to the instruments' leverage.
Otherwise N keeps the mean sum_ij P_ij^2 (theta_i - theta_j) sigma_i^2, where P = I - M and
theta_i = S_ii/M_ii. The estimate is little affected, but the Anderson-Rubin test would reject too
often. Here the squared entries of P are taken as those of the controls' projection plus those of
each absorbed set's.
"""

from dataclasses import dataclass

import numpy as np

from gridge.inference.jackknife.scan import InstrumentBlock
from gridge.numerics.arrays import Array
from gridge.numerics.grouped_rows import add_by_group
from gridge.numerics.sample import Sample


@dataclass
class LeakageSums:
    """Sums of theta, then of each estimated variance on and above the diagonal."""

    level_totals: list[Array]  # each absorbed level's weight
    own: Array  # k - 1: of leverage times theta times the variances
    controls: Array  # k x u x u: weighted by q q'
    levels: list[Array]  # for each absorbed set, levels x k: weighted by the row's leverage

    @classmethod
    def create_empty(
        cls, level_totals: list[Array], control_count: int, variable_count: int
    ) -> LeakageSums:
        count = 1 + variable_count * (variable_count + 1) // 2
        levels = [np.zeros((len(totals), count)) for totals in level_totals]
        controls = np.zeros((count, control_count, control_count))
        return cls(level_totals, np.zeros(count - 1), controls, levels)

    def add_block(
        self, sample: Sample, block: InstrumentBlock, theta: Array, variances: Array
    ) -> None:
        """``variances`` is rows x (m + 1) x (m + 1)."""
        first, second = np.triu_indices(variances.shape[1])
        values, basis = np.column_stack([theta, variances[:, first, second]]), block.controls
        for total, column in zip(self.controls, values.T, strict=True):
            total += (basis.T * column) @ basis
        leverages = np.vecdot(basis, basis)
        weights = 1.0 if sample.weights is None else sample.weights[block.rows]
        for sums, totals, codes in zip(
            self.levels, self.level_totals, sample.absorbed_codes, strict=True
        ):
            fractions = weights / totals[codes[block.rows]]
            add_by_group(sums, codes[block.rows], values * fractions[:, None])
            leverages += fractions
        self.own += (leverages * theta) @ values[:, 1:]

    def add_part(self, other: LeakageSums) -> None:
        self.own += other.own
        self.controls += other.controls
        for sums, added in zip(self.levels, other.levels, strict=True):
            sums += added

    def compute_leakage(self, variable_count: int) -> Array:
        """(m + 1) x (m + 1), to be subtracted from N."""
        entries = self.own - np.tensordot(self.controls[1:], self.controls[0])
        entries -= sum(sums[:, 0] @ sums[:, 1:] for sums in self.levels)
        leakage, indices = np.empty((variable_count,) * 2), np.triu_indices(variable_count)
        leakage[indices] = leakage.T[indices] = entries
        return leakage
