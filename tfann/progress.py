"""Showing how far training is: a bar in a notebook or a terminal, and otherwise lines."""

import html
import math
import sys
import time
from contextlib import suppress
from typing import Any

from tfann.text import number, printable

_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_FRAMES = 2.0, 0.2


def say(text: str) -> None:
    """A line on standard error. Work goes on if there is none, or it is full."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(printable(text), file=sys.stderr, flush=True)


def in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


class Progress:
    def __init__(self) -> None:
        self.bar: Any = None  # Rich's
        self.cell: Any = None  # a notebook's output
        self.last_shown = self.share = 0.0

    def show_step(
        self,
        run: str,
        step: int,
        steps: int,
        loss: float,
        accuracy: float,
        held_out_loss: float,
        *,
        reduction: str,
        with_accuracy: bool,
    ) -> None:
        status = f"step {step:,}/{steps:,}  loss {number(loss)} (scaled, {reduction} over rows)"
        if not math.isnan(held_out_loss):
            status += f"  held-out {number(held_out_loss)} (mean)"
        if with_accuracy:
            status += f"  accuracy {accuracy:.3f}"
        self._show(run, step, steps, status)

    def show_start(self) -> None:
        """A notebook's cell would stay blank while the table is read and libraries load."""
        if in_notebook():
            self._display({"text/html": "starting <progress></progress>"})

    def show_share(self, share: float) -> None:
        self.share = max(self.share, share)
        self._show("training", int(100 * self.share), 100, f"{self.share:.0%}")

    def _show(self, run: str, step: int, steps: int, status: str) -> None:
        waited = time.monotonic() - self.last_shown
        if in_notebook():
            if waited > _SECONDS_BETWEEN_FRAMES:
                bar = f'<progress value="{step}" max="{steps}"></progress>'
                self._display({"text/html": f"{html.escape(run)} {bar} {html.escape(status)}"})
                self.last_shown = time.monotonic()
        elif sys.stderr and sys.stderr.isatty():
            self._draw(printable(run), step, steps, status)
        elif step == steps or waited > _SECONDS_BETWEEN_LINES:
            say(f"{run}: {status}")
            self.last_shown = time.monotonic()

    def _display(self, content: dict[str, str]) -> None:
        from IPython.display import display

        if self.cell:
            self.cell.update(content, raw=True)
        else:
            self.cell = display(content, raw=True, display_id=True)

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
        if self.cell:
            self._display({"text/html": ""})
        self.bar = self.cell = None
