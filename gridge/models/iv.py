"""The instrumental-variables model."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from numpy.typing import ArrayLike

from gridge.data.parts import Chunks
from gridge.design.construction import RowOptions
from gridge.design.formula.scope import capture_scope
from gridge.design.instruments import (
    build_instrumented_array_design,
    build_instrumented_formula_design,
)
from gridge.estimation.iv.fit import estimate_iv_model
from gridge.estimation.iv.options import read_iv_covariance_options
from gridge.estimation.iv.problem import build_iv_problem
from gridge.estimation.problem import PenaltyOptions
from gridge.models.base import BaseModel
from gridge.results.base import GRidgeResultsWrapper
from gridge.results.iv import GRidgeIVResults
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.rules.base import BaseRule


class GRidgeIV(BaseModel):
    """Instrumental variables with a shrunk, jackknifed first stage.

    The instruments may be many, collinear, or more than the rows. Only their first-stage slopes
    are shrunk; the coefficients that are reported never are. The arguments are in linearmodels'
    order. The attributes are statsmodels': ``endog`` is the response, and ``exog`` all regressors.

    Parameters
    ----------
    dependent : array_like, shape (n_rows,)
        The response.
    exog : array_like, DataFrame or None
        The exogenous regressors. No constant is added.
    endog : array_like or DataFrame
        The endogenous regressors.
    instruments : array_like or DataFrame
        The excluded instruments.
    weights, absorb, standardize, missing, hasconst
        As in :class:`GRidge`.
    """

    def __init__(
        self,
        dependent: ArrayLike,
        exog: Any,
        endog: Any,
        instruments: Any,
        *,
        weights: Any = None,
        absorb: Any = None,
        standardize: bool = True,
        missing: str = "raise",
        hasconst: bool | None = None,
    ) -> None:
        penalty = PenaltyOptions(None, standardize, hasconst)
        design = build_instrumented_array_design(
            dependent, exog, endog, instruments, RowOptions(weights, absorb, missing)
        )
        self._problem = build_iv_problem(design, penalty)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        weights: Any = None,
        absorb: Any = None,
        standardize: bool = True,
        missing: str = "drop",
        hasconst: bool | None = None,
        eval_env: Any = 0,
    ) -> Self:
        """Build a model from a formula such as ``"y ~ x + [d ~ z1 + z2] | firm"``.

        The bracket holds the endogenous regressors and their instruments. Unlike linearmodels,
        the formula has an intercept unless it says ``0 +``. The other arguments are those of
        :meth:`GRidge.from_formula`.
        """
        scope, options = capture_scope(eval_env), RowOptions(weights, absorb, missing)
        penalty = PenaltyOptions(None, standardize, hasconst)
        design = build_instrumented_formula_design(formula, data, subset, scope, options)
        return cls._from_problem(build_iv_problem(design, penalty))

    @classmethod
    def from_chunks(
        cls,
        formula: str,
        chunks: Callable[[], Any],
        *,
        eval_env: Any = 0,
        progress: bool = True,
        **options: Any,
    ) -> Self:
        """Build a model from data that are read a chunk at a time.

        ``chunks`` and ``progress`` are as in :meth:`GRidge.from_chunks`, and the ``options`` as in
        :meth:`from_formula`. Each :meth:`fit` reads the data twice more.
        """
        eval_env = eval_env + 1 if isinstance(eval_env, int) else eval_env
        parts = Chunks(chunks, progress)
        return cls.from_formula(formula, parts, None, eval_env=eval_env, **options)

    @property
    def instrument_names(self) -> list[Any]:
        """The names of the excluded instruments' columns."""
        return list(self._problem.instrument_names)

    def fit(
        self,
        rule: BaseRule = Adaptive(),
        *,
        cov_type: str | None = None,
        cov_kwds: Mapping[str, Any] | None = None,
        clusters: Any = None,
        use_t: bool | None = None,
        method: str = "hlim",
    ) -> GRidgeResultsWrapper:
        """Shrink the first stage by a rule, and return :class:`GRidgeIVResults`.

        Parameters
        ----------
        rule : Adaptive, Explicit, HoerlKennard, Laplace, Ridge, Fixed or a Rule of your own
        cov_type : {"robust", "cluster", "HC0", "HC1", "HC2", "HC3", "nonrobust"}, optional
            By default ``"robust"``, which is HC2, or ``"cluster"`` if a grouping is given.
            linearmodels' ``"clustered"`` and ``"unadjusted"`` are accepted too. With clusters the
            jackknife leaves out whole clusters, which changes the estimates.
        cov_kwds : dict, optional
            ``{"groups": grouping}``: one column, or its name.
        clusters : str or array_like, optional
            The same grouping, under linearmodels' keyword.
        use_t : bool, optional
            Student's t, the default, rather than the normal distribution.
        method : {"hlim", "jive"}
            The jackknife form of LIML, or that of 2SLS, which is less precise.
        """
        options = read_iv_covariance_options(cov_type, cov_kwds, use_t, clusters)
        estimate = estimate_iv_model(self._problem, rule, options, method)
        return GRidgeResultsWrapper(GRidgeIVResults(self, estimate))


gridge_iv = GRidgeIV.from_formula
