"""Training rows as matrices."""

import hashlib
from dataclasses import dataclass

import numpy as np

from tfann.config.keys import Config, Files
from tfann.errors import TfannError
from tfann.schema.cells import read_cells
from tfann.schema.encoding import Column, Kind, Schema
from tfann.schema.levels import group_keys
from tfann.schema.roles import Role
from tfann.schema.survey import Survey, weight_problem
from tfann.tables.table import Table
from tfann.text import shown

_FLOAT64_VALUES = 2e6  # a larger table's features take half the memory in float32


@dataclass(frozen=True)
class Dataset:
    values: np.ndarray  # (N, inputs)
    truth: np.ndarray  # (N, targets), in the user's units
    x: np.ndarray  # (N, F)
    y: np.ndarray  # (N, O), NaN where not measured
    weight: np.ndarray  # (N,)
    keys: np.ndarray | None  # (N,): hashes of the groups, or times
    lines: np.ndarray

    def __len__(self) -> int:
        return len(self.x)


def digest(*arrays: np.ndarray | None, start: str = "") -> str:
    found = hashlib.sha256(start.encode())
    for array in arrays:
        if array is not None:
            found.update(np.asfortranarray(array).T.data)
    return found.hexdigest()


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _times(table: Table, found: Survey, config: Config) -> tuple[int, np.ndarray]:
    profile = found.profiles[found.named["time"][0]]
    column = profile.column if profile.column.kind is not Kind.CATEGORY else Column("", Kind.DATE)
    cells = read_cells(table, profile.index, column, config, is_trained=True)
    if cells.problem:
        raise TfannError(cells.problem)
    return profile.index, cells.values


def _fold_keys(table: Table, rows: np.ndarray, found: Survey, config: Config) -> np.ndarray | None:
    if config.group:
        index = found.named["group"][0]
        texts, positions = group_keys(table.columns[index])
        keys = np.array([_hash(text) for text in texts], np.uint64)[positions]
        absent = keys == _hash("")
    elif config.time:
        index, keys = _times(table, found, config)
        absent = ~np.isfinite(keys)
    else:
        return None
    if absent[rows].any():
        row = rows[absent[rows].argmax()]
        raise TfannError(
            f"{table.place(row, index)}: found {shown(table.cell(row, index))}, but the folds "
            "need this column in every row. Fill it in."
        )
    return keys[rows]


def read_weights(table: Table, index: int, rows: np.ndarray, options: Files) -> np.ndarray:
    weights = read_cells(table, index, Column("", Kind.NUMBER), options, is_trained=False).values[
        rows
    ]
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        raise TfannError(weight_problem(table, rows[wrong.argmax()], index))
    return weights


def _weights(table: Table, rows: np.ndarray, found: Survey, config: Config) -> np.ndarray:
    if not config.weight:
        return np.ones(len(rows))
    index = found.named["weight"][0]
    weights, mean = read_weights(table, index, rows, config), found.profiles[index].present.mean()
    if not mean > 0:
        raise config.error("weight", "is 0 in every row. Give some rows a weight.")
    return weights / mean


def make_dataset(
    table: Table,
    rows: np.ndarray,
    values: np.ndarray,
    truth: np.ndarray,
    found: Survey,
    schema: Schema,
    config: Config,
) -> Dataset:
    """`values` and `truth` are those of the given `rows` of the table."""
    dtype = np.float64 if len(found.kept) * len(schema.features) < _FLOAT64_VALUES else np.float32
    return Dataset(
        values,
        truth,
        schema.encode(values, dtype),
        schema.encode_targets(truth),
        _weights(table, rows, found, config),
        _fold_keys(table, rows, found, config),
        table.lines[rows],
    )


def surveyed_dataset(found: Survey, schema: Schema, config: Config) -> Dataset:
    values, truth = (
        np.array([profile.values for profile in found.with_role(role)]).T
        for role in (Role.INPUT, Role.TARGET)
    )
    return make_dataset(found.table, found.kept, values, truth, found, schema, config)
