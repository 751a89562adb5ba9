"""Which spellings are one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa

from tfann.schema.encoding import UNSEEN
from tfann.tables.numbers import distinct
from tfann.tables.table import FORMULA_START, tidy

# Neither takes 1,000, which may be one or a thousand.
_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d+|,(?!\d{3}$)\d+)?([eE][-+]?\d\d?)?", re.ASCII)
_WHOLE = re.compile(r"(-?\d+)(\.|,(?!000$))0+")
_ALLELES = re.compile(r"(([a-z])[/|]?\2[ ;,]?)+", re.IGNORECASE)
_WORD = re.compile(r"(^|[\s_,-])[^\W\d_]{3,}($|[\s_,:-]|\d+$)")
_RARE_SHARE = 0.2  # of a word's rows: more is a habit, and no slip
TRUTHS = {
    **dict.fromkeys(("true", "1", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "0", "falsch", "faux", "falso"), False),
}
_ANSWERS = TRUTHS | {"yes": True, "no": False, "y": True, "n": False, "t": True, "f": False}


def _plain(text: str) -> str:
    """Without what is never meant: spacing, letter width, a closing period, a whole number's .0."""
    text = unicodedata.normalize("NFKC", tidy(text))
    text = text.rstrip(".。\0") or text
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def _case_matters(text: str, words: set[str]) -> bool:
    """Co and CO are different things, and so are AaBb and aabb. Beside a yes, No and NO are not."""
    if text.casefold() == "no":
        return "yes" not in words
    return (len(text) <= 2 and text.isalpha()) or _ALLELES.fullmatch(text) is not None


def _is_a_code(text: str) -> bool:
    """With no word in it, as c1ccccc1: nothing shows that its case is a matter of taste."""
    return _WORD.search(text) is None and text.casefold() != "no"


def _are_slips(spellings: Counter[str], is_only_word: bool) -> bool:
    """Whether spellings that differ in case are one word, carelessly typed."""
    (usual, _), *others = spellings.most_common()

    def is_a_style(text: str) -> bool:
        return text in (text.lower(), text.upper(), text.title(), text.capitalize())

    # Nobody would record a column that says the same in every row.
    may_be_habits = is_a_style(usual) and not is_only_word
    rare = _RARE_SHARE * spellings.total()
    return all(
        count == 1 or (is_a_style(text) and (may_be_habits or count <= rare))
        for text, count in others
    )


def _keys(counts: Counter[str]) -> dict[str, str]:
    """For each plain spelling, what it shares with the others of its level."""
    words: dict[str, Counter[str]] = {}
    for text, count in counts.items():
        words.setdefault(text.casefold(), Counter())[text] = count
    if len(words) > 2 and words.keys() <= TRUTHS.keys():
        return {text: str(TRUTHS[text.casefold()]) for text in counts}
    keys, known = dict[str, str](), set(words)
    for word, spellings in words.items():
        is_a_word = not _case_matters(word, known) and not _is_a_code(word)
        merges = is_a_word and _are_slips(spellings, len(words) == 1)
        keys |= {text: word if merges else text for text in spellings}
    return keys


