"""What the summaries of all models are assembled from."""

from collections.abc import Callable, Iterable
from itertools import zip_longest
from numbers import Integral

from gridge.estimation.estimate import Estimate
from gridge.exceptions import GRidgeError
from gridge.report.tables import FormattedNumber, Report, ReportTable

type Rows = list[list[str]]


def check_max_rows(max_rows: int | None) -> None:
    if not (max_rows is None or (isinstance(max_rows, Integral) and max_rows >= 2)):
        raise GRidgeError(f"max_rows must be None or a whole number from 2, not {max_rows!r}.")


def abridge_rows(
    count: int, max_rows: int | None, build_row: Callable[[int], list[str]]
) -> list[list[str]]:
    """The first and the last rows of a table, and how many lie between."""
    if max_rows is None or count <= max_rows:
        return [build_row(position) for position in range(count)]
    last = max_rows // 2
    head = [build_row(position) for position in range(max_rows - last)]
    gap = [f"({count - max_rows} more)", *["..."] * (len(head[0]) - 1)]
    return [*head, gap, *(build_row(position) for position in range(count - last, count))]


def format_count(value: int) -> str:
    return FormattedNumber(str(value), value)


def list_sample_rows(estimate: Estimate) -> Rows:
    """The rows that end the left column of every model's header."""
    likelihood, dropped = estimate.likelihood, estimate.design.dropped
    return [
        ["Covariance type", estimate.cov_type],
        ["No. observations", format_count(likelihood.nobs)],
        ["Rows dropped", format_count(dropped.missing + dropped.zero_weight + dropped.separated)],
        ["Df residuals", format_count(likelihood.df_resid)],
    ]


def build_header_table(title: str, left: Rows, right: Rows) -> ReportTable:
    """Two columns of (label, value) pairs."""
    body = [[*a, *b] for a, b in zip_longest(left, right, fillvalue=["", ""])]
    return ReportTable(title, [], body, left=(0, 2))


def assemble_report(tables: list[ReportTable], notes: Iterable[str]) -> Report:
    return Report(tables, [f"[{number}] {note}" for number, note in enumerate(notes, 1)])
