"""The model's arithmetic as source text, in any language that a Dialect describes."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial, partialmethod
from typing import Any

import numpy as np

from tfann.exports.steps import Correct
from tfann.model.activations import ACTIVATIONS
from tfann.schema.encoding import Column, Feature, encoded

_NUMBERS_PER_LINE, _COMMENT_WIDTH = 6, 96
_NEUTRAL = {"+": 0, "-": 0, "*": 1, "/": 1}  # a right side that changes nothing
_OPPOSITE = {"+": "-", "-": "+"}


class Binding(IntEnum):
    """How tightly a formula holds together, which decides where it needs brackets."""

    SUM = 0
    PRODUCT = 1
    ATOM = 2


@dataclass(frozen=True)
class Dialect:
    """Templates for functions and operators. A function left out is written name(arguments).

    What `equal` and `isnan` give must be usable as a number.
    """

    templates: dict[str, str] = field(default_factory=dict)
    number: Callable[[float], str] = repr

    def __call__(self, value: Any) -> "Formula":
        if isinstance(value, Formula):
            return value
        if isinstance(value, str):
            return Formula(self, value)
        return Formula(self, self.number(float(value)), Binding.SUM if value < 0 else Binding.ATOM)

    def call(self, name: str, *arguments: Any) -> "Formula":
        template = self.templates.get(name, f"{name}({', '.join('{}' for _ in arguments)})")
        return Formula(self, template.format(*map(self, arguments)))

    def __getattr__(self, name: str) -> Callable[..., "Formula"]:
        return partial(self.call, name)

    def constant(self, value: float) -> float:
        return value

    def flag(self, condition: "Formula") -> "Formula":
        return condition

    def mod(self, value: "Formula", period: float) -> "Formula":
        """It only keeps a wave's angle small for float32, so most dialects do without."""
        return self.call("mod", value, period) if "mod" in self.templates else value


@dataclass(frozen=True)
class Formula:
    dialect: Dialect
    text: str
    binding: Binding = Binding.ATOM

    def __str__(self) -> str:
        return self.text

    def _as_side(self, least: int) -> str:
        return self.text if self.binding >= least else f"({self.text})"

    def _binary(self, sign: str, is_reflected: bool, other: Any) -> "Formula":
        if not is_reflected and not isinstance(other, Formula):
            if other == _NEUTRAL[sign]:
                return self
            if other < 0 and sign in _OPPOSITE:
                sign, other = _OPPOSITE[sign], -other
        left, right = (self.dialect(other), self) if is_reflected else (self, self.dialect(other))
        binding = Binding.SUM if sign in "+-" else Binding.PRODUCT
        on_right = binding if sign == "*" else binding + 1  # a - (b + c), a / (b * c)
        template = self.dialect.templates.get(sign, f"{{}} {sign} {{}}")
        text = template.format(left._as_side(binding), right._as_side(on_right))
        return Formula(self.dialect, text, binding)

    __add__, __radd__ = partialmethod(_binary, "+", False), partialmethod(_binary, "+", True)
    __sub__, __rsub__ = partialmethod(_binary, "-", False), partialmethod(_binary, "-", True)
    __mul__, __rmul__ = partialmethod(_binary, "*", False), partialmethod(_binary, "*", True)
    __truediv__ = partialmethod(_binary, "/", False)
    __rtruediv__ = partialmethod(_binary, "/", True)

    def __neg__(self) -> "Formula":
        return Formula(self.dialect, f"-{self._as_side(Binding.ATOM)}", Binding.SUM)


def activation(o: Dialect, name: str, z: Any) -> Formula:
    return ACTIVATIONS[name](o, o(z))


def feature_formula(o: Dialect, feature: Feature, value: str, fills: bool = True) -> Formula:
    return encoded(o, feature, o(value), o.isnan(value) if fills else None)


def law_formula(o: Dialect, step: Correct, values: Sequence[str], y: str) -> Any:
    """`values` are the inputs' names, and `y` is that of the networks' output."""
    return step.result(o, [feature_formula(o, f, values[f.input]) for f in step.features], o(y))


def missing_tests(o: Dialect, column: Column, value: str) -> list[str]:
    """Conditions, any of which means that a value that is not NaN is missing too."""
    return [str(o.isinf(value)), *(str(o.equal(value, marker)) for marker in column.markers)]


def fault_tests(o: Dialect, column: Column, value: str) -> list[str]:
    """Conditions, any of which means that a row gets no prediction. All are false for NaN."""
    if column.levels:
        tests = [f"{value} < 0", f"{value} >= {len(column.levels)}", f"{value} > {o.floor(value)}"]
        return [f"({test})" for test in tests]
    tests = [str(o.equal(value, marker)) for marker in column.spare_markers]
    return [f"({value} <= 0)", *tests] if column.log else tests


def decoded_formula(o: Dialect, target: Column, output: Any) -> Any:
    found: Any = o(output)
    found = found * target.scale + target.center
    found = o.exp(found) if target.log else found
    found = o.maximum(found, target.floor) if np.isfinite(target.floor) else found
    return o.minimum(found, target.ceiling) if np.isfinite(target.ceiling) else found


def number_lines(
    array: np.ndarray, separator: str = " ", number: Callable[[float], str] | None = None
) -> list[str]:
    """Unless `number` writes them, all digits that matter: nine of a weight trained in float32."""
    flat = array.ravel()
    is_single = np.array_equal(flat, flat.astype(np.float32))
    texts = list(map(number or ("{:.9g}".format if is_single else repr), flat.tolist()))
    starts = range(0, len(texts), _NUMBERS_PER_LINE)
    return [separator.join(texts[start : start + _NUMBERS_PER_LINE]) for start in starts]


def comment(lines: list[str], mark: str) -> list[str]:
    wrapper = textwrap.TextWrapper(
        _COMMENT_WIDTH, subsequent_indent="      ", break_long_words=False
    )
    return [f"{mark} {part}".rstrip() for line in lines for part in wrapper.wrap(line) or [""]]
