"""The errors that gridge raises, and the phrases they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class GRidgeError(ValueError):
    """The data, formula or options cannot give a sound answer."""


class ConvergenceError(GRidgeError):
    """An iterative fit did not reach a solution."""


class UnavailableError(GRidgeError, AttributeError):
    """A statsmodels name that has no right value here. ``hasattr`` sees it as absent."""


def format_names(items: Iterable[object], max_count: int = 8) -> str:
    """The first few items, quoted, and a count of the rest."""
    quoted = [repr(str(item)) for item in items]
    suffix = f" and {len(quoted) - max_count} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + suffix


def suggest_choice(name: object, choices: Iterable[object]) -> str:
    """A sentence that offers the choice nearest to a misspelt name, or else the choices."""
    by_folded = {str(choice).casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {format_names(by_folded.values())}." if by_folded else "Leave it out."
