"""Which rows are held out together."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.dataset import Dataset
from tfann.schema.encoding import Schema
from tfann.text import counted

DEFAULT_FOLDS = 5
CROSS_VALIDATED_ROWS = 50_000  # past it, a tenth is held out once instead of cross-validating
# A small table's score depends on how it was split, so it is split until this many rows are held.
_HELD_ROWS, _MOST_ROUNDS = 120, 6
FEW_SETTINGS = 10  # fewer distinct rows cannot be kept together
_TRIED_SHARE = 0.9


class Split(StrEnum):
    SHUFFLED = "shuffled"
    BY_INPUTS = "by_inputs"  # shuffled, but rows with identical inputs stay together
    BY_GROUP = "by_group"
    FORWARD = "forward"


@dataclass(frozen=True)
class Folds:
    """Fold number `round * count + k` is the k-th of that round."""

    labels: np.ndarray  # (N,): the fold that holds each row out in the first round; -1 for none
    count: int
    split: Split = Split.SHUFFLED
    key: str = ""  # the column of the groups or the times
    cuts: np.ndarray | None = None  # the times at which forward folds begin
    later_rounds: tuple[np.ndarray, ...] = ()  # labels of other splits of the same rows

    @property
    def is_forward(self) -> bool:
        return self.split is Split.FORWARD

    @property
    def every(self) -> list[int]:
        return list(range(self.count * (1 + len(self.later_rounds))))

    def _labels_for(self, fold: int) -> np.ndarray:
        return (self.labels, *self.later_rounds)[fold // self.count]

    def trains(self, fold: int, labels: np.ndarray | None = None) -> np.ndarray:
        labels = self._labels_for(fold) if labels is None else labels
        return labels < fold if self.is_forward else labels != fold % self.count

    def held(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self._labels_for(fold) == fold % self.count)


def _mixed(bits: np.ndarray) -> np.ndarray:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(31))


def row_hashes(*matrices: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(matrices[0]), np.uint64)
    for column in (column for matrix in matrices for column in matrix.T):
        hashes = _mixed(hashes ^ np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64))
    return hashes


def numbered(keys: np.ndarray) -> np.ndarray:
    """From 0, in the order in which they first occur, which no change of units can alter."""
    _, first, units = np.unique(keys, return_index=True, return_inverse=True)
    return first.argsort().argsort()[units]


def streamed_labels(data: Dataset, folds: Folds, seed: int) -> np.ndarray:
    """Labels that depend on the row alone, so that they are the same in any block."""
    if folds.cuts is not None and data.keys is not None:
        return np.searchsorted(folds.cuts, data.keys, side="right") - 1
    if folds.split is Split.SHUFFLED:
        keys = row_hashes(data.values, data.truth)
    else:
        keys = row_hashes(data.values) if data.keys is None else data.keys
    return (_mixed(keys + np.uint64(seed)) % np.uint64(folds.count)).astype(int)


def forward_folds(times: np.ndarray, count: int, name: str) -> Folds:
    """The earlier half always trains; the later half is held out piece by piece, in fewer than
    `count` if it has few different times."""
    shares = 0.5 + 0.5 * np.arange(count) / count
    cuts = np.unique(np.nanquantile(times, shares, method="higher"))
    cuts = cuts[cuts > np.nanmin(times)]
    labels = np.searchsorted(cuts, np.nan_to_num(times, nan=-np.inf), side="right") - 1
    return Folds(labels, len(cuts), Split.FORWARD, name, cuts)


def _forward(times: np.ndarray, count: int, config: Config) -> Folds:
    folds = forward_folds(times, count, str(config.time))
    if not folds.count:
        raise config.error("time", "has too few different values to go forward in. Remove it.")
    if folds.count < count:
        note(f"{config.time!r} has few different values, so there are {folds.count} folds.")
    return folds


def dealt(
    units: np.ndarray, count: int, classes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold. Units are dealt like cards, by class and size, to make the folds alike."""
    sizes = np.bincount(units)
    unit_classes = np.zeros(len(sizes))
    unit_classes[units] = classes
    folds = np.empty(len(sizes), int)
    folds[np.lexsort((rng.random(len(sizes)), -sizes, unit_classes))] = (
        np.arange(len(sizes)) % count
    )
    return folds[units]


def _units(data: Dataset, schema: Schema, config: Config, count: int) -> tuple[np.ndarray, Split]:
    """A number for each set of rows that must stay together."""
    keys = row_hashes(data.values) if data.keys is None else data.keys
    units = numbered(keys)
    if config.group:
        return units, Split.BY_GROUP
    distinct = units.max() + 1
    if distinct == len(data):
        return units, Split.SHUFFLED
    # Where every combination of a few categories has been tried, a new row is a repeat.
    if distinct >= _TRIED_SHARE * math.prod(len(c.levels) or math.inf for c in schema.inputs):
        return np.arange(len(data)), Split.SHUFFLED
    if distinct >= max(FEW_SETTINGS, count):
        return units, Split.BY_INPUTS
    note(
        f"The inputs have only {counted(distinct, 'distinct row')}, too few to keep identical ones "
        "in one fold: held-out scores describe repeats of these rows, not new ones."
    )
    return np.arange(len(data)), Split.SHUFFLED


def make_folds(
    data: Dataset, schema: Schema, config: Config, count: int | None, streams: bool
) -> Folds:
    """`count` is the user's number of folds, if there is one."""
    wanted = count or (10 if streams or len(data) > CROSS_VALIDATED_ROWS else DEFAULT_FOLDS)
    if config.time and data.keys is not None:
        return _forward(data.keys, wanted, config)
    units, split = _units(data, schema, config, wanted)
    sizes = np.bincount(units)
    if len(sizes) < (count or 2):
        remedy = (
            "" if config.start_from else ", lower `folds`, or name the layers and `optimizer: sgd`"
        )
        raise TfannError(
            f"Holding rows out needs at least {count or 2} {'groups' if config.group else 'rows'}, "
            f"and there are {len(sizes)}. Add more{remedy}."
        )
    wanted = min(wanted, len(sizes))
    folds = Folds(units, wanted, split, config.group or "")
    if streams:
        labels = streamed_labels(data, folds, config.seed)
        if len(np.unique(labels)) < wanted:
            raise TfannError(
                f"A streamed table needs many more groups than its {len(sizes)} to fill {wanted} "
                "folds. Raise `cells_in_memory`, or lower `folds`."
            )
        return replace(folds, labels=labels)
    classes = data.truth[:, 0] if config.classifies else np.zeros(len(data))
    rng = np.random.default_rng(config.seed)
    rounds = int(np.clip(_HELD_ROWS // len(data), 1, _MOST_ROUNDS)) if wanted < len(sizes) else 1
    first, *later = (dealt(units, wanted, classes, rng) for _ in range(rounds))
    return replace(folds, labels=first, later_rounds=tuple(later))
