"""statsmodels' table and summary classes, rendered so that users' text stays text."""

import csv
import html
import io
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

WIDTH = 100
MAX_CELL_WIDTH = 34

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "-": "{-}",
        "`": r"\textasciigrave{}",
        "'": "{'}",
        '"': r"\texttt{\char34}",
    }
)


class FormattedNumber(str):
    """A formatted number that remembers its value."""

    value: float

    def __new__(cls, text: str, value: float = math.nan) -> FormattedNumber:
        self = super().__new__(cls, text)
        self.value = value
        return self


def format_number(value: float, digits: int = 5) -> str:
    """So many significant digits, with an exponent only where plain decimals would be long."""
    value = float(value) + 0.0
    if math.isnan(value):
        return ""
    size = abs(value)
    if size in (0, math.inf):
        return FormattedNumber(f"{value:g}", value)
    if not 1e-3 <= size < 1e6:
        return FormattedNumber(f"{value:.{digits - 2}e}", value)
    decimals = min(max(digits - 1 - math.floor(math.log10(size)), 0), digits + 1)
    return FormattedNumber(f"{value:.{decimals}f}", value)


def format_decimals(value: float, places: int = 3) -> str:
    return (
        FormattedNumber(f"{value:.{places}f}", float(value))
        if abs(value) < 1e4
        else format_number(value, 4)
    )


def _replace_unprintable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def escape_latex(cell: str) -> str:
    if isinstance(cell, FormattedNumber):
        return cell.replace("-", "$-$").replace("inf", r"$\infty$")
    return _replace_unprintable(cell).translate(_LATEX)


def _format_breakable_label(label: str) -> str:
    """LaTeX for a label that may wrap after punctuation, or within a very long word."""
    pieces = re.findall(r"[^(\[,:_]{1,20}[(\[,:_]?|.", _replace_unprintable(label))
    return r"\raggedright " + r"\allowbreak{}".join(map(escape_latex, pieces))


def _format_csv(rows: Sequence[Sequence[str]]) -> str:
    def escape_cell(cell: str) -> str:
        if isinstance(cell, FormattedNumber):
            return f"{cell.value:.15g}"
        # A spreadsheet would run such text as a formula.
        return "'" + cell if cell.lstrip()[:1] in ("=", "+", "-", "@") else cell

    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(
        [escape_cell(cell if cell.isprintable() else _replace_unprintable(cell)) for cell in row]
        for row in rows
    )
    return output.getvalue()


