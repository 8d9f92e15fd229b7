"""The saved format: a version number and a tree of records, made of plain values only."""

from typing import Any

import numpy as np

from gridge.design.formula.portable import DeferredObject
from gridge.exceptions import GRidgeError
from gridge.io.codec import Schema
from gridge.io.design_records import DESIGN_CODECS
from gridge.io.effect_records import EFFECT_CODECS
from gridge.io.fit_records import FIT_CODECS
from gridge.io.format_1 import convert_format_1
from gridge.io.glm_records import GLM_CODECS
from gridge.io.inference_records import INFERENCE_CODECS
from gridge.io.iv_records import IV_CODECS
from gridge.io.label_records import LABEL_CODECS
from gridge.io.value_records import VALUE_CODECS
from gridge.shrinkage.rules.base import BaseRule

FORMAT = 2


def _defer_object(value: Any) -> Any:
    """An object of the user's own is restored only when it is needed."""
    if isinstance(value, np.ndarray) and not np.ma.isMaskedArray(value):
        return np.asarray(value)
    try:
        return DeferredObject.from_object(value)
    except GRidgeError:
        # Only ``results.rule`` needs a rule's code, so a result is saved without it.
        if isinstance(value, BaseRule):
            return None
        raise


SCHEMA = Schema(
    [
        *VALUE_CODECS,
        *LABEL_CODECS,
        *DESIGN_CODECS,
        *FIT_CODECS,
        *INFERENCE_CODECS,
        *EFFECT_CODECS,
        *GLM_CODECS,
        *IV_CODECS,
    ],
    _defer_object,
)


def encode_state(root: Any) -> dict[str, Any]:
    return {"format": FORMAT, "content": SCHEMA.encode(root)}


def decode_state(state: dict[str, Any]) -> Any:
    if state["format"] > FORMAT:
        raise GRidgeError(
            f"This file has format {state['format']}, and this gridge reads up to {FORMAT}. "
            "Upgrade gridge."
        )
    content = state["content"]
    return SCHEMA.decode(convert_format_1(content) if state["format"] == 1 else content)
