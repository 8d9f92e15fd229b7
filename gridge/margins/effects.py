"""Marginal effects and their gradients with respect to the coefficients.

With the linear predictor eta = X beta + offset, the response is T(eta): the mean, or its
logarithm for an elasticity. A derivative is T'(eta) (dX/dx) beta, and a discrete change is
T(eta_1) - T(eta_0). Only the products that contain the variable are evaluated again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from gridge.design.formula.coding import Product
from gridge.exceptions import GRidgeError
from gridge.margins.scenarios import Scenario
from gridge.margins.variables import Variable
from gridge.numerics.arrays import Array


@dataclass(frozen=True)
class Response:
    """T. ``link`` is one of statsmodels' links, or None for the identity."""

    link: Any
    is_logged: bool

    @property
    def is_linear(self) -> bool:
        return self.link is None and not self.is_logged

    def compute_values(self, eta: Array) -> Array:
        mean = eta if self.link is None else self.link.inverse(eta)
        if self.is_logged and (mean <= 0).any():
            raise GRidgeError(
                "A discrete change in log(y) needs positive fitted values, and the least is "
                f"{mean.min():g}. Use method='dydx' or 'dyex', or at='mean'."
            )
        return np.log(mean) if self.is_logged else mean

    def compute_derivatives(self, eta: Array) -> tuple[Array, Array]:
        """T' and T''."""
        if self.link is None:
            first, second = np.ones_like(eta), np.zeros_like(eta)
        else:
            first, second = self.link.inverse_deriv(eta), self.link.inverse_deriv2(eta)
        if not self.is_logged:
            return first, second
        mean = eta if self.link is None else self.link.inverse(eta)
        if not mean.all():
            raise GRidgeError(
                "A fitted value is 0, so log(y) has no derivative. Use method='dydx' or 'dyex'."
            )
        return first / mean, second / mean - (first / mean) ** 2


def _multiply_columns(first: Array, second: Array) -> Array:
    """Every product of one column from each matrix, the first varying fastest."""
    return (second.T[:, None] * first.T).reshape(first.shape[1] * second.shape[1], -1).T


@dataclass(frozen=True)
class _FactoredProduct:
    """A product's columns, as the part that varies by row times the part that does not.

    A category that is set to one level then costs one row, not a dummy column for each level.
    """

    indices: Array  # q x r columns of the design
    varying: Array | None  # n x q; None for a single 1
    constant: Array  # r

    @classmethod
    def from_matrices(cls, matrices: list[Array], columns: slice) -> _FactoredProduct:
        varying = [axis for axis, matrix in enumerate(matrices) if len(matrix) > 1]
        constant = [axis for axis, matrix in enumerate(matrices) if len(matrix) == 1]
        row = reduce(_multiply_columns, [matrices[axis] for axis in constant], np.ones((1, 1)))[0]
        widths = [matrix.shape[1] for matrix in matrices]
        indices = np.arange(columns.start, columns.stop).reshape(widths, order="F")
        return cls(
            indices.transpose([*varying, *constant]).reshape(-1, len(row), order="F"),
            reduce(_multiply_columns, [matrices[axis] for axis in varying]) if varying else None,
            row,
        )

    def multiply(self, params: Array) -> Array:
        """The columns times their coefficients: n values, or one for all rows."""
        coefficients = params[self.indices] @ self.constant
        return coefficients if self.varying is None else np.dot(self.varying, coefficients)

    def accumulate(self, gradient: Array, multipliers: Array) -> None:
        """Add the sum of the rows, each times its multiplier."""
        sums = multipliers.sum() if self.varying is None else multipliers @ self.varying
        gradient[self.indices] += np.outer(sums, self.constant)


@dataclass(frozen=True)
class EffectSums:
    """Weighted sums over the rows of one scenario, for m effects."""

    weight: float
    effects: Array  # m
    gradients: Array  # m x k
    row_effects: Array | None  # n x m
    offset_gradients: Any  # n x m, or None: of each sum, with respect to each row's offset
    least_mean: float  # of a logged response

    def __add__(self, other: EffectSums) -> EffectSums:
        """Without the values by row."""
        return EffectSums(
            self.weight + other.weight,
            self.effects + other.effects,
            self.gradients + other.gradients,
            None,
            None,
            min(self.least_mean, other.least_mean),
        )


@dataclass(frozen=True)
class EffectCalculator:
    variables: list[Variable]
    params: Array
    response: Response
    per_log_unit: bool  # derivatives are with respect to log(x)
    keeps_row_effects: bool = False
    keeps_offset_gradients: bool = False

    def sum_effects(self, scenario: Scenario) -> EffectSums:
        return _ScenarioEffects(self, scenario).compute_sums()


