"""The results of the linear model."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gridge.estimation.covariance_options import infer_least_squares, read_covariance_options
from gridge.exceptions import GRidgeError, UnavailableError
from gridge.report.summary import build_summary
from gridge.report.tables import Report
from gridge.results.base import GRidgeResultsWrapper
from gridge.results.equation import LinearEquationResults
from gridge.results.fit_statistics import LinearStatistics
lazy from gridge.report import plots
lazy from gridge.report.path import compute_ridge_path


def _build_robust_se_property(cov_type: str) -> property:
    return property(
        lambda results: results.get_robustcov_results(cov_type).bse,
        doc=f'``bse`` under ``cov_type="{cov_type}"``.',
    )


class GRidgeResults(LinearEquationResults, LinearStatistics):
    """A fitted generalized ridge regression.

    ``bse`` and ``cov_params`` are the root mean squared errors and their matrix, bias included;
    ``sampling_se`` is the spread alone. By default, intervals hold the estimate and cover every
    true value. With ``inference="exact"`` tests and intervals are least squares', and with
    ``"posterior"`` they and ``bse`` come from the posterior.
    """

    @property
    def rsquared(self) -> float:
        """Of the shrunk fit, absorbed effects included; uncentred if there is no constant."""
        return self._estimate.fit.rsquared

    @property
    def rsquared_adj(self) -> float:
        """``rsquared``, adjusted for ``df_effective``."""
        df = self.nobs - self.df_effective
        if df <= 0:
            raise UnavailableError("rsquared_adj needs more rows than effective parameters.")
        return 1 - (1 - self.rsquared) * (self.nobs - self._estimate.likelihood.has_constant) / df

    def get_robustcov_results(
        self, cov_type: str = "HC1", use_t: bool | None = None, **cov_kwds: Any
    ) -> GRidgeResultsWrapper:
        """The same ``params`` under another ``cov_type``, as ``fit`` would give them."""
        estimate, components = self._estimate, self._estimate.fit.components
        options = read_covariance_options(cov_type, cov_kwds, use_t)
        least_squares = infer_least_squares(estimate.design, estimate.likelihood, options)
        variances = components.sigma**2 * components.form.eigenvalues
        if components.df != self.df_resid or not np.allclose(variances / components.scale, 1):
            raise GRidgeError(
                "This fit's shrinkage depends on scale= or on its robust covariance. "
                f"Call fit(cov_type={cov_type!r}) again."
            )
        estimate = replace(
            estimate, least_squares=least_squares, cov_type=options.cov_type, stored_bias=None
        )
        return GRidgeResultsWrapper(type(self)(self.model, estimate))

    HC0_se, HC1_se, HC2_se, HC3_se = map(_build_robust_se_property, ("HC0", "HC1", "HC2", "HC3"))

    def path(
        self,
        k: ArrayLike | None = None,
        *,
        loss: Literal["slopes", "fitted"] = "slopes",
        truth: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """Ordinary ridge over a range of k.

        Parameters
        ----------
        k : array_like, optional
            By default 100 values, from no shrinkage to all.
        loss : {"slopes", "fitted"}
            Whose error to split: the standardised slopes', summed, or the fitted values', per row.
        truth : array_like, optional
            The true coefficients, for the bias. By default the default rule's estimate.

        Returns
        -------
        DataFrame
            Indexed by k, with the columns ``df_effective``, ``gcv``, ``variance``,
            ``squared_bias`` and ``mse``, and the coefficients under ``params``.
        """
        return compute_ridge_path(self._estimate, k, loss, truth)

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
        """The report, as a statsmodels ``Summary``: text, HTML, LaTeX or CSV.

        ``yname`` and ``xname`` replace the names. A table with more than ``max_rows`` rows is
        abridged; None shows everything. ``slim`` leaves out the components and the prior.
        """
        estimate = self._estimate.replace_names(yname, xname)
        return build_summary(estimate, title, alpha, max_rows, slim)

    # Plots

    def plot_trace(self, ax: Any = None, *, k: ArrayLike | None = None) -> Any:
        """Plot the ridge trace: the standardised slopes along :meth:`path`."""
        return plots.plot_trace(self._estimate, self.path(k), ax)

    def plot_tradeoff(self, ax: Any = None, **options: Any) -> Any:
        """Plot squared bias, variance and MSE along :meth:`path`, which gets the options."""
        return plots.plot_tradeoff(self.path(**options), options.get("loss", "slopes"), ax)
