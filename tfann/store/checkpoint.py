"""The checkpoint, from which an interrupted job goes on."""

import json
import time
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from tfann.config.keys import KEYS, Config, Paths
from tfann.errors import TfannError
from tfann.notes import note
from tfann.schema.dataset import digest
from tfann.store.archive import DAMAGE, Arrays, json_array, read_archive, read_arrays, write_arrays
from tfann.store.folder import CHECKPOINT, MODEL, replace_checkpoint
from tfann.text import listed

_SECONDS_BETWEEN_SAVES = 2.0
_MOST_TIME_SHARE = 0.02  # that saving may take of a run


class Journal:
    """The state of each run at its latest check. A resumed job replays it."""

    def __init__(self, config: Config, data_digest: str, folder: Path | None) -> None:
        paths = {key.name for key in fields(Paths)} | {"worker_timeout"}
        settings = {name: getattr(config, name) for name in KEYS if name not in paths}
        settings |= {"optimizer": config.solver, "data": data_digest}
        self.identity: dict[str, Any] = json.loads(json.dumps(settings))
        self.folder = folder
        self.runs: dict[str, Arrays] = {}
        self.next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES

    @staticmethod
    def blank() -> "Journal":
        """One that is never saved."""
        return Journal(Config(), "", None)

    def arrays(self) -> Arrays:
        # Quoted, because a run's name may hold a target's, and so any character.
        flat = {
            f"{quote(run, safe=' ')}|{name}": array
            for run, own in self.runs.items()
            for name, array in own.items()
        }
        return flat | {"identity": json_array(self.identity)}

    def digest(self) -> str:
        progress = (own["course"] for own in self.runs.values())
        return digest(*progress, start=json.dumps(self.identity))

    def record(self, run: str, arrays: Arrays) -> None:
        self.runs[run] = arrays
        if time.monotonic() >= self.next_save:
            self.save()

    def save(self) -> None:
        if self.folder is None or not self.runs:
            return
        start = time.monotonic()
        try:
            replace_checkpoint(self.folder, lambda draft: write_arrays(draft, self.arrays()))
        except TfannError as error:
            note(f"Training goes on without a checkpoint. {error}")
        cost = time.monotonic() - start
        self.next_save = start + max(_SECONDS_BETWEEN_SAVES, cost / _MOST_TIME_SHARE)

    def restore(self, folder: Path) -> None:
        path = folder / CHECKPOINT
        try:
            if path.exists():
                arrays = read_arrays(path)
            elif (folder / MODEL).exists():
                arrays = dict(read_archive(folder / MODEL)[0].resume)
            else:
                arrays = {}
            earlier = json.loads(arrays.pop("identity").tobytes()) if arrays else None
        except DAMAGE as error:
            raise TfannError(f"Cannot resume from {folder} ({error}). Drop --resume.") from None
        if earlier is None and (folder / MODEL).exists():
            raise TfannError(
                f"{folder} holds a finished model and no checkpoint, so there is nothing to "
                "resume. To replace the model, drop --resume; to keep it, choose another --model."
            )
        if earlier is None:
            note(f"{folder} holds no checkpoint, so training starts from the beginning.")
            return
        self._check_same_job(earlier, folder)
        for key, array in arrays.items():
            run, _, name = key.partition("|")
            self.runs.setdefault(unquote(run), {})[name] = array

    def _check_same_job(self, earlier: dict[str, Any], folder: Path) -> None:
        now = self.identity
        changed = [name for name in now if now[name] != earlier.get(name, now[name])]
        if now["optimizer"] == "sgd" and now["schedule"] != "cosine":  # it can simply go on
            lengths = [
                n for n in ("total_step", "epochs") if n in changed and earlier[n] is not None
            ]
            changed = [n for n in changed if n not in lengths or (now[n] or 0) < earlier[n]]
        settings = [f"{n} was {earlier[n]} and is now {now[n]}" for n in changed if n != "data"]
        data = "training data" if now["patience"] is None else "training or validation data"
        if changed:
            raise TfannError(
                f"Cannot resume the run in {folder}: "
                f"{listed(settings) or f'the {data} is not the same'}. "
                "Put that back, or drop --resume to start afresh and replace it."
            )
