"""Columns in which a program for designed experiments keeps its own books. Nobody sets them."""

import re

import numpy as np

from tfann.schema.encoding import Kind
from tfann.schema.profile import Profile

# Names are matched in small letters alone.
_ORDER = re.compile(r"(std|standard|run)(order|ord)|runno(in)?std(order|rp)")
_POINT_TYPE = re.compile(r"(pt|point|space|build)type|cent(er|re)(pt|points?)")
_BESIDE_THOSE = re.compile(r"blocks?|blk|std|run|runno")
_PATTERN = re.compile(r"[-+−0-9aA]+")
_MOST_TYPES, _MOST_SETTINGS, _MOST_RUNS, _MOST_FACTORS = 4, 5, 2000, 30


def _letters(profile: Profile) -> str:
    return re.sub(r"[\W_]", "", profile.column.name.casefold())


def _is_named_and_like_one(profile: Profile) -> bool:
    name, column = _letters(profile), profile.column
    if name == "pattern":  # such as +-0, with a sign for each factor
        codes = column.levels
        return len(set(map(len, codes))) == 1 and all(map(_PATTERN.fullmatch, codes))
    if _POINT_TYPE.fullmatch(name):
        return len(np.unique(profile.present)) <= 2 * _MOST_TYPES and column.is_whole
    is_a_numbering = column.kind is Kind.NUMBER and column.is_whole and column.low >= 0
    if name == "std":  # which may as well be a deviation
        present = profile.present
        return is_a_numbering and len(np.unique(present)) == len(present) == column.high
    return is_a_numbering and _ORDER.fullmatch(name) is not None


def _centred(values: np.ndarray) -> np.ndarray | None:
    """Where it is at its middle setting, if it has a few that lie evenly about one."""
    settings = np.unique(values[~np.isnan(values)])
    if len(settings) not in range(3, _MOST_SETTINGS + 1, 2):
        return None
    middle = settings[len(settings) // 2]
    is_even = np.allclose((settings + settings[::-1]) / 2, middle, 0, np.ptp(settings) / 100)
    return values == middle if is_even else None


def _tells_the_kind_of_point(profile: Profile, others: list[Profile]) -> bool:
    """Whether it only says how many factors are at their centre: corner, axis or middle."""
    rows = ~np.isnan(profile.values)
    types = profile.values[rows]
    if len(types) > _MOST_RUNS or not 2 <= len(np.unique(types)) <= _MOST_TYPES:
        return False
    numbers = (other.values[rows] for other in others if other.column.kind is Kind.NUMBER)
    centred = [own for own in map(_centred, numbers) if own is not None]
    counts = np.sum(centred, axis=0)
    return len(centred) > 1 and len(np.unique(counts + 1j * types)) == len(np.unique(counts))


def bookkeeping(profiles: list[Profile]) -> list[int]:
    """Among a table's possible inputs. A block or a run counts only beside plainer signs."""
    profiles = [profile for profile in profiles if len(profile.present) and not profile.problem]
    found = {profile.index for profile in profiles if _is_named_and_like_one(profile)}
    rest = [profile for profile in profiles if profile.index not in found]
    if len(rest) <= _MOST_FACTORS:
        others = {own.index: [other for other in rest if other is not own] for own in rest}
        found |= {own.index for own in rest if _tells_the_kind_of_point(own, others[own.index])}
    beside = {p.index for p in rest if p.column.is_whole and _BESIDE_THOSE.fullmatch(_letters(p))}
    return sorted(found | beside) if found else []
