"""What tfann tells the user without stopping. Notes are values; the log only echoes them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto

logger = logging.getLogger("tfann")
WARNING_PREFIX = "WARNING: "


class Severity(Enum):
    REMARK = auto()  # something was decided or seen
    WARNING = auto()  # the result may not be fit for use


@dataclass(frozen=True)
class Note:
    text: str
    severity: Severity = Severity.REMARK

    def __str__(self) -> str:
        return WARNING_PREFIX + self.text if self.severity is Severity.WARNING else self.text


_collections: ContextVar[tuple[list[Note], ...]] = ContextVar("collections", default=())
_subject = ContextVar("subject", default="")
_is_muted = ContextVar("is_muted", default=False)


def note(text: str, severity: Severity = Severity.REMARK) -> None:
    """Add a note to the calls under way, and log it unless one of them has it already."""
    if _is_muted.get():
        return
    made = Note(_subject.get() + text, severity)
    lacking = [notes for notes in _collections.get() if made not in notes]
    for notes in lacking:
        notes.append(made)
    if len(lacking) == len(_collections.get()):
        logger.warning("%s", made, extra={"note": made})


def announce(text: str) -> None:
    """Progress, which is shown but not kept."""
    if not _is_muted.get():
        logger.info("%s", text)


@contextmanager
def collected_notes() -> Iterator[list[Note]]:
    """The notes that this thread makes meanwhile, each once."""
    notes: list[Note] = []
    token = _collections.set((*_collections.get(), notes))
    try:
        yield notes
    finally:
        _collections.reset(token)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Notes made meanwhile start with it."""
    token = _subject.set(f"{subject}: ")
    try:
        yield
    finally:
        _subject.reset(token)


@contextmanager
def muted() -> Iterator[None]:
    """For work that is only a trial. Other threads are not affected."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)
