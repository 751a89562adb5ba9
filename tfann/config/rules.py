"""What a setting may be. A rule both converts a value and words what it expects."""

import codecs
import math
import os
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

Json = dict[str, Any]
SURFACES = ("linear", "quadratic")  # the formulas that tfann writes out itself


@dataclass(frozen=True)
class Rule:
    expects: str
    convert: Callable[[Any], Any]  # raises ValueError, TypeError or LookupError
    schema: Json = field(default_factory=lambda: {"type": ["string", "number", "boolean"]})


def keyword(value: Any) -> str:
    text = unicodedata.normalize("NFKC", str(value)).strip().lower()
    return text.replace("-", "_").replace(" ", "_")


def spelling(value: Any) -> str:
    """The same for LeakyReLU and leaky_relu."""
    return keyword(value).replace("_", "")


def _require(condition: bool, value: Any) -> Any:
    if not condition:
        raise ValueError(value)
    return value


def _finite(value: Any) -> float:
    number = float(_require(not isinstance(value, bool), value))
    return _require(math.isfinite(number), number)


def _text(value: Any) -> str:
    return str(_require(not isinstance(value, dict | list | tuple), value))


def _items(value: Any) -> list[Any]:
    is_list = isinstance(value, Iterable) and not isinstance(value, str | dict)
    return list(value) if is_list else [value]


def _numeric(kind: str, **bounds: float) -> Json:
    """YAML 1.1 takes 1e-5 for text."""
    return {
        "anyOf": [{"type": kind, **bounds}, {"type": "string", "pattern": r"^[\d.]+[eE][-+]?\d+$"}]
    }


def words(shown: Iterable[str], others: Iterable[str] = ()) -> Json:
    """An editor offers those that are `shown`, and takes all in any letter case."""
    shown = list(shown)
    letters = (spelling(word) for word in (*shown, *others))
    loose = ("[-_ ]?".join(f"[{c}{c.upper()}]" for c in word) for word in dict.fromkeys(letters))
    pattern = {"type": "string", "pattern": f"^({'|'.join(loose)})$"}
    return {"anyOf": [{"enum": shown}, pattern]} if shown else pattern


def number(expects: str, test: Callable[[float], bool], **bounds: float) -> Rule:
    """`bounds` say what `test` does, in the words of a JSON Schema."""
    return Rule(
        expects,
        lambda value: _require(test(_finite(value)), _finite(value)),
        _numeric("number", **bounds),
    )


def whole(least: int, most: int = 2**62) -> Rule:
    def convert(value: Any) -> int:
        found = _finite(value)
        return _require(found.is_integer() and least <= found <= most, int(found))

    bound = f"of at least {least}" if most == 2**62 else f"from {least} to {most:,}"
    return Rule(
        f"a whole number {bound}", convert, _numeric("integer", minimum=least, maximum=most)
    )


def choice(*names: str, **synonyms: str) -> Rule:
    meanings = {name: name for name in names} | synonyms
    spellings = {spelling(word): name for word, name in meanings.items()}
    return Rule(
        f"one of {', '.join(names)}",
        lambda value: spellings[spelling(value)],
        words(names, synonyms),
    )


def many(rule: Rule) -> Rule:
    return Rule(
        f"{rule.expects}, or a list of them",
        lambda value: tuple(rule.convert(item) for item in _items(value)),
        {"anyOf": [rule.schema, {"type": "array", "items": rule.schema}]},
    )


def _encoding(value: Any) -> str:
    "".encode(_text(value))  # refuses codecs that are not for text, such as zlib
    return codecs.lookup(value).name


def zone(name: str) -> tzinfo:
    """From an offset such as -07:00, or a name such as Europe/Berlin."""
    if name == "UTC" or name[:1] in "+-":
        return datetime.strptime(name.replace("UTC", "Z"), "%z").tzinfo or UTC
    return ZoneInfo(name)


def _zone_name(value: Any) -> str:
    name = _text(value).strip()
    with suppress(OSError):  # of a name that is a folder of zones
        zone(name)
        return name
    raise ValueError(name)


