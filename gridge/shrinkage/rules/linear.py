"""Rules that are linear in y once their penalties are set."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.sample import RowSource
from gridge.shrinkage.components import ComponentEstimates
from gridge.shrinkage.risk import ExplicitCurve
from gridge.shrinkage.rules.base import BaseRule, Shrinkage
from gridge.shrinkage.selection import SELECTORS, compute_removed_fractions, describe_boundary
from gridge.validation import check_choice

# Penalties copied from the components of another fit differ by rounding within an eigenspace.
KAPPA_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Ridge(BaseRule):
    """Ordinary ridge (eq. 3): the factor is lambda_i/(lambda_i + k).

    Parameters
    ----------
    k : float or str
        The penalty on the sum of squared standardised slopes; 0 gives least squares. Or the
        way to choose it: ``"gcv"``, ``"loo"``, ``"reml"``, ``"hkb"``, ``"lw"`` or ``"kibria"``.
    """

    k: float | str = "gcv"

    def __post_init__(self) -> None:
        if isinstance(self.k, str):
            check_choice("k", self.k, SELECTORS)
        elif not (isinstance(self.k, Real) and self.k >= 0):
            raise GRidgeError(
                f"k must be a number that is not negative, or one of {', '.join(SELECTORS)}; "
                f"not {self.k!r}. For one penalty per component use Fixed."
            )

    def shrink(self, components: ComponentEstimates, rows: RowSource) -> Shrinkage:
        count = len(components.sigma)
        if not isinstance(self.k, str):
            k, origin = float(self.k), "as given"
        else:
            selector = SELECTORS[self.k]
            if selector.needs_scale:
                components.require_scale(self)
            k = selector.choose(components, rows) if count else 0.0
            origin = f"chosen by {selector.name}{describe_boundary(components.form, k)}"
        name = f"Ridge({self.k!r})" if isinstance(self.k, str) else f"Ridge({k:g})"
        shrinkage = _build_linear_shrinkage(name, components, np.full(count, k))
        least_factors = 0.0 if isinstance(self.k, str) else shrinkage.shrinkage_factors
        return replace(shrinkage, k=k, k_origin=origin, least_factors=least_factors)


@dataclass(frozen=True, init=False)
class Fixed(BaseRule):
    """Generalized ridge with your own penalties (eqs. 5 and 20).

    Parameters
    ----------
    kappa : array_like
        One penalty from 0 to ``inf`` for each component, largest eigenvalue first.
    """

    kappa: tuple[float, ...]

    def __init__(self, kappa: ArrayLike) -> None:
        values = np.asarray(kappa)
        if values.ndim != 1 or values.dtype.kind not in "fiu":
            raise GRidgeError(
                "kappa must be a list of numbers, one for each component. "
                "For a single penalty use Ridge(k)."
            )
        if not (values >= 0).all():
            raise GRidgeError("kappa must not be negative or NaN. Use 0 for no shrinkage.")
        object.__setattr__(self, "kappa", tuple(values.astype(float).tolist()))

    def shrink(self, components: ComponentEstimates, rows: RowSource) -> Shrinkage:
        kappa, eigenspace_ids = np.array(self.kappa), components.form.eigenspace_ids
        if len(kappa) != len(eigenspace_ids):
            raise GRidgeError(
                f"kappa has length {len(kappa)}, but the model has {len(eigenspace_ids)} "
                "components. Give one for each independent penalised column; the constant "
                "takes none."
            )
        unequal = ~np.isclose(kappa, kappa[eigenspace_ids], rtol=KAPPA_TOLERANCE, atol=0)
        if unequal.any():
            tied = np.flatnonzero(eigenspace_ids == eigenspace_ids[unequal][0]) + 1
            raise GRidgeError(
                f"Components {tied[0]} to {tied[-1]} have one eigenvalue, so their directions "
                "are arbitrary. Give them the same kappa."
            )
        return _build_linear_shrinkage("Fixed(kappa)", components, kappa)


def _build_linear_shrinkage(name: str, components: ComponentEstimates, kappa: Array) -> Shrinkage:
    form = components.form
    shrinkage_factors = form.eigenvalues / (form.eigenvalues + kappa)
    scale = None
    if components.df == 0 and kappa.any():
        # The marginal likelihood's estimate under this rule's own prior.
        scale = np.mean(
            compute_removed_fractions(form.eigenvalues, kappa) * form.eigenvalues * form.alpha**2
        )
    curve = ExplicitCurve(np.inf, shrinkage_factors)
    return Shrinkage(
        name,
        curve,
        shrinkage_factors,
        kappa,
        np.inf,
        shrinkage_factors**2,
        shrinkage_factors,
        scale=scale,
        least_factors=shrinkage_factors,
    )
