"""From the text of `formula` to steps of arithmetic on a model's unscaled features."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

from tfann.errors import SettingError
from tfann.schema.encoding import Feature, FeatureKind, Kind, Schema
from tfann.schema.formula import Apply, Parameter, Parser, Step, Token
from tfann.text import shown

_FOR_DATES = "Add a column with the time since a start as a number, and use that."


@dataclass(frozen=True)
class Terms:
    features: tuple[Feature, ...]  # what the steps' columns are: numbers, and flags of levels
    steps: tuple[Step, ...]
    parameters: tuple[str, ...]
    products: dict[str, tuple[int, ...]]  # of a response surface: each parameter's features


def _unscaled(schema: Schema) -> list[Feature]:
    kinds = FeatureKind.VALUE, FeatureKind.LEVEL
    return [replace(f, center=0.0, scale=1.0) for f in schema.features if f.kind in kinds]


class _LawParser(Parser):
    """Names match exactly, and any other is a parameter."""

    for_dates = _FOR_DATES

    def __init__(self, text: str, schema: Schema) -> None:
        super().__init__(text, schema.inputs)
        self.parameters: list[str] = []
        self.features: list[Feature] = []
        self._known = {(f.input, f.parameter): f for f in _unscaled(schema)}

    def index(self, name: str) -> int | None:
        return self.names.index(name) if name in self.names else None

    def unknown(self, token: Token) -> None:
        if token.text not in self.parameters:
            self.parameters.append(token.text)
        self.steps.append(Parameter(self.parameters.index(token.text)))

    def _read(self, token: Token, key: tuple[int, float]) -> int:
        if key not in self._known:
            self.fail(token, "That level is too rare to have a feature. Leave it out.")
        if self._known[key] not in self.features:
            self.features.append(self._known[key])
        return self.features.index(self._known[key])

    def column(self, token: Token) -> None:
        super().column(token)
        if (index := self.index(token.text)) is None:
            return
        if not self.columns[index].levels:
            self.steps[-1] = self._read(token, (index, 0.0))
            return
        _, code, comparison = self.steps[-3:]
        assert isinstance(code, float)
        flag = self._read(token, (index, code))
        self.steps[-3:] = [flag] if comparison == Apply("==", 2) else [1.0, flag, Apply("-", 2)]


def law_terms(text: str, schema: Schema) -> Terms:
    parser = _LawParser(text, schema)
    steps = parser.formula().steps
    if parser.next.kind != "end":
        parser.fail_to_go_on("an operator")
    return Terms(tuple(parser.features), steps, tuple(parser.parameters), {})


def surface_terms(text: str, schema: Schema, kept: Collection[str] | None = None) -> Terms:
    """`linear` or `quadratic`. A category's first level is the one from which the others differ."""
    for column in schema.inputs:
        if column.kind in (Kind.DATE, Kind.TIME):
            problem = f"{text} cannot use {shown(column.name)}, a {column.kind}."
            raise SettingError("formula", f"{problem} List it under `ignore`. {_FOR_DATES}")
    features, names = _unscaled(schema), []
    products: dict[str, tuple[int, ...]] = {"intercept": ()}

    def add(name: str, *places: int) -> None:
        products[f"`{name}`" if name in products else name] = places

    for place, feature in enumerate(features):
        column = schema.inputs[feature.input]
        level = f"={column.levels[int(feature.parameter)]}" if column.levels else ""
        names.append(column.name + level)
        if feature.is_smooth or feature.parameter:
            add(names[-1], place)
    numbers = [place for place, f in enumerate(features) if f.is_smooth and text == "quadratic"]
    for a, b in combinations_with_replacement(numbers, 2):
        add(f"{names[a]}^2" if a == b else f"{names[a]}*{names[b]}", a, b)
    products = {name: places for name, places in products.items() if kept is None or name in kept}
    steps: list[Step] = []
    for place, places in enumerate(products.values()):
        steps += [Parameter(place), *(step for f in places for step in (f, Apply("*", 2)))]
        steps += [Apply("+", 2)] if place else []
    return Terms(tuple(features), tuple(steps), tuple(products), products)
