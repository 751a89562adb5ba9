"""A contest's entries, refitted on all rows: as a network, or as answers for a student."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import cast

import numpy as np

from tfann.auto.contest import Contest, Entry
from tfann.auto.kernel_family import KernelFamily
from tfann.model.fitted import Forward
from tfann.model.network import Layer, Member, Network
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
        self._refitted: dict[int, Sequence[Sequence[Forward]]] = {}

    def _parts(self, shares: np.ndarray) -> Iterator[tuple[Entry, Forward, np.ndarray]]:
        """The members of the entries that have a share. An entry's copies divide it."""
        for index in np.flatnonzero(shares.any(axis=1)).tolist():
            entry = self._contest.entries[index]
            if index not in self._refitted:
                result = entry.candidate.refit(entry.result, next(self._sessions))
                self._refitted[index] = entry.candidate.members(result)
            for member in chain(*self._refitted[index]):
                yield entry, member, shares[index] / len(self._refitted[index])

    def network(self, shares: np.ndarray) -> Network:
        parts = [(member, share) for _, member, share in self._parts(shares)]
        members = tuple(cast(Member, member) for member, _ in parts)
        return Network(members, np.reshape([share for _, share in parts], (-1, shares.shape[1])))

    def answers(self, shares: np.ndarray, x: np.ndarray) -> np.ndarray:
        parts = [
            (_in_float32(cast(Member, member)) if entry.is_deep else member, share)
            for entry, member, share in self._parts(shares)
        ]

        def answer(block: np.ndarray) -> np.ndarray:
            return np.sum([copy(block) * share for copy, share in parts], axis=0)

        # In blocks, so that Ctrl-C has little to wait for.
        blocks = np.array_split(x, max(len(x) // _BLOCK_ROWS, _THREADS))
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _THREADS)) as pool:
            return np.concatenate(list(pool.map(answer, blocks)))

    def places(self) -> np.ndarray:
        """The rows, spaced by how alike their targets are expected to be."""
        fitted = (e.candidate for e in self._contest.entries if np.isfinite(e.outputs).any())
        places = [candidate.places() for candidate in fitted if isinstance(candidate, KernelFamily)]
        return np.hstack(places) if places else self._contest.problem.data.x