def group_keys(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """Each different text's key, and each row's text. In doubt, two groups are one."""
    texts, positions = distinct(column)
    plain = list(map(_plain, texts))
    words = {text.casefold() for text in plain}
    return [text if _case_matters(text, words) else text.casefold() for text in plain], positions


def _natural(level: str) -> tuple[bool, int, str]:
    is_whole = re.fullmatch(r"-?\d{1,18}", level, re.ASCII) is not None
    return not is_whole, int(level) if is_whole else 0, level.casefold() + level


def find_levels(
    column: pa.Array, missing: Sequence[str]
) -> tuple[tuple[str, ...], np.ndarray, list[str]]:
    """The sorted levels, each in its commonest spelling; each row's code; and what was merged."""
    texts, positions = distinct(column)
    plain, absent = list(map(_plain, texts)), {"", *(_plain(text).casefold() for text in missing)}
    rows = np.bincount(positions, minlength=len(texts)).tolist()
    counts: Counter[str] = Counter()
    for text, count in zip(plain, rows, strict=True):
        if count and text.casefold() not in absent:
            counts[text] += count
    keys, spellings = _keys(counts), dict[str, Counter[str]]()
    for text, own, count in zip(texts, plain, rows, strict=True):
        if count and own in keys:
            spellings.setdefault(keys[own], Counter())[tidy(text)] += count
    names = {key: found.most_common(1)[0][0] for key, found in spellings.items()}
    codes = {key: code for code, key in enumerate(sorted(names, key=lambda k: _natural(names[k])))}
    values = np.array([codes[keys[own]] if own in keys else np.nan for own in plain], float)
    merged = [" = ".join(map(repr, found)) for found in spellings.values() if len(found) > 1]
    return tuple(names[key] for key in codes), values[positions], merged


def alike_but_for_case(levels: Sequence[str]) -> list[str]:
    alike: dict[str, list[str]] = {}
    for level in levels:
        alike.setdefault(level.casefold(), []).append(repr(level))
    return [" and ".join(spellings) for spellings in alike.values() if len(spellings) > 1]


def _other_spellings(level: str, is_answer: bool) -> list[str]:
    """What a level becomes on a trip through a float, a truth value or a CSV file."""
    if is_answer:
        truth = _ANSWERS[_plain(level).casefold()]
        return [str(truth), str(int(truth)), str(float(truth))]
    if _NUMBER.fullmatch(level):
        text = repr(float(level.replace(",", ".")))
        return [text, text.removesuffix(".0")]
    return [f"'{level}"] if re.match(FORMULA_START, level) else []


def _of_one_owner(pairs: list[tuple[str, float]]) -> dict[str, float]:
    owners = Counter(text for text, _ in {(text, str(code)) for text, code in pairs})
    return {text: code for text, code in pairs if owners[text] == 1}


@dataclass(frozen=True)
class Lookup:
    """How a category's code is found: by the exact text, or else by it in lower case."""

    exact: dict[str, float]  # NaN for a text that means missing
    lower: dict[str, float]


def lookup(levels: Sequence[str], missing: Sequence[str]) -> Lookup:
    words = {_plain(level).casefold() for level in levels}
    truths = [_ANSWERS.get(word) for word in words]
    is_answer = set(truths) == {True, False} and len(levels) == 2 or words in ({"true"}, {"false"})
    codes = {level: float(code) for code, level in enumerate(levels)}
    others = [
        (text, c) for level, c in codes.items() for text in _other_spellings(level, is_answer)
    ]
    exact = _of_one_owner(others) | dict.fromkeys(("", *missing), np.nan) | codes
    strict = set(filter(_is_a_code, levels))
    symbols = "".join(level for level in levels if level in strict or level.isupper())
    if symbols.isupper() or symbols.islower():  # so their case tells nothing
        strict = set()
    loose = (text for text in exact if not _case_matters(text, words) and text not in strict)
    return Lookup(exact, _of_one_owner([(text.lower(), exact[text]) for text in loose]))


@lru_cache(maxsize=256)
def _plain_lookup(levels: tuple[str, ...], missing: tuple[str, ...]) -> Lookup:
    found = lookup(levels, missing)
    exact = (
        _of_one_owner([(_plain(text), code) for text, code in found.exact.items()]) | found.exact
    )
    return Lookup(exact, {_plain(text).casefold(): code for text, code in found.lower.items()})


def level_codes(column: pa.Array, levels: tuple[str, ...], missing: tuple[str, ...]) -> np.ndarray:
    known, (texts, positions) = _plain_lookup(levels, missing), distinct(column)

    def code(text: str) -> float:
        if text not in known.exact:
            text = _plain(text)
        return known.exact.get(text, known.lower.get(text.casefold(), UNSEEN))

    return np.array(list(map(code, texts)))[positions]
