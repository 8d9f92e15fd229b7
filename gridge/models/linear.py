"""The linear model."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from numpy.typing import ArrayLike

from gridge.data.parts import Chunks
from gridge.design.construction import RowOptions, build_array_design, build_formula_design
from gridge.design.formula.scope import capture_scope
from gridge.estimation.covariance_options import read_covariance_options
from gridge.estimation.linear import estimate_linear_model
from gridge.estimation.problem import PenaltyOptions, build_problem
from gridge.models.base import BaseModel
from gridge.results.base import GRidgeResultsWrapper
from gridge.results.linear import GRidgeResults
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.rules.base import BaseRule


class GRidge(BaseModel):
    """Generalized ridge regression.

    The constant, ``unpenalized`` columns and absorbed effects are partialled out. The other
    columns are standardised and rotated to their principal components, and :meth:`fit`
    multiplies each least-squares component by a factor. The rows are reduced here,
    so further fits of one model are cheap.

    Parameters
    ----------
    endog : array_like, shape (n_rows,)
        The response.
    exog : array_like or DataFrame, shape (n_rows, n_columns)
        The regressors. No constant is added; one may stand in any column.
    weights : str, Series or array_like, optional
        Inverse variances, as in ``WLS``: a column's name, a Series (aligned by index) or an
        array. Rows of weight 0 are left out.
    unpenalized : list, optional
        Terms or columns that are never shrunk.
    shrink_toward : str, tuple, Smooth or a list of them, optional
        Restrictions in the forms of ``t_test``, such as ``"k + l = 1"``. The columns that they
        mention are shrunk toward them, and not toward zero.
    absorb : str, array_like or a list of them, optional
        Groupings whose fixed effects are taken out. They replace the constant.
    standardize : bool
        Whether to divide each penalised column by its root mean square first.
    missing : {"raise", "drop"}
        What to do with rows that hold NaN. statsmodels' ``"none"`` counts as ``"raise"``.
    hasconst : bool, optional
        By default a constant column, or else columns that add up to a constant, are found
        and left unpenalised. With False they are ordinary regressors.
    """

    def __init__(
        self,
        endog: ArrayLike,
        exog: Any,
        *,
        weights: Any = None,
        unpenalized: Any = None,
        shrink_toward: Any = None,
        absorb: Any = None,
        standardize: bool = True,
        missing: str = "raise",
        hasconst: bool | None = None,
    ) -> None:
        penalty = PenaltyOptions(unpenalized, standardize, hasconst, shrink_toward)
        reduced = build_array_design(endog, exog, RowOptions(weights, absorb, missing))
        self._problem = build_problem(*reduced, penalty)

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        subset: Any = None,
        *,
        weights: Any = None,
        unpenalized: Any = None,
        shrink_toward: Any = None,
        absorb: Any = None,
        standardize: bool = True,
        missing: str = "drop",
        hasconst: bool | None = None,
        eval_env: Any = 0,
    ) -> Self:
        """Build a model from a patsy formula. The keywords are those of :class:`GRidge`.

        Parameters
        ----------
        formula : str
            Such as ``"y ~ np.log(x) + C(g)"``. It is Python code: use only one that you trust.
        data : pandas, polars or Dask DataFrame, or dict
        subset : array_like, optional
            A mask, or the labels of the rows to use.
        eval_env : int or patsy.EvalEnvironment
            How many calls above the caller to look for the formula's other names.
        """
        penalty = PenaltyOptions(unpenalized, standardize, hasconst, shrink_toward)
        scope, options = capture_scope(eval_env), RowOptions(weights, absorb, missing)
        reduced = build_formula_design(formula, data, subset, scope, options)
        return cls._from_problem(build_problem(*reduced, penalty))

    @classmethod
    def from_chunks(
        cls,
        formula: str,
        chunks: Callable[[], Any],
        *,
        weights: str | None = None,
        unpenalized: Any = None,
        shrink_toward: Any = None,
        absorb: str | list[str] | None = None,
        standardize: bool = True,
        missing: str = "drop",
        hasconst: bool | None = None,
        eval_env: Any = 0,
        progress: bool = True,
    ) -> Self:
        """Build a model from data that are read a chunk at a time; see :meth:`from_formula`.

        Parameters
        ----------
        chunks : callable
            Returns a fresh iterator over the same frames each time that it is called, such as
            ``lambda: pd.read_csv(path, chunksize=100_000)``.
        progress : bool
            Whether a pass that lasts over two seconds shows a progress bar.
        """
        penalty = PenaltyOptions(unpenalized, standardize, hasconst, shrink_toward)
        scope, options = capture_scope(eval_env), RowOptions(weights, absorb, missing)
        reduced = build_formula_design(formula, Chunks(chunks, progress), None, scope, options)
        return cls._from_problem(build_problem(*reduced, penalty))

    def fit(
        self,
        rule: BaseRule = Adaptive(),
        *,
        cov_type: str = "nonrobust",
        cov_kwds: Mapping[str, Any] | None = None,
        use_t: bool | None = None,
        scale: float | None = None,
        inference: str | None = None,
        shrink_toward: Any = None,
        robust_shrinkage: bool = False,
    ) -> GRidgeResultsWrapper:
        """Shrink the components by a rule, and return :class:`GRidgeResults`.

        Parameters
        ----------
        rule : Adaptive, Explicit, HoerlKennard, Laplace, Ridge, Fixed or a Rule of your own
        cov_type : str
            ``"nonrobust"``, ``"HC0"`` to ``"HC3"``, ``"HAC"``, ``"hac-panel"``, ``"hac-groupsum"``,
            ``"cluster"``, ``"cluster-crv3"``, ``"cluster-jk"`` or ``"cluster-cr2"``.
        cov_kwds : dict, optional
            As in statsmodels: ``groups``, ``time``, ``maxlags``, ``kernel``, ``use_correction``
            and ``df_correction``. ``groups`` and ``time`` may be the names of columns.
        use_t : bool, optional
            Student's t rather than the normal distribution. By default, unless ``scale`` is given.
        scale : float, optional
            A known error variance.
        inference : {"adaptive", "exact", "posterior"}, optional
            Adaptive, unless there are no residual degrees of freedom.
        shrink_toward : optional
            Replaces the model's own for this fit.
        robust_shrinkage : bool
            Whether ``cov_type`` also sets each theta. Otherwise it never changes ``params``.
        """
        options = read_covariance_options(cov_type, cov_kwds, use_t, scale)
        problem = self._problem.replace_restrictions(shrink_toward)
        estimate = estimate_linear_model(problem, rule, options, inference, robust_shrinkage)
        return GRidgeResultsWrapper(GRidgeResults(self, estimate))
