"""The default rule."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from gridge.numerics.arrays import Array
from gridge.numerics.sample import RowSource
from gridge.shrinkage.components import ComponentEstimates
from gridge.shrinkage.risk import ExplicitCurve, compute_root_factors
from gridge.shrinkage.rules.base import BaseRule, Shrinkage, compute_kappa
from gridge.shrinkage.rules.explicit import check_tau
from gridge.shrinkage.sensitivity import compute_mean_slopes, compute_ramp_variances

# At most this chance that some component of pure noise exceeds the threshold in one direction.
FAMILYWISE_ERROR_RATE = 0.01
# From this share of the threshold, gamma rises to meet the root.
RAMP_START = 0.85
# Student's distribution is the normal one to 12 digits here, and scipy's quantile stays finite.
MAX_DF = 1e12


def compute_ramped_factors(gamma: Array, size: Array, threshold: float) -> Array:
    """Eq. 16 at abs(theta) = ``size``, with gamma rising to meet the root at the threshold."""
    ramp = np.clip((size / threshold - RAMP_START) / (1 - RAMP_START), 0, 1)
    ramped = gamma + ramp * (compute_root_factors(threshold) - gamma)
    return np.where(size < threshold, ramped, compute_root_factors(size))


@dataclass(frozen=True)
class Adaptive(BaseRule):
    """Eq. 16 with each component's gamma learnt from the data.

    Below the threshold, gamma_i is the Bayes factor under a normal prior whose size and
    shape are averaged over their marginal likelihood. At or above it the explicit root
    applies, which bounds the damage when that prior is wrong. Over the last 15% before the
    threshold gamma_i moves linearly to the root, so the estimates never jump.

    Parameters
    ----------
    tau : float
        The least threshold. Few residual degrees of freedom raise it, and none remove it.
    """

    tau: float = 4.5

    def __post_init__(self) -> None:
        check_tau(self.tau)

    def compute_threshold(self, count: int, df: float) -> float:
        """For ``count`` components whose thetas are Student's with ``df``."""
        if not df:
            return np.inf
        # Below 3 df theta has no finite variance, and a false positive costs far more.
        tail_probability = FAMILYWISE_ERROR_RATE * min(df / 3, 1) ** 3 / max(count, 1)
        return float(max(self.tau, -stdtrit(min(df, MAX_DF), tail_probability)))

    def shrink(self, components: ComponentEstimates, rows: RowSource) -> Shrinkage:
        prior, size = components.mixture, np.abs(components.theta)
        threshold = self.compute_threshold(len(size), components.df_theta)
        shrinkage_factors = compute_ramped_factors(prior.gamma, size, threshold)
        slopes = compute_mean_slopes(components, shrinkage_factors)
        variances = slopes**2
        if threshold < np.inf:
            increments = compute_root_factors(threshold) - prior.gamma
            variances += compute_ramp_variances(size, RAMP_START * threshold, threshold, increments)
        return Shrinkage(
            name=repr(self),
            curve=ExplicitCurve(float(threshold), prior.gamma),
            shrinkage_factors=shrinkage_factors,
            kappa=compute_kappa(shrinkage_factors, components.form.eigenvalues),
            threshold=float(threshold),
            variance=variances,
            slope=slopes,
        )
