"""Settle what a contrast refers to before levels without rows are left out."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import patsy

from gridge.design.formula.patsy_internals import rebuild
from gridge.exceptions import GRidgeError, format_names


def resolve_contrast(name: str, saved: Any, used: pd.Index, declared: pd.Index) -> Any:
    """The contrast for the ``used`` levels. Its positions refer to the ``declared`` ones."""
    if saved is None:
        return None
    contrast = rebuild(saved)
    contrast = contrast() if isinstance(contrast, type) else contrast
    if isinstance(contrast, patsy.Treatment):
        return patsy.Treatment(_resolve_level(name, contrast.reference, used, declared))
    if isinstance(contrast, patsy.Sum):
        return patsy.Sum(_resolve_level(name, contrast.omit, used, declared))
    if len(used) == len(declared):
        return contrast
    positions = declared.get_indexer(used)
    if isinstance(contrast, patsy.Poly):
        scores = np.arange(len(declared)) if contrast.scores is None else contrast.scores
        if len(scores) == len(declared):
            return patsy.Poly(np.asarray(scores)[positions])
    matrix = getattr(contrast, "matrix", contrast)
    if np.shape(matrix)[:1] == (len(declared),):
        rows = np.asarray(matrix)[positions]
        return rows if matrix is contrast else patsy.ContrastMatrix(rows, contrast.column_suffixes)
    raise GRidgeError(
        f"The contrast in term {name!r} depends on the positions of the levels, but no row used "
        f"has the declared level {format_names(declared[~declared.isin(used)])}. Remove it with "
        ".cat.remove_unused_categories(), or list the levels with levels=."
    )


def _resolve_level(name: str, reference: Any, used: pd.Index, declared: pd.Index) -> Any:
    """patsy takes an integer for a position if no level equals it."""
    if reference is None or reference in used.tolist():
        return reference
    if isinstance(reference, Integral):
        has_numbers = pd.to_numeric(declared.astype(str), errors="coerce").notna().any()
        if not has_numbers and -len(declared) <= int(reference) < len(declared):
            return _resolve_level(name, declared[int(reference)], used, declared)
    raise GRidgeError(
        f"Term {name!r} takes {reference!r} as its reference level, but no row used has that "
        f"level. Name one of the levels: {used[:8].tolist()}{' and others' * (len(used) > 8)}."
    )