@dataclass
class _ScenarioEffects:
    options: EffectCalculator
    scenario: Scenario
    _coded: dict[tuple[str, int], Array] = field(default_factory=dict)

    def compute_sums(self) -> EffectSums:
        options, weights = self.options, self.scenario.weights
        response, params = options.response, options.params
        effect_count = sum(len(v.list_effect_labels()) for v in options.variables)
        self.products_by_factor: dict[str, list[int]] = {}
        for index, (product, _) in enumerate(self.scenario.terms.products):
            for name in product.factors:
                self.products_by_factor.setdefault(name, []).append(index)
        # A linear effect is its gradient times the coefficients, so it needs no values by row.
        self.is_by_row = options.keeps_row_effects or not response.is_linear
        gradients = np.zeros((effect_count, len(params)))
        shape = (len(weights), effect_count if self.is_by_row else 0)
        row_effects, offset_gradients = np.zeros(shape, order="F"), np.zeros(shape, order="F")
        is_replaced = np.zeros(gradients.shape, bool)
        if self.is_by_row:
            matrix = self._build_design_matrix()
            self.eta = matrix @ params + self.scenario.offsets
            self.first, self.second = response.compute_derivatives(self.eta)

        index = 0
        for variable in options.variables:
            compute = (
                self._differentiate
                if variable.kind == "continuous"
                else self._iterate_discrete_changes
            )
            for gradient, by_row, replaced_columns in compute(variable):
                gradients[index], is_replaced[index, replaced_columns] = gradient, True
                if by_row is not None:
                    row_effects[:, index], offset_gradients[:, index] = by_row
                index += 1
        if self.is_by_row:
            gradients += np.where(is_replaced, 0.0, offset_gradients.T @ matrix)
        return EffectSums(
            weights.sum(),
            weights @ row_effects if self.is_by_row else gradients @ params,
            gradients,
            row_effects if options.keeps_row_effects else None,
            offset_gradients if options.keeps_offset_gradients else None,
            self.eta.min() if response.is_logged and response.link is None else np.inf,
        )

    def _code_factors(self, product: Product, changed: dict[str, Array]) -> list[Array]:
        """The columns of each formula factor in a product, with contrasts applied."""

        def code_factor(name: str, value: Array) -> Array:
            if name not in product.contrasts:
                return value
            contrast = product.contrasts[name]
            return value @ contrast if value.ndim == 2 else np.take(contrast.T, value, axis=1).T

        matrices = []
        for name in product.factors:
            key = name, id(product.contrasts.get(name))
            if name not in changed and key not in self._coded:
                self._coded[key] = code_factor(name, self.scenario.values[name])
            matrices.append(
                code_factor(name, changed[name]) if name in changed else self._coded[key]
            )
        return matrices

    def _build_design_matrix(self) -> Array:
        matrix = np.empty((len(self.scenario.weights), len(self.options.params)), order="F")
        for product, columns in self.scenario.terms.products:
            matrices = self._code_factors(product, {})
            matrix[:, columns] = reduce(_multiply_columns, matrices) if matrices else 1.0
        return matrix

    def _build_products(self, changed: dict[str, Array]) -> list[_FactoredProduct]:
        """The products that contain one of the changed formula factors."""
        indices = sorted({index for name in changed for index in self.products_by_factor[name]})
        return [
            _FactoredProduct.from_matrices(self._code_factors(product, changed), columns)
            for product, columns in map(self.scenario.terms.products.__getitem__, indices)
        ]

    def _sum_rows(self, products: list[_FactoredProduct], multipliers: Array) -> Array:
        gradient = np.zeros(len(self.options.params))
        for product in products:
            product.accumulate(gradient, multipliers)
        return gradient

    def _predict(self, products: list[_FactoredProduct]) -> Array:
        return reduce(np.add, (product.multiply(self.options.params) for product in products))

    def _differentiate(self, variable: Variable) -> Iterator[tuple[Array, Any, list[int]]]:
        """The direct part of the gradient, and each row's effect and offset gradient."""
        scenario, weights = self.scenario, self.scenario.weights
        products = [
            product
            for name in variable.formula_factors
            for product in self._build_products({name: scenario.differentiate(variable, name)})
        ]
        scale = scenario.get_numbers(variable) if self.options.per_log_unit else 1.0
        if not self.is_by_row:
            yield self._sum_rows(products, weights * scale), None, []
            return
        slopes = scale * self._predict(products)
        by_row = self.first * slopes, weights * self.second * slopes
        yield self._sum_rows(products, weights * self.first * scale), by_row, []

    def _iterate_discrete_changes(
        self, variable: Variable
    ) -> Iterator[tuple[Array, Any, list[int]]]:
        """The same for each change from the reference, with the columns that it replaces."""
        scenario, weights, response = self.scenario, self.scenario.weights, self.options.response
        levels, divisor, names = variable.levels, 1, variable.formula_factors
        if variable.kind == "count":
            # As in statsmodels: half of the change from x - 1 to x + 1.
            numbers = scenario.get_numbers(variable)
            levels, divisor = (numbers - 1, numbers + 1), 2
        replaced_columns: list[int] = []
        if self.is_by_row:
            actual = self._build_products({name: scenario.values[name] for name in names})
            replaced_columns = [column for p in actual for column in p.indices.flat]
            remainder = self.eta - self._predict(actual)

        def evaluate_level(level: Any) -> tuple[Array, Any, Any]:
            products = self._build_products({n: scenario.assign(variable, n, level) for n in names})
            if not self.is_by_row:
                return self._sum_rows(products, weights), 0.0, 0.0
            eta = remainder + self._predict(products)
            values = response.compute_values(eta)
            multipliers = weights * response.compute_derivatives(eta)[0]
            return self._sum_rows(products, multipliers), values, multipliers

        reference = evaluate_level(levels[0])
        for level in levels[1:]:
            gradient, *by_row = (
                (new - old) / divisor
                for new, old in zip(evaluate_level(level), reference, strict=True)
            )
            yield gradient, by_row if self.is_by_row else None, replaced_columns
