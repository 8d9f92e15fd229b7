"""The jackknife that leaves out whole clusters."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.inference.jackknife.cluster_adjustment import (
    ClusterAdjustment,
    compute_cluster_adjustment,
)
from gridge.inference.jackknife.scan import InstrumentBlock, InstrumentScanner
from gridge.inference.jackknife.units import (
    JackknifeEquations,
    JackknifeUnits,
    KClassEquations,
    ScoreSums,
)
from gridge.numerics.arrays import Array
from gridge.numerics.grouped_rows import Numbering, add_by_group
from gridge.numerics.sample import Sample

# 4 GB of float64, of which a fit makes up to two temporary copies.
MAX_SCORE_CELL_COUNT = 500_000_000


class ClusterUnits(JackknifeUnits):
    """Two passes give each cluster's scores, from which everything else follows."""

    def __init__(
        self,
        scanner: InstrumentScanner,
        k_class: KClassEquations,
        groups: Any,
        numbering: Numbering,
    ) -> None:
        adjustment = compute_cluster_adjustment(scanner, groups, numbering)
        self.count, control_count, variable_count = adjustment.coefficients.shape
        if self.count <= variable_count:
            raise GRidgeError(
                f"groups has {self.count} clusters, and leaving one out needs at least "
                f"{variable_count + 1}. Use a finer grouping."
            )
        self.description = f"robust to correlation within {self.count:,} clusters"
        self.df = self.count - 1
        rank = len(k_class.fitted)
        if (size := self.count * variable_count * (control_count + rank)) > MAX_SCORE_CELL_COUNT:
            raise GRidgeError(
                f"The scores of {self.count:,} clusters would take {size:,} numbers, and the limit "
                f"is {MAX_SCORE_CELL_COUNT:,}. Use coarser clusters, or fewer instruments."
            )
        totals = np.zeros((self.count, variable_count, control_count + rank))
        k_class_totals = np.zeros((self.count, 3 * (variable_count - 1)))
        for numbers, sums, k_class_sums in scanner.scan(
            partial(_sum_by_cluster, adjustment, k_class), groups
        ):
            totals[numbers] += sums
            k_class_totals[numbers] += k_class_sums
        self._control_scores, self._scores = np.split(totals, [control_count], axis=2)
        self.moments = np.tensordot(self._scores, self._scores, (0, 0)).transpose(0, 2, 1, 3)
        self.k_class_meat = k_class_totals.T @ k_class_totals

    def sum_scores(self, equations: JackknifeEquations, reference: Array) -> ScoreSums:
        scores, error, regressors = self._scores, equations.error, equations.regressors
        own_terms, reference_own_terms = (
            np.tensordot(scores, smoother, 1) @ scores.mT
            for smoother in (equations.smoother, reference)
        )
        left_out = error @ scores @ equations.fitted - error @ own_terms @ regressors
        # The fit makes these sum to zero, which takes one cluster's worth from each equation.
        left_out *= np.sqrt(self.count / (self.count - regressors.shape[1]))
        stacked = np.hstack([error @ self._control_scores, left_out])
        return ScoreSums.from_units(stacked, own_terms, reference_own_terms)


def _sum_by_cluster(
    adjustment: ClusterAdjustment,
    k_class: KClassEquations,
    sample: Sample,
    blocks: Iterator[InstrumentBlock],
    grouping: tuple[Array, Any],
) -> tuple[Array, Array, Array]:
    codes, labels = grouping
    numbers = adjustment.numbering.find_numbers(labels)
    _, control_count, variable_count = adjustment.coefficients.shape
    sums = np.zeros((len(labels), variable_count, control_count + len(k_class.fitted)))
    k_class_sums = np.zeros((len(labels), 3 * (variable_count - 1)))
    for block in blocks:
        local = codes[block.rows]
        values = adjustment.adjust_block(sample, block, numbers[local])
        basis = np.hstack([block.controls, block.instruments])
        for column in range(variable_count):
            add_by_group(sums[:, column], local, basis * values[:, column, None])
        add_by_group(k_class_sums, local, k_class.compute_scores(block))
    return numbers, sums, k_class_sums
