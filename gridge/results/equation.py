"""What the results of a linear equation offer, whether shrunk or instrumented."""

from dataclasses import replace
from typing import Any

import pandas as pd
from statsmodels.stats.contrast import ContrastResults

from gridge.estimation.effects import compute_within_rsquared
from gridge.exceptions import UnavailableError
from gridge.inference.hypotheses import compute_overall_statistic
from gridge.results.hypothesis_tests import build_joint_result
from gridge.results.plotting import PlottableResults
from gridge.results.prediction import (
    PredictionResults,
    compute_fitted_residuals,
    compute_fitted_values,
    predict_new_rows,
    predict_with_intervals,
)
lazy from gridge.results.margins import MarginalEffects, compute_marginal_effects


class LinearEquationResults(PlottableResults):
    @property
    def rsquared_within(self) -> float:
        """The share that the fit explains of the variation left by absorbed effects; else NaN."""
        return compute_within_rsquared(self._estimate.fit)

    @property
    def fvalue(self) -> float:
        """The F statistic, without shrinkage, of all but the constant and absorbed effects."""
        return float(self._run_overall_test().fvalue)

    @property
    def f_pvalue(self) -> float:
        """The p-value of ``fvalue``."""
        return float(self._run_overall_test().pvalue)

    def _run_overall_test(self) -> ContrastResults:
        least_squares = self._estimate.least_squares
        joint_test = compute_overall_statistic(least_squares)
        if joint_test is None:
            raise UnavailableError(
                "There is no overall F test: the slopes, the residuals or the clusters are too few."
            )
        return build_joint_result(joint_test, use_f=True)

    # Prediction

    @property
    def fittedvalues(self) -> pd.Series:
        """The fit for the rows used, absorbed effects included."""
        return compute_fitted_values(self._estimate)

    @property
    def resid(self) -> pd.Series:
        """The response minus ``fittedvalues``."""
        return compute_fitted_residuals(self._estimate)

    def predict(self, exog: Any = None, transform: bool = True) -> pd.Series:
        """Predict for new data, matching columns by name. Incomplete rows give NaN.

        With ``transform=False``, ``exog`` is a design matrix, not data for the formula.
        """
        return (
            self.fittedvalues if exog is None else predict_new_rows(self._estimate, exog, transform)
        )

    def get_prediction(
        self, exog: Any = None, transform: bool = True, weights: Any = None, row_labels: Any = None
    ) -> PredictionResults:
        """Predictions with standard errors and intervals; ``weights`` are the new rows'."""
        predictions = predict_with_intervals(self._estimate, exog, transform, weights)
        return (
            predictions
            if row_labels is None
            else replace(predictions, row_labels=pd.Index(row_labels))
        )

    def get_margeff(
        self,
        at: str = "overall",
        method: str = "dydx",
        atexog: Any = None,
        dummy: bool = False,
        count: bool = False,
    ) -> MarginalEffects:
        """The effect of each variable, through all the terms that contain it.

        Parameters
        ----------
        at : {"overall", "mean", "median", "zero", "all"}
            Average the rows' effects, evaluate them at one point, or return each row's.
        method : {"dydx", "eyex", "dyex", "eydx"}
            ``ey`` is the change in log(y), and ``ex`` is per unit of log(x).
        atexog : dict or DataFrame, optional
            Values to fix by name, such as ``{"age": 40}``, or other rows to evaluate at.
        dummy : bool
            Change each 0/1 variable from 0 to 1. Categories always change from their reference.
        count : bool
            For each nonnegative integer variable, take half the change from x - 1 to x + 1.
        """
        return compute_marginal_effects(self._estimate, at, method, atexog, dummy, count)
