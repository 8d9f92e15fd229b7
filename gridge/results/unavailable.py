"""statsmodels' names that have no right value after shrinkage, and what to use instead."""

from typing import NoReturn

from gridge.exceptions import UnavailableError

NO_INFLUENCE = "It assumes an unpenalised fit. Use results.get_influence()."
NO_SANDWICH = "A sandwich of shrunk residuals omits the bias. Pass cov_type to fit() instead."
UNAVAILABLE_REASONS = {
    **dict.fromkeys(
        ["compare_f_test", "compare_lr_test", "compare_lm_test"],
        "Two fits shrink differently, so they are not nested. Test the restrictions with "
        "f_test or wald_test on the larger model.",
    ),
    **dict.fromkeys(
        ["cov_HC0", "cov_HC1", "cov_HC2", "cov_HC3"],
        "Pass cov_type to fit(), which leaves params as they are, and call cov_params().",
    ),
    **dict.fromkeys(
        ["ess", "mse_model"],
        "Sums of squares do not add up after shrinkage. Use rsquared, fvalue or wald_test_terms.",
    ),
    **dict.fromkeys(
        ["el_test", "conf_int_el"],
        "Empirical likelihood describes least squares. Use t_test or conf_int, or fit_ols().",
    ),
    "eigenvals": "Those of the standardised columns are in components['eigenvalue'].",
    "normalized_cov_params": "The covariance is not a multiple of (X'X)^-1. Use cov_params().",
    "initialize": "Results cannot be given other coefficients. Call fit() again.",
}
# The linear model has these; IV and GLM results lack some.
LINEAR_ONLY_REASONS = {
    **dict.fromkeys(
        ["llf", "aic", "bic", "info_criteria", "ssr"],
        "It has no meaning for this estimator. Test restrictions with wald_test.",
    ),
    **dict.fromkeys(
        ["get_robustcov_results", "HC0_se", "HC1_se", "HC2_se", "HC3_se"],
        "Pass cov_type to fit() instead.",
    ),
    **dict.fromkeys(["get_influence", "outlier_test"], "Refit without the rows in question."),
    **dict.fromkeys(
        ["path", "plot_trace", "plot_tradeoff"],
        "Each k needs its own fit: use [model.fit(Ridge(k)).params for k in penalties].",
    ),
    "resid": "Use resid_response, resid_pearson or resid_deviance.",
}


def build_unavailable_property(name: str, reason: str) -> property:
    """For a class that has no ``__getattr__`` to look the reason up."""

    def raise_unavailable(_: object) -> NoReturn:
        raise UnavailableError(f"gridge has no {name}. {reason}")

    return property(raise_unavailable)
