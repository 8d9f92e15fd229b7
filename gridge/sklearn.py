"""gridge as a scikit-learn estimator. It needs the extra ``sklearn``."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from gridge.design.arrays import ArrayEncoder
from gridge.design.construction import RowOptions, build_array_design
from gridge.estimation.problem import PenaltyOptions, build_problem
from gridge.models.linear import GRidge
from gridge.numerics.arrays import Array
from gridge.shrinkage.rules.adaptive import Adaptive
from gridge.shrinkage.rules.base import BaseRule
from gridge.validation import check_flag


class GRidgeRegressor(RegressorMixin, BaseEstimator):
    """Generalized ridge regression for pipelines and cross-validation.

    Parameters
    ----------
    rule : rule object, optional
        By default ``Adaptive()``, which needs no tuning.
    fit_intercept : bool
        Whether to add a constant, which is never shrunk.
    standardize : bool
        Whether to standardise the features before shrinking. ``coef_`` is in their own units.
    unpenalized : list of str, optional
        The names of features that are never shrunk; an array's are ``"x0"``, ``"x1"`` and so on.

    Attributes
    ----------
    coef_ : ndarray, shape (n_features,)
    intercept_ : float
    results_ : GRidgeResults or None
        For ``summary()``, intervals and tests; it holds no rows. None if ``y`` is constant.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Only if ``X`` had string column names.
    """

    def __init__(
        self,
        rule: BaseRule | None = None,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        unpenalized: list[str] | None = None,
    ) -> None:
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.unpenalized = unpenalized

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Whole-number ``sample_weight`` counts repeated rows, as elsewhere in scikit-learn. Other
        weights are inverse variances, as in :class:`~gridge.GRidge`, and their scale is arbitrary.
        """
        check_flag("fit_intercept", self.fit_intercept)
        exog, endog = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        weights = None
        if sample_weight is not None:
            weights = _check_sample_weight(
                sample_weight, exog, dtype=float, ensure_non_negative=True
            )

        # GRidge refuses a constant response, but one fold of a cross-validation can have it.
        observed = endog if weights is None else endog[weights > 0]
        level = float(observed[0]) if self.fit_intercept else 0.0
        if (observed == level).all():
            self.coef_, self.intercept_, self.results_ = np.zeros(exog.shape[1]), level, None
            return self

        model = self._build_model(endog, exog, weights)
        self.results_ = model.fit(Adaptive() if self.rule is None else self.rule)
        self.results_.remove_data()
        params = np.array(self.results_.params)
        self.coef_ = params[-exog.shape[1] :]
        self.intercept_ = float(params[0]) if self.fit_intercept else 0.0
        return self

    def _build_model(self, endog: Array, exog: Array, weights: Array | None) -> GRidge:
        names = list(getattr(self, "feature_names_in_", (f"x{j}" for j in range(exog.shape[1]))))
        if self.fit_intercept:
            constant_name = "Intercept"
            while constant_name in names:
                constant_name += "_"
            names, exog = [constant_name, *names], np.insert(exog, 0, 1, axis=1)
        design, gram_factor = build_array_design(endog, exog, RowOptions(weights, None, "raise"))
        if weights is not None and not (weights % 1).any():
            # The weighted sums of squares are those of the repeated rows, so only n differs.
            gram_factor = replace(gram_factor, nobs=int(weights.sum()))
        encoder = ArrayEncoder("y", names, hasattr(self, "feature_names_in_"))
        options = PenaltyOptions(self.unpenalized, self.standardize, bool(self.fit_intercept))
        return GRidge._from_problem(
            build_problem(replace(design, encoder=encoder), gram_factor, options)
        )

    def predict(self, X: Any) -> Array:
        """``X`` times ``coef_``, plus ``intercept_``."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_
