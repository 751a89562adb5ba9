"""Public tables as they come: the error beside the peers', and all that tfann guessed of each."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from suite import DATA

import tfann

PEERS = ["ridge", "forest", "extra", "catboost"]
FACTS = ("the value is missing",)  # notes that are no guesses


def split(path: Path, folder: Path) -> tuple[Path, Path]:
    """A quarter of the rows is for testing. The cells stay as they were typed."""
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    is_test = np.random.default_rng(0).permutation(len(rows)) < len(rows) // 4
    for name, part in (("train", rows[~is_test]), ("test", rows[is_test])):
        part.to_csv(folder / f"{name}.csv", index=False)
    return folder / "train.csv", folder / "test.csv"


def guesses(model: tfann.Model) -> list[str]:
    notes = [note for note in model.outcome["notes"] if not any(fact in note for fact in FACTS)]
    ties = [f"Tied: {tie.text(model.fitted.schema.inputs)}" for tie in model.fitted.ties]
    return [*notes, *ties, *model.outcome["verdict"].values()]


def measure(name: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        train, test = split(DATA / "wild" / name, Path(folder))
        start = time.perf_counter()
        model = tfann.train(train)
        seconds = time.perf_counter() - start
        [scores] = model.validate(test)["targets"].values()
    said = "".join(f"\n  {text.replace(f'{folder}/', '')}" for text in guesses(model))
    print(f"{name}, {model.outcome['rows']} rows, {seconds:.1f} s{said}", flush=True)
    return {"rmse": scores["rmse"], "coverage": scores.get("coverage"), "seconds": seconds}
