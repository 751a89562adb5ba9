"""A contest's blend as a function: of one fold's entries, or of all refitted on every row."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from tfann.auto.contest import Contest
from tfann.auto.kernel_family import KernelFamily
from tfann.model.fitted import Forward
from tfann.model.network import Layer, Member, Network, summed
from tfann.training.problem import ALL_ROWS
from tfann.training.session import Session

_THREADS, _BLOCK_ROWS = 8, 10_000


def _in_float32(member: Member) -> Member:
    """As it was trained, and faster."""
    layers = (Layer(a.kernel.astype("f"), a.bias.astype("f"), a.activation) for a in member.layers)
    return Member(tuple(layers), member.curves)


class Teachers:
    """An entry is refitted once, when it is first needed. `shares` are (entries, O)."""

    def __init__(self, contest: Contest, sessions: Iterator[Session]) -> None:
        self._contest, self._sessions = contest, sessions
        self._refitted: dict[int, list[list[Member]]] = {}

    def _members(self, index: int, fold: int) -> list[list[Member]]:
        entry = self._contest.entries[index]
        candidate, result = entry.candidate, entry.result
        assert not isinstance(candidate, KernelFamily)
        if fold != ALL_ROWS:
            return [candidate.members(result)[self._contest.folds.index(fold)]]
        if index not in self._refitted:
            self._refitted[index] = candidate.members(candidate.refit(result, next(self._sessions)))
        return self._refitted[index]

    def _copies(self, index: int, fold: int) -> list[Forward]:
        candidate = self._contest.entries[index].candidate
        if isinstance(candidate, KernelFamily):
            return candidate.copies(fold)
        copies = self._members(index, fold)
        if self._contest.entries[index].is_deep:
            copies = [list(map(_in_float32, members)) for members in copies]
        return [partial(summed, members) for members in copies]

    def network(self, shares: np.ndarray) -> Network:
        """Of the refitted entries that have a share. An entry's copies divide it."""
        members, member_shares = [], []
        for index in np.flatnonzero(shares.any(axis=1)).tolist():
            copies = self._members(index, ALL_ROWS)
            own = [member for copy in copies for member in copy]
            members += own
            member_shares += [shares[index] / len(copies)] * len(own)
        return Network(tuple(members), np.reshape(member_shares, (-1, shares.shape[1])))

    def answers(self, shares: np.ndarray, fold: int, x: np.ndarray) -> np.ndarray:
        parts = []
        for index in np.flatnonzero(shares.any(axis=1)).tolist():
            copies = self._copies(index, fold)
            parts += [(copy, shares[index] / len(copies)) for copy in copies]

        def answer(block: np.ndarray) -> np.ndarray:
            return np.sum([copy(block) * share for copy, share in parts], axis=0)

        # In blocks, so that Ctrl-C has little to wait for.
        blocks = np.array_split(x, max(len(x) // _BLOCK_ROWS, _THREADS))
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _THREADS)) as pool:
            return np.concatenate(list(pool.map(answer, blocks)))

    def places(self) -> np.ndarray:
        """The rows, spaced by how alike their targets are expected to be."""
        candidates = (entry.candidate for entry in self._contest.entries)
        found = [c.places() for c in candidates if isinstance(c, KernelFamily) and c.is_fitted]
        return np.hstack(found) if found else self._contest.problem.data.x
