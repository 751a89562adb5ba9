"""Values, counts and lists as they appear in messages."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from os.path import commonprefix

_LONGEST_QUOTE = 70


def shown(value: object) -> str:
    """A value quoted for a message, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[: _LONGEST_QUOTE - 4]}..."


def listed(items: Iterable[str], most: int = 6) -> str:
    items = list(items)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    close = get_close_matches(word, choices, n=1)
    close = close or [
        own for own in choices if word.casefold() in re.split(r"[\W_]", own.casefold())
    ]
    return f" Did you mean {close[0]!r}?" if close else ""


def printable(text: str) -> str:
    """Control characters would act on a terminal, and are not allowed in SVG."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def setting(value: object) -> str:
    """A key's value, about as one would type it."""
    if isinstance(value, list):
        return f"[{', '.join(map(setting, value))}]"
    return "left out" if value is None else str(value)


def number(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def short(name: str, most: int = 30) -> str:
    name = printable(name)
    most = most if name.isascii() else most * 2 // 3
    return name if len(name) <= most else name[: most - 1] + "…"


def width(text: str) -> int:
    """In a terminal's cells."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    text = f"{100 * share:.3g}"
    return f"{100 * share:.6g}%" if text == "100" and share < 1 else f"{text}%"


def wrapped(name: str, most: int) -> str:
    """Whole, in lines of about `most` cells. A number stays beside the word before it."""
    name = re.sub(r" (?=\S{1,2}$|\d)", "\0", printable(name))
    lines = textwrap.wrap(name, max(most * len(name) // (width(name) or 1), 1))
    return "\n".join(lines).replace("\0", " ")


def told_apart(names: Sequence[str], most: int) -> list[str]:
    """Cut short, but not where they differ."""
    labels = [short(name, most) for name in names]
    for label in set(labels):
        alike = sorted({name for name, own in zip(names, labels, strict=True) if own == label})
        if len(alike) > 1:
            shared = len(commonprefix(alike))
            start = max(
                len(re.sub(r"[^\W_]*[\W_]?[^\W_]*$", "", alike[0][:shared])), shared - most // 2, 1
            )
            ends = told_apart([name[start:] for name in alike], most) if shared else alike
            whole = {
                name: f"{label[: most // 3]}…{end}" for name, end in zip(alike, ends, strict=True)
            }
            labels = [whole.get(name, own) for name, own in zip(names, labels, strict=True)]
    return labels
