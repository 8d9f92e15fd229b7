"""The encoder of a formula design."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gridge.data.table import Table
from gridge.design.base import EncodedRows
from gridge.design.formula.coding import (
    Coding,
)
from gridge.design.formula.evaluation import (
    Evaluation,
)
from gridge.design.formula.expression import Expression, list_required_columns
from gridge.design.formula.locality import check_new_rows
from gridge.design.formula.lookups import remove_lookup_tables
from gridge.design.formula.monomials import list_base_variables
from gridge.exceptions import GRidgeError


@dataclass(frozen=True)
class FormulaEncoder:
    formula: str
    response: str
    formula_factors: tuple[Expression, ...]  # of the right-hand side
    coding: Coding

    @property
    def names(self) -> list[Hashable]:
        return list(self.coding.names)

    @property
    def column_count(self) -> int:
        return sum(len(product.names) for product in self.coding.products)

    @property
    def terms(self) -> dict[str, list[int]]:
        terms: dict[str, list[int]] = {}
        for product, columns in self.coding.iterate_products():
            terms.setdefault(product.term, []).extend(range(columns.start, columns.stop))
        return terms

    @cached_property
    def term_factors(self) -> dict[str, tuple[str, ...]]:
        bases = {e.name: list_base_variables(e) for e in self.formula_factors}
        # patsy may code a term as several products, some with only part of its formula factors.
        members: dict[str, set[str]] = {}
        for product in self.coding.products:
            members.setdefault(product.term, set()).update(product.factors)
        return {
            term: tuple(sorted(base for name in members.get(term, ()) for base in bases[name]))
            for term in self.terms
        }

    @property
    def columns(self) -> list[Hashable]:
        return list_required_columns(self.formula_factors)

    def remove_data(self) -> FormulaEncoder:
        return replace(self, formula_factors=tuple(map(remove_lookup_tables, self.formula_factors)))

    def encode_rows(self, data: Any) -> EncodedRows:
        table = Table(data)
        for expression in self.formula_factors:
            if expression.is_removed and expression.name not in table.names:
                raise GRidgeError(
                    f"Term {expression.name!r} needs a lookup table, which remove_data discarded. "
                    f"Give the new data a column named {expression.name!r} with the term's "
                    "values, or use a result that kept its data."
                )
            check_new_rows(expression, table)
        evaluation = Evaluation(self.formula_factors, table, np.ones(len(table), bool))
        values = evaluation.values()
        return EncodedRows(
            self.coding.build_matrix(values, int(evaluation.keep.sum())), evaluation.keep, table
        )
