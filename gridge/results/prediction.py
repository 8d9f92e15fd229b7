"""Predictions, and intervals for them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.groups import read_weights
from gridge.data.table import Table
from gridge.design.arrays import ArrayEncoder
from gridge.design.base import EncodedRows, Encoder
from gridge.design.rows import MemoryRows, get_memory_rows
from gridge.estimation.effects import sum_effects
from gridge.estimation.estimate import Estimate
from gridge.estimation.prediction_rows import (
    PredictionRows,
    find_nonestimable_rows,
    infer_blocks,
    prepare_rows,
)
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import multiply_blockwise
from gridge.numerics.projection import compute_residuals
from gridge.validation import check_between


@dataclass(frozen=True)
class PredictionResults:
    """What ``get_prediction`` returns.

    Attributes
    ----------
    predicted_mean : ndarray
        The same as ``predict``: the shrunk fit. NaN where nothing identifies it.
    se_mean : ndarray
        Its standard error, in the sense of ``bse``.
    row_labels : Index
    """

    predicted_mean: Array
    se_mean: Array
    row_labels: pd.Index
    _estimate: Estimate
    _rows: PredictionRows
    _noise_variances: Array

    @property
    def predicted(self) -> Array:
        """The same as ``predicted_mean``."""
        return self.predicted_mean

    @property
    def se(self) -> Array:
        """The same as ``se_mean``."""
        return self.se_mean

    @property
    def var_pred_mean(self) -> Array:
        """The square of ``se_mean``."""
        return self.se_mean**2

    @property
    def se_obs(self) -> Array:
        """``se_mean`` with the error of a new observation added."""
        return np.sqrt(self.se_mean**2 + self._noise_variances)

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Array:
        """Intervals for the mean, or with ``obs`` for a new observation."""
        return self._compute_limits(alpha, [obs])

    def _compute_limits(self, alpha: float, obs_flags: list[bool]) -> Array:
        check_between("alpha", alpha, 0, 1)
        limits = np.full((len(self.se_mean), 2 * len(obs_flags)), np.nan)
        for indices, method in infer_blocks(self._estimate, self._rows):
            limits[indices] = np.hstack(
                [
                    method.compute_observation_intervals(self._noise_variances[indices], alpha)
                    if obs
                    else method.compute_intervals(alpha)
                    for obs in obs_flags
                ]
            )
        return limits

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The prediction, its standard error and both intervals, under statsmodels' names."""
        values = [self.predicted_mean, self.se_mean, self._compute_limits(alpha, [False, True])]
        limits = [f"{kind}_ci_{side}" for kind in ("mean", "obs") for side in ("lower", "upper")]
        return pd.DataFrame(np.column_stack(values), self.row_labels, ["mean", "mean_se", *limits])


def compute_fitted_residuals(estimate: Estimate) -> pd.Series:
    rows = get_memory_rows(estimate.design.rows)
    residuals = compute_residuals(rows.fitted_sample, estimate.likelihood, estimate.fit.slopes)
    return pd.Series(residuals, rows.index.copy())


def compute_fitted_values(estimate: Estimate) -> pd.Series:
    return get_memory_rows(estimate.design.rows).sample.endog - compute_fitted_residuals(estimate)


def encode_new_rows(encoder: Encoder, exog: Any, transform: bool) -> EncodedRows:
    if isinstance(exog, pd.Series):
        is_row = exog.index.inferred_type == "string" and exog.name not in encoder.columns
        exog = pd.DataFrame([exog]).infer_objects() if is_row else exog.to_frame()
    elif isinstance(exog, list) and exog and isinstance(exog[0], dict):
        exog = pd.DataFrame(exog)
    return (encoder if transform else ArrayEncoder("", encoder.names, False)).encode_rows(exog)


def predict_new_rows(estimate: Estimate, exog: Any, transform: bool) -> pd.Series:
    rows = encode_new_rows(estimate.encoder, exog, transform)
    return pd.Series(predict_encoded_rows(estimate, rows), rows.table.index.copy())


def predict_encoded_rows(estimate: Estimate, rows: EncodedRows) -> Array:
    predictions = sum_effects(estimate.effects, rows.table, rows.complete)
    predictions[rows.complete] += multiply_blockwise(rows.matrix, estimate.fit.params)
    predictions[find_nonestimable_rows(estimate, rows)] = np.nan
    return predictions


def predict_with_intervals(
    estimate: Estimate, exog: Any, transform: bool, weights: Any
) -> PredictionResults:
    codes = None
    if exog is None:
        fitted = get_memory_rows(estimate.design.rows)
        compute_fitted_residuals(estimate)  # Raises if the caller has edited the rows.
        is_complete = np.ones(len(fitted.index), bool)
        rows = EncodedRows(fitted.sample.exog, is_complete, Table({}, fitted.index))
        codes = list(fitted.raw_sample.absorbed_codes)
        weights = fitted.sample.weights if weights is None else weights
    else:
        rows, source = encode_new_rows(estimate.encoder, exog, transform), estimate.design.rows
        if estimate.effects and isinstance(source, MemoryRows) and source.table is None:
            # A loaded fit absorbs its rows again, which the caller may have edited before saving.
            compute_fitted_residuals(estimate)
    if isinstance(rows.matrix, np.ndarray):
        # Intervals are computed later, by when the caller may have edited the array.
        rows = replace(rows, matrix=rows.matrix.copy())
    if not np.ndim(weights) and not isinstance(weights, str):
        weights = np.full(len(rows.table), 1.0 if weights is None else weights)
    with np.errstate(divide="ignore"):
        noise_variances = estimate.scale / read_weights(rows.table, weights)

    prepared = prepare_rows(estimate, rows, codes)
    means, standard_errors = np.full((2, len(rows.table)), np.nan)
    for indices, method in infer_blocks(estimate, prepared):
        means[indices], standard_errors[indices] = method.estimates, method.standard_errors
    labels = rows.table.index.copy()
    return PredictionResults(means, standard_errors, labels, estimate, prepared, noise_variances)
