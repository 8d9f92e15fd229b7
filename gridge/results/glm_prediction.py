"""A GLM's predictions, on the scale of the mean or of the linear predictor."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gridge.data.offsets import Offsets
from gridge.data.table import Table
from gridge.design.rows import get_memory_rows
from gridge.estimation.glm.estimate import GLMEstimate
from gridge.estimation.glm.outcomes import get_offsets
from gridge.estimation.glm.predictor import Predictor
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.families import Family
from gridge.results.prediction import (
    PredictionResults,
    encode_new_rows,
    predict_encoded_rows,
    predict_with_intervals,
)
from gridge.validation import check_choice

SCALES = ("mean", "linear")


@dataclass(frozen=True)
class GLMPredictionResults:
    """What a GLM's ``get_prediction`` returns.

    Attributes
    ----------
    predicted_mean, predicted : ndarray
        The same as ``predict``.
    se_mean, se : ndarray
        Its standard error, in the sense of ``bse``; for the mean, by the delta method.
    row_labels : Index
    """

    row_labels: pd.Index
    _linear: PredictionResults  # without the offsets
    _offsets: Array
    _family: Family | None  # None on the linear predictor's scale

    def _convert_to_scale(self, values: Array) -> Array:
        eta = (values.T + self._offsets).T
        return self._family.compute_mean(eta) if self._family else eta

    @property
    def predicted_mean(self) -> Array:
        return self._convert_to_scale(self._linear.predicted_mean)

    @property
    def se_mean(self) -> Array:
        eta = self._linear.predicted_mean + self._offsets
        slopes = self._family.compute_mean_slope(eta) if self._family else 1 + 0 * eta
        return self._linear.se_mean * slopes

    predicted, se = predicted_mean, se_mean

    @property
    def var_pred_mean(self) -> Array:
        """The square of ``se_mean``."""
        return self.se_mean**2

    def conf_int(self, alpha: float = 0.05) -> Array:
        """The linear predictor's limits, transformed, so that they stay in the family's range."""
        return self._convert_to_scale(self._linear.conf_int(alpha=alpha))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """The prediction, its standard error and its interval, under statsmodels' names."""
        names = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        names = names if self._family else ["predicted", "se", "ci_lower", "ci_upper"]
        values = np.column_stack([self.predicted_mean, self.se_mean, self.conf_int(alpha)])
        return pd.DataFrame(values, self.row_labels, names)


def predict_glm(
    estimate: GLMEstimate, exog: Any, transform: bool, offsets: Offsets, which: str
) -> pd.Series:
    check_choice("which", which, SCALES)
    if exog is None:
        rows, table = get_memory_rows(estimate.design.rows), None
        effects = tuple(effects.values for effects in estimate.effects)
        eta, index = Predictor(estimate.fit.params, effects).evaluate(rows.raw_sample), rows.index
    else:
        new = encode_new_rows(estimate.encoder, exog, transform)
        table, index = new.table, new.table.index
        eta = predict_encoded_rows(estimate, new)
    eta += _read_offsets(estimate, table, offsets)
    values = estimate.problem.family.compute_mean(eta) if which == "mean" else eta
    return pd.Series(values, index.copy())


def predict_glm_with_intervals(
    estimate: GLMEstimate, exog: Any, transform: bool, offsets: Offsets, which: str, labels: Any
) -> GLMPredictionResults:
    check_choice("which", which, SCALES)
    linear = predict_with_intervals(estimate.replace_with_working_rows(), exog, transform, None)
    table = None if exog is None else encode_new_rows(estimate.encoder, exog, transform).table
    return GLMPredictionResults(
        linear.row_labels if labels is None else pd.Index(labels),
        linear,
        np.array(_read_offsets(estimate, table, offsets)),
        estimate.problem.family if which == "mean" else None,
    )


def _read_offsets(estimate: GLMEstimate, table: Table | None, given: Offsets) -> Array | float:
    """For new rows, or with no ``table`` for the fitted ones."""
    if given.exposure is not None and estimate.problem.family.link != "Log":
        raise GRidgeError("exposure needs the Poisson family. Leave it out.")
    arguments = {name: values for name, values in vars(given).items() if values is not None}
    if table is None:
        rows = get_memory_rows(estimate.design.rows)
        if not arguments:
            return get_offsets(rows.sample)
        table = Table({}, rows.index)
    for argument, column in estimate.problem.offset_columns.items():
        if argument not in arguments and (column is None or column not in table.names):
            raise GRidgeError(
                f"The model was fitted with {argument}={repr(column) if column else '...'}, so "
                f"predictions need it too. Pass {argument}= for these rows, or "
                f"{argument}={int(argument == 'exposure')} to predict without it."
            )
        arguments.setdefault(argument, column)
    values = Offsets(**arguments).read(table)
    return 0.0 if values is None else values
