"""One binned network that learns what the Gaussian processes and the deep networks know."""

from dataclasses import dataclass, replace

import numpy as np

from tfann.auto.adam_families import MANY_ROWS, AdamRecipe, adam_network
from tfann.auto.contest import Contest
from tfann.auto.lesson import MOST_VALUES, lesson, made_up_features
from tfann.auto.teachers import Teachers
from tfann.model.network import Network
from tfann.training.problem import ALL_ROWS, Problem
from tfann.training.session import Session

_LEAST_GAIN = 0.02  # of a target's loss, for which a process is worth a lesson
_ALLOWANCE = 0.03  # of the loss: the student is smaller, and its teacher has seen all rows
_EXAM_ROWS = 1000
_LESSON_TIME = 0.4  # about what teaching takes, as a share of all before it
_TEACHING_SHARE = 0.8  # of the time left
_FEW_ROWS_STUDENT = AdamRecipe(96, rate=0.012, decay=0.0, mixes=8)
_STUDENT = AdamRecipe(128, rate=0.006, decay=0.0, mixes=8)
_WIDE_STUDENT = AdamRecipe(192, rate=0.004, decay=0.0, mixes=8)
# Made-up rows for each real one. A small table needs more, since its rows lie further apart.
_PER_ROW, _PER_FEW_ROWS, _LEAST_ROWS, _MOST_FOR_FEW = 20, 25, 8000, 25_000
_FEW_ROWS_STEPS, _LEAST_STEPS, _STEPS_PER_ROW, _WIDE_STEPS = 2000, 4000, 0.5, 10_000
_FEW_ROWS_BATCH, _BATCH = 256, 512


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
    made_up = int(min(_PER_ROW * rows * effort, MOST_VALUES / problem.data.x.shape[1]))
    steps = max(int(_STEPS_PER_ROW * rows), _LEAST_STEPS) * effort
    return Syllabus(_WIDE_STUDENT if steps > _WIDE_STEPS else _STUDENT, made_up, _BATCH, steps)


def taught_network(
    contest: Contest, teachers: Teachers, effort: int, session: Session
) -> Network | None:
    """The small networks as they are, and one student for the processes and the deep networks.

    None if that is no better than the blend without processes.
    """
    problem, shares = contest.problem, contest.shares()
    loss, plain_loss = contest.mean_squares(), contest.without_processes().mean_squares()
    has_time = session.deadline() > (1 + _LESSON_TIME) * session.seconds
    if not has_time or not (loss < (1 - _LEAST_GAIN) * plain_loss).any():
        return None
    is_small = np.array([[entry.is_small] for entry in contest.entries])
    syllabus, rows = _syllabus(problem, effort), np.arange(len(problem.data))
    x = made_up_features(problem, rows, teachers.places(), syllabus.rows + _EXAM_ROWS)
    small, answers = (
        teachers.network(shares * is_small),
        teachers.answers(shares * ~is_small, ALL_ROWS, x),
    )
    scales = answers.std(axis=0)
    taught = lesson(problem, [x[_EXAM_ROWS:]], [answers[_EXAM_ROWS:] / np.where(scales, scales, 1)])
    student = adam_network(
        problem, taught, syllabus.recipe, syllabus.batch, syllabus.steps, session
    )
    plan = replace(student.plan, time_share=_TEACHING_SHARE)
    student = replace(student, name="student", plan=plan)
    ((member,),) = student.members(student.fit([ALL_ROWS], session))
    gap = np.mean((member(x[:_EXAM_ROWS]) * scales - answers[:_EXAM_ROWS]) ** 2, axis=0)
    if (loss + gap > (1 + _ALLOWANCE) * plain_loss).any():
        return None
    return Network((member, *small.members), np.vstack([scales, small.shares]))
