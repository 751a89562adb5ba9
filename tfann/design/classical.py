"""Factorial and central composite designs, in shares of the ranges."""

import math
from itertools import combinations, product

import numpy as np

from tfann import limits
from tfann.errors import TfannError
from tfann.notes import note
from tfann.text import counted, shown

_DESIGNS = ("factorial", "composite")
_CENTRES = 3  # enough to show both the noise and a curvature


def _corners(factors: int, base: int) -> np.ndarray:
    """(2**base, factors): all corners of the first `base`, and the others as products of those."""
    signs = np.array(list(product((-1, 1), repeat=base)), float).reshape(2**base, base)
    words = [word for size in range(base, 1, -1) for word in combinations(range(base), size)]
    if factors > base + 1:  # products of odd counts keep main effects clear of pairs
        words.sort(key=lambda word: len(word) % 2 == 0)
    products = [signs[:, word].prod(axis=1) for word in words[: factors - base]]
    return (np.column_stack([signs, *products]) + 1) / 2


def classical(design: str, factors: int, levels: list[int], runs: int | None) -> np.ndarray:
    """(runs, factors + levels): shares of the ranges, and then codes, crossed with them in full."""
    if design not in _DESIGNS:
        raise TfannError(f"There is no design {shown(design)}; expected {' or '.join(_DESIGNS)}.")
    if design == "composite" and not factors:
        raise TfannError("A composite design needs a range, such as --bounds heat=20:80.")
    has_axes = design == "composite" and factors > 1
    axes = [*(1 - np.eye(factors)) / 2, *(1 + np.eye(factors)) / 2] if has_axes else []
    kinds = math.prod(levels)
    centres = kinds * math.ceil(_CENTRES / kinds) if factors else 0
    # Fewer corners would not tell all the terms apart that the design is for.
    terms = 1 + factors + (math.comb(factors, 2) if has_axes else 0)
    sizes = {base: kinds * (2**base + len(axes)) for base in range(factors + 1) if 2**base >= terms}
    count = runs or sizes[factors] + centres
    if count > limits.RUNS or count < min(sizes.values()):
        raise TfannError(
            f"This {design} design has {sizes[factors] + centres:,} runs in full, and needs "
            f"{min(sizes.values()):,} at least. Ask for so many --runs, up to {limits.RUNS}, or "
            "leave --design out."
        )
    base = max(base for base, size in sizes.items() if size <= count)
    codes = list(product(*map(range, levels)))
    points = [[*point, *code] for code in codes for point in (*_corners(factors, base), *axes)]
    copies = max((count - centres) // len(points), 1)
    rest = count - copies * len(points)
    middles = [[*[0.5] * factors, *codes[run % kinds]] for run in range(rest)]
    part = "all" if base == factors else f"1/{2 ** (factors - base)}"
    faces = " and the middle of each face" if has_axes else ""
    times = f", {copies} times each" if copies > 1 else ""
    note(
        f"The design has {part} of the corners{faces}{times}, and "
        f"{counted(rest, 'centre point' if factors else 'repeat')}."
    )
    return np.array(points * copies + middles)
