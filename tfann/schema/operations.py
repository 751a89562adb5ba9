"""What a formula can do, written once for any arithmetic `o`: NumPy, tensors or source text.

Where an argument has no value, nor has the result, although C's fmax and comparisons drop a NaN.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

# Functions of one argument that every `o` has under this name, and their names in NumPy.
_AS_IN_NUMPY = "abs sqrt exp log sin cos tan sinh cosh tanh floor"
PRIMITIVES = {name: name for name in _AS_IN_NUMPY.split()}
PRIMITIVES |= {"asin": "arcsin", "acos": "arccos", "atan": "arctan"}

# It takes complex numbers too, whose tiny imaginary parts carry a derivative.
ARRAYS = SimpleNamespace(
    **{name: getattr(np, name) for name in PRIMITIVES.keys() - {"abs", "floor"}},
    abs=lambda x: np.maximum(x, -x),
    floor=lambda x: np.floor(np.real(x)),
    power=np.power,
    minimum=np.minimum,
    maximum=np.maximum,
    less_equal=lambda a, b: np.real(a) <= np.real(b),
    equal=lambda a, b: np.real(a) == np.real(b),
    flag=lambda condition: condition * 1.0,
    constant=lambda value: value,
)
Operation = Callable[..., Any]


def _primitive(name: str) -> Operation:
    return lambda o, x: getattr(o, name)(x)


def _unless_void(operation: Operation) -> Operation:
    return lambda o, a, b: operation(o, a, b) + 0.0 * (a + b)


OF_ONE: dict[str, Operation] = {name: _primitive(name) for name in PRIMITIVES} | {
    "ln": _primitive("log"),
    "log10": lambda o, x: o.log(x) / math.log(10),
    "log2": lambda o, x: o.log(x) / math.log(2),
    "ceil": lambda o, x: -o.floor(-x),
    "round": lambda o, x: o.floor(x + 0.5),
}
OF_SEVERAL = {
    "min": _unless_void(lambda o, a, b: o.minimum(a, b)),
    "max": _unless_void(lambda o, a, b: o.maximum(a, b)),
}
OPERATIONS: dict[str, Operation] = {
    **OF_ONE,
    **OF_SEVERAL,
    "negative": lambda o, x: -x,
    "+": lambda o, a, b: a + b,
    "-": lambda o, a, b: a - b,
    "*": lambda o, a, b: a * b,
    "/": lambda o, a, b: a / b,
    "^": lambda o, a, b: o.power(a, b),
    "<=": _unless_void(lambda o, a, b: o.flag(o.less_equal(a, b))),
    ">=": _unless_void(lambda o, a, b: o.flag(o.less_equal(b, a))),
    "<": _unless_void(lambda o, a, b: 1.0 - o.flag(o.less_equal(b, a))),
    ">": _unless_void(lambda o, a, b: 1.0 - o.flag(o.less_equal(a, b))),
    "==": _unless_void(lambda o, a, b: o.flag(o.equal(a, b))),
    "!=": _unless_void(lambda o, a, b: 1.0 - o.flag(o.equal(a, b))),
}
