"""What the results of a shrunk fit say about the shrinkage."""

from typing import Any

import pandas as pd

from gridge.report.comparison import Comparison, compare_with_ols
from gridge.report.components import build_component_frame, build_eigenvector_frame
from gridge.report.restrictions import RestrictionRecord, assess_restrictions
from gridge.results.plotting import PlottableResults
from gridge.shrinkage.equivalent_prior import (
    compute_prior_covariance,
    compute_prior_mean,
    compute_prior_precision,
)
lazy from gridge.report import plots
lazy from gridge.report.collinearity import Collinearity, diagnose_collinearity


class ShrinkageResults(PlottableResults):
    @property
    def k(self) -> float | None:
        """Ordinary ridge's penalty, given or chosen; None for the other rules."""
        return self._estimate.fit.shrinkage.k

    @property
    def threshold(self) -> float:
        """The abs(theta) from which the root applied; inf if there is no such regime."""
        return self._estimate.fit.shrinkage.threshold

    @property
    def condition_number(self) -> float:
        """Of the penalised columns as they are decomposed; inf if they depend on each other."""
        return self._estimate.likelihood.condition_number

    @property
    def df_effective(self) -> float:
        """The sum of the factors, plus the parameters that are not shrunk."""
        return self._estimate.fit.df_effective

    @property
    def scale(self) -> float:
        """sigma^2: least squares' RSS/df_resid, unless it was given or there are no residuals."""
        return self._estimate.scale

    @property
    def components(self) -> pd.DataFrame:
        """One row for each component, largest eigenvalue first; then any that are left free."""
        return build_component_frame(self._estimate)

    @property
    def eigenvectors(self) -> pd.DataFrame:
        """P, with a row for each column of ``basis``. Each vector's largest entry is positive."""
        return build_eigenvector_frame(self._estimate)

    @property
    def basis(self) -> pd.DataFrame:
        """W, in the data's units: the slopes are ``prior_mean`` + W P alpha."""
        names, scales = self._estimate.penalized_names, self._estimate.likelihood.scales
        return pd.DataFrame(self._estimate.fit.form.build_basis() / scales[:, None], names, names)

    @property
    def prior_mean(self) -> pd.Series:
        """The slopes that the fit is shrunk toward: zeros, unless ``shrink_toward`` moves them."""
        return pd.Series(compute_prior_mean(self._estimate.fit), self._estimate.penalized_names)

    @property
    def relative_mse(self) -> float:
        """The components' summed MSE over least squares', if each theta equals its estimate."""
        return self._estimate.fit.compute_total_risks()[0]

    @property
    def weighted_mse(self) -> float:
        """The same ratio, averaged over the normal prior that is learnt from these data."""
        return self._estimate.fit.compute_total_risks()[1]

    @property
    def worst_mse(self) -> float:
        """The same ratio, with every theta at its least favourable value."""
        return self._estimate.fit.compute_total_risks()[2]

    @property
    def prior_cov(self) -> pd.DataFrame:
        """Sigma = sigma^2 W (P K P')^-1 W', in the data's units; inf along a flat prior."""
        names = self._estimate.penalized_names
        return pd.DataFrame(compute_prior_covariance(self._estimate.fit), names, names)

    @property
    def prior_precision(self) -> pd.DataFrame:
        """The inverse of ``prior_cov``. It stays finite where the prior is flat."""
        names = self._estimate.penalized_names
        return pd.DataFrame(compute_prior_precision(self._estimate.fit), names, names)

    @property
    def restrictions(self) -> pd.DataFrame:
        """Each restriction's unshrunk test, its deviations, and the fraction that the fit moved."""
        records = assess_restrictions(self._estimate)
        return pd.DataFrame(records, columns=RestrictionRecord._fields).set_index("restriction")

    def compare_ols(self) -> Comparison:
        """Coefficients, standard errors, sign changes and fit beside least squares'."""
        return compare_with_ols(self._estimate)

    def collinearity(self) -> Collinearity:
        """VIFs before and after shrinkage, condition indices and variance proportions."""
        return diagnose_collinearity(self._estimate)

    def plot_components(self, ax: Any = None) -> Any:
        """Plot each component's factor against its theta, on the rule's curve."""
        return plots.plot_components(self._estimate, ax)
