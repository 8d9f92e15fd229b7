"""What statsmodels' own functions see when they are given a result.

Those functions take no options for other estimators, and assume least squares in two ways. Some
need residuals that are orthogonal to the regressors: from shrunk residuals, Breusch-Godfrey's
n R^2 also counts the shrinkage, and rejects far too often. Others index an unwrapped result by
position. They read the same attributes as a user does, so only the caller's name tells them apart.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

import pandas as pd
from statsmodels.base.wrapper import ResultsWrapper

from gridge.exceptions import GRidgeError
from gridge.results.unavailable import NO_INFLUENCE


@dataclass(frozen=True)
class UnlabeledResults:
    """A result with arrays in place of Series, as an unwrapped one of statsmodels has."""

    labeled: Any

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.labeled, name)
        return value.to_numpy() if isinstance(value, pd.Series) else value


def _unwrap_results(results: Any) -> Any:
    return SimpleNamespace(_results=UnlabeledResults(results))


def _get_ols_results(results: Any) -> Any:
    """A specification test concerns the model, so least squares gives its valid form."""
    return results._ols_results


def _name_absorbed_effects(results: Any) -> Any:
    """``summary_col(fixed_effects=["g"])`` searches the labels of ``params`` for ``C(g)``."""
    labels = [*map(str, results.params.index), *(f"C({name})" for name in results._absorbed_names)]
    return SimpleNamespace(params=pd.Series(index=labels))


def _check_no_absorbed_effects(results: Any) -> Any:
    if results._absorbed_names:
        _raise_unsupported("Its intervals omit the absorbed effects. Use get_prediction().", None)
    return results


def _raise_unsupported(remedy: str, results: Any) -> NoReturn:
    raise GRidgeError(f"This statsmodels function cannot take a gridge result. {remedy}")


_PLOTS = "statsmodels.graphics.regressionplots"
_INFLUENCE = "statsmodels.stats.outliers_influence"

# By the start of the calling function's qualified name. The first match applies.
ADAPTERS: dict[str, Callable[[Any], Any]] = {
    "statsmodels.tools.tools.maybe_unwrap_results": _unwrap_results,
    "statsmodels.iolib.summary2.summary_col.<locals>.<lambda>": _name_absorbed_effects,
    "statsmodels.stats.diagnostic.": _get_ols_results,
    "statsmodels.stats.anova.anova_lm": _get_ols_results,
    "statsmodels.stats.anova.anova_single": partial(
        _raise_unsupported, "Use wald_test_terms(), or pass two nested models to anova_lm."
    ),
    "statsmodels.regression.linear_model.RegressionResults.": _get_ols_results,
    f"{_INFLUENCE}.reset_ramsey": _get_ols_results,
    f"{_INFLUENCE}.outlier_test": _get_ols_results,
    f"{_INFLUENCE}.": partial(_raise_unsupported, NO_INFLUENCE),
    f"{_PLOTS}.plot_partregress_grid": _get_ols_results,
    f"{_PLOTS}.added_variable_resids": lambda results: _get_ols_results(results)._results,
    f"{_PLOTS}.ceres_resids": _get_ols_results,
    f"{_PLOTS}.partial_resids": partial(_raise_unsupported, "Use plot_ccpr for partial residuals."),
    f"{_PLOTS}.plot_fit": _check_no_absorbed_effects,
    f"{_PLOTS}.plot_regress_exog": _check_no_absorbed_effects,
    "statsmodels.sandbox.regression.predstd.": _check_no_absorbed_effects,
}


class AdaptingWrapper(ResultsWrapper):
    """Forwards attributes to the results, or to the caller's entry in ``ADAPTERS``."""

    def __getattribute__(self, name: str) -> Any:
        get_own_attribute = partial(object.__getattribute__, self)
        frame = sys._getframe(1)
        module = str(frame.f_globals.get("__name__"))
        if module.startswith("statsmodels."):
            caller = f"{module}.{frame.f_code.co_qualname}"
            for prefix, adapt in ADAPTERS.items():
                if caller.startswith(prefix):
                    return getattr(adapt(get_own_attribute("_results")), name)
        try:
            return get_own_attribute(name)
        except AttributeError:
            results = get_own_attribute("_results")
        return getattr(results, name)
