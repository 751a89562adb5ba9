"""Text encodings, and writing files so that a failure loses nothing."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfann.errors import TfannError

ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
]
_NO_ROOM = [
    *map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)),
    *("database or disk is full", "disk I/O error"),  # SQLite's words for those
]


def detect_encoding(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, compat_names=False
    )["encoding"]
    # ASCII is a subset of UTF-8; so is the nameless result for text with control characters.
    return "utf-8" if found in ("ascii", None) else str(found)


def write_failure(error: BaseException | None) -> str | None:
    """The system's reason, also where a library has wrapped it in an error of its own."""
    while error is not None and not isinstance(error, TfannError | BrokenPipeError):
        if isinstance(error, OSError):
            return os.strerror(error.errno) if error.errno else str(error)
        for reason in _NO_ROOM:
            if reason in str(error):
                return reason
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def writing(place: Path | str) -> Iterator[None]:
    """Word a failure to write to `place`."""
    try:
        yield
    except Exception as error:
        reason = write_failure(error)
        if reason is None:
            raise
        raise TfannError(
            f"Cannot write {place}: {reason}. Nothing was replaced. "
            "Free some space, close programs that hold the file, or choose another place."
        ) from error


def _nearest_existing(folder: Path) -> Path:
    return next(place for place in (folder, *folder.absolute().parents) if place.exists())


def check_writable(folder: Path) -> None:
    with writing(folder), tempfile.TemporaryFile(dir=_nearest_existing(folder), buffering=0) as f:
        f.write(b"0")


@contextmanager
def staging(folder: Path, prefix: str = ".tfann-draft-") -> Iterator[Path]:
    """A scratch folder on the same disk as `folder`, so that a rename out of it is atomic."""
    scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=_nearest_existing(folder)))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def ready(draft: Path, path: Path) -> None:
    """Flush a draft to the disk, and give it the owner and permissions of what it will replace."""
    if draft.is_file():
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
    if not path.exists():
        return
    earlier = path.stat()
    for owner in (-1, earlier.st_uid) if hasattr(os, "chown") else ():
        with suppress(OSError):  # anyone may keep the group, but only root another's ownership
            os.chown(draft, owner, earlier.st_gid)
    with suppress(OSError):  # some file systems have no permissions
        shutil.copystat(path, draft)
        os.utime(draft)


def put_in_place(draft: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if draft.is_dir() and path.is_dir():
        path.rename(draft.with_name(draft.name + ".replaced"))
    draft.replace(path)
