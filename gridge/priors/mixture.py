"""Learn a normal prior for the components from the data.

Component i has the prior standard deviation v_i sigma_i. The prior's *shape* makes v_i^2
proportional to lambda_i^q: q = 1 gives each entry of u the same variance, q = 0 is Zellner's
g-prior, and a larger q favours the leading components. Its *size* is the population R^2 that it
implies: sum(v_i^2)/n = R^2/(1 - R^2). Shape and size are averaged over their posterior, with
sigma^2 integrated out.
"""

from dataclasses import dataclass
from functools import cached_property
from math import lgamma, log, sqrt

import numpy as np

from gridge.numerics.arrays import Array

LOGIT_RANGE = (-21.0, 200.0)
# Members with less than exp(-this) of the largest weight change no digit of a mean.
MAX_LOG_WEIGHT_GAP = 40.0
# The bound on the squared step times the component count, which gives gamma to four digits.
MAX_RESOLUTION = 5.0
# Keeps logarithms and quotients finite where a sum of squares underflows.
TINY = 1e-300
# The logit of Beta(a, a) has the variance 2/a: an anchored size is known to a factor of about 1.6.
ANCHOR_CONCENTRATION = 8.0


@dataclass(frozen=True)
class Hyperprior:
    exponents: tuple[float, ...] = (0.0, 1.0, 1.5)  # q
    shape_weights: tuple[float, ...] = (0.15, 3.0, 1.0)
    beta_parameters: tuple[float, float] = (0.5, 1.0)  # of R^2
    anchor: float | None = None  # var(u)/sigma^2, on which the shape q = 1 centres its size instead


def anchor_hyperprior(size: float) -> Hyperprior:
    """For a basis whose scales are learnt already. The g-prior stays, in case they mislead."""
    return Hyperprior((0.0, 1.0), (0.3, 1.0), anchor=size)


@dataclass(frozen=True)
class Mixture:
    """M normal priors for the r components. Each is a size times one of S shapes."""

    weights: Array  # M posterior probabilities
    sizes: Array  # M
    shape_ids: Array  # M
    shapes: Array  # S x r
    scale: float  # the error variance left over, as a multiple of the one behind theta

    @cached_property
    def variances(self) -> Array:
        """M x r: v_i^2, the prior variance of theta_i."""
        return self.sizes[:, None] * self.shapes[self.shape_ids]

    @cached_property
    def noise_fractions(self) -> Array:
        """M x r: 1/(1 + v_i^2)."""
        return 1 / (1 + self.variances)

    @cached_property
    def gamma(self) -> Array:
        """The posterior mean of the Bayes factor v_i^2/(1 + v_i^2)."""
        return np.minimum(self.weights @ (self.variances * self.noise_fractions), 1.0)

    @cached_property
    def gamma_variance(self) -> Array:
        return self.weights @ (self.noise_fractions - self.weights @ self.noise_fractions) ** 2

    @cached_property
    def v(self) -> Array:
        """The v_i that has gamma_i as its Bayes factor."""
        return np.sqrt(self.gamma / (self.weights @ self.noise_fractions))


def fit_mixture(
    eigenvalues: Array,
    theta: Array,
    sigma: Array,
    df: float,
    nobs: float,
    hyperprior: Hyperprior = Hyperprior(),
) -> Mixture:
    """``df`` belongs to the error variance behind theta: 0 if arbitrary, inf if known."""
    count = len(theta)
    if not count:
        return Mixture(np.ones(1), np.ones(1), np.zeros(1, int), theta[None], 1.0)
    exponents, (a, b) = np.array(hyperprior.exponents), hyperprior.beta_parameters
    shapes = (eigenvalues / eigenvalues[0]) ** (exponents[:, None] - 1) * (sigma.min() / sigma) ** 2
    shapes *= nobs / shapes.sum(axis=1, keepdims=True)
    # For each shape: a, a + b, the centre of logit(R^2), and the logarithm of the constant factor.
    densities = [_describe_density(a, b, 0.0, weight) for weight in hyperprior.shape_weights]
    if hyperprior.anchor:
        index, center = hyperprior.exponents.index(1), hyperprior.anchor * eigenvalues.sum() / nobs
        a = b = ANCHOR_CONCENTRATION
        densities[index] = _describe_density(a, b, log(center), hyperprior.shape_weights[index])
    parameters, squared_theta = np.array(densities).T, theta**2

    # The midpoint rule in logit(R^2). Cells that can hold mass are quartered until they are
    # narrower than the sharpest peak that this many components can make.
    step = 0.5 if count * 0.5**2 <= MAX_RESOLUTION else 2.0
    centers = [density[2] for density in densities]
    # From here the signal swamps the noise in every component. With residuals the likelihood then
    # falls at the rate count/2. Without them it is flat, so the cells stretch.
    saturation = log(count / max(shapes.min(), TINY))
    is_flat = not (df or hyperprior.anchor)
    stop = saturation + 5.5
    if not is_flat:
        stop += max(centers) + log(1 + squared_theta.max()) + MAX_LOG_WEIGHT_GAP / (1 + count / 2)
    nodes = np.arange(LOGIT_RANGE[0] + min(centers) - 1 + step / 2, min(LOGIT_RANGE[1], stop), step)
    shape = np.arange(len(shapes)).repeat(len(nodes))
    nodes = np.concatenate([nodes] * len(shapes))
    while True:
        logits, (lower, total, centers, log_weights) = nodes, parameters[:, shape]
        if is_flat:
            stretch = np.exp(nodes - saturation)
            logits = np.minimum(nodes + stretch, 2 * LOGIT_RANGE[1])
            log_weights += np.log1p(stretch)
        sizes, inflation = np.exp(logits), shapes[shape]
        inflation *= sizes[:, None]
        inflation += 1
        squares = (1 / inflation) @ squared_theta
        deviance = squares if df == np.inf else (df + count) * np.log(squares + (df + TINY))
        deviance = deviance + np.log(inflation) @ np.ones(count)
        log_weights += lower * logits - total * np.log(sizes + np.exp(centers)) - deviance / 2
        log_weights -= log_weights.max()
        if step < 1 and count * step**2 <= MAX_RESOLUTION:
            break
        is_active = log_weights > -((4.5 + step * sqrt(count + a + b) / 4) ** 2)
        step /= 4
        nodes = (nodes[is_active, None] + step * np.arange(-1.5, 2)).ravel()
        shape = shape[is_active].repeat(4)

    is_active = log_weights > -MAX_LOG_WEIGHT_GAP
    weights = np.exp(log_weights[is_active])
    weights /= weights.sum()
    scale = float(weights @ squares[is_active]) / count
    return Mixture(weights, sizes[is_active], shape[is_active], shapes, scale)


def _describe_density(a: float, b: float, center: float, weight: float) -> tuple[float, ...]:
    """Of logit(R^2), where logit(R^2) - ``center`` is the logit of Beta(a, b)."""
    return a, a + b, center, log(weight) + b * center + lgamma(a + b) - lgamma(a) - lgamma(b)
