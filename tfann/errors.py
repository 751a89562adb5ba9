"""How tfann tells the user things: errors that stop a run, and notes that do not."""

import importlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from threading import get_ident
from types import ModuleType

logger = logging.getLogger("tfann")


class TfannError(ValueError):
    """Something that the user can put right. The message gives the place and the remedy."""


def note(text: str) -> None:
    logger.warning("%s", text)


def announce(text: str) -> None:
    logger.info("%s", text)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """The notes that this thread makes meanwhile. Repeats of one are dropped."""
    notes: list[str] = []
    thread = get_ident()

    def keep(record: logging.LogRecord) -> bool:
        if record.thread != thread or record.levelno != logging.WARNING:
            return True
        is_new = record.getMessage() not in notes
        if is_new:
            notes.append(record.getMessage())
        return is_new

    logger.addFilter(keep)
    try:
        yield notes
    finally:
        logger.removeFilter(keep)


def shown(value: object) -> str:
    """A value quoted for a message, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= 70 else f"{text[:66]}..."


def listed(items: Iterable[str], most: int = 6) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TfannError(
            f"This needs the package {module.partition('.')[0]}, which cannot be imported "
            f'({error}). In tfann\'s source folder, run: pip install ".[{extra}]"'
        ) from error
