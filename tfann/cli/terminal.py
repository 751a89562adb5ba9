"""Standard output and standard error: tables and notes."""

import logging

from tfann.notes import Severity
from tfann.progress import say
from tfann.text import printable, width


def grid_lines(grid: list[list[str]]) -> list[str]:
    grid = [[printable(cell) for cell in row] for row in grid]
    widths = [max(map(width, column)) for column in zip(*grid, strict=True)]
    pad = (zip(row, widths, strict=True) for row in grid)
    return ["  ".join(cell + " " * (w - width(cell)) for cell, w in row).rstrip() for row in pad]


class Console(logging.Handler):
    """Prints tfann's log."""

    def emit(self, record: logging.LogRecord) -> None:
        note = getattr(record, "note", None)
        is_remark = note is not None and note.severity is Severity.REMARK
        say(f"Note: {note}" if is_remark else record.getMessage())
