"""A rule applied to the components of a canonical form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridge.numerics.arrays import Array
from gridge.numerics.likelihood import QuadraticLikelihood
from gridge.numerics.sample import RowSource
from gridge.shrinkage.canonical_form import CanonicalForm
from gridge.shrinkage.components import ComponentEstimates
from gridge.shrinkage.rules.base import BaseRule, Shrinkage


@dataclass(frozen=True)
class Risks:
    """Each component's mean squared error over least squares'."""

    estimated: Array  # r at the estimated theta
    weighted: Array  # eq. 17 at the fitted prior
    worst: Array


@dataclass(frozen=True)
class ShrinkageFit:
    components: ComponentEstimates
    shrinkage: Shrinkage
    stored_risks: Risks | None = None  # a loaded fit may lack the code of its rule
    is_protected: bool = False  # the unpenalised columns' first-stage directions are not shrunk

    @property
    def form(self) -> CanonicalForm:
        return self.components.form

    @property
    def likelihood(self) -> QuadraticLikelihood:
        return self.components.form.likelihood

    @cached_property
    def slopes(self) -> Array:
        """The standardised slopes."""
        return self.form.compute_slopes(self.shrinkage.shrinkage_factors)

    @cached_property
    def params(self) -> Array:
        return self.form.compute_params(self.shrinkage.shrinkage_factors)

    @cached_property
    def is_least_squares(self) -> bool:
        return bool((self.shrinkage.shrinkage_factors == 1).all())

    @property
    def protected_columns(self) -> Array:
        """k flags: unpenalised columns, other than the constant, that the prior protects."""
        likelihood = self.likelihood
        return ~likelihood.penalized & (likelihood.constant == 0) & self.is_protected

    @property
    def df_effective(self) -> float:
        return float(self.likelihood.rank - (1 - self.shrinkage.shrinkage_factors).sum())

    @property
    def residual_ss(self) -> float:
        """Of the shrunk fit, under weights of mean 1."""
        removed = (1 - self.shrinkage.shrinkage_factors) * self.form.alpha
        return self.likelihood.residual_ss + float(self.form.eigenvalues @ removed**2)

    @property
    def rsquared(self) -> float:
        return 1 - self.residual_ss / self.likelihood.total_ss

    @cached_property
    def risks(self) -> Risks:
        if self.stored_risks:
            return self.stored_risks
        curve, theta = self.shrinkage.curve, self.components.theta
        return Risks(
            curve.compute_moments(np.abs(theta)).risk,
            curve.compute_normal_risk(self.components.mixture.v),
            np.broadcast_to(curve.compute_worst_risk(), theta.shape),
        )

    def compute_total_risks(self) -> list[float]:
        """sum(r_i sigma_i^2)/sum(sigma_i^2) for each kind of r; a free component has r = 1."""
        risks, weights = self.risks, self.components.sigma**2
        free = self.components.scale * np.sum(self.form.find_free_components()[0] ** -2.0)
        return [
            float((r @ weights + free) / (weights.sum() + free)) if weights.size else 1.0
            for r in (risks.estimated, risks.weighted, risks.worst)
        ]

    @property
    def prior_variances(self) -> Array:
        """sigma^2/kappa_i: inf for a flat prior and 0 for a point mass."""
        with np.errstate(divide="ignore", over="ignore"):
            return self.components.scale / self.shrinkage.kappa

    @property
    def learnt_unspanned_variance(self) -> float:
        """The learnt prior's variance for a direction of u that the data do not span."""
        components = self.components
        if not components.sigma.size:
            return np.inf
        return float(np.sum(components.mixture.v**2) / np.sum(components.sigma**-2.0))

    @property
    def unspanned_variance(self) -> float:
        """The equivalent prior's variance for such a direction."""
        k = self.shrinkage.k
        if self.likelihood.spans_all_slopes or k == 0 or not self.components.sigma.size:
            return np.inf
        return self.learnt_unspanned_variance if k is None else self.components.scale / k


def apply_rule(components: ComponentEstimates, rule: BaseRule, rows: RowSource) -> ShrinkageFit:
    shrinkage = rule.shrink(components, rows)
    if shrinkage.scale is not None:
        components = components.replace_scale(shrinkage.scale)
    return ShrinkageFit(components, shrinkage)
