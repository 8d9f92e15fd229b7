"""The columns' names as a pandas index."""

from functools import lru_cache

import pandas as pd

from gridge.design.arrays import DefaultNames
from gridge.design.base import Encoder


def build_column_index(encoder: Encoder) -> pd.Index:
    """Callers must copy it before they hand it out."""
    names = getattr(encoder, "column_names", None)
    if not isinstance(names, DefaultNames):
        names = tuple(encoder.names)
        if set(map(type, names)) != {str}:
            return pd.Index(encoder.names, tupleize_cols=False)
    return _build_text_index(names)


# A bootstrap fits the same columns many times, and an index of text is slow to build.
@lru_cache(maxsize=4)
def _build_text_index(names: DefaultNames | tuple[str, ...]) -> pd.Index:
    return pd.Index(names.build_names() if isinstance(names, DefaultNames) else list(names))
