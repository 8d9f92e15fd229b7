"""The results of the instrumental-variables model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gridge.design.instruments import join_regressors
from gridge.estimation.iv.estimate import IVEstimate
from gridge.exceptions import GRidgeError, format_names
from gridge.report.iv_frames import (
    EstimatorComparison,
    FirstStage,
    build_first_stage,
    build_robust_set_frame,
    compare_estimators,
)
from gridge.report.iv_summary import build_iv_summary
from gridge.report.tables import Report
from gridge.results.equation import LinearEquationResults


@dataclass(frozen=True)
class AndersonRubinTest:
    """What ``anderson_rubin_test`` returns: a standardised ``statistic`` and its ``pvalue``."""

    statistic: float
    pvalue: float


class GRidgeIVResults(LinearEquationResults):
    """A fitted instrumental-variables model. ``params`` lists exog, then endog.

    ``bse``, ``conf_int`` and the tests are Wald's, valid with many instruments. If ``is_weak``,
    use :meth:`anderson_rubin_set` instead.
    """

    _estimate: IVEstimate

    # Identification

    @property
    def first_stage(self) -> FirstStage:
        """The diagnostics, shrunk slopes and canonical components of each first stage."""
        return build_first_stage(self._estimate)

    @property
    def first_stage_strength(self) -> float:
        """A jackknife first-stage statistic: near 0 if the instruments are irrelevant."""
        return self._estimate.anderson_rubin.strength

    @property
    def is_weak(self) -> bool:
        """Whether ``first_stage_strength`` is too low for the Wald tests and intervals."""
        return self._estimate.is_weak

    def anderson_rubin_set(self, alpha: float = 0.05) -> pd.DataFrame:
        """Confidence sets for the endogenous coefficients that hold under weak instruments.

        Each row is an interval, from ``lower`` to ``upper``, and may be unbounded. A coefficient
        has several rows if its set is a union, and none if every value is rejected.
        """
        return build_robust_set_frame(self._estimate, alpha)

    def anderson_rubin_test(self, values: Any = 0.0) -> AndersonRubinTest:
        """Test that the endogenous coefficients equal ``values``: a number, a list or a dict."""
        estimate, names = self._estimate, self._estimate.problem.endogenous_names
        if isinstance(values, Mapping | pd.Series):
            values = [values[name] for name in names] if set(values.keys()) == set(names) else []
        values = np.asarray(values)
        if not (
            values.shape in ((), (len(names),))
            and values.dtype.kind in "fiu"
            and np.isfinite(values).all()
        ):
            raise GRidgeError(
                f"values must hold a finite number for each of {format_names(names)}."
            )
        statistic = estimate.compute_robust_statistic(values)
        return AndersonRubinTest(statistic, estimate.anderson_rubin.compute_pvalue(statistic))

    def compare_estimators(self) -> EstimatorComparison:
        """The coefficients and standard errors beside those of OLS, 2SLS and LIML."""
        return compare_estimators(self._estimate)

    def summary(
        self,
        yname: str | None = None,
        xname: list[str] | None = None,
        title: str | None = None,
        alpha: float = 0.05,
        slim: bool = False,
        *,
        max_rows: int | None = 40,
    ) -> Report:
        """The report, as :meth:`GRidgeResults.summary`. ``slim`` omits the canonical tables."""
        estimate = self._estimate.replace_names(yname, xname)
        return build_iv_summary(estimate, title, alpha, max_rows, slim)

    # The fit

    @property
    def inference(self) -> str:
        """``"wald"``: the tests and intervals are asymptotic."""
        return "wald"

    @property
    def rsquared(self) -> float:
        """Of the structural equation, absorbed effects included. It can be negative."""
        return self._estimate.fit.rsquared

    @property
    def rsquared_adj(self) -> float:
        """``rsquared``, adjusted for the number of coefficients and absorbed effects."""
        return 1 - (1 - self.rsquared) * (self.nobs - self.k_constant) / float(self.df_resid)

    @property
    def scale(self) -> float:
        """The variance of the structural error: the residuals' sum of squares over ``df_resid``."""
        return self._estimate.scale

    mse_resid = scale

    def predict(  # type: ignore[override]
        self, exog: Any = None, endog: Any = None, *, data: Any = None, transform: bool = True
    ) -> pd.Series:
        """Evaluate the structural equation, which needs no instruments.

        Pass all regressors in one table, as ``exog`` or ``data``; or, as in linearmodels, the
        columns of ``exog`` and ``endog`` separately.
        """
        if data is not None and (exog is not None or endog is not None):
            raise GRidgeError("Pass either data, or exog and endog.")
        if endog is not None:
            exog = join_regressors(exog, endog)
            transform = transform and isinstance(exog, pd.DataFrame)
        return super().predict(exog if data is None else data, transform)

    # linearmodels' names

    @property
    def std_errors(self) -> pd.Series:
        """The same as ``bse``."""
        return self.bse

    @property
    def tstats(self) -> pd.Series:
        """The same as ``tvalues``."""
        return self.tvalues

    @property
    def cov(self) -> pd.DataFrame:
        """The same as ``cov_params()``."""
        return self.cov_params()

    resids = LinearEquationResults.resid

    def __deepcopy__(self, memo: Any) -> Self:
        # The model holds its own copy of array arguments, and all else is immutable.
        return type(self)(self.model, replace(self._estimate))
