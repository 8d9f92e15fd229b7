"""Convert between objects and plain values.

Scalars, lists and tuples stay as they are. Every other value becomes a dict whose ``"type"`` entry
names its ``Codec`` in the schema.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Codec:
    """How one class is saved. The entries that ``encode`` returns are encoded in turn."""

    tag: str
    python_type: type
    encode: Callable[[Any], dict[str, Any]]
    decode: Callable[..., Any]  # takes the entries as keywords


def define_record(tag: str, python_type: type, **attributes: str) -> Codec:
    """A codec for a dataclass. Each keyword maps a saved key to the attribute that holds it.

    A key that a file lacks takes the dataclass's default.
    """
    return Codec(
        tag,
        python_type,
        lambda value: {key: getattr(value, name) for key, name in attributes.items()},
        lambda **entries: python_type(**{attributes[key]: item for key, item in entries.items()}),
    )


class Schema:
    def __init__(self, codecs: Iterable[Codec], encode_other: Callable[[Any], Any]) -> None:
        """``encode_other`` replaces an object without a codec by one that has, or by None."""
        self.codecs = {codec.tag: codec for codec in codecs}
        self._codecs_by_type = {codec.python_type: codec for codec in self.codecs.values()}
        self._encode_other = encode_other

    def encode(self, root: Any) -> Any:
        # An object that occurs twice is encoded once, and pickle then stores it once. The object
        # stays in the cache so that its id is not reused.
        cache: dict[int, tuple[Any, Any]] = {}

        def encode_value(value: Any) -> Any:
            if isinstance(value, np.number | np.bool_ | np.str_):
                value = value.item()
            if value is None or type(value) in (bool, int, float, str, bytes):
                return value
            if type(value) in (list, tuple):
                return type(value)(map(encode_value, value))
            if id(value) not in cache:
                saved = value if type(value) in self._codecs_by_type else self._encode_other(value)
                if saved is None:
                    return None
                codec = self._codecs_by_type[type(saved)]
                entries = {key: encode_value(item) for key, item in codec.encode(saved).items()}
                cache[id(value)] = value, {"type": codec.tag, **entries}
            return cache[id(value)][1]

        return encode_value(root)

    def decode(self, root: Any) -> Any:
        cache: dict[int, Any] = {}

        def decode_value(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(decode_value, value))
            if type(value) is not dict:
                return value
            if id(value) not in cache:
                entries = {key: decode_value(item) for key, item in value.items() if key != "type"}
                cache[id(value)] = self.codecs[value["type"]].decode(**entries)
            return cache[id(value)]

        return decode_value(root)
