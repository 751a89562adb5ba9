"""Whether the data clearly speaks against `increasing` or `decreasing`."""

from dataclasses import replace

import numpy as np

from tfann.auto.families import LM_INPUTS, probes
from tfann.model.fitted import Forward
from tfann.model.network import summed
from tfann.notes import Severity, note
from tfann.schema.folds import DEFAULT_FOLDS, Folds, dealt, numbered, row_hashes
from tfann.text import number, shown
from tfann.training.candidate import Linear
from tfann.training.problem import SUBSET, Problem
from tfann.training.session import Session

_ROWS, _SHARES = 200, np.linspace(0.03, 0.97, 12)  # over which, and at which, an effect is averaged
_CLEARLY, _LEAST_FALL = 4, 0.1  # standard errors, and deviations of the target


def _effects(
    problem: Problem, members: list[list[Forward]], feature: int
) -> tuple[np.ndarray, np.ndarray]:
    """Some values of the feature's input, and at each (copies, values, O) the mean output."""
    data, index = problem.data, problem.schema.features[feature].input
    settings = np.unique(np.nanquantile(data.values[:, index], _SHARES, method="nearest"))
    values = np.tile(data.values[problem.sample(_ROWS)], (len(settings), 1))
    values[:, index] = np.repeat(settings, len(values) // len(settings))
    x, shape = problem.schema.encode(values), (len(settings), -1, problem.schema.output_count)
    return settings, np.array([summed(own, x).reshape(shape).mean(axis=1) for own in members])


def warn_of_disagreement(problem: Problem, session: Session) -> None:
    """Small networks that are free to go either way are fitted without one fifth each."""
    schema = problem.schema
    if not schema.directions.any() or len(problem.data) < 2 * DEFAULT_FOLDS:
        return
    units = numbered(row_hashes(problem.data.values, problem.data.truth))
    labels = dealt(units, DEFAULT_FOLDS, np.zeros(len(units)), problem.random(SUBSET))
    free = replace(problem, folds=Folds(labels, DEFAULT_FOLDS))
    is_wide = problem.data.x.shape[1] > LM_INPUTS  # principal components would blur one input
    candidates = next(iter(()) if is_wide else probes(free), [Linear(free)])
    fits = [own.members(own.fit(range(DEFAULT_FOLDS), session.aside())) for own in candidates]
    members = [[member for copy in copies for member in copy] for copies in zip(*fits, strict=True)]
    for feature in np.flatnonzero(schema.directions).tolist():
        column = schema.inputs[schema.features[feature].input]
        settings, effects = _effects(problem, members, feature)
        earlier, later = np.triu_indices(len(settings), 1)
        falls = column.direction * (effects[:, earlier] - effects[:, later])  # (copies, pairs, O)
        errors = falls.std(axis=0) * np.sqrt(DEFAULT_FOLDS - 1)  # the jackknife's
        least = np.maximum(_CLEARLY * errors, _LEAST_FALL * np.nanstd(problem.data.y, axis=0))
        excess = falls.mean(axis=0) - least
        if excess.size and excess.max() > 0:
            pair, output = np.unravel_index(excess.argmax(), excess.shape)
            ends = settings[[earlier[pair], later[pair]]]
            was, now = schema.decode(effects.mean(axis=0))[[earlier[pair], later[pair]], output]
            key = "increasing" if column.direction > 0 else "decreasing"
            note(
                f"the data disagrees with `{key}`: as "
                f"{shown(column.name)} goes from {' to '.join(map(column.show, ends))}, "
                f"{shown(schema.targets[output].name)} goes from about {number(was, 3)} to "
                f"{number(now, 3)}. The model obeys the key, and is wrong there if the key is.",
                Severity.WARNING,
            )
