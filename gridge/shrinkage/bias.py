"""What the learnt prior expects of a fit's bias."""

from dataclasses import dataclass

import numpy as np

from gridge.numerics.arrays import Array
from gridge.shrinkage.fit import ShrinkageFit

# A learnt prior can come arbitrarily near a point mass, although no sample can tell a theta of 0
# from one of 0.3.
MIN_THETA_VARIANCE = 0.1


@dataclass(frozen=True)
class Bias:
    """The bias of the r shrunk canonical coordinates, given the data. The default is none."""

    means: Array | float = 0.0
    variances: Array | float = 0.0
    unspanned_variance: float = 0.0  # for each direction of u that the data do not span


def estimate_bias(fit: ShrinkageFit) -> Bias:
    """A component's bias is its true value times its estimate's mean slope less 1."""
    if fit.is_least_squares:
        return Bias()
    components, shrinkage = fit.components, fit.shrinkage
    removed = np.maximum(1 - np.maximum(shrinkage.slope, shrinkage.shrinkage_factors), 0.0)
    mixture, coordinates = components.mixture, fit.form.coordinates[fit.form.free_rank :]
    variances = mixture.gamma + mixture.gamma_variance * components.theta**2
    return Bias(
        -removed * mixture.gamma * coordinates,
        removed**2 * np.maximum(variances, MIN_THETA_VARIANCE) * components.noise_variances,
        np.inf if fit.likelihood.spans_all_slopes else fit.learnt_unspanned_variance,
    )
