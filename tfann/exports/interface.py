"""What an export takes and gives: safe names, codes, offsets, and the text that explains them."""

import keyword
import re
import subprocess
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tfann.errors import TfannError
from tfann.fitted import Fitted
from tfann.schema.encoding import Column, Feature
from tfann.schema.levels import ignores_case, spellings

_FLOAT32_REACH = 500  # how many of its own ranges a column may lie from 0 and keep five digits


class NotRun(Exception):
    """The program that would run an export is not installed, or does not work."""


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
    if column.log or column.levels or not span or not (is_far or column.kind == "date"):
        return 0.0
    return round((column.low + column.high) / 2, -int(np.floor(np.log10(span))))


def _shifted_feature(feature: Feature, offset: float) -> Feature:
    if feature.kind == "wave":
        turn = 2 * np.pi * (offset % feature.parameter) / feature.parameter
        return replace(feature, phase=feature.phase + turn)
    if feature.kind == "value":
        return replace(feature, center=feature.center - offset, fill=feature.fill - offset)
    return feature


def _shifted_column(column: Column, offset: float) -> Column:
    markers = tuple(marker - offset for marker in column.markers)
    low, high, center = column.low - offset, column.high - offset, column.center - offset
    return replace(column, low=low, high=high, center=center, markers=markers)


class Interface:
    """`schema` is the model's own, moved by the offsets that float32 needs."""

    def __init__(self, fitted: Fitted, is_float32: bool = False) -> None:
        self.fitted, self.network, self.is_float32 = fitted, fitted.network, is_float32
        schema = fitted.schema
        self.input_offsets = np.array([_offset(c) * is_float32 for c in schema.inputs])
        self.output_offsets = np.array([_offset(c) * is_float32 for c in schema.targets])
        self.schema = replace(
            schema,
            inputs=tuple(map(_shifted_column, schema.inputs, self.input_offsets.tolist())),
            targets=tuple(map(_shifted_column, schema.targets, self.output_offsets.tolist())),
            features=tuple(
                _shifted_feature(f, float(self.input_offsets[f.input])) for f in schema.features
            ),
        )
        self.input_names = identifiers((column.name for column in schema.inputs), "input")
        self.output_names = identifiers(schema.output_names(), "output", self.input_names)
        self.label_name = identifiers(["predict"], "", self.input_names + self.output_names)[0]

    def input_text(self, index: int, has_strings: bool) -> str:
        column, offset = self.fitted.schema.inputs[index], self.input_offsets[index]
        if column.levels:
            levels = (
                quoted(v) if has_strings else f"{n} = {quoted(v)}"
                for n, v in enumerate(column.levels)
            )
            lead = "one of" if has_strings else "a code:"
            return f"{quoted(column.name)}, {lead} {', '.join(levels)}"
        unit = {"number": "a number", "date": "seconds since 1970-01-01 UTC"}
        text = f"{quoted(column.name)}, {unit.get(column.kind, 'seconds since midnight')}"
        text += " above 0" * column.log
        text += f", MINUS {offset:.15g}" if offset else ""
        text += f"; trained on {column.show(column.low)} to {column.show(column.high)}"
        return text + "".join(f"; {marker:g} means missing" for marker in column.markers)

    def description(self, has_strings: bool = False) -> list[str]:
        schema, lines = self.fitted.schema, ["Inputs, in order:"]
        lines += [
            f"  {n}: {self.input_text(i, has_strings)}" for i, n in enumerate(self.input_names)
        ]
        lines.append("Outputs, in order:")
        offsets = np.resize(self.output_offsets, len(self.output_names))
        for name, title, offset in zip(
            self.output_names, schema.output_names(), offsets, strict=True
        ):
            lines.append(
                f"  {name}: {quoted(title)}{f', once you ADD {offset:.15g}' if offset else ''}"
            )
        lines.append(
            f"Give NaN{' or an empty text' * has_strings} for a missing value; it is filled in."
        )
        if any(column.levels or column.log for column in schema.inputs):
            lines.append(
                "An unknown category, or a number that is not above 0 as asked, gives NaN."
            )
        return lines

    def codes(self, column: Column) -> tuple[dict[str, float], dict[str, float]]:
        """A category's code for each exact text, and for each text in lower case."""
        exact = dict.fromkeys(("", *self.schema.missing), float("nan"))
        exact |= {text: float(code) for text, code in spellings(column.levels).items()}
        return exact, {t.lower(): c for t, c in exact.items() if ignores_case(t, column.levels)}

    def text_column(self, index: int, values: np.ndarray) -> np.ndarray:
        """Check rows' codes as the texts that a format with strings takes."""
        levels = self.schema.inputs[index].levels
        unknown = "?" * (max(map(len, levels)) + 1)
        texts = (
            "" if v != v else levels[int(v)] if v in range(len(levels)) else unknown
            for v in values.tolist()
        )
        return np.array(list(texts), object)

    def named_columns(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: self.text_column(i, values[:, i]) if column.levels else values[:, i].copy()
            for i, (name, column) in enumerate(
                zip(self.input_names, self.schema.inputs, strict=True)
            )
        }


def works(command: list[Any], folder: Path | None = None) -> bool:
    try:
        subprocess.run(command, input=b"", cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return False
    return True


def run_program(command: list[Any], given: bytes = b"", folder: Path | None = None) -> str:
    """For a program that is known to work, so that a failure is the export's."""
    done = subprocess.run(command, input=given, cwd=folder, capture_output=True)
    if done.returncode:
        raise TfannError(
            f"The export's self-check failed in {Path(command[0]).name}, so nothing was written: "
            f"{' '.join(done.stderr.decode(errors='replace')[:400].split())}"
        )
    return done.stdout.decode(errors="replace")
