"""Which columns make the constant, and which the user exempts from shrinkage."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from gridge.design.base import Encoder
from gridge.design.formula.encoder import FormulaEncoder
from gridge.exceptions import GRidgeError, suggest_choice
from gridge.numerics.arrays import Array
from gridge.numerics.gram_factor import GramFactor

# The relative residual below which columns span the constant: rounding, with room for the
# condition number of a few thousand dummies.
SPAN_TOLERANCE = 1e-11
# The relative distance within which a solved coefficient or a sum is taken as exactly 0 or 1.
INDICATOR_TOLERANCE = 1e-9


def choose_constant_column(
    values: Array, is_constant: Array, names: list[Hashable] | None
) -> int | None:
    """The intercept among constant columns with these values: by its name, else one of ones."""
    candidates = np.flatnonzero(is_constant & (values != 0))
    return min(
        candidates.tolist(),
        key=lambda j: (not (names and names[j] in ("Intercept", "const")), values[j] != 1),
        default=None,
    )


def solve_constant_combination(
    gram_matrix: Array, candidates: Array, nobs: int, precision: float = 0.0
) -> Array | None:
    """Coefficients that make the candidate columns sum to one in every row, if there are any.

    ``gram_matrix`` belongs to [1, X]. Columns that can fit anything do not count. ``precision`` is
    the largest relative rounding error of a column, if it exceeds float64's.
    """
    if not len(candidates):
        return None
    ones, columns = gram_matrix[:, 0], gram_matrix[:, 1 + candidates]
    norms = np.maximum(np.linalg.norm(columns, axis=0), np.finfo(float).tiny)
    solution, _, rank, _ = np.linalg.lstsq(columns / norms, ones, rcond=SPAN_TOLERANCE)
    length, residual = np.linalg.norm(ones), np.linalg.norm(columns / norms @ solution - ones)
    if rank >= nobs or residual > max(SPAN_TOLERANCE, precision) * length:
        return None
    combination = np.zeros(gram_matrix.shape[1] - 1)
    tolerance = INDICATOR_TOLERANCE * max(1.0, residual / length / SPAN_TOLERANCE)
    combination[candidates] = np.where(np.abs(solution) > tolerance * length, solution / norms, 0.0)
    # Dummies sum to one exactly, and the exact value keeps a large origin harmless.
    return np.where(np.abs(combination - 1) < tolerance, 1.0, combination)


def find_indicator_columns(gram_matrix: Array) -> Array:
    """The columns of X whose sum equals their sum of squares, as those of zeros and ones do."""
    sums, sum_of_squares = (
        gram_matrix[:, 0] @ gram_matrix[:, 1:],
        np.einsum("ij,ij->j", gram_matrix, gram_matrix)[1:],
    )
    return np.flatnonzero(flag_indicator_moments(sums, sum_of_squares))


def flag_indicator_moments(sums: Array, squares: Array) -> Array:
    """Flag the nonzero columns whose sum equals their sum of squares. Means serve as well."""
    return (squares > 0) & (np.abs(sums - squares) <= INDICATOR_TOLERANCE * squares)


def find_columns(selection: Any, encoder: Encoder, argument: str) -> list[int]:
    """The indices that a term, a column name, a position or a list of them selects, in order."""
    names, indices = encoder.names, []
    known = {_normalize_term_name(name): [column] for column, name in enumerate(names)}
    for term, columns in encoder.terms.items():
        known[_normalize_term_name(term)] = columns
        if term.startswith("C(") and ":" not in term:
            known.setdefault(_normalize_term_name(term[2:-1].split(",")[0]), columns)
    for item in [selection] if isinstance(selection, str | Integral) else selection:
        if _normalize_term_name(item) in known:
            indices += known[_normalize_term_name(item)]
        elif (
            isinstance(item, Integral)
            and not isinstance(item, bool)
            and 0 <= int(item) < len(names)
        ):
            indices.append(int(item))
        elif item not in ("Intercept", "const"):
            raise GRidgeError(
                f"{argument} names {item!r}, which is not a term or a column of the model. "
                + suggest_choice(item, [*encoder.terms, *names])
            )
    return indices


def flag_unpenalized_columns(unpenalized: Any, encoder: Encoder) -> Array:
    flags = np.zeros(encoder.column_count, bool)
    if unpenalized is not None:
        flags[find_columns(unpenalized, encoder, "unpenalized")] = True
    return flags


def _normalize_term_name(name: object) -> tuple[str, ...]:
    """A name without its spacing, its quoting or the order of an interaction."""
    if isinstance(name, str) and name.isidentifier():
        return (name,)
    parts = "".join(str(name).split()).replace('"', "'").split(":")
    return tuple(sorted(part[3:-2] if part.startswith("Q('") else part for part in parts))


def find_constant_column(gram_factor: GramFactor, names: list[Any] | None) -> int | None:
    # A constant column is shifted to exactly zero.
    return choose_constant_column(gram_factor.shift[:-1], gram_factor.norms[:-1] == 0, names)


def find_constant_combination(
    gram_factor: GramFactor,
    encoder: Encoder,
    hasconst: bool | None,
    precisions: Array | None = None,
) -> Array:
    """The combination of columns that equals one in every row; zeros if there is none."""
    constant = np.zeros(encoder.column_count)
    if hasconst is not None and not hasconst:
        return constant
    # Names only break a tie, and those of a wide array are not built before they are needed.
    has_tie = np.count_nonzero(gram_factor.norms[:-1] == 0) > 1
    column = find_constant_column(gram_factor, encoder.names if has_tie else None)
    if column is not None:
        constant[column] = 1 / gram_factor.shift[column]
        return constant

    gram_matrix = gram_factor.shift_origin(np.zeros_like(gram_factor.shift)).matrix[:, :-1]
    candidate_sets = [find_indicator_columns(gram_matrix)]
    if isinstance(encoder, FormulaEncoder):
        # Without an intercept, patsy gives its first categorical term a dummy for every level.
        products = encoder.coding.products
        dummies = [p.term for p in products if len(p.contrasts) == len(p.factors)][:1]
        candidate_sets = [np.array(encoder.terms[term]) for term in dummies] + candidate_sets
    precision = 0.0 if precisions is None else float(precisions[:-1].max())
    for candidates in candidate_sets + [np.arange(len(constant))] * (
        len(constant) < gram_factor.nobs
    ):
        solution = solve_constant_combination(gram_matrix, candidates, gram_factor.nobs, precision)
        if solution is not None:
            return solution
    if hasconst:
        raise GRidgeError(
            "hasconst=True, but no column is constant and none add up to one. "
            "Add a constant with statsmodels' add_constant, or leave hasconst out."
        )
    return constant