class ReportTable(SimpleTable):
    """Rows of text whose first cell is a label. ``left`` lists the left-aligned columns."""

    def __init__(
        self, title: str, heading: list[str], body: list[list[str]], left: Sequence[int] = (0,)
    ) -> None:
        self._heading, self._body, self._left = heading, body, left
        super().__init__(self._rows, title=title)

    @property
    def _rows(self) -> list[list[str]]:
        return [self._heading, *self._body] if self._heading else self._body

    def as_text(self, **_: Any) -> str:
        rows = [[_replace_unprintable(cell) for cell in row] for row in self._rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        widths[1:] = [min(width, MAX_CELL_WIDTH) for width in widths[1:]]
        gaps = len(widths) - 1
        available_width = WIDTH - sum(widths[1:]) - gaps
        if widths[0] > available_width:
            widths[0] = max(
                (len(row[0]) for row in rows if len(row[0]) <= available_width), default=0
            )
        # What is left over is shared out between the columns.
        extra_width = available_width - widths[0]
        widths[1:] = [width + 1 + extra_width // gaps for width in widths[1:]]
        widths[0] += extra_width % gaps

        lines = [
            line.center(WIDTH) for line in textwrap.wrap(_replace_unprintable(self.title), WIDTH)
        ]
        lines.append("=" * WIDTH)
        for position, row in enumerate(rows):
            lines.extend(self._format_lines(row, widths))
            if self._heading and position == 0:
                lines.append("-" * WIDTH)
        return "\n".join(line.rstrip() for line in [*lines, "=" * WIDTH])

    def _format_lines(self, row: list[str], widths: list[int]) -> Iterator[str]:
        """A label that does not fit goes above its numbers; other long text wraps."""
        label, *cells = row
        if len(label) > widths[0]:
            yield from (label[start : start + WIDTH] for start in range(0, len(label), WIDTH))
            label = ""
        while True:
            line = label.ljust(widths[0])
            for column, cell in enumerate(cells, 1):
                piece = cell[:MAX_CELL_WIDTH]
                if column in self._left:
                    piece = piece.ljust(max(len(row[column]) for row in self._rows))
                line += piece.rjust(widths[column])
            yield line
            label, cells = "", [cell[MAX_CELL_WIDTH:] for cell in cells]
            if not any(cells):
                return

    def as_html(self, **_: Any) -> str:
        def format_row(cells: list[str], heading: bool) -> str:
            parts = []
            for column, cell in enumerate(cells):
                side = "left" if column in self._left else "right"
                tag = "th" if heading or column == 0 else "td"
                style = f"text-align: {side}; padding: 0.15em 0.6em"
                parts.append(f'<{tag} style="{style}">{_escape_html(cell)}</{tag}>')
            return f"<tr>{''.join(parts)}</tr>"

        rows = [format_row(row, row is self._heading) for row in self._rows]
        return "\n".join(
            [
                '<table class="simpletable" style="margin-bottom: 1em">',
                f'<caption style="font-weight: bold">{_escape_html(self.title)}</caption>',
                *rows,
                "</table>",
            ]
        )

    def as_latex_tabular(self, center: bool = True, **_: Any) -> str:
        count = len(self._rows[0])
        # Long labels wrap in a column of their own width, so that the table stays on the page.
        wraps = max(len(row[0]) for row in self._rows) > 24
        first = r"p{0.3\linewidth}" if wraps else "l"
        sides = first + "".join("l" if column in self._left else "r" for column in range(1, count))
        rows = [
            " & ".join(
                [
                    _format_breakable_label(label) if wraps else escape_latex(label),
                    *map(escape_latex, cells),
                ]
            )
            + r" \\"
            for label, *cells in self._rows
        ]
        if self._heading:
            rows.insert(1, r"\midrule")
        lines = [
            rf"\textbf{{{escape_latex(self.title)}}}\par\nopagebreak\smallskip",
            # The box centres a wide table over both margins.
            r"\makebox[\linewidth]{\scriptsize\setlength{\tabcolsep}{4pt}",
            rf"\begin{{tabular}}{{{sides}}}",
            r"\toprule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}}",
        ]
        return "\n".join([r"\begin{center}", *lines, r"\end{center}"] if center else lines)

    def as_csv(self, **_: Any) -> str:
        return _format_csv([[self.title], *self._rows])


def _escape_html(text: str) -> str:
    # Notebooks would typeset what stands between two dollar signs.
    return html.escape(text).replace("$", "<span>$</span>")


class Report(Summary):
    """A statsmodels ``Summary``, with ``as_text``, ``as_html``, ``as_latex`` and ``as_csv``.

    The LaTeX needs the booktabs package. The CSV holds 15 digits.
    """

    def __init__(self, tables: list[ReportTable], notes: list[str]) -> None:
        super().__init__()
        self.tables = tables
        self.add_extra_txt(notes)

    def add_extra_txt(self, etext: list[str]) -> None:
        """Add notes below the tables."""
        self.extra_txt = "\n".join([*self.notes, *map(_replace_unprintable, etext)])

    @property
    def notes(self) -> list[str]:
        """The lines of text below the tables."""
        return self.extra_txt.split("\n") if self.extra_txt else []

    def as_text(self) -> str:
        notes = [textwrap.fill(note, WIDTH, subsequent_indent="    ") for note in self.notes]
        return "\n\n".join([*(table.as_text() for table in self.tables), "\n".join(notes)])

    def as_html(self) -> str:
        notes = [f"<p>{_escape_html(note)}</p>" for note in self.notes]
        return "\n".join([*(table.as_html() for table in self.tables), *notes])

    def as_latex(self) -> str:
        notes = [rf"\noindent {escape_latex(note)}\par" for note in self.notes]
        tables = [table.as_latex_tabular() for table in self.tables]
        return "\n".join([*tables, r"{\footnotesize", *notes, "}"])

    def as_csv(self) -> str:
        return "\n".join(
            [*(table.as_csv() for table in self.tables), _format_csv([[n] for n in self.notes])]
        )