def _separator(value: Any) -> str:
    names = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ","}
    text = (names | {"semicolon": ";"}).get(keyword(value), _text(value))
    return _require(len(text) == 1 and text.isascii() and text not in '"\r\n\0', text)


def _path(value: Any) -> Path:
    text = _text(value)
    return Path(os.path.expanduser(_require(bool(text.strip()) and "\0" not in text, text)))


def _header(value: Any) -> int | bool:
    return False if keyword(value) in ("false", "no", "off", "none") else whole(1).convert(value)


def _layer_weights(layer: Any) -> dict[str, list[Any]]:
    _require(isinstance(layer, dict) and set(layer) == {"kernel", "bias"}, layer)
    kernel = [[_finite(weight) for weight in _items(row)] for row in _items(layer["kernel"])]
    _require(len({len(row) for row in kernel}) == 1, kernel)
    return {"kernel": kernel, "bias": [_finite(weight) for weight in _items(layer["bias"])]}


def _end(value: Any) -> float | None:
    is_open = value is None or keyword(value).lstrip("_+.") in ("", "~", "null", "none", "inf")
    return None if is_open else _finite(value)


def _ends(value: Any) -> tuple[float | None, float | None]:
    low, high = map(_end, _items(value))
    return _require(low is None or high is None or low < high, (low, high))


def _target_range(value: Any) -> Any:
    if isinstance(value, dict):
        return {_text(name): _ends(ends) for name, ends in value.items()}
    if isinstance(value, str | bool):
        return choice("auto", "None", off="None", false="None").convert(value)
    return _ends(value)


def _formula(value: Any) -> str:
    text = _text(value).strip()
    return _require(bool(text), text.lower() if text.lower() in SURFACES else text)


def _starts_or_bounds(value: Any) -> dict[str, Any]:
    _require(isinstance(value, dict), value)
    is_pair = {name: len(_items(given)) > 1 for name, given in value.items()}
    return {_text(n): _ends(given) if is_pair[n] else _finite(given) for n, given in value.items()}


_TRUTH = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)

NUMBER = number("a number", lambda _: True)
POSITIVE = number("a number above 0", lambda x: x > 0, exclusiveMinimum=0)
NOT_NEGATIVE = number("a number of at least 0", lambda x: x >= 0, minimum=0)
SHARE = number(
    "a number from 0 up to, but not including, 1",
    lambda x: 0 <= x < 1,
    minimum=0,
    exclusiveMaximum=1,
)
BOOLEAN = Rule(
    "true or false",
    lambda value: _TRUTH[keyword(value)],
    {"anyOf": [{"type": "boolean"}, words((), _TRUTH)]},
)
TEXT = Rule("a text", _text)
COLUMN = Rule("a column name", _text)
PATH = Rule("a path", _path)
ENCODING = Rule("an encoding's name, such as utf-8, cp1252 or gbk", _encoding)
ZONE = Rule("a zone such as UTC, -07:00 or Europe/Berlin", _zone_name)
SEPARATOR = Rule("one character, tab or whitespace", _separator)
HEADER = Rule(
    "a line number, or false",
    _header,
    {"anyOf": [whole(1).schema, {"const": False}, words((), ["no", "off"])]},
)
TARGET_RANGE = Rule(
    "[low, high] with null for an open end, {target: [low, high]}, auto or None",
    _target_range,
    {"anyOf": [{"type": ["array", "object"]}, {"const": False}, words(["auto", "None"], ["off"])]},
)
FORMULA = Rule("a formula, linear or quadratic", _formula)
PARAMETERS = Rule(
    "{name: start} or {name: [low, high]}, with null for an open end",
    _starts_or_bounds,
    {"type": "object"},
)
_LAYERS = many(Rule("", _layer_weights, {"type": "object", "required": ["kernel", "bias"]}))
WEIGHTS = Rule(
    "a list with one {kernel: inputs x units, bias: units} for each layer",
    _LAYERS.convert,
    _LAYERS.schema,
)
