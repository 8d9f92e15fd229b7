"""The user's own functions and objects, as a saved formula holds them."""

import importlib
import pickle
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from gridge.design.formula.patsy_internals import rebuild
from gridge.exceptions import GRidgeError


@dataclass(frozen=True)
class DeferredObject:
    """An object that is restored only when needed, so that a result opens without it."""

    name: str
    pickled: bytes | None  # None for a module, which is imported by its name

    @classmethod
    def from_object(cls, value: Any) -> DeferredObject:
        if isinstance(value, ModuleType):
            return cls(value.__name__, None)
        name = getattr(value, "__name__", type(value).__name__)
        try:
            return cls(name, pickle.dumps(value, protocol=4))
        except Exception as error:
            raise GRidgeError(
                f"The formula uses {name!r}, which cannot be saved ({error}). Define it with def "
                "at the top level of a module, or compute the column beforehand."
            ) from error

    def restore(self) -> Any:
        try:
            if self.pickled is None:
                return importlib.import_module(self.name)
            return pickle.loads(self.pickled)
        except (ImportError, AttributeError) as error:
            raise GRidgeError(
                f"This saved result needs {self.name!r}, which is not found here ({error}). "
                "Define or install it where it was when the result was saved."
            ) from error


def resolve_object(value: Any) -> Any:
    """The object that a constant or a transform's state stands for."""
    return value.restore() if isinstance(value, DeferredObject) else rebuild(value)
