"""One network that learns a blend's answers on made-up rows, and what that costs in error."""

from dataclasses import replace

import numpy as np

from tfann.auto.contest import Contest
from tfann.auto.lesson import lesson, made_up_features
from tfann.auto.students import student
from tfann.auto.teachers import Teachers
from tfann.model.network import Network
from tfann.training.candidate import HeldOut, Stepwise
from tfann.training.plan import Plan
from tfann.training.problem import ALL_ROWS
from tfann.training.session import Session

_PER_ROW, _LEAST_ROWS = 25, 8000  # made-up rows for each real one, and in all
_MOST_VALUES, _MOST_FOR_ONE = 4e7, 60_000  # their features; their count for a constrained student
_EXAM_ROWS = 5000
_SPARSER = 1.2  # new rows fall between the real ones more often than made-up rows do
_TIME_SHARE = 0.85


def distil(
    contest: Contest, teachers: Teachers, is_whole: bool, most: int | None, session: Session
) -> tuple[Network, HeldOut]:
    """Unless it learns the blend `is_whole`, the small networks stay beside it as they are.

    Its held-out outputs are its teachers', plus its own distance from them beside each row.
    """
    problem, shares = contest.problem, contest.shares()
    stays = np.array([[e.can_be_saved and not (e.is_deep or is_whole)] for e in contest.entries])
    count = max(_PER_ROW * problem.row_count * contest.effort, _LEAST_ROWS)
    room = _MOST_VALUES / (problem.data.x.shape[1] + problem.schema.output_count)
    count = int(min(count, room, _MOST_FOR_ONE if is_whole else count))
    real = problem.sample(count)
    exam = min(len(real), _EXAM_ROWS)
    x = made_up_features(problem, real, teachers.places(), exam + count, exam)
    small, answers = teachers.network(shares * stays), teachers.answers(shares * ~stays, x)
    scales = np.ones(answers.shape[1]) if is_whole else answers.std(axis=0)
    taught = lesson(problem, x[exam:], answers[exam:] / np.where(scales, scales, 1))
    solver, steps = student(problem, taught, most, contest.effort, session)
    learner = Stepwise("student", solver, Plan(steps, glances=True, time_share=_TIME_SHARE))
    ((member,),) = learner.members(learner.fit([ALL_ROWS], session))
    held, gaps = contest.honest_outputs(), member(x[:exam]) * scales - answers[:exam]
    held = replace(
        held, outputs=held.outputs + _SPARSER * gaps[np.searchsorted(real, held.rows) % exam]
    )
    return Network((member, *small.members), np.vstack([scales, small.shares])), held
