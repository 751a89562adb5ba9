from functools import partial

import numpy as np
from helpers import problem_of, smooth

from tfann.auto import kernel_family
from tfann.auto.head_start import head_start
from tfann.auto.search import open_auto
from tfann.store.checkpoint import Journal
from tfann.training.session import Session
from tfann.training.solvers.lm import Lm


def test_the_second_process_does_the_very_work_that_this_one_would(monkeypatch):
    problem, journal = problem_of(smooth(62)), Journal.blank()
    work = partial(open_auto, problem, problem.folds.every, False)
    found = []
    assert head_start(work, journal, lambda: found.append(work(Session(Journal.blank())))) > 0
    monkeypatch.delattr(Lm, "advance")
    monkeypatch.delattr(kernel_family, "fit_kernel")
    np.testing.assert_allclose(
        work(Session(journal)).contest.blend(), found[0].contest.blend(), atol=1e-6
    )


def test_a_second_process_that_fails_leaves_the_work_undone():
    journal = Journal.blank()
    assert head_start(int, journal, list) == 0 and journal.runs == {}
