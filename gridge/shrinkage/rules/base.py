"""What every rule receives and returns, and the class that users extend."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.sample import RowSource
from gridge.shrinkage.components import ComponentEstimates
from gridge.shrinkage.risk import Curve, GeneralCurve


@dataclass(frozen=True)
class Shrinkage:
    """A rule's decision. Arrays have one entry for each component."""

    name: str
    curve: Curve
    shrinkage_factors: Array
    kappa: Array
    threshold: float  # of the root regime; inf if there is none
    variance: Array  # of the estimate, in units of sigma_i^2
    slope: Array  # of the estimate's mean in alpha_i
    k: float | None = None  # the penalty of ordinary ridge, on unspanned directions too
    k_origin: str = ""
    scale: float | None = None  # replaces an error variance that rests on a prior
    least_factors: Array | float = 0.0  # the rule gives no smaller factors, whatever the response


def compute_kappa(shrinkage_factors: Array, eigenvalues: Array) -> Array:
    """Eq. 5 solved for kappa. A factor of 0 gives inf."""
    with np.errstate(divide="ignore", over="ignore"):
        return eigenvalues * (1 - shrinkage_factors) / shrinkage_factors


class BaseRule(ABC):
    """Anything that ``fit`` accepts."""

    @abstractmethod
    def shrink(self, components: ComponentEstimates, rows: RowSource) -> Shrinkage: ...


class Rule(BaseRule):
    """A rule whose factor depends on theta alone.

    Subclass it and write :meth:`factor`. Risk, standard errors, the equivalent prior and
    the reports follow from that.
    """

    @abstractmethod
    def factor(self, theta: Array) -> Array:
        """The factor, between 0 and 1, for each entry of an array of positive thetas.

        A negative theta gets the factor of its absolute value, since an eigenvector's sign
        is arbitrary.
        """

    def risk(self, theta: ArrayLike) -> Array:
        """r(theta): the mean squared error over least squares', at each true theta (eq. 8)."""
        size = np.abs(np.asarray(theta, float))
        if np.isnan(size).any():
            raise GRidgeError("theta holds NaN. Pass numbers only.")
        return self._curve.compute_moments(size).risk[()]

    def weighted_risk(self, prior: Any) -> float:
        """L: the mean of r(theta) under a prior for theta (eq. 17).

        ``prior`` is the standard deviation v of a normal prior with mean 0, or a frozen
        scipy distribution such as ``scipy.stats.uniform(0, 10)``.
        """
        return float(self._curve.compute_weighted_risk(prior))

    def worst_risk(self) -> float:
        """The maximum of r(theta) over all theta; inf if the bias grows without bound."""
        return float(self._curve.compute_worst_risk()[0])

    def shrink(self, components: ComponentEstimates, rows: RowSource) -> Shrinkage:
        components.require_scale(self)
        curve, theta = self._curve, components.theta
        shrinkage_factors = np.array(curve.compute_shrinkage_factors(theta))
        # The square of the estimate overstates theta^2 by 1 on average.
        moments = curve.compute_moments(np.sqrt(np.maximum(theta**2 - 1, 0)))
        return Shrinkage(
            name=repr(self),
            curve=curve,
            shrinkage_factors=shrinkage_factors,
            kappa=compute_kappa(shrinkage_factors, components.form.eigenvalues),
            threshold=getattr(curve, "tau", np.inf),
            variance=moments.variance,
            slope=moments.slope,
        )

    @property
    def _curve(self) -> Curve:
        return GeneralCurve(self.factor)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"
