"""The least-squares components of a canonical form, and their precision."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.error_variance import ErrorVariance
from gridge.priors.mixture import Mixture, fit_mixture
from gridge.shrinkage.canonical_form import CanonicalForm

# A robust variance below this fraction of the classical one comes from scores that cancel within
# each cluster, as those of the clusters' own dummies do. It is no evidence of precision.
MIN_ROBUST_FRACTION = 0.01


@dataclass(frozen=True)
class ComponentEstimates:
    form: CanonicalForm
    scale: float  # sigma^2, for weights of mean 1
    df: float  # of the scale: inf if it is known, 0 if it rests on a prior
    sigma: Array  # each component's standard error
    df_theta: float  # of theta's Student distribution; clusters can make it less than df
    stored_mixture: Mixture | None = None

    @cached_property
    def theta(self) -> Array:
        theta, ids = self.form.alpha / self.sigma, self.form.eigenspace_ids
        if not self.form.has_ties:
            return theta
        is_shared = np.bincount(ids)[ids] > 1
        return np.where(is_shared, np.sqrt(self.form.average_within_eigenspaces(theta**2)), theta)

    @cached_property
    def noise_variances(self) -> Array:
        """Of the shrunk canonical coordinates."""
        return self.form.eigenvalues * self.sigma**2

    @cached_property
    def mixture(self) -> Mixture:
        """The prior for the components that is learnt from these data."""
        form = self.form
        return self.stored_mixture or fit_mixture(
            form.eigenvalues,
            self.theta,
            self.sigma,
            self.df,
            form.likelihood.prior_row_count,
            form.prior.hyperprior,
        )

    def replace_scale(self, scale: float) -> ComponentEstimates:
        """With another value for an error variance that rests on a prior."""
        scale = max(scale, self.form.likelihood.min_scale)
        # With no residuals the mixture's fit ignores the scale, so it need not be repeated.
        mixture = replace(self.mixture, scale=self.mixture.scale * self.scale / scale)
        sigma = self.sigma * np.sqrt(scale / self.scale)
        return replace(self, scale=scale, sigma=sigma, stored_mixture=mixture)

    def require_scale(self, rule: object) -> None:
        if self.df == 0:
            raise GRidgeError(
                f"{rule!r} needs the error variance, but {self.form.likelihood.rank} distinct rows "
                "and as many independent columns leave no residual degrees of freedom. Pass a "
                "known variance as fit(scale=...), or use Adaptive() or Ridge with a number, "
                "'gcv', 'loo' or 'reml'."
            )


def estimate_components(
    form: CanonicalForm,
    noise: ErrorVariance,
    covariance: Array | None = None,
    df: float | None = None,
) -> ComponentEstimates:
    """A robust ``covariance`` of the likelihood's coordinates, with its ``df``, sets each sigma."""
    variances = np.full(len(form.eigenvalues), noise.scale)
    if covariance is not None:
        robust = form.rotate_covariance(covariance).diagonal()[form.free_rank :]
        robust = form.average_within_eigenspaces(robust)
        variances = np.where(robust > MIN_ROBUST_FRACTION * noise.scale, robust, noise.scale)
    sigma = np.sqrt(variances / form.eigenvalues)
    components = ComponentEstimates(form, noise.scale, noise.df, sigma, min(noise.df, df or np.inf))
    if noise.df:
        return components
    return components.replace_scale(noise.scale * components.mixture.scale)
