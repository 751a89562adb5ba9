"""Standard output and standard error: tables, notes and progress."""

import logging
import sys
import time
import unicodedata
from contextlib import suppress
from typing import Any

from tfann.notes import Severity
from tfann.text import number, printable

_SECONDS_BETWEEN_LINES = 2.0


def say(text: str) -> None:
    """A line on standard error. Work goes on if there is none, or it is full."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(printable(text), file=sys.stderr, flush=True)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def grid_lines(grid: list[list[str]]) -> list[str]:
    grid = [[printable(cell) for cell in row] for row in grid]
    widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
    pad = (zip(row, widths, strict=True) for row in grid)
    return ["  ".join(cell + " " * (w - _width(cell)) for cell, w in row).rstrip() for row in pad]


class Console(logging.Handler):
    """Prints tfann's log, and shows progress."""

    def __init__(self) -> None:
        super().__init__()
        self.bar: Any = None
        self.last_line = self.share = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        note = getattr(record, "note", None)
        is_remark = note is not None and note.severity is Severity.REMARK
        say(f"Note: {note}" if is_remark else record.getMessage())

    def show_step(
        self, with_accuracy: bool, run: str, step: int, steps: int, loss: float, accuracy: float
    ) -> None:
        status = f"step {step:,}/{steps:,}  loss {number(loss)} (scaled)"
        self._show(
            run, step, steps, f"{status}  accuracy {accuracy:.3f}" if with_accuracy else status
        )

    def show_share(self, share: float) -> None:
        self.share = max(self.share, share)
        self._show("training", int(100 * self.share), 100, f"{self.share:.0%}")

    def _show(self, run: str, step: int, steps: int, status: str) -> None:
        if sys.stderr and sys.stderr.isatty():
            self._draw(printable(run), step, steps, status)
        elif step == steps or time.monotonic() - self.last_line > _SECONDS_BETWEEN_LINES:
            say(f"{run}: {status}")
            self.last_line = time.monotonic()

    def _draw(self, run: str, step: int, steps: int, status: str) -> None:
        if self.bar is None:
            from rich import console, progress

            self.bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(20),
                progress.TextColumn("{task.fields[status]}"),
                console=console.Console(file=sys.stderr),
                transient=True,
                redirect_stdout=False,
            )
            self.bar.add_task(run, status=status)
            self.bar.start()
        self.bar.update(0, description=run[:20], completed=step, total=steps, status=status)

    def close(self) -> None:
        if self.bar:
            self.bar.stop()
        self.bar = None
