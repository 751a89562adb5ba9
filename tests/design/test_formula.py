import math

import numpy as np
import pytest

from tfann import TfannError
from tfann.schema.encoding import Column, Kind
from tfann.schema.formula import parse, parse_comparisons

NAMES = ["a", "b", "flow rate", "a-b", "µ", "T", "t", "x`y"]
COLUMNS = [Column(name, Kind.NUMBER) for name in NAMES]
COLUMNS += [Column("alloy", Kind.CATEGORY, levels=("2", "cast iron")), Column("day", Kind.DATE)]
COLUMNS += [Column("yield", Kind.NUMBER)]
VALUES, OUTPUTS = np.array([[2.0, 3, 5, 7, 11, 13, 17, 19, 1, 0]]), np.array([[23.0]])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.5*a + b/2 - 1e-1", 2.4),
        ("-a^2 + 2**-a + a^b^a", -4 + 0.25 + 512),
        ("b - a - 1", 0),
        ("12/a/b", 2),
        ("`flow rate` * `a-b` + `x``y`", 54),
        ("FLOW  RATE", 5),
        ("a - b", -1),
        ("µ × T − t", 126),
        ("Yield / 2", 11.5),
        ("sqrt(a) + ln(b) + log10(100) + abs(-a) + sin(pi/2)", math.sqrt(2) + math.log(3) + 5),
        ("max(a, b, 1) - min(a, b)", 1),
        ("4*(alloy == 'cast iron') + (alloy = 2) + (a > 1)", 5),
        ("+".join(["a"] * 3000), 6000),
    ],
    ids=lambda own: str(own)[:30],
)
def test_values(text, expected):
    assert parse(text, COLUMNS)(VALUES, OUTPUTS)[0] == pytest.approx(expected)


@pytest.mark.parametrize("text", ["a / (b - 3)", "log(-a)", "(-a)^0.5", "9^9^9", "(sqrt(-a) > 1)"])
def test_what_has_no_value_is_nan(text):
    assert np.isnan(parse(text, COLUMNS)(VALUES, OUTPUTS)).all()


@pytest.mark.parametrize(
    ("text", "pointed", "words"),
    [
        ("a + yeild > 1", "yeild", "Did you mean 'yield'"),
        ("2*flow rate > 1", "flow rate", "backticks"),
        ("a-b > 1", "a-b", "backticks"),
        ("2a > 1", "a", "needs a *"),
        ("a > 0,5", ",", "decimal point"),
        ("a > 5%", "%", "without the sign"),
        ("a > 1 and b < 2", "and", "option of its own"),
        ("(a + b > 1", "", "a )"),
        ("a * > 1", ">", "a name or a number"),
        ("a + b", "", ">=, <= and =="),
        ("`a > 1", "`", "two backticks"),
        ("alloy > 1", "alloy", "is a category"),
        ("alloy == brass", "brass", "expected one of"),
        ("day > 1", "day", "--bounds"),
        ("sqrt(a, b) > 1", "sqrt", "one argument"),
        ("__import__('os').getcwd() > 1", "__import__", "no function"),
        ("(" * 99 + "a", "(", "nested"),
    ],
)
def test_a_mistake_is_pointed_at(text, pointed, words):
    with pytest.raises(TfannError) as raised:
        parse_comparisons(text, COLUMNS)
    problem, line, marks = str(raised.value).split("\n")
    assert words in problem and line[marks.index("^") : len(marks)] == pointed
