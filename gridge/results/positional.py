"""Labelled outputs that can also be indexed as the arrays that statsmodels returns for arrays."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer_dtype


def _is_positional(key: Any, labels: pd.Index) -> bool:
    return not is_integer_dtype(labels) and np.asarray(key).dtype.kind in "iu"


class PositionalSeries(pd.Series):
    """``params[1]`` is the second coefficient, and ``params["x1"]`` the one with that name."""

    @property
    def _constructor(self) -> type[PositionalSeries]:
        return PositionalSeries

    def __getitem__(self, key: Any) -> Any:
        return self.iloc[key] if _is_positional(key, self.index) else super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if _is_positional(key, self.index):
            self.iloc[key] = value
        else:
            super().__setitem__(key, value)


class PositionalFrame(pd.DataFrame):
    """``frame[1, 0]`` and ``frame[:, 0]`` are positional. A column's label keeps its meaning."""

    _constructor_sliced = PositionalSeries

    @property
    def _constructor(self) -> type[PositionalFrame]:
        return PositionalFrame

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple) or _is_positional(key, self.columns):
            return self.iloc[key]
        return super().__getitem__(key)
