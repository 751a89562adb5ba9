"""Where `tune` keeps its trials: a file beside its output, or a database."""

import os
import time
from pathlib import Path
from typing import Any

from tfann.errors import TfannError, import_extra
from tfann.files import write_failure
from tfann.store.guard import Guard

optuna = import_extra("optuna", "tune")
_RECORD = b'{"op_code"'  # how each line of a trials file starts


def _trials_file(path: Path, guard: Guard) -> Any:
    guard.refuse_input(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    journal = optuna.storages.journal
    lock = journal.JournalFileOpenLock(str(path))  # the default needs symbolic links
    lock.acquire()
    try:
        content = path.read_bytes() if path.exists() else b""
        lines = content.split(b"\n")  # the last is empty, or was torn by a kill or a full disk
        if not _RECORD.startswith(lines[0][: len(_RECORD)]) or content.startswith(b"\n"):
            raise TfannError(f"{path} is not a record of trials. Choose another --storage.")
        if lines[-1]:
            os.truncate(path, len(content) - len(lines[-1]))
    finally:
        lock.release()
    try:
        return journal.JournalStorage(journal.JournalFileBackend(str(path), lock))
    except (ValueError, LookupError, AssertionError) as error:
        raise TfannError(
            f"The record of trials {path} is damaged ({error}). Delete it to search afresh."
        ) from None


def open_study(place: str, identity: str, guard: Guard) -> Any:
    """`place` is a URL or a path. Searches with another `identity` there stay apart."""
    storage = place if "://" in place else _trials_file(Path(place), guard)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    name = f"tfann-{identity[:16]}"
    for attempt in range(4):  # processes that start together race to make the database's tables
        try:
            return optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
        except Exception as error:
            if write_failure(error):
                raise
            reason = str(error).partition("\n")[0]
            time.sleep(0.3 * attempt)
    raise TfannError(f"Cannot open the storage ({reason}). Give a URL such as sqlite:///search.db.")
