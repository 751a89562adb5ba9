"""Standard output and standard error: tables and notes."""

import logging
import unicodedata

from tfann.notes import Severity
from tfann.progress import say
from tfann.text import printable


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def grid_lines(grid: list[list[str]]) -> list[str]:
    grid = [[printable(cell) for cell in row] for row in grid]
    widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
    pad = (zip(row, widths, strict=True) for row in grid)
    return ["  ".join(cell + " " * (w - _width(cell)) for cell, w in row).rstrip() for row in pad]


class Console(logging.Handler):
    """Prints tfann's log."""

    def emit(self, record: logging.LogRecord) -> None:
        note = getattr(record, "note", None)
        is_remark = note is not None and note.severity is Severity.REMARK
        say(f"Note: {note}" if is_remark else record.getMessage())
