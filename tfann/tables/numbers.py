"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset(
    [
        *("", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "nil", "missing", "<na>"),
        *("?", ".", "-", "--", "---", "–", "—", "/", "*", "**", "***", "****", "*****", "\\n"),
        *("#div/0!", "#n/a", "#na", "#value!", "#ref!", "#name?", "#num!", "#null!", "#error!"),
    ]
)
CURRENCIES = "$€£¥₹"
_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)")
_DRESSED = re.compile(
    rf"(?P<sign>[-+]?) ?[{CURRENCIES}]? ?(?P<inner>-?)(?P<digits>[\d.,][\d.,' ]*?)"
    rf"(?P<exponent>[ed][-+]?\d+)? ?(?P<percent>%?)[{CURRENCIES}]?(?P<after>-?)",
    re.ASCII,
)
_DIGITS = {
    ".": re.compile(r"(\d+|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+"),
    ",": re.compile(r"(\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?|,\d+"),
}


def _normal(cell: str) -> str:
    # Superscripts are left alone: folding them would turn 10² into 102.
    wide = "".join(c if c in "⁰¹²³⁴⁵⁶⁷⁸⁹" else unicodedata.normalize("NFKC", c) for c in cell)
    return wide.replace("−", "-").replace("–", "-").replace("’", "'")


def missing_test(extra: Iterable[str]) -> Callable[[str], bool]:
    """Whether a cell is one of the usual missing markers, or one of the user's."""
    markers = MISSING | {marker.strip().lower() for marker in extra}
    return lambda cell: cell.strip().lower() in markers


def readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can read it."""
    text = (cell if cell.isascii() else _normal(cell)).strip().lower()
    if len(text) > 400:
        return {}
    if _INFINITE.fullmatch(text):
        return dict.fromkeys(_DIGITS, np.inf)
    bracketed = text.startswith("(") and text.endswith(")")
    match = _DRESSED.fullmatch(text[1:-1] if bracketed else text)
    if not match:
        return {}
    minuses = bracketed + sum(match[part] == "-" for part in ("sign", "inner", "after"))
    exponent = int((match["exponent"] or "e0")[1:]) - (2 if match["percent"] else 0)
    values = {}
    for mark, pattern in _DIGITS.items():
        if minuses < 2 and pattern.fullmatch(match["digits"]):
            digits = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(",", ".")
            values[mark] = float(f"{'-' if minuses else ''}{digits}e{exponent}")
    return values


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some of these cells can only be read with."""
    found = (readings(cell) for cell in set(cells) if "," in cell or "." in cell)
    return {mark for values in found if len(values) == 1 for mark in values}


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(column: pa.Array) -> pa.Array:
    text = column if is_text(column) else column.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def distinct(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """The distinct texts of a column, and each row's position among them."""
    encoded = as_text(column).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


@dataclass(frozen=True)
class Parsed:
    values: np.ndarray  # NaN where a cell is missing or unreadable
    unreadable: np.ndarray  # rows
    ambiguous: int | None = None  # a row that can be read in two ways
    convention: str | None = None  # the decimal mark or date order that the cells showed


NO_ROWS = np.empty(0, np.int64)


def _floats(column: pa.Array) -> np.ndarray:
    if not pa.types.is_float64(column.type):
        column = column.cast(pa.float64(), safe=False)
    return column.to_numpy(zero_copy_only=False, writable=True)


def has_points(column: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring(column, ".")).as_py())


def plain_numbers(column: pa.Array) -> np.ndarray | None:
    """The values, if every cell is a number as a program would write it."""
    try:
        return _floats(column)
    except pa.ArrowInvalid:
        return None


def parse_numbers(
    column: pa.Array, stated: str | None, hint: str | None, missing: Iterable[str] = ()
) -> Parsed:
    """`stated` is the user's decimal mark; `hint` settles what the column itself leaves open."""
    if not is_text(column):
        return Parsed(_floats(column), NO_ROWS)
    cells = text = as_text(column)
    expected = stated or hint
    is_doubtful = expected == "," and has_points(text)
    values, odd, marks = np.full(len(text), np.nan), np.arange(len(text)), set()
    if not is_doubtful:  # else 1.234 may be a thousand and more
        text = pc.replace_substring(text, ",", ".") if expected == "," else text
        if (found := plain_numbers(text)) is not None:
            return Parsed(found, NO_ROWS, None, expected)
        text = pc.utf8_trim_whitespace(text)
        plain = pc.match_substring_regex(text, _PLAIN)
        is_plain = plain.to_numpy(zero_copy_only=False)
        values[is_plain], odd = _floats(text.filter(plain)), odd[~is_plain]
        marks = decimal_marks(cells.filter(plain)[:200].to_pylist())

    texts, positions = distinct(cells.take(odd))
    blank = np.array(list(map(missing_test(missing), texts)), bool)
    read = [{} if skip else readings(cell) for cell, skip in zip(texts, blank, strict=True)]
    marks |= {mark for cell in read if len(cell) == 1 for mark in cell}
    mark = stated or (next(iter(marks)) if len(marks) == 1 else hint or ("." if marks else None))
    if mark not in (None, expected or ".") and not is_doubtful:  # the plain cells must follow suit
        return parse_numbers(column, mark, mark, missing)
    open_cells = np.array([len(set(cell.values())) > 1 for cell in read], bool)
    values[odd] = np.array([cell.get(mark or ".", np.nan) for cell in read])[positions]
    unreadable = odd[np.isnan(values[odd]) & ~blank[positions]]
    ambiguous = odd[open_cells[positions]] if mark is None else NO_ROWS
    return Parsed(values, unreadable, int(ambiguous[0]) if len(ambiguous) else None, mark)
