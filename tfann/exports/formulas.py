"""The model's arithmetic as source text, in any language that a Dialect describes."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, partialmethod
from typing import Any

import numpy as np

from tfann.activations import ACTIVATIONS
from tfann.schema.encoding import Column, Feature

_SUM, _PRODUCT, _ATOM = range(3)


@dataclass(frozen=True)
class Dialect:
    """Templates for functions and operators. A function left out is written name(arguments)."""

    templates: dict[str, str] = field(default_factory=dict)
    number: Callable[[float], str] = repr

    def __call__(self, value: Any) -> "Formula":
        if isinstance(value, Formula | str):
            return value if isinstance(value, Formula) else Formula(self, value)
        return Formula(self, self.number(float(value)), _SUM if value < 0 else _ATOM)

    def call(self, name: str, *arguments: Any) -> "Formula":
        template = self.templates.get(name, f"{name}({', '.join(['{}'] * len(arguments))})")
        return Formula(self, template.format(*map(self, arguments)))

    def __getattr__(self, name: str) -> Callable[..., "Formula"]:
        return partial(self.call, name)


@dataclass(frozen=True)
class Formula:
    dialect: Dialect
    text: str
    binding: int = _ATOM

    def __str__(self) -> str:
        return self.text

    def _binary(self, sign: str, is_reflected: bool, other: Any) -> "Formula":
        binding = _SUM if sign in "+-" else _PRODUCT
        if not is_reflected and not isinstance(other, Formula):
            if other == binding:  # adding 0, or multiplying by 1
                return self
            if other < 0 and binding == _SUM:
                sign, other = "-" if sign == "+" else "+", -other
        left, right = (self.dialect(other), self) if is_reflected else (self, self.dialect(other))
        sides = (
            side.text if side.binding >= needed else f"({side.text})"
            for side, needed in ((left, binding), (right, binding + (sign != "*")))
        )
        template = self.dialect.templates.get(sign, f"{{}} {sign} {{}}")
        return Formula(self.dialect, template.format(*sides), binding)

    __add__, __radd__ = partialmethod(_binary, "+", False), partialmethod(_binary, "+", True)
    __sub__, __rsub__ = partialmethod(_binary, "-", False), partialmethod(_binary, "-", True)
    __mul__, __rmul__ = partialmethod(_binary, "*", False), partialmethod(_binary, "*", True)
    __truediv__ = partialmethod(_binary, "/", False)


def activation(o: Dialect, name: str, z: Any) -> Formula:
    return ACTIVATIONS[name](o, o(z))


def feature_formula(o: Dialect, feature: Feature, value: str, fills: bool = True) -> Any:
    """`o` needs where, isnan and equal, the last two usable as numbers."""
    found: Any = o(value)
    if feature.kind == "log":
        found = o.log(found)
    elif feature.kind == "wave":
        found = o.sin(found * (2 * math.pi / feature.parameter) + feature.phase)
    elif feature.kind == "level":
        found = o.equal(found, feature.parameter)
    elif feature.kind == "missing":
        found, fills = o.isnan(found), False
    scaled = (found - feature.center) / feature.scale
    filled = (feature.fill - feature.center) / feature.scale
    return o.where(o.isnan(value), filled, scaled) if fills else scaled


def missing_tests(o: Dialect, column: Column, value: str) -> list[str]:
    """Conditions, any of which means that a value that is not NaN is missing too."""
    return [str(o.isinf(value)), *(str(o.equal(value, marker)) for marker in column.markers)]


def fault_tests(o: Dialect, column: Column, value: str) -> list[str]:
    """Conditions, any of which means that a row gets no prediction. All are false for NaN."""
    if column.levels:
        tests = [f"{value} < 0", f"{value} >= {len(column.levels)}", f"{value} > {o.floor(value)}"]
        return [f"({test})" for test in tests]
    return [f"({value} <= 0)"] * column.log


def decoded_formula(o: Dialect, target: Column, output: Any) -> Any:
    found: Any = o(output)
    found = found * target.scale + target.center
    return o.exp(found) if target.log else found


def number_lines(array: np.ndarray, separator: str = " ", per_line: int = 6) -> list[str]:
    """All digits that matter: nine of a weight that was trained in float32."""
    flat = array.ravel()
    is_single = np.array_equal(flat, flat.astype(np.float32))
    texts = [f"{v:.9g}" if is_single else repr(v) for v in flat.tolist()]
    return [separator.join(texts[i : i + per_line]) for i in range(0, len(texts), per_line)]


def comment(lines: list[str], mark: str) -> list[str]:
    wrap = textwrap.TextWrapper(96, subsequent_indent=" " * 6, break_long_words=False).wrap
    return [f"{mark} {part}".rstrip() for line in lines for part in wrap(line) or [""]]
