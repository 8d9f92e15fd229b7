"""The shrunk fit beside least squares."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridge.estimation.estimate import Estimate
from gridge.report.frame_group import FrameGroup


@dataclass(frozen=True, repr=False)
class Comparison(FrameGroup):
    """What ``compare_ols`` returns.

    Attributes
    ----------
    coefficients : DataFrame
        ``coef``, ``std_err``, ``ols_coef``, ``ols_std_err`` and ``sign_change``. Least squares
        has NaN for a coefficient that it cannot identify.
    fit : DataFrame
        R^2, effective parameters and the standardised slopes' length, for ``gridge`` and ``ols``.
    """

    coefficients: pd.DataFrame
    fit: pd.DataFrame


def compare_with_ols(estimate: Estimate) -> Comparison:
    fit, likelihood = estimate.fit, estimate.likelihood
    coefficients = {
        "coef": fit.params,
        "std_err": estimate.coefficients.standard_errors,
        "ols_coef": estimate.baseline.ols_estimates,
        "ols_std_err": estimate.baseline.ols_standard_errors,
        "sign_change": np.sign(fit.params) * np.sign(estimate.baseline.ols_estimates) < 0,
    }
    overall = {
        "gridge": [
            fit.rsquared,
            fit.df_effective,
            np.linalg.norm(fit.slopes),
        ],
        "ols": [
            1 - likelihood.residual_ss / likelihood.total_ss,
            likelihood.rank,
            np.linalg.norm(likelihood.alpha),
        ],
    }
    return Comparison(
        pd.DataFrame(coefficients, estimate.index.copy(), copy=True),
        pd.DataFrame(overall, ["rsquared", "df_effective", "slope_norm"]),
    )
