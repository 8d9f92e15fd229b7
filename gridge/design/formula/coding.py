"""Turn evaluated factors into the columns that patsy would make, a block of rows at a time.

patsy decides the coding and the names. Its own builder is not used, because it walks text
in Python and builds the whole matrix at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd
import patsy

from gridge.data.columns import Labels
from gridge.data.text import check_text_is_categorical
from gridge.design.formula.contrasts import resolve_contrast
from gridge.design.formula.evaluation import Categories, Value
from gridge.design.formula.kinds import (
    Kind,
    Levels,
)
from gridge.exceptions import GRidgeError
from gridge.numerics.arrays import Array
from gridge.numerics.blocks import LazyMatrix

# Beyond this many categorical factors in a term, listing their subsets is slower than refusing.
MAX_INTERACTION_ORDER = 14


@dataclass(frozen=True)
class Product:
    """Adjacent columns: every product of one column from each factor, the first varying fastest."""

    term: str
    factors: tuple[str, ...]
    contrasts: dict[str, Array]  # levels x columns, for the categorical factors
    names: tuple[str, ...]


@dataclass(frozen=True)
class Coding:
    products: tuple[Product, ...]
    levels: dict[str, pd.Index]
    widths: dict[str, int]  # of the numeric factors

    @property
    def names(self) -> list[str]:
        return [name for product in self.products for name in product.names]

    def iterate_products(self) -> Iterator[tuple[Product, slice]]:
        start = 0
        for product in self.products:
            yield product, slice(start, start + len(product.names))
            start += len(product.names)

    def build_matrix(self, values: dict[str, Value], rows: int) -> LazyMatrix:
        """The design for complete rows."""
        if not rows:
            return LazyMatrix((0, len(self.names)), lambda block, rows: None)
        inputs = {
            name: self._prepare_input(name, values[name]) for name in (*self.levels, *self.widths)
        }
        products = list(self.iterate_products())

        def fill(block: Array, rows: slice) -> None:
            for product, columns in products:
                _fill_product(block[:, columns].T, product, inputs, rows)

        return LazyMatrix((rows, len(self.names)), fill)

    def _prepare_input(self, name: str, value: Value) -> Array:
        """A factor's numbers with one row for each column, or its codes."""
        label = f"Term {name!r}"
        if name in self.levels:
            labels = (
                value.labels
                if isinstance(value, Categories)
                else Labels.from_column(pd.Series(value[:, 0]))
            )
            return labels.recode(self.levels[name], label)
        if isinstance(value, Categories):
            seen = value.labels.drop_unused_levels().levels
            if seen.dtype.kind in "bif" and self.widths[name] == 1:
                return value.labels.levels.to_numpy(float)[None, value.labels.codes]
            check_text_is_categorical(seen, label)
            raise GRidgeError(
                f"{label} was numeric in the fit, but holds {seen[0]!r} here. Convert it."
            )
        if value.shape[1] != self.widths[name]:
            raise GRidgeError(
                f"{label} had {self.widths[name]} columns in the fit, not {value.shape[1]}."
            )
        return value.T


def _fill_product(out: Array, product: Product, inputs: dict[str, Array], rows: slice) -> None:
    """Write a product's columns into the rows of ``out``."""
    if len(product.factors) == 1 and product.contrasts:
        ((name, contrast),) = product.contrasts.items()
        np.take(contrast.T, inputs[name][rows], axis=1, out=out, mode="clip")
        return
    if len(product.factors) == 1:
        out[:] = inputs[product.factors[0]][:, rows]
        return
    result: Any = None
    for name in product.factors:
        if name in product.contrasts:
            columns = np.take(product.contrasts[name].T, inputs[name][rows], axis=1)
        else:
            columns = inputs[name][:, rows]
        result = (
            columns if result is None else (columns[:, None] * result).reshape(-1, out.shape[1])
        )
    out[:] = 1.0 if result is None else result


class PlaceholderFormulaFactor:
    """A factor in patsy's protocol that shows its kind without any data."""

    origin = None

    def __init__(self, name: str, example: Any) -> None:
        self._name, self._example = name, example

    def name(self) -> str:
        return self._name

    def memorize_passes_needed(self, state: Any, eval_env: Any) -> int:
        return 0

    def eval(self, state: Any, data: Any) -> Any:
        return self._example


def count_columns(terms: list[tuple[str, ...]], kinds: dict[str, Kind]) -> dict[str, int]:
    """Each term's number of columns in patsy's coding, which omits what lower terms span."""
    counts, spanned = {}, set()
    for term in sorted(terms, key=len):
        widths = {name: kind for name in term if isinstance(kind := kinds[name], int)}
        sizes = {name: len(kind) for name in term if isinstance(kind := kinds[name], Levels)}
        # The term spans one block of contrasts for each subset of its categorical factors.
        count, pending = 0, [frozenset(sizes)]
        if len(sizes) > MAX_INTERACTION_ORDER:
            count, pending = prod(sizes.values()), []
        while pending:
            subset = pending.pop()
            if (key := (frozenset(widths), subset)) not in spanned:
                spanned.add(key)
                count += prod(sizes[name] - 1 for name in subset)
                pending += (subset - {name} for name in subset)
        counts[":".join(term) or "Intercept"] = count * prod(widths.values())
    return counts


def build_coding(terms: list[tuple[str, ...]], kinds: dict[str, Kind]) -> Coding:
    if all(isinstance(kind, int) and kind == 1 for kind in kinds.values()):
        # Single numeric columns leave patsy nothing to decide.
        labels = {":".join(term) or "Intercept": term for term in sorted(terms, key=bool)}
        columns = tuple(Product(name, term, {}, (name,)) for name, term in labels.items())
        return Coding(columns, {}, dict.fromkeys(kinds, 1))
    levels = {
        name: kind.get_ordered_levels() for name, kind in kinds.items() if isinstance(kind, Levels)
    }
    placeholders = {
        name: PlaceholderFormulaFactor(
            name,
            patsy.builtins.C(
                [],
                resolve_contrast(name, kind.contrast, levels[name], kind.order),
                levels[name].tolist(),
            )
            if isinstance(kind, Levels)
            else np.zeros((1, kind)),
        )
        for name, kind in kinds.items()
    }
    patsy_terms = [patsy.Term([placeholders[name] for name in term]) for term in terms]
    try:
        (info,) = patsy.design_matrix_builders(
            [patsy_terms], lambda: iter([{}]), patsy.EvalEnvironment([])
        )
    except (patsy.PatsyError, ValueError, IndexError) as error:
        raise GRidgeError(
            f"The contrasts of {', '.join(levels)} do not fit the levels in the rows used: {error}"
        ) from error

    names = iter(info.column_names)
    products = tuple(
        Product(
            term.name(),
            tuple(formula_factor.name() for formula_factor in subterm.factors),
            {
                f.name(): np.asfortranarray(c.matrix, float)
                for f, c in subterm.contrast_matrices.items()
            },
            tuple(next(names) for _ in range(subterm.num_columns)),
        )
        for term, subterms in info.term_codings.items()
        for subterm in subterms
    )
    widths = {name: kind for name, kind in kinds.items() if isinstance(kind, int)}
    return Coding(products, levels, widths)
