"""From a contest to the network that is saved: its entries refitted, or taught to one student."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from tfann.model.fitted import Forward
from tfann.model.network import Member, Network
from tfann.training.problem import ALL_ROWS, MADE_UP, Problem
from tfann.training.session import Session
from tfann.training.strategies.adam_families import MANY_ROWS, AdamRecipe, adam_network
from tfann.training.strategies.contest import Contest
from tfann.training.strategies.kernel_family import KernelFamily
from tfann.training.strategies.lesson import lesson, made_up_values

_LEAST_GAIN = 0.02  # of a target's loss, for which a process is worth a lesson
_ALLOWANCE = 0.03  # of the loss: the student is smaller, and its teacher has seen all rows
_EXAM_ROWS = 1000
_TEACHING_SHARE = 0.8  # of the time left
_FEW_ROWS_STUDENT = AdamRecipe(96, rate=0.012, decay=0.0, mixes=8)
_STUDENT = AdamRecipe(128, rate=0.006, decay=0.0, mixes=8)
_WIDE_STUDENT = AdamRecipe(192, rate=0.004, decay=0.0, mixes=8)
# Made-up rows for each real one. A small table needs more, since its rows lie further apart.
_PER_ROW, _PER_FEW_ROWS, _LEAST_ROWS, _MOST_FOR_FEW = 20, 25, 8000, 25_000
_FEW_ROWS_STEPS, _LEAST_STEPS, _STEPS_PER_ROW, _WIDE_STEPS = 2000, 4000, 0.5, 10_000
_FEW_ROWS_BATCH, _BATCH = 256, 512
_MOST_VALUES = 4e7  # of the made-up rows' features


@dataclass(frozen=True)
class Syllabus:
    recipe: AdamRecipe
    rows: int  # made up
    batch: int
    steps: int


def _syllabus(problem: Problem, effort: int) -> Syllabus:
    """A process's detail, and so the student's work, grows with the rows."""
    rows = problem.row_count
    if rows < MANY_ROWS:
        made_up = int(np.clip(_PER_FEW_ROWS * rows, _LEAST_ROWS, _MOST_FOR_FEW))
        return Syllabus(_FEW_ROWS_STUDENT, made_up, _FEW_ROWS_BATCH, _FEW_ROWS_STEPS)
    made_up = int(min(_PER_ROW * rows * effort, _MOST_VALUES / problem.data.x.shape[1]))
    steps = max(int(_STEPS_PER_ROW * rows), _LEAST_STEPS) * effort
    return Syllabus(_WIDE_STUDENT if steps > _WIDE_STEPS else _STUDENT, made_up, _BATCH, steps)


class Refits:
    """The entries' copies on all rows. Each is made once, when it is first needed."""

    def __init__(self, contest: Contest, sessions: Iterator[Session]) -> None:
        self._entries, self._sessions = contest.entries, sessions
        self._made: dict[int, list[list[Member]]] = {}

    def copies(self, index: int) -> list[list[Member]]:
        candidate, result = self._entries[index].candidate, self._entries[index].result
        assert not isinstance(candidate, KernelFamily)
        if index not in self._made:
            self._made[index] = candidate.members(candidate.refit(result, next(self._sessions)))
        return self._made[index]

    def network(self, shares: np.ndarray) -> Network:
        """Of the entries that have a share. An entry's copies divide it."""
        members, member_shares = [], []
        for index in np.flatnonzero(shares.any(axis=1)).tolist():
            copies = self.copies(index)
            own = [member for copy in copies for member in copy]
            members += own
            member_shares += [shares[index] / len(copies)] * len(own)
        return Network(tuple(members), np.reshape(member_shares, (-1, shares.shape[1])))


def _answers(
    networks: Network, processes: list[tuple[Forward, np.ndarray]], x: np.ndarray
) -> np.ndarray:
    with ThreadPoolExecutor(len(processes) + 1) as pool:
        parts = [pool.submit(networks, x), *(pool.submit(forward, x) for forward, _ in processes)]
        shares = [1, *(share for _, share in processes)]
        return np.sum([p.result() * s for p, s in zip(parts, shares, strict=True)], axis=0)


def taught_network(
    contest: Contest, refits: Refits, effort: int, session: Session
) -> Network | None:
    """The small networks as they are, and one student for the processes and the deep networks.

    None if that is no better than the blend without processes.
    """
    problem, shares = contest.problem, contest.shares()
    loss, plain_loss = contest.mean_squares(), contest.without_processes().mean_squares()
    if session.is_late or not (loss < (1 - _LEAST_GAIN) * plain_loss).any():
        return None
    pairs = zip(contest.entries, shares, strict=True)
    families = [
        (e.candidate, s) for e, s in pairs if isinstance(e.candidate, KernelFamily) and s.any()
    ]
    processes = []
    for family, share in families:
        copies = family.copies()
        processes += [(copy, share / len(copies)) for copy in copies]
    is_small = np.array([[entry.can_be_saved and not entry.is_deep] for entry in contest.entries])
    is_deep = np.array([[entry.is_deep] for entry in contest.entries])
    deep, small = refits.network(shares * is_deep), refits.network(shares * is_small)

    syllabus, places = _syllabus(problem, effort), np.hstack([f.places() for f, _ in families])
    values = made_up_values(problem, places, syllabus.rows + _EXAM_ROWS, problem.random(MADE_UP))
    x = problem.schema.encode(values, np.float32)
    answers = _answers(deep, processes, x)
    scales = answers.std(axis=0)
    taught = lesson(problem, x[_EXAM_ROWS:], answers[_EXAM_ROWS:] / np.where(scales, scales, 1))
    student = adam_network(
        problem, taught, syllabus.recipe, syllabus.batch, syllabus.steps, session
    )
    student = replace(
        student, name="student", plan=replace(student.plan, time_share=_TEACHING_SHARE)
    )
    ((member,),) = student.members(student.fit([ALL_ROWS], session))

    gap = np.mean((member(x[:_EXAM_ROWS]) * scales - answers[:_EXAM_ROWS]) ** 2, axis=0)
    if (loss + gap > (1 + _ALLOWANCE) * plain_loss).any():
        return None
    return Network((member, *small.members), np.vstack([scales, small.shares]))
