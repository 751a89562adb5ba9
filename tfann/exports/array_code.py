"""The steps as statements of an array language, with a row for each case."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tfann.exports import formulas as f
from tfann.exports.steps import Add, Begin, Correct, Decode, Dense, Encode, Screen, Softmax, Step
from tfann.model.network import Curves


@dataclass(frozen=True)
class ArrayLanguage:
    """Its dialect also has `matmul`, `as_column`, `rows(array, chosen)`, `nan` and `softmax`.

    Before the statements run, x is an empty matrix of features, y is 0 and fault is false.
    """

    o: f.Dialect
    column: Callable[[str, int], str]
    array: Callable[[np.ndarray], str]  # a matrix as it is, or a vector as a row
    with_curves: Callable[[Curves], str]


def _rendered(step: Step, language: ArrayLanguage) -> Iterator[str]:
    o, column = language.o, language.column
    match step:
        case Screen(inputs):
            for index, own in enumerate(inputs):
                value = column("v", index)
                is_missing = " | ".join(f.missing_tests(o, own, value))
                yield f"{value} = {o.where(is_missing, 'nan', value)}"
                if tests := f.fault_tests(o, own, value):
                    yield f"fault = {' | '.join(['fault', *tests])}"
            yield f"{o.rows('v', 'fault')} = nan"
        case Encode(schema):
            for index, feature in enumerate(schema.features):
                formula = f.feature_formula(o, feature, column("v", feature.input))
                yield f"{column('x', index)} = {formula}"
        case Begin(_, curves):
            yield f"h = {language.with_curves(curves) if curves else 'x'}"
        case Dense(layer):
            kernel, bias = language.array(layer.kernel), language.array(layer.bias)
            yield f"h = {o.matmul('h', kernel)} + {bias}"
            if layer.activation != "linear":
                yield f"h = {f.activation(o, layer.activation, 'h')}"
        case Add(shares):
            yield f"y = y + {o('h') * o(str(shares.tolist()))}"
        case Correct():
            values = [
                column("v", index) for index in range(1 + max(own.input for own in step.features))
            ]
            yield f"y = {o.as_column(f.law_formula(o, step, values, column('y', 0)))}"
            yield "y = y + (y - y)"  # an infinity becomes NaN
        case Softmax():
            yield f"y = {o.softmax('y')}"
        case Decode(targets):
            for index, target in enumerate(targets):
                yield f"{column('y', index)} = {f.decoded_formula(o, target, column('y', index))}"


def statements(steps: list[Step], language: ArrayLanguage) -> list[str]:
    lines = [line for step in steps for line in _rendered(step, language)]
    return [*lines, f"{language.o.rows('y', 'fault')} = nan"]
