"""Formulas of inputs and outputs. They are parsed into steps of arithmetic, and never executed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tfann.errors import FormulaError, TfannError
from tfann.schema.encoding import Column, Kind
from tfann.schema.given import find, read_value
from tfann.schema.operations import ARRAYS, OF_ONE, OF_SEVERAL, OPERATIONS
from tfann.text import did_you_mean, listed, shown, width

_TOKEN = re.compile(
    r"""
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W0-9][\w.]*)
      | `(?P<quoted>(?:[^`]|``)+)`
      | (?P<text>"[^"]*"|'[^']*')
      | (?P<sign>\*\*|<=|>=|=>|=<|==|!=|\S)
    """,
    re.VERBOSE,
)
_SPELLINGS = {
    "**": "^",
    "=": "==",
    "=>": ">=",
    "=<": "<=",
    "≥": ">=",
    "≤": "<=",
    "≠": "!=",
    "−": "-",
    "×": "*",
    "·": "*",
    "÷": "/",
}
_SUMS, _PRODUCTS = ("+", "-"), ("*", "/")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_TESTS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
}
_DEEPEST = 40


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class Apply(NamedTuple):
    operation: str
    arguments: int


class Parameter(NamedTuple):
    place: int


Step = int | float | Parameter | Apply  # the first is a column; the last takes the latest results


def evaluate(steps: Iterable[Step], o: Any, columns: Any, parameters: Sequence[Any] = ()) -> Any:
    """In any arithmetic `o`. What is only numbers stays a number."""
    results: list[Any] = []
    for step in steps:
        if isinstance(step, Apply):
            arguments = results[-step.arguments :]
            if all(isinstance(argument, float) for argument in arguments):
                with np.errstate(all="ignore"):
                    result = float(OPERATIONS[step.operation](ARRAYS, *np.array(arguments)))
            else:
                arguments = [o.constant(a) if isinstance(a, float) else a for a in arguments]
                result = OPERATIONS[step.operation](o, *arguments)
            results[-step.arguments :] = [result]
        elif isinstance(step, Parameter):
            results.append(parameters[step.place])
        else:
            results.append(step if isinstance(step, float) else columns[step])
    return results[0]


@dataclass(frozen=True)
class Formula:
    text: str
    steps: tuple[Step, ...]

    @property
    def columns(self) -> set[int]:
        """Inputs count first, and then outputs."""
        return {step for step in self.steps if isinstance(step, int)}

    @property
    def sole(self) -> int | None:
        """The column, if it is only a name."""
        return next(iter(self.columns), None) if len(self.steps) == 1 else None

    def __call__(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(..., N), from values (N, inputs) and outputs (..., N, O). NaN where it has no value."""
        with np.errstate(all="ignore"):
            result = evaluate(self.steps, ARRAYS, [*values.T, *np.moveaxis(outputs, -1, 0)])
        return np.where(np.isfinite(result), result, np.nan) + np.zeros(outputs.shape[:-1])


@dataclass(frozen=True)
class Comparison:
    left: Formula
    sign: str
    right: Formula

    def holds(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Not where a side has no value."""
        return _TESTS[self.sign](self.left(values, outputs), self.right(values, outputs))


def constant(value: float) -> Formula:
    return Formula(f"{value:.15g}", (float(value),))


def _tokens(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text):
        kind, start = str(match.lastgroup), match.start()
        own = match[kind].replace("``", "`") if kind == "quoted" else match[kind]
        yield Token(kind, _SPELLINGS.get(own, own) if kind == "sign" else own, start, match.end())
    yield Token("end", "", len(text), len(text) + 1)


def names_in(text: str) -> list[str]:
    return [token.text for token in _tokens(text) if token.kind in ("name", "quoted")]


