"""Fitting a saved network's inputs to new rows: levels, gaps and markers that come and go."""

from dataclasses import replace
from itertools import compress

import numpy as np
import pyarrow as pa

from tfann.model.network import Layer, Member, Network, single
from tfann.notes import note
from tfann.schema.encoding import UNSEEN, Column, Feature, FeatureKind, Schema
from tfann.schema.levels import level_codes
from tfann.schema.profile import Profile
from tfann.text import listed, shown
from tfann.training.candidate import Selection

_COMPARED_ROWS = 200


def grown_column(column: Column, profile: Profile, missing: tuple[str, ...]) -> Column:
    """With the levels and no-reading markers that the new rows bring."""
    new = profile.column
    if column.levels:
        codes = level_codes(pa.array(new.levels, pa.string()), column.levels, missing)
        added = (level for level, code in zip(new.levels, codes, strict=True) if code == UNSEEN)
        levels = (*column.levels, *added)
        return replace(column, levels=levels, high=float(len(levels) - 1))
    met = (marker for marker in new.markers if not column.low <= marker <= column.high)
    return replace(
        column,
        markers=tuple(dict.fromkeys((*column.markers, *met))),
        spare_markers=tuple(m for m in column.spare_markers if m in new.spare_markers),
    )


def _with_first_layer(network: Network, kernel: np.ndarray, bias: np.ndarray) -> Network:
    first, *later = network.members[0].layers
    return single(Member((Layer(kernel, bias, first.activation), *later)))


def grown_network(
    old: Schema, schema: Schema, network: Network, values: np.ndarray
) -> tuple[Schema, Network]:
    """With a feature for each new level, and for gaps in an input that had none.

    They start without effect: a new level as the average one, and a gap as the filled-in value.
    """
    first = network.members[0].layers[0]
    features, rows = list(schema.features), list(first.kernel)
    for index, (was, column) in enumerate(zip(old.inputs, schema.inputs, strict=True)):
        pairs = zip(old.features, first.kernel, strict=True)
        parts = [f.fill / f.scale * row for f, row in pairs if _is_level(f, index)]
        for code in range(len(was.levels), len(column.levels)):
            features.append(Feature(index, FeatureKind.LEVEL, float(code)))
            rows.append(np.sum(parts, axis=0))
        if column.has_missing and not was.has_missing:
            features.append(Feature(index, FeatureKind.MISSING))
            rows.append(np.zeros(len(first.bias)))
    for place, feature in enumerate(features):
        codes = values[:, feature.input]
        if feature.kind is FeatureKind.LEVEL and (codes >= 0).any():  # the new rows' average
            share = float(np.mean(codes[codes >= 0] == feature.parameter))
            features[place] = replace(feature, fill=share)
    schema = replace(schema, features=tuple(features))
    return schema, _with_first_layer(network, np.array(rows), first.bias)


def _is_level(feature: Feature, index: int) -> bool:
    return feature.kind is FeatureKind.LEVEL and feature.input == index


def _moved_levels(found: Selection, earlier: Network, index: int) -> np.ndarray:
    """Those that the new rows lack, and whose predictions moved by more than the usual error."""
    problem, held, schema = found.problem, found.held, found.problem.schema
    assert held is not None
    like_y = schema.decode if schema.classes else np.asarray
    error = replace(held, outputs=like_y(held.outputs)).mean_squares(problem)
    values = problem.data.values[problem.sample(_COMPARED_ROWS)]
    moved = np.zeros(len(schema.inputs[index].levels), bool)
    for code in np.setdiff1d(range(len(moved)), problem.data.values[:, index]).astype(int):
        values[:, index] = code
        x = schema.encode(values)
        moves = like_y(found.network(x)) - like_y(earlier(x))
        moved[code] = (np.mean(moves**2, axis=0) > error).any()
    return moved


def _without_levels(found: Selection, index: int, is_lost: np.ndarray) -> Selection:
    """Their features are the same in all new rows, so they go into the first biases."""
    schema, data = found.problem.schema, found.problem.data
    codes, column = np.cumsum(~is_lost) - 1.0, schema.inputs[index]
    is_kept = np.array(
        [not (_is_level(f, index) and is_lost[int(f.parameter)]) for f in schema.features]
    )
    features = (
        replace(f, parameter=float(codes[int(f.parameter)])) if _is_level(f, index) else f
        for f in compress(schema.features, is_kept)
    )
    inputs = list(schema.inputs)
    inputs[index] = replace(
        column, levels=tuple(compress(column.levels, ~is_lost)), high=float(codes[-1])
    )
    values, is_given = data.values.copy(), data.values[:, index] >= 0
    values[is_given, index] = codes[values[is_given, index].astype(int)]
    first = found.network.members[0].layers[0]
    bias = first.bias + data.x[0, ~is_kept] @ first.kernel[~is_kept]
    problem = replace(
        found.problem,
        schema=replace(schema, inputs=tuple(inputs), features=tuple(features)),
        data=replace(data, values=values, x=data.x[:, is_kept]),
    )
    network = _with_first_layer(found.network, first.kernel[is_kept], bias)
    return replace(found, problem=problem, network=network)


def without_lost_levels(found: Selection, earlier: Network) -> Selection:
    """Nothing holds the predictions for a level in place while the new rows lack it."""
    columns = found.problem.schema.inputs
    lost = {i: _moved_levels(found, earlier, i) for i, c in enumerate(columns) if c.levels}
    for index, is_lost in lost.items():
        if is_lost.any():
            levels = listed(map(shown, compress(columns[index].levels, is_lost)), 12)
            note(
                f"The model no longer knows {levels} of {shown(columns[index].name)}, which the "
                "new rows lack. To keep them, give some of their old rows too."
            )
            found = _without_levels(found, index, is_lost)
    return found
