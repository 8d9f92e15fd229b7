"""Every reliance on patsy's private parts."""

import importlib
from dataclasses import dataclass
from typing import Any

from patsy.builtins import C

_CATEGORICAL_BOX = type(C(0))


def unpack_categorical(value: Any) -> tuple[Any, Any, Any] | None:
    """The data, contrast and levels of a call to ``C``; None for any other value."""
    return (
        (value.data, value.contrast, value.levels) if isinstance(value, _CATEGORICAL_BOX) else None
    )


@dataclass(frozen=True)
class PatsyObjectState:
    """An object as its class and attributes. patsy's splines and contrasts refuse pickling."""

    module: str
    name: str
    attributes: dict[str, Any]

    def rebuild(self) -> Any:
        instance: Any = object.__new__(getattr(importlib.import_module(self.module), self.name))
        vars(instance).update(self.attributes)
        return instance


def extract_patsy_state(value: Any) -> Any:
    """An instance of one of patsy's classes as a ``PatsyObjectState``; anything else as it is."""
    kind = type(value)
    if kind.__module__.startswith("patsy."):
        return PatsyObjectState(kind.__module__, kind.__name__, dict(vars(value)))
    return value


def rebuild(value: Any) -> Any:
    return value.rebuild() if isinstance(value, PatsyObjectState) else value
