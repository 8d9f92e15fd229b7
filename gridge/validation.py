"""One checker for each kind of argument."""

from collections.abc import Collection, Hashable

from gridge.exceptions import GRidgeError, suggest_choice


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise GRidgeError(f"{argument} cannot be {value!r}. {suggest_choice(value, choices)}")


def check_between(argument: str, value: float, low: float, high: float) -> None:
    """Require a number strictly between two bounds."""
    try:
        valid = bool(low < value < high)
    except TypeError, ValueError:
        valid = False
    if not valid:
        raise GRidgeError(
            f"{argument} must be a number above {low:g} and below {high:g}, not {value!r}."
        )


def check_flag(argument: str, value: object) -> None:
    if not isinstance(value, Hashable) or value not in (True, False):
        raise GRidgeError(f"{argument} must be True or False, not {value!r}.")
