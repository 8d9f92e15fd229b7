"""Tell ordinary text categories from misspelt ones, and from numbers and dates held as text.

Least squares chokes on one dummy for each value of such a column. Ridge would fit it.
"""

import re
import unicodedata
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd

from gridge.exceptions import GRidgeError

MAX_INSPECTED_LEVELS = 500
MIN_CONTINUOUS_LEVELS = 15
# Text with at most this many levels, nearly all of them repeated, may be a list of categories.
MAX_ENUMERATED_LEVELS = 30
MAX_SINGLETON_FRACTION = 0.1

_PLACEHOLDER = re.compile(
    r"[-\u2013\u2014.?*/:\s]*|\.[a-z]|#.*|n\.?/?[ad]\.?|nan|null|none|missing|unknown|refused"
    r"|[-+]?inf|dk|tb[ad]|x+|nil|error|(?:don.?t|do not) know|no (?:answer|data|response)"
    r"|not (?:applicable|available|known|reported|stated)",
    re.IGNORECASE,
)
_CURRENCY = r"(?:[$\u00a3\u00a5\u20ac\u20b9]|USD|EUR|GBP|CHF|R\$)?\s?"
_SIGN = r"[-+\u2212\u2013]?"
_NUMBER = re.compile(
    rf"[(<>~']?\s?{_SIGN}{_CURRENCY}{_SIGN}[.,]?\d[\d.,'\u2019_\s]*(?:[eEdD][-+]?\d+)?"
    rf"\s?[%*]*{_CURRENCY}[-)]?"
)
# A unit needs a decimal mark or a space before it, so that codes such as 3b stay categories.
_QUANTITY = re.compile(rf"{_SIGN}{_CURRENCY}\d+(?:[.,]\d+\s?|\s)(?:[kmb]|bn|mn|[kmc]?[gml])", re.I)
# Among many values, any short suffix is a unit or a flag, as in 103K or 1.04 (p).
_SUFFIXED = re.compile(rf"\W?{_SIGN}\d[\d.,]*\D{{1,8}}")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}|{_YEAR}[-/ :]?[qmw]\d\d?|q[1-4][-/ ]?{_YEAR}"
    rf"|{_YEAR}[-/](?:0?[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])[-/]{_YEAR}"
    rf"|{_YEAR}[- ]{_MONTH}(?:[- ]\d\d?)?"
    rf"|(?:[a-z]+day, )?(?:\d\d?[-./ ]*)?{_MONTH}[-/ ]?(?:\d\d?,? )?\d{{2,4}})"
    r"(?:[T ,:]+\d\d?:\d\d.*)?|\d{8}T\d{4,6}Z?"
    r"|\d\d?:\d\d(?::\d\d)?",
    re.IGNORECASE,
)
_SEASON = re.compile(rf"({_YEAR})[-/](\d\d)")
_OPEN_INTERVAL = re.compile(r"[<>\u2264\u2265]=?\s?\d+|\d+\s?(?:\+|or more|or less|and over)")
_PLAIN_CODES = re.compile(r"[!-\-/-~]*")
_INVISIBLE = "\0\u200b\u2060\ufeff"


def _decode_text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip().strip(_INVISIBLE).strip()
    return isinstance(value, bytes) and not value.strip(b"\0\t\n\r \xa0")


def are_plain_codes(levels: list[object]) -> bool:
    """Whether all are text of one case without spaces or stops, as IDs are. Then none is blank or
    another's variant, which one scan shows faster than a loop over millions of levels."""
    try:
        joined = "".join(levels)  # type: ignore[arg-type]
    except TypeError:
        return False
    has_one_case = joined in (joined.lower(), joined.upper())
    return has_one_case and all(levels) and bool(_PLAIN_CODES.fullmatch(joined))


def _is_season(text: str) -> bool:
    match = _SEASON.fullmatch(text)
    return bool(match and (int(match[1]) + 1) % 100 == int(match[2]))


