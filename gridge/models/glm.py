"""Logit, probit and Poisson models."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gridge.data.columns import read_numbers
from gridge.data.offsets import Offsets
from gridge.data.parts import Chunks
from gridge.design.construction import RowOptions, build_array_design, build_formula_design
from gridge.design.formula.scope import capture_scope
from gridge.design.rows import get_memory_rows
from gridge.estimation.glm.fitting import DEFAULT_MAXITER, GLMFitOptions, estimate_glm
from gridge.estimation.glm.outcomes import build_statsmodels_family, get_offsets, read_family
from gridge.estimation.glm.problem import GLMProblem, build_glm_problem
from gridge.estimation.problem import PenaltyOptions
from gridge.exceptions import GRidgeError, suggest_choice
from gridge.models.base import BaseModel
from gridge.numerics.arrays import Array
from gridge.numerics.families import Family
from gridge.results.base import GRidgeResultsWrapper
from gridge.results.glm import GRidgeGLMResults
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.rules.base import BaseRule

DEFAULT_OPTIONS = {
    "offset": None,
    "exposure": None,
    "weights": None,
    "var_weights": None,
    "unpenalized": None,
    "absorb": None,
    "standardize": True,
    "missing": "drop",
    "hasconst": None,
    "shrink_toward": None,
}


class GRidgeGLM(BaseModel):
    """Generalized ridge for binary, fractional and count outcomes.

    Each step of iteratively reweighted least squares is shrunk as in :class:`GRidge`, whose
    ``unpenalized``, ``absorb``, ``standardize``, ``missing``, ``hasconst`` and ``shrink_toward``
    this class also takes. Columns are standardised under the data's own weights.

    Parameters
    ----------
    endog : array_like, shape (n_rows,)
        Binomial: 0 and 1, booleans, proportions, or two columns of successes and failures.
        Poisson: counts or amounts of 0 or more.
    exog : array_like or DataFrame, shape (n_rows, n_columns)
        The regressors. No constant is added.
    family : statsmodels family or {"logit", "probit", "poisson"}
        ``Binomial`` with the logit or probit link, or ``Poisson``. By default logit.
    offset : str, Series or array_like, optional
        Added to the linear predictor: a column's name, a Series (aligned by index) or an array.
    exposure : str, Series or array_like, optional
        For Poisson: its logarithm is added to the linear predictor.
    weights, var_weights : str, Series or array_like, optional
        Two names for each row's weight in the log-likelihood, such as a proportion's trials.
    """

    _problem: GLMProblem

    def __init__(self, endog: ArrayLike, exog: Any, family: Any = None, **options: Any) -> None:
        family = read_family(family)
        if family.max_outcome == 1 and np.shape(endog)[1:] == (2,):
            endog, options = _read_trials(endog, options)

        def build_design(row_options: RowOptions) -> Any:
            design, gram_factor = build_array_design(endog, exog, row_options)
            # Every fit reads the rows again, by when the caller may have edited the array.
            rows = get_memory_rows(design.rows)
            rows = rows.replace_exog(np.require(rows.sample.exog[:], requirements="O"))
            return replace(design, rows=rows), gram_factor

        self._problem = _build_problem(build_design, family, {"missing": "raise"} | options)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        family: Any = None,
        eval_env: Any = 0,
        **options: Any,
    ) -> Self:
        """As :meth:`GRidge.from_formula`, with the keywords of :class:`GRidgeGLM`."""
        build_design = partial(build_formula_design, formula, data, subset, capture_scope(eval_env))
        return cls._from_problem(_build_problem(build_design, read_family(family), options))

    @classmethod
    def from_chunks(
        cls,
        formula: str,
        chunks: Callable[[], Any],
        *,
        family: Any = None,
        eval_env: Any = 0,
        progress: bool = True,
        **options: Any,
    ) -> Self:
        """As :meth:`GRidge.from_chunks`. Each iteration of a fit reads the chunks again."""
        scope, data = capture_scope(eval_env), Chunks(chunks, progress)
        build_design = partial(build_formula_design, formula, data, None, scope)
        return cls._from_problem(_build_problem(build_design, read_family(family), options))

    @property
    def family(self) -> Any:
        """The statsmodels family."""
        return build_statsmodels_family(self._problem.family)

    def fit(
        self,
        rule: BaseRule = Adaptive(),
        *,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
        scale: float | str | None = None,
        inference: str | None = None,
        shrink_toward: Any = None,
        robust_shrinkage: bool = False,
        maxiter: int = DEFAULT_MAXITER,
    ) -> GRidgeResultsWrapper:
        """Return :class:`GRidgeGLMResults`. The other arguments are those of :meth:`GRidge.fit`.

        Parameters
        ----------
        cov_type : str, optional
            By default ``"HC1"`` for amounts, fractions and overdispersed counts, else nonrobust.
        use_t : bool, optional
            Student's t rather than the normal distribution. By default, if ``scale`` is estimated
            or errors are clustered, except for ``Ridge(0)`` with ``cov_type="cluster"``.
        scale : float or "X2", optional
            The dispersion, or "X2" for Pearson's estimate. By default it is 1, unless the outcomes
            are not counts or are clearly overdispersed; with ``Ridge(0)`` it is always 1.
        inference : {"adaptive", "exact", "posterior"}, optional
            "exact" gives maximum likelihood's Wald tests.
        maxiter : int
            The number of iterations after which failure to converge is an error.
        """
        options = GLMFitOptions(
            cov_type, cov_kwds, use_t, scale, inference, robust_shrinkage, maxiter
        )
        estimate = estimate_glm(self._problem.replace_restrictions(shrink_toward), rule, options)
        has_all_rows = estimate.design is self._design
        model = self if has_all_rows else self._from_problem(estimate.problem)
        return GRidgeResultsWrapper(GRidgeGLMResults(model, estimate))

    def predict(self, params: ArrayLike, exog: Any = None) -> Array:
        """The mean at any coefficients. For new data, use the results' ``predict``."""
        if exog is not None and self._problem.offset_columns:
            raise GRidgeError("New rows need their offset or exposure. Use the results' predict.")
        offsets = get_offsets(self._sample) if exog is None else 0.0
        return self._problem.family.compute_mean(super().predict(params, exog) + offsets)


