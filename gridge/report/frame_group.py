"""A few frames that print one under another."""

from dataclasses import fields
from html import escape
from typing import Any

import pandas as pd


class FrameGroup:
    def _list_frames(self: Any) -> list[tuple[str, pd.DataFrame]]:
        return [(field.name, pd.DataFrame(getattr(self, field.name))) for field in fields(self)]

    def __repr__(self) -> str:
        return "\n\n".join(f"{name}:\n{frame!r}" for name, frame in self._list_frames())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p><b>{escape(name)}</b></p>{frame.to_html(max_rows=60, max_cols=20)}"
            for name, frame in self._list_frames()
        )
