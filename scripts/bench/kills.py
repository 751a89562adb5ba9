"""Kill `train` at random moments around saving; the folder must predict as the old or new model.

kills.py [COUNT]. Each victim is a fork of this process, which has done the slow imports.
"""

import collections
import multiprocessing
import random
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import table

import tfann
import tfann.exports.keras_file
import tfann.store.folder
import tfann.training.job

FRAME = table(200)
SETTINGS = {"optimizer": "lm", "every_hidden_floor_num": 4, "total_step": 5, "folds": 2}


def victim(folder: Path, seed: int, saving, renaming) -> None:
    rename = tfann.store.folder.put_in_place

    def slow_rename(draft: Path, path: Path) -> None:  # widens the moments that matter most
        renaming.set()
        rename(draft, path)
        time.sleep(0.01)

    tfann.store.folder.put_in_place = slow_rename
    tfann.train(
        FRAME, **SETTINGS, seed=seed, model_save_path=folder, watcher=lambda *_: saving.set()
    )


def main(count: int, folder: Path) -> None:
    fork, outcomes = multiprocessing.get_context("fork"), collections.Counter()
    old = None
    for seed in range(count + 1):
        events = fork.Event(), fork.Event()
        running = fork.Process(target=victim, args=(folder, seed, *events))
        running.start()
        if seed:
            assert events[seed % 2].wait(60)
            time.sleep(random.uniform(0, 0.07 if seed % 2 else 0.6))
            running.kill()
        running.join()
        found, new = (
            tfann.load(folder).predict(FRAME),
            tfann.train(FRAME, **SETTINGS, seed=seed).predict(FRAME),
        )
        kind = (
            "new" if np.allclose(found, new) else "old" if np.array_equal(found, old) else "BROKEN"
        )
        outcomes[kind] += seed > 0
        old = found
    print(dict(outcomes))
    sys.exit("BROKEN" in outcomes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 50, Path(scratch) / "m")