def _read_trials(endog: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Successes and failures, as proportions with their trials for weights."""
    if options.get("weights") is not None or options.get("var_weights") is not None:
        raise GRidgeError("endog's successes and failures already give the weights. Pass none.")
    frame = pd.DataFrame(endog)
    counts = np.array([read_numbers(c, "endog", "Pass counts.") for _, c in frame.items()])
    if (counts < 0).any():
        raise GRidgeError("endog's successes and failures must not be negative.")
    trials = counts.sum(axis=0)
    proportions: Any = counts[0] / np.where(trials == 0, 1.0, trials)
    if isinstance(endog, pd.DataFrame):
        proportions = pd.Series(proportions, frame.index, name=frame.columns[0])
    return proportions, options | {"weights": trials}


def _build_problem(
    build_design: Callable[[RowOptions], Any], family: Family, keywords: dict[str, Any]
) -> GLMProblem:
    if keywords.pop("freq_weights", None) is not None:
        raise GRidgeError(
            "freq_weights is not supported. weights= gives the same coefficients and nonrobust "
            "errors; for robust errors, repeat the rows."
        )
    for name in sorted(keywords.keys() - DEFAULT_OPTIONS.keys()):
        raise TypeError(
            f"GRidgeGLM has no keyword {name!r}. {suggest_choice(name, DEFAULT_OPTIONS)}"
        )
    options: dict[str, Any] = DEFAULT_OPTIONS | keywords
    weights, offsets = options["weights"], Offsets(options["offset"], options["exposure"])
    if options["var_weights"] is not None:
        if weights is not None:
            raise GRidgeError("weights and var_weights are two names for one thing. Pass only one.")
        weights = options["var_weights"]
    if offsets.exposure is not None and family.link != "Log":
        raise GRidgeError(
            "exposure needs the Poisson family. For a binomial's trials, pass them as weights=."
        )
    penalty = PenaltyOptions(
        *(options[name] for name in ("unpenalized", "standardize", "hasconst", "shrink_toward"))
    )
    design, gram_factor = build_design(
        RowOptions(weights, options["absorb"], options["missing"], offsets=offsets)
    )
    offset_columns = {
        argument: values if isinstance(values, str) else None
        for argument, values in vars(offsets).items()
        if values is not None
    }
    return build_glm_problem(design, gram_factor, penalty, family, offset_columns)


gridge_glm = GRidgeGLM.from_formula
