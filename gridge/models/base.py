"""What all models have in common: the names and rows that statsmodels' tools look for."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.base.model import Model

from gridge.design.base import Design
from gridge.design.rows import get_memory_rows
from gridge.exceptions import GRidgeError
from gridge.models.data import ModelData
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import multiply_blockwise
from gridge.numerics.sample import Sample, get_weights
from gridge.results.unavailable import NO_SANDWICH, build_unavailable_property


class BaseModel(Model):
    """Subclasses skip ``Model.__init__``: it checks too little, and computes two matrix ranks."""

    _problem: Any  # has a ``design``

    # With these two, statsmodels' sandwich_covariance would run on shrunk residuals.
    wexog = build_unavailable_property("wexog", NO_SANDWICH)
    pinv_wexog = build_unavailable_property("pinv_wexog", NO_SANDWICH)
    hessian = build_unavailable_property("hessian", "Use cov_params(), or get_influence().")
    fit_regularized = build_unavailable_property("fit_regularized", "Use fit(Ridge(k)).")

    @classmethod
    def _from_problem(cls, problem: Any) -> Self:
        model = cls.__new__(cls)
        model._problem = problem
        return model

    @property
    def _design(self) -> Design:
        return self._problem.design

    @property
    def _sample(self) -> Sample:
        return get_memory_rows(self._design.rows).sample

    @property
    def endog_names(self) -> str:
        """The response's name."""
        return self._design.encoder.response

    @property
    def exog_names(self) -> list[Hashable]:
        """The columns' names."""
        return list(self._design.encoder.names)

    @property
    def endog(self) -> Array:
        """A copy of the response, for the rows used."""
        return self._sample.endog.copy()

    @property
    def exog(self) -> Array:
        """A copy of the design matrix, for the rows used."""
        return np.require(self._sample.exog[:], requirements="O")

    @property
    def weights(self) -> Array:
        """A copy of the weights, for the rows used; ones if none were given."""
        return get_weights(self._sample).copy()

    @property
    def formula(self) -> str | None:
        """The formula, if the model has one."""
        return getattr(self._design.encoder, "formula", None)

    @property
    def k_constant(self) -> int:
        """1 if the model has a constant, explicit or implied, or absorbed effects; else 0."""
        return int(self._problem.likelihood.has_constant)

    @property
    def data(self) -> ModelData:
        """The names and rows, where statsmodels' tools look for them."""
        return ModelData(self)

    def predict(self, params: ArrayLike, exog: Any = None) -> Array:
        """The design matrix times any coefficients. For new data, use the results' ``predict``."""
        if self._design.absorbed_level_counts:
            raise GRidgeError("With absorb the effects are needed too. Use the results' predict.")
        matrix = self._sample.exog if exog is None else np.atleast_2d(exog)
        if np.shape(params) != matrix.shape[1:]:
            raise GRidgeError(f"params must hold {matrix.shape[1]} numbers, one for each column.")
        return multiply_blockwise(matrix, np.asarray(params, float))
