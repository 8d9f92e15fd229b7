"""Size limits, checked before anything large is allocated."""

from gridge.exceptions import GRidgeError

# The decomposition takes time cubic, and memory square, in the design's shorter side.
MAX_SHORT_SIDE = 5_000
# patsy codes a factor with a levels x levels matrix.
MAX_LEVELS = 5_000
MAX_CELLS = 1_000_000_000
# A spline or a matrix in a formula is held whole, in a few copies, unlike dummies.
MAX_DENSE_TERM_CELLS = 200_000_000
# patsy's work grows faster than the number of terms that products expand to.
MAX_TERMS = 20_000

ABSORB_HINT = "If it holds fixed effects or an ID, pass the column in absorb= instead."


def check_level_count(term: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise GRidgeError(
            f"Term {term!r} has {count:,} levels or more, and the limit is {MAX_LEVELS:,}. "
            f"{ABSORB_HINT} from_chunks helps with many rows, not with many columns."
        )


def check_shape(rows: int, columns: int, hint: str = "") -> None:
    if min(rows, columns) > MAX_SHORT_SIDE:
        raise GRidgeError(
            f"The design has {rows:,} rows and {columns:,} columns; one of the two must be at "
            f"most {MAX_SHORT_SIDE:,}. {hint or 'Use fewer columns, or absorb= for dummies.'}"
        )


def check_array_shape(rows: int, columns: int) -> None:
    check_shape(rows, columns)
    # A tall array is reduced in blocks, but a wide one is decomposed whole.
    if rows < columns and rows * columns > MAX_CELLS:
        raise GRidgeError(
            f"exog has {rows:,} rows and {columns:,} columns; with more columns than rows, the "
            f"limit is {MAX_CELLS:,} cells. Use fewer columns."
        )


def check_dense_term(term: str, rows: int, columns: int) -> None:
    check_shape(rows, columns, f"Term {term!r} alone has them. Give it fewer columns.")
    if rows * columns > MAX_DENSE_TERM_CELLS and columns > 1:
        raise GRidgeError(
            f"Term {term!r} has {rows:,} rows and {columns:,} columns; the limit for one numeric "
            f"term is {MAX_DENSE_TERM_CELLS:,} cells. Give it fewer columns, use "
            "GRidge.from_chunks, or pass a matrix to GRidge(endog, exog)."
        )


def check_spline(term: str, rows: int, columns: int) -> None:
    # patsy's cubic splines solve a system of knots x knots, however few the rows are.
    if columns > MAX_SHORT_SIDE:
        raise GRidgeError(
            f"Term {term!r} has {columns:,} columns, and the limit for a spline is "
            f"{MAX_SHORT_SIDE:,}. Give it a smaller df, or fewer knots."
        )
    check_dense_term(term, rows, columns)


def check_term_widths(rows: int, part_row_count: int, widths: dict[str, int]) -> None:
    """Check a formula's design, given each term's number of columns."""
    columns, widest = sum(widths.values()), max(widths, key=widths.__getitem__)
    hint = f"Term {widest!r} alone has {widths[widest]:,} columns. {ABSORB_HINT}"
    if 2 * widths[widest] < columns:
        hint = (
            f"The formula expands to {len(widths):,} terms, as a product of k variables does to "
            "2**k. Limit the order of the interactions, as in (a + b + c)**2."
        )
    check_shape(rows, columns, hint)
    if part_row_count * columns > MAX_CELLS:
        raise GRidgeError(
            f"The design has {part_row_count:,} rows at once and {columns:,} columns; the limit "
            f"is {MAX_CELLS:,} cells. {hint} For many rows, use GRidge.from_chunks."
        )
