"""The model arguments that select, weight and group the rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gridge.data.groups import split_groups
from gridge.data.offsets import Offsets
from gridge.design.formula.parsing import split_absorbed
from gridge.validation import check_choice


@dataclass(frozen=True)
class RowOptions:
    weights: Any
    absorb: Any
    missing: str
    formula_groupings: tuple[str, ...] = ()
    offsets: Offsets = Offsets()

    def __post_init__(self) -> None:
        check_choice("missing", self.missing, ("drop", "raise", "none"))

    @cached_property
    def absorbed(self) -> dict[Any, Any]:
        keyword = {} if self.absorb is None else split_groups(self.absorb, "absorb")
        groupings: dict[Any, Any] = {name: name for name in self.formula_groupings}
        for name, values in keyword.items():
            is_distinct = name in groupings and not isinstance(values, str)
            groupings[f"absorb ({name})" if is_distinct else name] = values
        return groupings

    def add_absorbed(self, formula: str) -> RowOptions:
        """These options with the effects that follow the formula's bar."""
        return replace(self, formula_groupings=tuple(split_absorbed(formula)[1]))
