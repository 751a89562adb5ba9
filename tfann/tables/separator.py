"""Lines of text to cells, and finding what separates them."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from statistics import mode

from tfann import limits
from tfann.errors import TfannError
from tfann.tables.shape import Row, is_blank, is_value

WHITESPACE = " "
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?")
_JUDGED_ROWS = 10
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')


def split(
    lines: Iterable[str], first: int, separator: str, name: str | None = None
) -> Iterator[Row]:
    """Rows of cells. With the file's `name`, broken quoting is an error."""
    if separator == WHITESPACE:
        for line, text in enumerate(lines, first):
            quoted = _SPACED_CELL.findall(text) if '"' in text else None
            yield line, [a.replace('""', '"') or b for a, b in quoted] if quoted else text.split()
        return
    # People put spaces between a separator and a quote; the csv module wants none.
    mark = re.escape(separator)
    padded = re.compile(rf'(^|{mark}) *("(?:[^"]|"")*") *(?={mark}|$)')
    lines = (padded.sub(r"\1\2", text) if ' "' in text or '" ' in text else text for text in lines)
    reader = csv.reader(lines, delimiter=separator, strict=name is not None)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        if name:
            raise TfannError(
                f"{name}, line {line}: a quote is not closed where its cell ends, or the cell is "
                f"past the limit of {limits.CELL_CHARACTERS:,} characters ({error}). Correct it."
            ) from None


def _is_glued(cell: str) -> bool:
    """Several values in one cell, the sign of a wrong separator."""
    parts = re.split(r"[\s,;|]+", cell.strip()[:200])
    values = sum(map(is_value, parts)) if len(parts) > 1 else 0
    return values >= 2 and 2 * values >= len(parts) and not is_value(cell)


def _tabs_suffice(lines: list[str], width: int) -> bool:
    """Whether each line that spaces split into a row of this width has its tabs too."""
    rows = [line.strip().split("\t") for line in lines if len(line.split()) == width]
    return (
        width > 1
        and all(len(cells) > 1 for cells in rows)
        and all(len(cells) == width for cells in rows[len(rows) // 2 :])
    )


def find_separator(lines: list[str]) -> str:
    name, *cells = [line.strip() for line in lines if line.strip()] or [""]
    is_lone_name = cells and not re.search(r"[,;|\t]", name) and not is_value(name)
    if is_lone_name and any("," in c for c in cells) and all(map(_COMMA_NUMBER.fullmatch, cells)):
        return ";"  # one column, with decimal commas

    def merit(separator: str) -> float:
        rows = [cells for _, cells in split(lines, 1, separator) if not is_blank(cells)]
        later = rows[len(rows) // 2 :]
        body = [cells[:50] for cells in later[:: len(later) // _JUDGED_ROWS + 1]]
        if not rows or (separator == WHITESPACE and not any(map(is_value, chain(*body)))):
            return -1
        width = mode(len(cells) for cells in later)
        if separator == WHITESPACE and _tabs_suffice(lines, width):
            return -1
        regular = sum(len(cells) == width for cells in rows) / len(rows)
        glued = sum(any(map(_is_glued, cells)) for cells in body) / len(body)
        if width == 1:  # a comma is the harmless guess for a single column
            regular = 0.1 if separator == "," else 0.0
        return regular - 0.5 * glued

    return max(("\t", ";", "|", ",", WHITESPACE), key=merit)
