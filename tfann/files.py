"""Text encodings, and writing files so that a failure loses nothing."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfann.errors import TfannError

ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "cp932", "cp949"),
]
STAGING_PREFIX = ".tfann-staging-"


def detect_encoding(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=ENCODINGS, compat_names=False
    )["encoding"]
    # ASCII is a subset of UTF-8; so is the nameless result for text with control characters.
    return "utf-8" if found in ("ascii", None) else str(found)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Word a failure to write to `path`."""
    try:
        yield
    except OSError as error:
        raise TfannError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was replaced. "
            "Free some space, close programs that hold the file, or choose another place."
        ) from error


def _nearest_existing(folder: Path) -> Path:
    return next(place for place in (folder, *folder.absolute().parents) if place.exists())


def check_writable(folder: Path) -> None:
    with writing(folder), tempfile.TemporaryFile(dir=_nearest_existing(folder), buffering=0) as f:
        f.write(b"0")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder on the same disk as `folder`, so that a rename out of it is atomic."""
    scratch = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=_nearest_existing(folder)))
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def put_in_place(draft: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if draft.is_file():
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
    elif path.is_dir():
        path.rename(draft.with_name(draft.name + ".replaced"))
    draft.replace(path)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft's path. The draft takes the place of `path` only if the block succeeds."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise TfannError(f"Cannot write {path}: it is a device or a pipe. Name a file.")
    with writing(path), staging(path.resolve().parent) as scratch:
        yield scratch / path.name
        put_in_place(scratch / path.name, path.resolve())


def refuse_overwrite(output: Path, *inputs: Path | None) -> None:
    for path in inputs:
        if path and path.exists() and output.exists() and output.samefile(path):
            raise TfannError(
                f"The output {output} would overwrite {path}, which the model or this run "
                "relies on. Choose another name for the output."
            )
