"""Sums of squares, the likelihood and scaled residuals of the linear model."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS, WLS

from gridge.exceptions import GRidgeError, UnavailableError
from gridge.numerics.arrays import Array
from gridge.numerics.sample import Sample
from gridge.results.prediction import compute_fitted_residuals
from gridge.results.shrinkage import ShrinkageResults
from gridge.validation import check_choice
lazy from gridge.results.influence import ShrunkInfluence


def _sum_log_weights(sample: Sample) -> float:
    return 0.0 if sample.weights is None else float(np.log(sample.weights).sum())


class LinearStatistics(ShrinkageResults):
    """statsmodels' names for the quality of a fit. With ``Ridge(0)`` they have its values."""

    resid: Any

    @property
    def ssr(self) -> float:
        """The weighted sum of squares of the shrunk fit's residuals."""
        return self._estimate.fit.residual_ss * self._estimate.likelihood.mean_weight

    @property
    def mse_resid(self) -> float:
        """The unbiased estimate of sigma^2: least squares' RSS/df_resid, not ``ssr``/df_resid."""
        likelihood = self._estimate.likelihood
        if not likelihood.df_resid:
            raise UnavailableError(
                "mse_resid needs residual degrees of freedom, and there are none. "
                "Use scale for sigma^2, and get_prediction() for intervals."
            )
        return likelihood.residual_ss * likelihood.mean_weight / likelihood.df_resid

    @property
    def centered_tss(self) -> float:
        """The response's weighted sum of squares about its mean."""
        if self.k_constant:
            return self._estimate.likelihood.total_ss * self._estimate.likelihood.mean_weight
        endog, weights = self.model.endog, self.model.weights
        return float(weights @ (endog - np.average(endog, weights=weights)) ** 2)

    @property
    def uncentered_tss(self) -> float:
        """The response's weighted sum of squares about zero."""
        return float(self.model.weights @ self.model.endog**2)

    @property
    def mse_total(self) -> float:
        """The total sum of squares behind ``rsquared``, over its degrees of freedom."""
        likelihood = self._estimate.likelihood
        return likelihood.total_ss * likelihood.mean_weight / (self.nobs - self.k_constant)

    @property
    def llf(self) -> float:
        """The normal log-likelihood at the shrunk coefficients, with sigma^2 = ``ssr``/n."""
        design, nobs = self._estimate.design, self.nobs
        if not self.ssr or self.df_effective >= nobs:
            raise UnavailableError(
                "The fit is exact, so its likelihood is unbounded. Compare fits out of sample."
            )
        try:
            log_weight = sum(design.rows.map(_sum_log_weights)) if design.is_weighted else 0.0
        except GRidgeError as error:
            raise UnavailableError(f"llf, aic and bic depend on the weights. {error}") from None
        return float(log_weight - nobs * (np.log(2 * np.pi * self.ssr / nobs) + 1)) / 2

    @property
    def aic(self) -> float:
        """Akaike's criterion, with ``df_effective`` as the number of parameters."""
        return self.info_criteria("aic")

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with ``df_effective`` as the number of parameters."""
        return self.info_criteria("bic")

    def info_criteria(self, crit: str, dk_params: float = 0) -> float:
        """``"aic"``, ``"bic"``, ``"aicc"`` or ``"hqic"``, for ``df_effective + dk_params``."""
        from statsmodels.tools import eval_measures

        check_choice("crit", str(crit).lower(), ("aic", "bic", "aicc", "hqic"))
        count = self.df_effective + dk_params
        if crit.lower() == "aicc" and count >= self.nobs - 1:
            return np.inf
        return float(getattr(eval_measures, crit.lower())(self.llf, self.nobs, count))

    @property
    def wresid(self) -> pd.Series:
        """``resid`` times the square root of the weights."""
        return self.resid * np.sqrt(self.model.weights)

    @property
    def resid_pearson(self) -> Array:
        """``wresid`` over the square root of ``scale``."""
        return self.wresid.to_numpy() / np.sqrt(self.scale)

    def fit_ols(self, **options: Any) -> Any:
        """statsmodels' OLS or WLS results for the same rows; its ``fit`` gets the options."""
        if self._absorbed_names:
            raise GRidgeError(
                "statsmodels' least squares, and its tests and plots, need the fixed effects as "
                "columns. Add C(group) to the formula in place of absorbing it."
            )
        if not self.df_resid:
            raise GRidgeError(
                "Least squares fits every row exactly, so statsmodels' tests and plots have no "
                "residuals to work on. Use fewer columns, or inspect resid."
            )
        try:
            compute_fitted_residuals(self._estimate)  # Raises if the caller has edited the rows.
        except UnavailableError as error:
            # isinstance and getattr, in statsmodels' functions, would discard an AttributeError.
            raise GRidgeError(str(error)) from None
        model, is_weighted = self.model, self._estimate.design.is_weighted
        build_model = partial(WLS, weights=model.weights) if is_weighted else OLS
        endog, exog = model.data.orig_endog, model.data.orig_exog
        return build_model(endog, exog, hasconst=bool(self.k_constant)).fit(**options)

    @cached_property
    def _ols_results(self) -> Any:
        return self.fit_ols()

    def remove_data(self) -> None:
        """Discard the rows. Other results of the same model keep theirs."""
        self.__dict__.pop("_ols_results", None)
        super().remove_data()

    def get_influence(self) -> Any:
        """Leverage, Cook's distance, DFBETAS and the like, with the penalties held fixed."""
        return ShrunkInfluence(self)

    def outlier_test(self, *args: Any, **options: Any) -> pd.DataFrame:
        """statsmodels' exact test of each row's studentised least-squares residual."""
        from statsmodels.stats.outliers_influence import outlier_test

        if self._estimate.design.is_weighted:
            raise GRidgeError("outlier_test cannot use weights. Inspect resid_pearson instead.")
        return outlier_test(self._ols_results, *args, **options)
