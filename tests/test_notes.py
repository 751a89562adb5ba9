import logging
from concurrent.futures import ThreadPoolExecutor

from helpers import QUICK, smooth

import tfann
from tfann.notes import collected_notes, muted, note


def test_notes_do_not_depend_on_the_logs_level(caplog):
    with caplog.at_level(logging.ERROR, "tfann"):
        model = tfann.train(smooth(), **QUICK | {"total_step": 0})
        checked = model.validate(smooth().assign(a=9))
    assert "Do not rely on it" in model.outcome["notes"][0] and "outside" in checked["notes"][0]
    assert not caplog.records


def test_a_note_is_logged_once_and_kept_by_every_call_under_way(caplog):
    with collected_notes() as outer:
        note("same")
        with collected_notes() as inner:
            note("same")
    assert list(map(str, outer + inner)) == ["same", "same"] and caplog.messages == ["same"]


def test_a_muted_trial_leaves_other_threads_alone(caplog):
    with collected_notes() as notes, muted(), ThreadPoolExecutor(1) as pool:
        note("a trial's")
        pool.submit(note, "another thread's").result()
    assert not notes and caplog.messages == ["another thread's"]
