"""Which spellings are one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfann.schema.encoding import UNSEEN
from tfann.tables.numbers import distinct
from tfann.tables.table import tidy

# Not 1,000, which may be one or a thousand.
_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d+|,(?!\d{3}$)\d+)?([eE][-+]?\d\d?)?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)[.,]0+")


def _ignores_case(text: str, levels: Sequence[str]) -> bool:
    """Co and CO are different things. Beside a yes, No and NO are not."""
    if text.casefold() == "no":
        return any(level.strip().casefold() == "yes" for level in levels)
    return len(text) > 2 or not text.isalpha()


def _keys(texts: Sequence[str], known: Sequence[str]) -> list[str]:
    def key(text: str) -> str:
        text = unicodedata.normalize("NFKC", text)
        text = text.rstrip(".。\0") or text
        if whole := _WHOLE.fullmatch(text):
            return whole[1]
        return text.casefold() if _ignores_case(text, known) else text

    return [key(tidy(text)) for text in texts]


def row_keys(column: pa.Array) -> tuple[list[str], np.ndarray]:
    texts, positions = distinct(column)
    return _keys(texts, texts), positions


def _natural(level: str) -> tuple[bool, int, str]:
    is_whole = re.fullmatch(r"-?\d{1,18}", level, re.ASCII) is not None
    return not is_whole, int(level) if is_whole else 0, level.casefold() + level


def find_levels(column: pa.Array, missing: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The sorted levels, each in its commonest spelling, and the spellings that were merged."""
    texts, positions = distinct(column)
    counts = np.bincount(positions, minlength=len(texts))
    absent = {"", *_keys(missing, texts)}
    spellings: dict[str, Counter[str]] = {}
    for text, key, count in zip(texts, _keys(texts, texts), counts, strict=True):
        if key not in absent:
            spellings.setdefault(key, Counter())[tidy(text)] += count
    levels = sorted((found.most_common(1)[0][0] for found in spellings.values()), key=_natural)
    merged = [" = ".join(map(repr, found)) for found in spellings.values() if len(found) > 1]
    return tuple(levels), merged


def _spellings(levels: Sequence[str]) -> dict[str, int]:
    """Each level's code, also under the texts that its number has after a trip through a float."""
    owners: dict[str, set[int]] = {}
    for code, level in enumerate(levels):
        if _NUMBER.fullmatch(level):
            text = repr(float(level.replace(",", ".")))
            for spelling in (text, text.removesuffix(".0")):
                owners.setdefault(spelling, set()).add(code)
    others = {text: min(codes) for text, codes in owners.items() if len(codes) == 1}
    return others | {level: code for code, level in enumerate(levels)}


@dataclass(frozen=True)
class Lookup:
    """How an export finds a category's code: by the exact text, or else by it in lower case."""

    exact: dict[str, float]  # NaN for a text that means missing
    lower: dict[str, float]


def lookup(levels: Sequence[str], missing: Sequence[str]) -> Lookup:
    exact = dict.fromkeys(("", *missing), np.nan)
    exact |= {text: float(code) for text, code in _spellings(levels).items()}
    return Lookup(exact, {t.lower(): code for t, code in exact.items() if _ignores_case(t, levels)})


def level_codes(column: pa.Array, levels: Sequence[str], missing: Sequence[str]) -> np.ndarray:
    texts, positions = distinct(column)
    known = lookup(levels, missing).exact
    codes = dict(zip(_keys(list(known), levels), known.values(), strict=True))
    codes |= {key: float(code) for code, key in enumerate(_keys(levels, levels))}
    return np.array([codes.get(key, UNSEEN) for key in _keys(texts, levels)])[positions]
