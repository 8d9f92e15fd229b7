"""White's HC0, and MacKinnon and White's HC1 to HC3."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridge.inference.covariance.base import (
    CovarianceEstimator,
    RobustCovariance,
    build_robust_covariance,
)
from gridge.inference.covariance.confined_rows import scan_confined_rows
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import (
    ProjectedBlock,
    compute_absorbed_leverage,
    compute_residual_fractions,
)
from gridge.numerics.sample import RowSource, Sample


@dataclass(frozen=True)
class HeteroskedasticCovariance(CovarianceEstimator):
    kind: str

    def estimate(self, likelihood: QuadraticLikelihood, rows: RowSource) -> RobustCovariance:
        power = {"HC2": 0.5, "HC3": 1.0}.get(self.kind, 0.0)
        meat, confined = scan_confined_rows(
            rows, likelihood, partial(_sum_outer_scores, power), sum
        )
        if self.kind == "HC1":
            meat *= likelihood.nobs / likelihood.df_resid
        description = f"robust to heteroskedasticity ({self.kind})"
        return build_robust_covariance(likelihood, meat, description, confined)


def _sum_outer_scores(power: float, sample: Sample, blocks: Iterator[ProjectedBlock]) -> Any:
    total, absorbed = 0.0, compute_absorbed_leverage(sample) if power else None
    for block in blocks:
        residual = block.residual
        if power:
            remaining = compute_residual_fractions(block, absorbed)
            residual = residual / np.where(remaining > 0, remaining, np.inf) ** power
        scores = block.basis * residual[:, None]
        total += scores.T @ scores
    return total
