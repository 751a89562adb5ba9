"""What an export takes and gives: safe names, codes, offsets, and the text that explains them."""

import keyword
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from tfann.config.keys import Config
from tfann.exports.steps import lowered
from tfann.model.fitted import Fitted
from tfann.schema.cells import marker_forms, numbers_among
from tfann.schema.constraints import constraint_texts
from tfann.schema.encoding import Column, Feature, FeatureKind, Kind
from tfann.schema.levels import Lookup, lookup

_FLOAT32_REACH = 500  # how many of its own ranges a column may lie from 0 and keep five digits
_UNITS = {
    Kind.NUMBER: "a number",
    Kind.DATE: "seconds since 1970-01-01 UTC",
    Kind.TIME: "seconds since midnight",
}


def quoted(text: str) -> str:
    """Users' text in quotes, harmless inside a comment of any language."""
    plain = "".join(c if c.isprintable() and c not in '"\\' else f"\\u{ord(c):04x}" for c in text)
    return '"' + re.sub(r"(?<=[*/?])[*/?]", lambda m: f"\\u{ord(m[0]):04x}", plain) + '"'


def identifiers(names: Iterable[str], fallback: str, taken: Iterable[str] = ()) -> list[str]:
    """ASCII names that differ in more than letter case."""
    used, found = {name.lower() for name in taken} | {"self"}, []
    for position, name in enumerate(names, 1):
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        base = re.sub(r"[^A-Za-z0-9]+", "_", letters).strip("_")[:48] or str(position)
        if base[0].isdigit() or keyword.iskeyword(base.lower()):
            base = f"{fallback}_{base}"
        choices = (f"{base}_{n}" if n > 1 else base for n in range(1, len(used) + 2))
        found.append(next(choice for choice in choices if choice.lower() not in used))
        used.add(found[-1].lower())
    return found


def _offset(column: Column) -> float:
    span = column.high - column.low
    is_far = max(abs(column.low), abs(column.high)) > _FLOAT32_REACH * span
    if column.log or column.levels or not span or not (is_far or column.kind is Kind.DATE):
        return 0.0
    return round((column.low + column.high) / 2, -int(np.floor(np.log10(span))))


def _shifted_feature(feature: Feature, offset: float) -> Feature:
    if feature.kind is FeatureKind.WAVE:
        turn = 2 * np.pi * (offset % feature.parameter) / feature.parameter
        return replace(feature, phase=feature.phase + turn)
    if feature.kind is FeatureKind.VALUE:
        return replace(feature, center=feature.center - offset, fill=feature.fill - offset)
    return feature


def _shifted_column(column: Column, offset: float) -> Column:
    markers = tuple(marker - offset for marker in column.markers)
    spare = tuple(marker - offset for marker in column.spare_markers)
    low, high, center = column.low - offset, column.high - offset, column.center - offset
    column = replace(column, floor=column.floor - offset, ceiling=column.ceiling - offset)
    return replace(column, low=low, high=high, center=center, markers=markers, spare_markers=spare)


def _with_all_markers(column: Column, missing: tuple[str, ...], is_float32: bool) -> Column:
    """Every number that `predict` takes for one."""
    if column.kind is not Kind.NUMBER:
        return column
    markers, spare = column.markers + numbers_among(missing), column.spare_markers
    if not is_float32:
        markers, spare = marker_forms(markers), marker_forms(spare)
    return replace(column, markers=markers, spare_markers=spare)


