"""Each row's influence on a shrunk fit whose penalties are held fixed.

The fit multiplies orthonormal coordinates by shrinkage factors f. A row with coordinates b and
residual e has leverage h = sum(f b^2), and leaving it out moves the fit by -f b e/(1 - h).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from statsmodels.stats.outliers_influence import OLSInfluence

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.projection import (
    LEVERAGE_TOLERANCE,
    ProjectedBlock,
    compute_absorbed_leverage,
    compute_residual_fractions,
    scan_rows,
)
from gridge.numerics.sample import Sample
from gridge.results.adapters import UnlabeledResults
from gridge.results.unavailable import build_unavailable_property


class ShrunkInfluence(OLSInfluence):
    """statsmodels' ``OLSInfluence``, with the shrunk fit's hat matrix and effective parameters.

    Residuals are weighted, and the error variances are least squares'. A row that the fit
    reproduces whatever its response has NaN for all but its leverage.
    """

    det_cov_params_not_obsi = build_unavailable_property(
        "det_cov_params_not_obsi", "Use cov_ratio."
    )

    def __init__(self, results: Any) -> None:
        if results.df_resid < 2:
            raise GRidgeError(
                "Influence measures need 2 residual degrees of freedom, but df_resid is "
                f"{results.df_resid:g}. Use fewer columns, or refit without the rows in question."
            )
        self.results, self._estimate = UnlabeledResults(results), results._estimate
        self.nobs, self.k_vars = results.nobs, results.df_effective
        self.endog, self.scale = results.model.endog, results.mse_resid
        fit = self._estimate.fit
        self._shrinkage_factors = np.append(
            np.ones(fit.form.free_rank), fit.shrinkage.shrinkage_factors
        )
        self._leverage, self._deleted_variances = self._scan_rows(self._measure_rows)
        self.resid = np.where(np.isnan(self._deleted_variances), np.nan, results.wresid)

    def _scan_rows(self, function: Any) -> Array:
        (values,) = scan_rows(self._estimate.design.rows, self._estimate.likelihood, function)
        return values

    def _measure_rows(self, sample: Sample, blocks: Iterator[ProjectedBlock]) -> Array:
        """2 x n: the leverage, and least squares' error variance without the row."""
        form, absorbed = self._estimate.fit.form, compute_absorbed_leverage(sample)
        values = np.empty((2, self.nobs))
        for block in blocks:
            ols_fractions = compute_residual_fractions(block, absorbed)
            removed = form.rotate_loadings(block.basis) ** 2 @ (1 - self._shrinkage_factors)
            fractions = np.maximum(ols_fractions + removed, np.finfo(float).eps)
            decrease = block.residual**2 / np.where(ols_fractions > 0, ols_fractions, np.inf)
            variances = np.maximum(form.likelihood.residual_ss - decrease, 0.0)
            variances /= form.likelihood.df_resid - (ols_fractions > 0)
            variances[fractions <= LEVERAGE_TOLERANCE] = np.nan
            values[:, block.rows] = 1 - fractions, variances * form.likelihood.mean_weight
        return values

    @property
    def hat_matrix_diag(self) -> Array:
        """The leverages. They add up to ``df_effective``."""
        return self._leverage

    @property
    def sigma2_not_obsi(self) -> Array:
        """Least squares' error variance without each row."""
        return self._deleted_variances

    @cached_property
    def dfbeta(self) -> Array:
        """n x k: ``params`` minus the coefficients without each row."""
        form = self._estimate.fit.form
        loadings = (form.coefficient_contrasts.loadings * self._shrinkage_factors).T

        def project_rows(sample: Sample, blocks: Iterator[ProjectedBlock]) -> Array:
            changes = np.empty((self.nobs, loadings.shape[1]))
            for block in blocks:
                changes[block.rows] = form.rotate_loadings(block.basis) @ loadings
            return changes

        changes = self._scan_rows(project_rows)
        changes *= self.resid_press[:, None] / np.sqrt(form.likelihood.mean_weight)
        return changes

    @property
    def params_not_obsi(self) -> Array:
        """n x k: the coefficients without each row."""
        return self.results.params - self.dfbeta

    @cached_property
    def dfbetas(self) -> Array:
        """``dfbeta`` over the posterior standard deviations, at ``sigma2_not_obsi``."""
        form = self._estimate.fit.form
        variances = form.coefficient_contrasts.loadings**2 @ self._shrinkage_factors
        deviations = np.sqrt(
            np.where(variances > 0, variances, np.inf) / form.likelihood.mean_weight
        )
        return self.dfbeta / deviations / np.sqrt(self.sigma2_not_obsi)[:, None]

    @property
    def cov_ratio(self) -> Array:
        """The determinant of the posterior covariance without each row, over that with it."""
        rank = len(self._shrinkage_factors)
        return (self.sigma2_not_obsi / self.scale) ** rank / (1 - self.hat_matrix_diag)
