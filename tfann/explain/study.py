"""What all of a report's figures draw on. Each part is worked out once, when it is first needed."""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import combinations

import numpy as np

from tfann.config.keys import Config
from tfann.explain import effects
from tfann.explain.evidence import Evidence
from tfann.explain.verdict import verdicts
from tfann.model.clock import time_input
from tfann.model.fitted import Fitted
from tfann.model.outcome import Rival
from tfann.model.records import Records
from tfann.model.rows import Rows
from tfann.model.typical import made_up_rows
from tfann.schema.encoding import Column, Kind
from tfann.schema.no_readings import far_from_the_rest
from tfann.schema.roles import Role

_LEAST_ROWS, _MADE_UP_ROUNDS = 8, 8
_MATTERS = 0.03  # of the predictions' deviation
_MOST_OF_WIDE = 12  # inputs
_MOST_WILD = 0.1  # of the rows
_PAIRED = 10  # leading inputs
_NOTICEABLE, _OF_STRONGEST, _DRAWN = 0.03, 0.2, 4


@dataclass(frozen=True)
class Pair:
    inputs: tuple[int, int]
    output: int  # on which they interact most
    strength: float  # in its units
    share: float  # of the predictions' deviation


def are_wild(cells: np.ndarray) -> np.ndarray:
    """The few rows of (N, any) that would squeeze the others into a corner of a plot."""
    cells = np.where(np.isfinite(cells), cells, np.nan)
    return np.any([far_from_the_rest(own) for own in cells.T], axis=0)


def _training_clock(fitted: Fitted, named: str | None) -> Column | None:
    for name, summary in fitted.outcome.columns.items():
        if named and name.casefold() == named.casefold() and summary.role is not Role.INPUT:
            return Column(name, Kind.NUMBER if summary.kind in ("number", "seconds") else Kind.DATE)
    index = time_input(fitted.schema, named)
    return None if index is None else fitted.schema.inputs[index]


class Study:
    """An `index` is that of a target."""

    def __init__(
        self,
        fitted: Fitted,
        trained: Config,
        records: Records,
        evidence: Evidence | None,
        values: np.ndarray | None = None,
    ) -> None:
        """`values` are of rows without targets, in place of the `evidence`."""
        self.fitted, self.schema, self.evidence = fitted, fitted.schema, evidence
        self.held_out = {} if self.schema.classes else records.held_out_numbers()
        self.clock = _training_clock(fitted, trained.time)  # of those rows' times
        self.verdicts = verdicts(
            fitted, trained.shown_precision, evidence.in_hand if evidence else None
        )
        self.summed_rows = fitted.outcome.rows if trained.reduction == "sum" else 1  # in the loss
        self.is_blend = (
            bool(fitted.outcome.course.families)
            and Rival.BLEND not in fitted.outcome.evaluation.beside
        )
        self.rows = (
            self._tame(evidence.sample)
            if evidence and len(evidence.sample.lines) >= _LEAST_ROWS
            else None
        )
        values = self.rows.values if self.rows else values
        self.are_made_up = values is None or len(values) < _LEAST_ROWS
        self.values = (
            made_up_rows(fitted, _MADE_UP_ROUNDS) if values is None or self.are_made_up else values
        )
        self.groups = effects.input_groups(len(self.schema.inputs))
        self.response = cache(partial(effects.response, fitted, self.values))
        self.pair_response = cache(partial(effects.pair_response, fitted, self.values))
        self._interaction = cache(partial(effects.interaction, fitted, self.values))

    def _tame(self, rows: Rows) -> Rows:
        is_plain = [not (c.levels or c.log) for c in (*self.schema.inputs, *self.schema.targets)]
        cells = np.column_stack([rows.values, rows.truth])
        is_wild = are_wild(np.where(is_plain, cells, 0))
        return rows if is_wild.mean() > _MOST_WILD else rows.take(~is_wild)

    def outputs(self, index: int) -> list[int]:
        return list(range(len(self.schema.classes))) or [index]

    @cached_property
    def sample_predictions(self) -> np.ndarray:
        """(N, O): for the evidence's sample of rows."""
        assert self.evidence is not None
        return self.fitted.predict(self.evidence.sample.values)

    @cached_property
    def moves(self) -> np.ndarray:
        """(inputs, O): each input's importance."""
        singles = list(np.arange(len(self.schema.inputs))[:, None])
        return effects.importance(self.fitted, self.values, singles)

    @cached_property
    def group_moves(self) -> np.ndarray:
        if len(self.groups) == len(self.schema.inputs):
            return self.moves
        return effects.importance(self.fitted, self.values, self.groups)

    @cached_property
    def _deviations(self) -> np.ndarray:
        return np.nanstd(self.fitted.predict(self.values), axis=0) + np.finfo(float).tiny

    def leading(self, index: int) -> list[int]:
        """The inputs that matter, the foremost first; at least one."""
        outputs = self.outputs(index)
        shares = self.moves[:, outputs].mean(axis=1) / self._deviations[outputs].mean()
        count = max(int((shares >= _MATTERS).sum()), 1)
        count = count if len(shares) <= effects.MOST_SINGLE else min(count, _MOST_OF_WIDE)
        return np.argsort(-shares, kind="stable")[:count].tolist()

    def pairs(self, index: int) -> list[Pair]:
        """Those of the leading inputs that interact noticeably, the strongest first."""
        outputs, found = self.outputs(index), []
        for first, second in combinations(sorted(self.leading(index)[:_PAIRED]), 2):
            strengths = self._interaction((first, second))
            output = outputs[int(strengths[outputs].argmax())]
            share = strengths[output] / self._deviations[output]
            if share >= _NOTICEABLE:
                found.append(Pair((first, second), output, strengths[output], share))
        return sorted(found, key=lambda pair: -pair.strength)

    def strongest_pairs(self, index: int) -> list[Pair]:
        pairs = self.pairs(index)[:_DRAWN]
        return [pair for pair in pairs if pair.strength >= _OF_STRONGEST * pairs[0].strength]