class Interface:
    """`schema` is the model's own, moved by the offsets that float32 needs. `inputs` are not."""

    def __init__(self, fitted: Fitted, config: Config, is_float32: bool = False) -> None:
        self.fitted, self.config, self.is_float32 = fitted, config, is_float32
        schema = fitted.schema
        self.inputs = [_with_all_markers(c, schema.missing, is_float32) for c in schema.inputs]
        self.input_offsets = np.array([_offset(c) if is_float32 else 0.0 for c in schema.inputs])
        self.output_offsets = np.array([_offset(c) if is_float32 else 0.0 for c in schema.targets])
        self.schema = replace(
            schema,
            inputs=tuple(map(_shifted_column, self.inputs, self.input_offsets.tolist())),
            targets=tuple(map(_shifted_column, schema.targets, self.output_offsets.tolist())),
            features=tuple(
                _shifted_feature(f, float(self.input_offsets[f.input])) for f in schema.features
            ),
        )
        read = fitted.network.law.terms.features if fitted.network.law else ()
        read = tuple(_shifted_feature(f, float(self.input_offsets[f.input])) for f in read)
        self.steps = lowered(self.schema, fitted.network, read)
        self.input_names = identifiers((column.name for column in schema.inputs), "input")
        self.output_names = identifiers(schema.output_names(), "output", self.input_names)
        self.label_name = identifiers(["predict"], "", self.input_names + self.output_names)[0]

    def input_text(self, index: int, has_strings: bool) -> str:
        column, offset = self.inputs[index], self.input_offsets[index]
        if column.levels:
            levels = (
                quoted(v) if has_strings else f"{n} = {quoted(v)}"
                for n, v in enumerate(column.levels)
            )
            lead = "one of" if has_strings else "a code:"
            return f"{quoted(column.name)}, {lead} {', '.join(levels)}"
        text = f"{quoted(column.name)}, {'seconds' if column.is_duration else _UNITS[column.kind]}"
        if column.log:
            text += " above 0"
        if offset:
            text += f", MINUS {offset:.15g}"
        text += f"; trained on {column.show(column.low)} to {column.show(column.high)}"
        markers = dict.fromkeys(f"{marker:g}" for marker in column.markers)
        return text + "".join(f"; {marker} means missing" for marker in markers)

    def description(self, has_strings: bool = False) -> list[str]:
        schema, lines = self.fitted.schema, ["Inputs, in order:"]
        for index, name in enumerate(self.input_names):
            lines.append(f"  {name}: {self.input_text(index, has_strings)}")
        lines.append("Outputs, in order:")
        offsets = np.resize(self.output_offsets, len(self.output_names))
        for name, title, offset in zip(
            self.output_names, schema.output_names(), offsets, strict=True
        ):
            shift = f", once you ADD {offset:.15g}" if offset else ""
            lines.append(f"  {name}: {quoted(title)}{shift}")
        lines += [f"Always: {quoted(text)[1:-1]}." for text in constraint_texts(schema)]
        missing = "NaN or an empty text" if has_strings else "NaN"
        lines.append(f"Give {missing} for a missing value; it is filled in.")
        if any(column.levels or column.log for column in schema.inputs):
            lines.append(
                "An unknown category, or a number that is not above 0 as asked, gives NaN."
            )
        if any(column.spare_markers for column in schema.inputs):
            lines.append("A no-reading marker such as -999 that is not listed above gives NaN.")
        if self.fitted.network.law:
            lines.append("Where the formula has no value, the result is NaN.")
        return lines

    def lookup(self, column: Column) -> Lookup:
        return lookup(column.levels, self.schema.missing)

    def text_column(self, index: int, values: np.ndarray) -> np.ndarray:
        """Check rows' codes as the texts that a format with strings takes."""
        levels = self.schema.inputs[index].levels
        unknown = "?" * (max(map(len, levels)) + 1)
        texts = dict(enumerate(levels))
        return np.array(["" if np.isnan(v) else texts.get(v, unknown) for v in values], object)

    def named_columns(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: self.text_column(i, values[:, i]) if column.levels else values[:, i].copy()
            for i, (name, column) in enumerate(
                zip(self.input_names, self.schema.inputs, strict=True)
            )
        }


@dataclass(frozen=True)
class Format:
    write: Callable[[Interface, Path], None]
    run: Callable[[Interface, Path, np.ndarray], np.ndarray]  # the file's outputs for some values
    is_float32: bool = False
    offers_float32: bool = False  # instead of float64
    has_strings: bool = False  # categories are given as texts, not codes
    guards_inputs: bool = True  # fills in any missing input, and refuses an unknown code
    lacks: tuple[str, ...] = ()  # functions of a formula
    most_weights: int | None = None
    sheets: tuple[str, ...] = ()  # of a workbook
    mark: Path | None = None  # a format that is a folder leaves this file in it
    describe: Callable[[Interface], list[str]] | None = None  # if not as the interface does
