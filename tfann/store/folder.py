"""A model's folder: who may write there, and which files in it are tfann's own."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.keys import Config
from tfann.config.reading import with_entries
from tfann.config.writing import settings_in_effect
from tfann.errors import TfannError
from tfann.files import check_writable, put_in_place, ready, staging, write_failure, writing
from tfann.model.fitted import Fitted
from tfann.model.records import Records
from tfann.model.rows import TrainedRows
from tfann.notes import note
from tfann.store.archive import read_archive, write_archive
from tfann.store.guard import LEDGER, Guard, file_digest, is_ours, ledger_of, record, tables_of

MODEL = "model.npz"
CHECKPOINT = ".tfann-checkpoint.npz"
CONFIG, KERAS, HISTORY = "config.yaml", "model.keras", "history.csv"
CROSS_VALIDATION, ROWS = "cross_validation.csv", ".tfann-rows"
COMPANIONS = (CONFIG, KERAS, HISTORY, CROSS_VALIDATION, ROWS)
_LOCK = ".tfann-lock"
_DRAFTS = ".tfann-saving-"  # only the lock's holder makes these, so it may clear them away

Writer = Callable[[Path], object]


def model_files(folder: Path) -> tuple[Path, ...]:
    if not (folder / MODEL).is_file():
        return ()
    return tuple(folder / name for name in (MODEL, *COMPANIONS))


def has_foreign_keras_file(folder: Path) -> bool:
    return (folder / KERAS).is_file() and bool(ledger_of(folder)) and not is_ours(folder / KERAS)


def check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise TfannError(f"{folder} is a file, but a model is a folder. Choose another --model.")
    check_writable(folder)
    # Beside files of ours, even a damaged model is ours to replace.
    if (folder / MODEL).exists() and not any(is_ours(folder / name) for name in COMPANIONS):
        try:
            read_archive(folder / MODEL)
        except TfannError:
            raise TfannError(
                f"{folder / MODEL} was not written by this tfann, and is left alone. "
                "Move it, or choose another folder with --model."
            ) from None


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. One made here is removed again if it stays empty."""
    from filelock import FileLock, Timeout

    check_folder(folder)
    made = [place for place in (folder, *folder.parents) if not place.exists()]
    lock = FileLock(folder / _LOCK)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise TfannError(
                f"Another run is saving to {folder}. Wait for it to end, or choose another "
                "folder with --model."
            ) from None
    try:
        for leftover in folder.glob(_DRAFTS + "*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()  # while it is held, so that no other run's lock is lost
        lock.release()
        with suppress(OSError):
            for place in made:
                place.rmdir()


def saved_settings(config: Config, folder: Path) -> dict[str, Any]:
    return settings_in_effect(config, folder) | {"model_save_path": "."}


def replace_checkpoint(folder: Path, write: Writer) -> None:
    with writing(folder / CHECKPOINT), staging(folder, _DRAFTS) as scratch:
        write(scratch / CHECKPOINT)
        ready(scratch / CHECKPOINT, folder / CHECKPOINT)
        put_in_place(scratch / CHECKPOINT, folder / CHECKPOINT)


@contextmanager
def _dispensable(path: Path) -> Iterator[None]:
    """No failure in a companion may cost the model."""
    try:
        yield
    except Exception as error:
        reason = write_failure(error) or str(error).partition("\n")[0] or repr(error)
        note(f"The model is saved, but {path} is not updated: {reason.rstrip('.')}.")


def _remove_companions(folder: Path, guard: Guard) -> None:
    known = ledger_of(folder)
    for path in (folder / name for name in COMPANIONS):
        with _dispensable(path):
            if is_ours(path):
                guard.refuse_input(path)
                digest = file_digest(path)
                path.unlink()
                known = [entry for entry in known if entry != digest]
            elif path.exists():
                guard.check(path, keeps_edits=True)
    with _dispensable(folder / LEDGER):
        (folder / LEDGER).write_text("".join(f"{entry}\n" for entry in known), "ascii")


def save_model(folder: Path, fitted: Fitted, config: Config, companions: dict[str, Writer]) -> None:
    """Draft every file, the model first, so that the renames follow each other closely."""
    guard = Guard(reading=tables_of(config))
    with writing(folder), staging(folder, _DRAFTS) as scratch:
        write_archive(scratch / MODEL, fitted, saved_settings(config, folder))
        ready(scratch / MODEL, folder / MODEL)
        drafted = []
        for name, write in companions.items():
            with _dispensable(folder / name):
                guard.check(folder / name, keeps_edits=True)
                write(scratch / name)
                ready(scratch / name, folder / name)
                drafted.append(name)
            if name not in drafted:
                (scratch / name).unlink(missing_ok=True)  # the others may need its room
        put_in_place(scratch / MODEL, folder / MODEL)
        _remove_companions(folder, guard)
        for name in drafted:
            with _dispensable(folder / name):
                record(scratch / name, folder)
                put_in_place(scratch / name, folder / name)


def write_rows(path: Path, trained: TrainedRows) -> None:
    """Their share of the training rows, and then the hashes."""
    path.write_bytes(
        np.array(trained.share, "<f8").tobytes() + trained.hashes.astype("<u8").tobytes()
    )


def _own_bytes(path: Path) -> bytes | None:
    with suppress(OSError):
        if is_ours(path):
            return path.read_bytes()
    return None


def read_records(folder: Path) -> Records:
    """Read with the model, since the folder may hold another by the time that they are needed."""
    rows, trained = _own_bytes(folder / ROWS), None
    if rows:
        trained = TrainedRows(
            np.frombuffer(rows, "<u8", offset=8), float(np.frombuffer(rows, "<f8", 1)[0])
        )
    return Records(_own_bytes(folder / CROSS_VALIDATION), trained)


def read_model(folder: Path) -> tuple[Fitted, Config]:
    path = folder if folder.name == MODEL else folder / MODEL
    if not path.is_file():
        way = "train --resume" if (folder / CHECKPOINT).exists() else "train DATA"
        raise TfannError(
            f"There is no model in {folder}. Train one first with `tfann {way}`, "
            "or give its folder with --model."
        )
    fitted, settings = read_archive(path)
    entries = ((name, value, "") for name, value in settings.items())
    return fitted, with_entries(Config(), entries, path.parent.resolve())
