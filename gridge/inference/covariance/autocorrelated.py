"""Newey and West's HAC for a time series or within panel units, and Driscoll and Kraay's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gridge.inference.covariance.base import (
    CovarianceEstimator,
    RobustCovariance,
    build_robust_covariance,
)
from gridge.inference.covariance.cluster_sums import Groupings, sum_scores_by_cluster
from gridge.inference.covariance.confined_clusters import find_confined_directions
from gridge.inference.covariance.confined_rows import scan_confined_rows
from gridge.inference.covariance.lagged_products import sum_lagged_products
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.projection import ProjectedBlock
from gridge.numerics.sample import RowSource, Sample


@dataclass(frozen=True)
class AutocorrelatedCovariance(CovarianceEstimator):
    kernel: Array  # the weights of lags 0, 1, 2 and so on
    positions: Array  # each row's distinct time; panel units lie beyond each other's reach
    is_single_part: bool
    correction: str | None  # "hac" or "cluster"
    unit_count: int | None = None  # of a panel
    df_correction: bool = False

    def estimate(self, likelihood: QuadraticLikelihood, rows: RowSource) -> RobustCovariance:
        if self.is_single_part and (np.diff(self.positions) > 0).all():
            meat, confined = scan_confined_rows(rows, likelihood, self._sum_ordered_rows, sum)
        else:
            collect = partial(_collect_scores, len(likelihood.coordinates))
            meat, confined = scan_confined_rows(rows, likelihood, collect, self._sum_parts)
        meat *= _compute_correction(likelihood, self.correction, self.unit_count or 0)
        within = f" within {self.unit_count:,} groups" if self.unit_count else ""
        return build_robust_covariance(
            likelihood,
            meat,
            f"robust to heteroskedasticity and autocorrelation{within} "
            f"(HAC, {_format_lags(self.kernel)})",
            confined,
            df=self.unit_count - 1 if self.unit_count and self.df_correction else None,
            fallbacks=_build_fallbacks(likelihood),
        )

    def _sum_ordered_rows(self, sample: Sample, blocks: Iterator[ProjectedBlock]) -> Array:
        scores = (np.multiply(block.basis, block.residual[:, None], order="C") for block in blocks)
        return sum_lagged_products(self.kernel, self.positions, scores)

    def _sum_parts(self, parts: Iterator[Array]) -> Array:
        scores = list(parts)
        all_scores = np.concatenate(scores) if len(scores) > 1 else scores[0]
        return _sum_unordered_rows(self.kernel, self.positions, all_scores)


@dataclass(frozen=True)
class DriscollKraayCovariance(CovarianceEstimator):
    """Newey and West's estimator on the sums of the scores in each period."""

    groupings: Groupings  # the time column alone
    number_periods: Callable[[Any], Array]  # from the labels to integer positions
    compute_kernel: Callable[[int], Array]  # from the number of periods
    correction: str | None
    df_correction: bool

    def estimate(self, likelihood: QuadraticLikelihood, rows: RowSource) -> RobustCovariance:
        (sums,), _ = sum_scores_by_cluster(likelihood, rows, self.groupings, "time", "period")
        positions, kernel = self.number_periods(sums.labels), self.compute_kernel(sums.count)
        meat = _sum_unordered_rows(kernel, positions, sums.scores)
        return build_robust_covariance(
            likelihood,
            meat * _compute_correction(likelihood, self.correction, sums.count),
            "robust to correlation between groups and over time "
            f"(Driscoll-Kraay, {sums.count:,} periods, {_format_lags(kernel)})",
            find_confined_directions(likelihood, rows, sums),
            unit="period",
            df=sums.count - 1 if self.df_correction else None,
            fallbacks=_build_fallbacks(likelihood),
        )


def _collect_scores(rank: int, sample: Sample, blocks: Iterator[ProjectedBlock]) -> Array:
    scores = np.empty((len(sample.endog), rank))
    for block in blocks:
        np.multiply(block.basis, block.residual[:, None], out=scores[block.rows])
    return scores


def _sum_unordered_rows(kernel: Array, positions: Array, scores: Array) -> Array:
    order = np.argsort(positions)
    blocks = (scores.take(order[rows], axis=0) for rows in iterate_row_blocks(scores.shape))
    return sum_lagged_products(kernel, positions[order], blocks)


def _compute_correction(likelihood: QuadraticLikelihood, kind: str | None, count: int) -> float:
    if kind == "cluster":
        return count / (count - 1) * (likelihood.nobs - 1) / likelihood.df_resid
    return likelihood.nobs / likelihood.df_resid if kind else 1.0


def _build_fallbacks(likelihood: QuadraticLikelihood) -> list[Array]:
    """The classical covariance, for kernels that can give an indefinite matrix."""
    return [likelihood.residual_ss / likelihood.df_resid * np.eye(len(likelihood.coordinates))]


def _format_lags(kernel: Array) -> str:
    return f"{len(kernel) - 1:,} lag{'s' * (len(kernel) != 2)}"
