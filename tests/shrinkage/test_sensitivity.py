import numpy as np
import pytest

import gridge.formula.api as grf
from gridge import GRidge, Ridge
from gridge.shrinkage.sensitivity import compute_scale_gradients
from tests.helpers import assert_close, make_collinear, make_panel


def test_scale_gradients_vs_finite_differences():
    components = grf.gridge("y ~ a * b + g", make_panel(60)).fit()._estimate.fit.components
    form, gamma = components.form, components.mixture.gamma
    theta, block_ids = form.alpha / components.sigma, form.prior.block_ids
    # With one normal prior of equal variances for u, theta = mapping u + noise.
    variances = form.eigenvalues * gamma[0] / (1 - gamma[0]) / form.eigenvalues[0]
    gamma[:] = variances / (1 + variances)
    mapping = form.eigenvectors.T * np.sqrt(variances)[:, None]

    def compute_posterior_mean(log_scales):
        covariance = mapping * np.exp(log_scales) @ mapping.T
        return covariance @ np.linalg.solve(covariance + np.eye(len(theta)), theta)

    expected = []
    for block in block_ids == np.unique(block_ids)[:, None]:
        change = compute_posterior_mean(1e-5 * block) - compute_posterior_mean(-1e-5 * block)
        determined = np.sum(form.eigenvectors[block] ** 2 * gamma)
        expected.append(change / 2e-5 * np.sqrt(2 / (3 + determined)))
    assert_close(compute_scale_gradients(components), expected, 1e-5)


@pytest.mark.parametrize("shape", [(40, 4), (12, 20)])
def test_ridge_mean_squared_error_vs_closed_form(shape):
    """For raw columns without a constant, so that the canonical form is one SVD."""
    y, exog = make_collinear(*shape, correlation=0.3)
    exog = exog[:, 1:]
    results = GRidge(y, exog, standardize=False, hasconst=False).fit(Ridge(50), scale=2.0)
    fit = results._estimate.fit
    mixture, (left, values, right) = fit.components.mixture, np.linalg.svd(exog, False)
    removed, coordinates = 50 / (values**2 + 50), y @ left
    gammas = 1 - mixture.noise_fractions
    means = mixture.weights @ gammas * coordinates
    variances = mixture.weights @ (2.0 * gammas + (gammas * coordinates - means) ** 2)
    moments = np.outer(means, means) + np.diag(np.maximum(variances, 0.2))
    loadings = right.T / values
    sampling = 2.0 * loadings * (1 - removed) ** 2 @ loadings.T
    bias = (loadings * removed) @ moments @ (loadings * removed).T
    unspanned = fit.learnt_unspanned_variance * (np.eye(shape[1]) - right.T @ right)
    assert_close(results.sampling_se**2, sampling.diagonal())
    assert_close(results.cov_params(), sampling + bias + unspanned, 1e-7)