def _is_enumeration(row_counts: pd.Series) -> bool:
    """Whether few levels repeat, and are no plain numbers or dates: 1, 2, 3+ or 5 mg, 10 mg."""
    row_counts = row_counts[row_counts > 0]
    singleton_count = np.count_nonzero(row_counts == 1)
    if len(row_counts) > MAX_ENUMERATED_LEVELS or singleton_count > max(
        MAX_SINGLETON_FRACTION * len(row_counts), len(row_counts) > 2
    ):
        return False
    counts = {_decode_text(level).strip(): count for level, count in row_counts.items()}
    texts = [text for text in counts if not _PLACEHOLDER.fullmatch(text)]
    if any(_DATE.fullmatch(text) for text in texts):
        return all(map(_is_season, texts))
    # A label in a single row may be a typing error, or the units under the header.
    return any(
        _OPEN_INTERVAL.fullmatch(text) or (counts[text] > 1 and not _NUMBER.fullmatch(text))
        for text in texts
    )


def check_text_is_categorical(
    levels: pd.Index,
    label: str,
    categorical_syntax: str | None = None,
    row_counts: pd.Series | None = None,
) -> None:
    """Raise if most of a text column's distinct values are numbers, or are dates.

    Where dummies are possible, ``categorical_syntax`` is how the user would ask for them, and
    ``row_counts`` has each level's number of rows, which is 0 if they were all dropped.
    """
    inspected = levels[:: len(levels) // MAX_INSPECTED_LEVELS + 1].tolist()
    texts = [
        _decode_text(value).strip()
        for value in inspected
        if isinstance(value, str | bytes | Real | Decimal)
    ]
    if not any(map(str.isdigit, "".join(texts))):
        return
    if row_counts is not None and _is_enumeration(row_counts):
        return
    texts = [text for text in texts if not _PLACEHOLDER.fullmatch(text)]
    alternative = (
        f" If it really holds categories, write {categorical_syntax}." if categorical_syntax else ""
    )

    dates = [text for text in texts if _DATE.fullmatch(text)]
    if dates and 2 * len(dates) > len(texts):
        raise GRidgeError(
            f"{label} holds dates as text, such as {dates[0]!r}. Convert it with pd.to_datetime, "
            f"then derive a number such as the year or the days elapsed.{alternative}"
        )
    patterns = [_NUMBER, _QUANTITY] + [_SUFFIXED] * (len(texts) >= MIN_CONTINUOUS_LEVELS)
    numeric = [text for text in texts if any(pattern.fullmatch(text) for pattern in patterns)]
    if numeric and 2 * len(numeric) > len(texts):
        values = pd.Series(levels if row_counts is None else row_counts.index, dtype=object)
        unreadable = values[pd.to_numeric(values, errors="coerce").isna()]
        example = min(unreadable, key=is_blank, default=numeric[0])
        raise GRidgeError(
            f"{label} holds numbers as text, with values such as {example!r}. Read it with "
            "thousands=, decimal=, na_values= or skiprows=, or convert it with pd.to_numeric."
            + alternative
        )


def check_unique_spellings(levels: pd.Index, label: str, name: str = "column") -> None:
    """Raise if two levels differ only in case, spacing, a final stop or their Unicode form."""
    if isinstance(levels, pd.MultiIndex):
        for column_levels in levels.remove_unused_levels().levels:
            check_unique_spellings(column_levels, label, name)
        return
    if levels.dtype.kind != "O" or are_plain_codes(values := levels.tolist()):
        return
    texts = [level for level in values if isinstance(level, str | bytes)]
    keys = [
        " ".join(unicodedata.normalize("NFKC", _decode_text(text)).casefold().split())
        .strip(_INVISIBLE)
        .rstrip(".")
        for text in texts
    ]
    if len(set(keys)) == len(keys):
        return
    seen: dict[str, str | bytes] = {}
    for key, text in zip(keys, texts, strict=True):
        if seen.setdefault(key, text) != text:
            raise GRidgeError(
                f"{label} holds both {seen[key]!a} and {text!a}, which look like one level. "
                "Spell them alike, as with .str.strip().str.lower(), or write "
                f"C({name}) or use the category dtype to keep them apart."
            )
