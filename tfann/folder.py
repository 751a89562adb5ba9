"""A model's folder: who may write there, and which files in it are tfann's own."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfann.archive import read_archive
from tfann.errors import TfannError, note
from tfann.files import STAGING_PREFIX, check_writable, put_in_place, staging, writing

MODEL = "model.npz"
CHECKPOINT = ".tfann-checkpoint.npz"
CROSS_VALIDATION = "cross_validation.csv"
COMPANIONS = ("config.yaml", "model.keras", "history.csv", CROSS_VALIDATION)
_LEDGER = ".tfann-files"  # the SHA-256 of each companion that tfann wrote
_LOCK = ".tfann-lock"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def own_companions(folder: Path) -> dict[str, str]:
    """Those that tfann wrote and nobody has changed since."""
    ledger = folder / _LEDGER
    known = ledger.read_text("ascii", "ignore").split() if ledger.exists() else []
    digests = {name: _digest(folder / name) for name in COMPANIONS if (folder / name).is_file()}
    return {name: digest for name, digest in digests.items() if digest in known}


def check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise TfannError(f"{folder} is a file, but a model is a folder. Choose another --model.")
    check_writable(folder)
    if (folder / MODEL).exists() and not (folder / _LEDGER).exists():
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
        for leftover in folder.glob(STAGING_PREFIX + "*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield
    finally:
        with suppress(OSError):
            (folder / _LOCK).unlink()  # while it is held, so that no other run's lock is lost
        lock.release()
        with suppress(OSError):
            for place in made:
                place.rmdir()


def replace_model(folder: Path, writers: dict[str, Callable[[Path], object]]) -> None:
    """Write every file first, so that a full disk changes nothing; then rename, the model first."""
    with writing(folder), staging(folder) as scratch:
        old = own_companions(folder)
        foreign = [name for name in COMPANIONS if (folder / name).exists() and name not in old]
        names = [name for name in writers if name not in foreign]
        for name in names:
            writers[name](scratch / name)
        digests = [*old.values(), *(_digest(scratch / name) for name in names if name != MODEL)]
        (scratch / _LEDGER).write_text("\n".join(digests) + "\n")
        for name in (_LEDGER, MODEL):
            put_in_place(scratch / name, folder / name)
        for name in old:
            (folder / name).unlink()
        for name in set(names) - {MODEL}:
            put_in_place(scratch / name, folder / name)
    for name in foreign:
        note(f"{folder / name} is not as tfann wrote it, so it is left alone and not updated.")
