"""What tfann tells the user without stopping. Notes are values; the log only echoes them."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto

from tfann.limits import FEW_TARGETS
from tfann.text import listed, shown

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
_held_back: ContextVar[list[Note] | None] = ContextVar("held_back", default=None)
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|[-+]?\d[\d.,e%+ -]*|(?<=row)s|(?<=cell)s""")


def note(text: str, severity: Severity = Severity.REMARK) -> None:
    """Add a note to the calls under way, and log it unless one of them has it already."""
    if _is_muted.get():
        return
    if (held := _held_back.get()) is not None:
        held.append(Note(text, severity))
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
def one_of_each_kind(targets: Sequence[str]) -> Iterator[None]:
    """Notes that say the same of many targets are made as one, when the block ends."""
    held, names = list[Note](), list(map(shown, targets))
    token = _held_back.set(held if len(names) > FEW_TARGETS else _held_back.get())
    try:
        yield
    finally:
        _held_back.reset(token)
        kinds: dict[str, dict[str, Note]] = {}
        for own in held:
            name = next((name for name in names if name in own.text), "")
            kind = _PARTICULARS.sub("", own.text) if name else own.text
            kinds.setdefault(kind, {}).setdefault(name, own)
        for alike in kinds.values():
            (_, first), *others = alike.items()
            more = f" Likewise for {listed((name for name, _ in others), 30)}." if others else ""
            note(first.text + more, first.severity)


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
