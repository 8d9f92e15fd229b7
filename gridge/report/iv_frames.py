"""The first stage and the rival estimators of an instrumental-variables fit, as labelled frames."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gridge.estimation.estimate import Estimate
from gridge.estimation.iv.estimate import IVEstimate
from gridge.report.components import build_component_frame
from gridge.report.frame_group import FrameGroup


@dataclass(frozen=True, repr=False)
class FirstStage(FrameGroup):
    """What ``first_stage`` returns.

    Attributes
    ----------
    diagnostics : DataFrame
        For each endogenous regressor: least squares' partial R-squared and classical F, and the
        effective number of instruments, which is the sum of the shrinkage factors.
    params : DataFrame
        The instruments' shrunk slopes, with a column for each endogenous regressor.
    components : DataFrame
        The canonical table, indexed by endogenous regressor and component.
    """

    diagnostics: pd.DataFrame
    params: pd.DataFrame
    components: pd.DataFrame


@dataclass(frozen=True, repr=False)
class EstimatorComparison(FrameGroup):
    """What ``compare_estimators`` returns: the columns GRidgeIV, OLS, 2SLS and LIML.

    Attributes
    ----------
    params : DataFrame
        All coefficients.
    bse : DataFrame
        The standard errors of the endogenous regressors' coefficients.
    """

    params: pd.DataFrame
    bse: pd.DataFrame


def get_endogenous_index(estimate: IVEstimate) -> pd.Index:
    return estimate.index[-estimate.problem.endogenous_count :].copy()


def compute_first_stage_diagnostics(estimate: IVEstimate) -> pd.DataFrame:
    columns = ["partial_rsquared", "fvalue", "effective_instruments"]
    rows = list(map(_diagnose_first_stage, estimate.first_stages))
    return pd.DataFrame(rows, get_endogenous_index(estimate), columns)


def _diagnose_first_stage(stage: Estimate) -> list[float]:
    likelihood = stage.likelihood
    explained, rank = float(likelihood.eigenvalues @ likelihood.alpha**2), len(likelihood.alpha)
    return [
        explained / (explained + likelihood.residual_ss),
        explained / rank / stage.least_squares.noise.scale if likelihood.df_resid else np.nan,
        stage.fit.df_effective - (likelihood.rank - rank),
    ]


def build_first_stage(estimate: IVEstimate) -> FirstStage:
    stages, index = estimate.first_stages, get_endogenous_index(estimate)
    slopes = np.column_stack([stage.fit.params[stage.likelihood.penalized] for stage in stages])
    return FirstStage(
        compute_first_stage_diagnostics(estimate),
        pd.DataFrame(slopes, stages[0].penalized_names, index),
        pd.concat(map(build_component_frame, stages), keys=list(index), names=["endogenous"]),
    )


def compare_estimators(estimate: IVEstimate) -> EstimatorComparison:
    index, fits = get_endogenous_index(estimate), estimate.k_class_fits
    errors = estimate.coefficients.standard_errors[-len(index) :]
    return EstimatorComparison(
        pd.DataFrame(
            {"GRidgeIV": estimate.fit.params} | {fit.name: fit.params for fit in fits},
            estimate.index.copy(),
        ),
        pd.DataFrame({"GRidgeIV": errors} | {fit.name: fit.standard_errors for fit in fits}, index),
    )


def build_robust_set_frame(estimate: IVEstimate, alpha: float) -> pd.DataFrame:
    sets = estimate.compute_robust_sets(alpha)
    index = get_endogenous_index(estimate).repeat(list(map(len, sets)))
    return pd.DataFrame(np.vstack(sets), index, ["lower", "upper"])