class Parser:
    for_dates = "Use --bounds or --fix."

    def __init__(self, text: str, columns: Sequence[Column]) -> None:
        self.text, self.columns = re.sub(r"\s", " ", text), columns
        self.names = [column.name for column in columns]
        self.tokens, self.place, self.depth = list(_tokens(self.text)), 0, 0
        self.steps: list[Step] = []

    @property
    def next(self) -> Token:
        return self.tokens[self.place]

    def take(self, *signs: str) -> str | None:
        if self.next.kind != "sign" or self.next.text not in signs:
            return None
        self.place += 1
        return self.tokens[self.place - 1].text

    def fail(self, token: Token, problem: str) -> NoReturn:
        marks = "^" * max(width(self.text[token.start : token.end]), 1)
        pointer = " " * width(self.text[: token.start]) + marks
        raise FormulaError(f"{problem}\n  {self.text}\n  {pointer}")

    def fail_to_go_on(self, expected: str) -> NoReturn:
        token, before = self.next, self.tokens[self.place - 1]
        hint = ""
        if token.text == "," and before.kind == "number":
            hint = " Write numbers with a decimal point, and without separators."
        elif token.text in ("and", "or", "&", "|", ";", ","):
            hint = " Give each aim or requirement an option of its own; all of them hold."
        elif token.text == "%":
            hint = " Write the number as the column has it, without the sign."
        elif token.kind in ("name", "number", "quoted") or token.text == "(":
            hint = " A product needs a *."
        found = "the end" if token.kind == "end" else shown(token.text)
        self.fail(token, f"The formula has {found} where {expected} should be.{hint}")

    def formula(self) -> Formula:
        start, self.steps = self.next.start, []
        self.sum()
        return Formula(self.text[start : self.next.start].strip(), tuple(self.steps))

    def sum(self) -> None:
        self.product()
        while sign := self.take(*_SUMS):
            self.product()
            self.steps.append(Apply(sign, 2))

    def product(self) -> None:
        self.factor()
        while sign := self.take(*_PRODUCTS):
            self.factor()
            self.steps.append(Apply(sign, 2))

    def factor(self) -> None:
        self.depth += 1
        if self.depth > _DEEPEST:
            self.fail(self.next, f"The formula is nested over {_DEEPEST} deep. Simplify it.")
        if sign := self.take(*_SUMS):
            self.factor()
            self.steps += [Apply("negative", 1)] if sign == "-" else []
        else:
            self.atom()
            if self.take("^"):
                self.factor()
                self.steps.append(Apply("^", 2))
        self.depth -= 1

    def close(self) -> None:
        if not self.take(")"):
            self.fail_to_go_on("a )")

    def atom(self) -> None:
        token = self.next
        self.refuse_bare_name(token)
        if self.take("("):
            self.sum()
            if sign := self.take(*_COMPARISONS):
                self.sum()
                self.steps.append(Apply(sign, 2))
            return self.close()
        if token.kind not in ("number", "name", "quoted"):
            hint = " A name goes between two backticks." if token.text[:1] in tuple("`'\"") else ""
            found = "ends" if token.kind == "end" else f"has {shown(token.text)}"
            self.fail(token, f"The formula {found} where a name or a number should be.{hint}")
        self.place += 1
        if token.kind == "number":
            return self.steps.append(float(token.text))
        if token.kind == "name" and self.take("("):
            return self.call(token)
        return self.column(token)

    def refuse_bare_name(self, token: Token) -> None:
        """A column such as a-b or `flow rate` must not be read as arithmetic on others."""
        rest = self.text[token.start :].casefold()
        for name in sorted(self.names, key=len, reverse=True):
            is_longer = len(name) > token.end - token.start and rest.startswith(name.casefold())
            if is_longer and not re.match(r"\w\w", rest[len(name) - 1 :]):
                whole = token._replace(end=token.start + len(name))
                self.fail(whole, f"Put the name {shown(name)} in backticks: `{name}`.")

    def call(self, token: Token) -> None:
        name, count = token.text.lower(), 1
        if name not in OF_ONE | OF_SEVERAL:
            known = listed([*OF_ONE, *OF_SEVERAL], 30)
            self.fail(token, f"There is no function {shown(token.text)}. There are {known}.")
        self.sum()
        while self.take(","):
            self.sum()
            count += 1
        self.close()
        if (name in OF_ONE) != (count == 1):
            takes = "one argument" if name in OF_ONE else "two arguments or more"
            self.fail(token, f"The function {name} takes {takes}.")
        self.steps += [Apply(name, 1)] if count == 1 else [Apply(name, 2)] * (count - 1)

    def index(self, name: str) -> int | None:
        return find(name, self.names)

    def unknown(self, token: Token) -> None:
        self.fail(
            token,
            f"There is no input or output {shown(token.text)}."
            f"{did_you_mean(token.text, self.names)} There are "
            f"{listed(map(shown, self.names), 12)}.",
        )

    def column(self, token: Token) -> None:
        index = self.index(token.text)
        if index is None:
            return self.steps.append(np.pi) if token.text == "pi" else self.unknown(token)
        column = self.columns[index]
        if column.kind in (Kind.DATE, Kind.TIME):
            self.fail(token, f"{shown(column.name)} is a {column.kind}. {self.for_dates}")
        self.steps.append(index)
        return self.level(token, column) if column.levels else None

    def level(self, token: Token, column: Column) -> None:
        sign, given = self.take("==", "!="), self.next
        if not sign or given.kind in ("sign", "end"):
            example = f'({self.text[token.start : token.end]} == "{column.levels[0]}")'
            self.fail(token, f"{shown(column.name)} is a category. Compare it, as in {example}.")
        self.place += 1
        try:
            code = read_value(column, given.text[1:-1] if given.kind == "text" else given.text)
        except TfannError as error:
            self.fail(given, str(error))
        self.steps += [code, Apply(sign, 2)]


def parse(text: str, columns: Sequence[Column]) -> Formula:
    """`columns` are the inputs and then the outputs. A name by itself needs no backticks."""
    index = find(text, [column.name for column in columns])
    if index is not None and columns[index].kind is Kind.NUMBER:
        return Formula(columns[index].name, (index,))
    parser = Parser(text, columns)
    found = parser.formula()
    if parser.next.kind == "sign" and parser.next.text in _COMPARISONS:
        parser.fail(parser.next, "An aim has no comparison. Give that to --require.")
    if parser.next.kind != "end":
        parser.fail_to_go_on("an operator")
    return found


def parse_comparisons(text: str, columns: Sequence[Column]) -> list[Comparison]:
    """Two for a chain such as 1 <= x <= 2."""
    parser, found = Parser(text, columns), []
    left = parser.formula()
    while sign := parser.take(*(own for own in _COMPARISONS if own != "!=")):
        found.append(Comparison(left, sign, left := parser.formula()))
    is_level = len(left.steps) == 3 and any(columns[index].levels for index in left.columns)
    if is_level and not found:
        found.append(Comparison(left, ">=", constant(1)))
    if parser.next.kind != "end" or not found:
        parser.fail_to_go_on("an operator" if found else "one of >=, <= and ==")
    return found


def refuse_bare_names(text: str, names: Sequence[str]) -> None:
    """Before it is known which of a table's columns the formula uses."""
    parser = Parser(text, [Column(name, Kind.NUMBER) for name in names])
    for token in parser.tokens:
        parser.refuse_bare_name(token)
