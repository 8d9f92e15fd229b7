"""``model.data``: the names and rows of a model, where statsmodels' tools look for them."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gridge.design.rows import MemoryRows, get_memory_rows
from gridge.exceptions import UnavailableError
from gridge.numerics.arrays import Array
from gridge.results.unavailable import build_unavailable_property

NO_DESIGN_INFO = "Use wald_test_terms() to test terms, and predict() to code new data."


@dataclass(frozen=True)
class ModelData:
    """Each attribute is built on access, and editing it leaves the model as it is."""

    _model: Any

    design_info = build_unavailable_property("design_info", NO_DESIGN_INFO)
    model_spec = build_unavailable_property("model_spec", NO_DESIGN_INFO)

    @property
    def xnames(self) -> list[Hashable]:
        return self._model.exog_names

    param_names = xnames

    @property
    def ynames(self) -> str:
        return self._model.endog_names

    @property
    def row_labels(self) -> pd.Index | None:
        rows = self._model._design.rows
        return rows.index.copy() if isinstance(rows, MemoryRows) else None

    @property
    def endog(self) -> Array:
        return self._model.endog

    @property
    def exog(self) -> Array:
        return self._model.exog

    @property
    def orig_endog(self) -> pd.Series:
        return pd.Series(self.endog, self.row_labels, name=self.ynames, copy=False)

    @property
    def orig_exog(self) -> pd.DataFrame:
        return pd.DataFrame(self.exog, self.row_labels, self.xnames, copy=False)

    @property
    def frame(self) -> pd.DataFrame:
        """The pandas frame that the model was built from. maketables reads its variable labels."""
        table = get_memory_rows(self._model._design.rows).table
        if table is None or not isinstance(table._data, pd.DataFrame):
            raise UnavailableError(
                "This model holds no pandas frame. Use model.data.orig_exog and orig_endog."
            )
        return table._data.copy(deep=False)
