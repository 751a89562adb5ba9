"""Numbers as people write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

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
_UNCERTAINTY = re.compile(  # 1(2), with so few digits, is a label
    r" ?(±|\+/?-) ?[\d.,]+(e[-+]?\d+)? ?%?$|((?<=\d) |(?<=[.,]\d)|(?<=[\d.,]\d\d))\([\d.,]+\)$"
)
_BEYOND = re.compile(r"(?P<side>[<≤>≥])=? ?(?P<limit>.+)")
# Not Nd, which is an element, nor words such as Trace that may name a column.
_UNDETECTED = re.compile(
    r"ND|nd|(?i:n\. ?[dn]\.?|n/d|not detected|non-?detect|b\.?d\.?l\.?|blq|bql|未检出"
    r"|< ?(l?lo[dq]|[mr]?dl|rl))"
)
_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"
_DIGITS = {
    ".": re.compile(r"(\d+|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+"),
    ",": re.compile(r"(\d+|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?|,\d+"),
}


def _normal(cell: str) -> str:
    # Superscripts are left alone: folding them would turn 10² into 102.
    wide = "".join(c if c in "⁰¹²³⁴⁵⁶⁷⁸⁹" else unicodedata.normalize("NFKC", c) for c in cell)
    return wide.replace("−", "-").replace("–", "-").replace("’", "'")


@cache
def missing_test(extra: tuple[str, ...]) -> Callable[[str], bool]:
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
    text = _UNCERTAINTY.sub("", text)  # 50.1 ± 0.2 and 50.1(2) are 50.1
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


def is_beyond_limit(cell: str) -> bool:
    """As a lab writes what it could not measure: <0.5, >100, ND."""
    text = (cell if cell.isascii() else _normal(cell[:50])).strip()
    match = _BEYOND.fullmatch(text)
    return bool(_UNDETECTED.fullmatch(text) or (match and readings(match["limit"])))


def _limit_readings(cell: str, policy: str) -> dict[str, float]:
    match = _BEYOND.fullmatch(_normal(cell).strip())
    limits = readings(match["limit"]) if match else {}
    if not match or not limits:  # no limit is given, and nothing was found
        return dict.fromkeys(_DIGITS, 0.0)
    halves = policy == "half" and match["side"] in "<≤"
    return {mark: limit / 2 if halves and limit > 0 else limit for mark, limit in limits.items()}


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some of these cells can only be read with."""
    found = (readings(cell.lstrip("<>≤≥= ")) for cell in set(cells) if "," in cell or "." in cell)
    return {mark for values in found if len(values) == 1 for mark in values}


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def as_text(column: pa.Array) -> pa.Array:
    text = column if is_text(column) else column.cast(pa.string())
    return text.fill_null("") if text.null_count else text


def distinct(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """The distinct texts of a column, and each row's position among them."""
    encoded = column if pa.types.is_dictionary(column.type) else as_text(column).dictionary_encode()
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


def could_be_thousands(column: pa.Array) -> bool:
    """Whether it has points, and all of them as in 4.297."""
    dotted = column.filter(pc.match_substring(column, "."))
    return len(dotted) > 0 and pc.all(pc.match_substring_regex(dotted, _THOUSANDS)).as_py()


@dataclass(frozen=True)
class Notation:
    """How a column's numbers are written."""

    stated: str | None = None  # the user's decimal mark
    hint: str | None = None  # settles what the column itself leaves open
    missing: tuple[str, ...] = ()
    detection_limit: str | None = None
    may_group_with_points: bool = False  # the file is of a kind in which 4.297 may be whole


def _read_cell(cell: str, notation: Notation) -> dict[str, float] | None:
    """None if it is missing."""
    if missing_test(notation.missing)(cell):
        return None
    found = readings(cell)
    if not found and notation.detection_limit and is_beyond_limit(cell):
        is_missing = notation.detection_limit == "missing"
        return None if is_missing else _limit_readings(cell, notation.detection_limit)
    return found


def parse_numbers(column: pa.Array, notation: Notation) -> Parsed:
    if pa.types.is_dictionary(column.type):
        column = as_text(column)
    if not is_text(column):
        return Parsed(_floats(column), NO_ROWS)
    cells = text = as_text(column)
    stated, hint = notation.stated, notation.hint
    expected = stated or hint
    # Where 1.234 may be a thousand and more, each cell is read by itself.
    if expected is None:
        is_doubtful = notation.may_group_with_points and could_be_thousands(text)
    else:
        is_doubtful = expected == "," and has_points(text)
    values, odd, marks = np.full(len(text), np.nan), np.arange(len(text)), set()
    if not is_doubtful:
        text = pc.replace_substring(text, ",", ".") if expected == "," else text
        if (found := plain_numbers(text)) is not None:
            return Parsed(found, NO_ROWS, None, expected)
        text = pc.utf8_trim_whitespace(text)
        plain = pc.match_substring_regex(text, _PLAIN)
        is_plain = plain.to_numpy(zero_copy_only=False)
        values[is_plain], odd = _floats(text.filter(plain)), odd[~is_plain]
        marks = decimal_marks(cells.filter(plain)[:200].to_pylist())

    texts, positions = distinct(cells.take(odd))
    read_or_missing = [_read_cell(cell, notation) for cell in texts]
    blank = np.array([cell is None for cell in read_or_missing], bool)
    read = [cell or {} for cell in read_or_missing]
    marks |= {mark for cell in read if len(cell) == 1 for mark in cell}
    mark = stated or (next(iter(marks)) if len(marks) == 1 else hint or ("." if marks else None))
    if mark not in (None, expected or ".") and not is_doubtful:  # the plain cells must follow suit
        return parse_numbers(column, replace(notation, stated=mark))
    open_cells = np.array([len(set(cell.values())) > 1 for cell in read], bool)
    values[odd] = np.array([cell.get(mark or ".", np.nan) for cell in read])[positions]
    unreadable = odd[np.isnan(values[odd]) & ~blank[positions]]
    ambiguous = odd[open_cells[positions]] if mark is None else NO_ROWS
    return Parsed(values, unreadable, int(ambiguous[0]) if len(ambiguous) else None, mark)
