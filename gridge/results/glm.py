"""The results of logit, probit and Poisson models."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from gridge.data.offsets import Offsets
from gridge.design.rows import DesignRows
from gridge.estimation.glm.estimate import GLMEstimate
from gridge.exceptions import GRidgeError
from gridge.report.comparison import Comparison
from gridge.report.glm_summary import build_glm_summary, compare_with_maximum
from gridge.report.tables import Report
from gridge.results.glm_prediction import (
    GLMPredictionResults,
    predict_glm,
    predict_glm_with_intervals,
)
from gridge.results.margins import MarginalEffects, compute_marginal_effects
from gridge.results.shrinkage import ShrinkageResults


class GRidgeGLMResults(ShrinkageResults):
    """A fitted :class:`GRidgeGLM`.

    Coefficients, tests, components and the prior are as in :class:`GRidgeResults`, for the
    weighted least-squares problem that matches the log-likelihood at the shrunk fit.
    """

    _estimate: GLMEstimate
    converged = True  # A fit that does not converge raises an error.

    @property
    def family(self) -> Any:
        """The statsmodels family."""
        return self.model.family

    @property
    def iteration_count(self) -> int:
        """The number of weighted least-squares steps."""
        return self._estimate.iteration_count

    @property
    def scale(self) -> float:
        """The dispersion: 1, the value given, or Pearson's estimate."""
        return self._estimate.scale

    @property
    def separating_terms(self) -> list[str]:
        """The terms that predict outcomes perfectly, so that maximum likelihood is infinite."""
        separation = self._estimate.maximum.separation
        return list(separation.terms) if separation else []

    def remove_data(self) -> None:
        """Discard the rows, after computing maximum likelihood from them."""
        self._estimate.deferred_maximum.resolve()
        super().remove_data()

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
        """As :meth:`GRidgeResults.summary`, with maximum likelihood in place of least squares."""
        estimate = self._estimate.replace_names(yname, xname)
        return build_glm_summary(estimate, title, alpha, max_rows, slim)

    def compare_ols(self) -> Comparison:
        """:meth:`compare_ml` under the linear model's labels: ``ols`` in place of ``ml``."""
        return compare_with_maximum(self._estimate)

    def compare_ml(self) -> Comparison:
        """Coefficients and deviance beside maximum likelihood's; NaN where that is infinite."""
        frames = vars(self.compare_ols()).values()
        return Comparison(*(f.rename(columns=lambda c: c.replace("ols", "ml")) for f in frames))

    # The quality of the fit

    @property
    def deviance(self) -> float:
        """At the shrunk coefficients."""
        return self._estimate.deviance

    @property
    def null_deviance(self) -> float:
        """Of a constant, with any offset and exposure."""
        return self._estimate.problem.outcomes.null_deviance

    @property
    def llf(self) -> float:
        """The log-likelihood at the shrunk coefficients, with a dispersion of 1."""
        return self._estimate.problem.outcomes.compute_llf(self.deviance)

    @property
    def llnull(self) -> float:
        """The log-likelihood behind ``null_deviance``."""
        return self._estimate.problem.outcomes.compute_llf(self.null_deviance)

    @property
    def aic(self) -> float:
        """Akaike's criterion, with ``df_effective`` as the number of parameters."""
        return 2 * (self.df_effective - self.llf)

    @property
    def bic(self) -> float:
        """Schwarz's criterion from ``llf``, with ``df_effective`` as the number of parameters."""
        return float(np.log(self.nobs) * self.df_effective - 2 * self.llf)

    bic_llf = bic

    @property
    def prsquared(self) -> float:
        """McFadden's pseudo R^2."""
        return 1 - self.llf / self.llnull

    def pseudo_rsquared(self, kind: str = "cs") -> float:
        """Cox and Snell's (``"cs"``) or McFadden's (``"mcf"``), as in statsmodels."""
        if str(kind).lower().startswith("mcf"):
            return self.prsquared
        if not str(kind).lower().startswith(("cs", "cox", "lr")):
            raise GRidgeError(f"kind must be 'cs' or 'mcf', not {kind!r}.")
        return float(-np.expm1((self.deviance - self.null_deviance) / self.nobs))

    # Prediction

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted means of the rows used."""
        return self.predict()

    mu = fittedvalues

    @property
    def resid_response(self) -> pd.Series:
        """The outcomes minus ``fittedvalues``."""
        return self.model.endog - self.fittedvalues

    @property
    def resid_pearson(self) -> pd.Series:
        """``resid_response`` over its standard deviation under the family."""
        variances = self.family.variance(self.fittedvalues.to_numpy()) / self.model.weights
        return self.resid_response / np.sqrt(np.maximum(variances, np.finfo(float).tiny))

    @property
    def resid_deviance(self) -> pd.Series:
        """The signed root of each row's part of ``deviance``."""
        family, endog = self._estimate.problem.family, self.model.endog
        kernel = family.differentiate(endog, self.predict(which="linear").to_numpy()).kernel
        squares = 2 * self.model.weights * (family.compute_saturated_kernel(endog) - kernel)
        return np.sign(self.resid_response) * np.sqrt(np.maximum(squares, 0))

    @property
    def pearson_chi2(self) -> float:
        """The sum of squares of ``resid_pearson``."""
        return float(np.sum(self.resid_pearson**2))

    def predict(
        self,
        exog: Any = None,
        transform: bool = True,
        *,
        offset: Any = None,
        exposure: Any = None,
        which: Literal["mean", "linear"] = "mean",
    ) -> pd.Series:
        """The mean, or with ``which="linear"`` the linear predictor. Incomplete rows give NaN.

        An ``offset`` or ``exposure`` that the model got by name is read from ``exog``. One that
        it got as values must be passed again, as values or as one number.
        """
        return predict_glm(self._estimate, exog, transform, Offsets(offset, exposure), which)

    def get_prediction(
        self,
        exog: Any = None,
        transform: bool = True,
        *,
        offset: Any = None,
        exposure: Any = None,
        which: Literal["mean", "linear"] = "mean",
        row_labels: Any = None,
    ) -> GLMPredictionResults:
        """As :meth:`predict`, with standard errors and intervals."""
        offsets = Offsets(offset, exposure)
        return predict_glm_with_intervals(
            self._estimate, exog, transform, offsets, which, row_labels
        )

    def get_margeff(
        self,
        at: str = "overall",
        method: str = "dydx",
        atexog: Any = None,
        dummy: bool = False,
        count: bool = False,
    ) -> MarginalEffects:
        """As :meth:`GRidgeResults.get_margeff`, for the mean at each row's offset and exposure."""
        estimate, absorption = self._estimate, None
        if estimate.effects:
            rows = estimate.replace_with_working_rows().design.rows
            absorption = rows.absorption if isinstance(rows, DesignRows) else None
        link, has_offsets = self.family.link, bool(estimate.problem.offset_columns)
        return compute_marginal_effects(
            estimate, at, method, atexog, dummy, count, link, has_offsets, absorption
        )
