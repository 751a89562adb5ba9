"""The one gate for every file that tfann writes for the user."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfann.config.keys import Config
from tfann.errors import TfannError
from tfann.files import put_in_place, ready, staging, writing
from tfann.tables.paths import WORKBOOKS, is_part_of
from tfann.text import listed, shown

LEDGER = ".tfann-files"  # the SHA-256 of files in its folder that tfann wrote


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def ledger_of(folder: Path) -> list[str]:
    path = folder / LEDGER
    return path.read_text("ascii", "ignore").split() if path.is_file() else []


def record(draft: Path, folder: Path) -> None:
    digest = file_digest(draft)
    if digest not in ledger_of(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / LEDGER).open("a", encoding="ascii") as ledger:
            ledger.write(digest + "\n")


def is_ours(path: Path) -> bool:
    """Whether tfann wrote it and nobody has changed it since."""
    known = ledger_of(path.parent)
    return bool(known) and path.is_file() and file_digest(path) in known


def tables_of(*configs: Config) -> tuple[Path, ...]:
    paths = [(c.train_data_path, c.validate_data_path, c.predict_data_path) for c in configs]
    return tuple(path for own in paths for tables in own for path in tables)


def _refuse_other_sheets(path: Path, sheets: Sequence[str]) -> None:
    if path.suffix.lower() not in WORKBOOKS or not path.is_file() or not path.stat().st_size:
        return
    from tfann.tables.sheets import sheet_names

    found = sheet_names(path)
    if found is None or (len(found) > 1 and not set(found) <= set(sheets)):
        holds = f"has the sheets {listed(map(shown, found))}" if found else "may have other sheets"
        raise TfannError(
            f"The workbook {path} {holds}, which the output would overwrite. Choose another name."
        )


@dataclass(frozen=True)
class Guard:
    """Each path is a file, a folder of parts or a glob."""

    reading: tuple[Path, ...] = ()  # what this run reads
    keeping: tuple[Path, ...] = ()  # what else the model or the config relies on

    def _owner(self, path: Path) -> Path | None:
        return next((table for table in self.keeping if is_part_of(path, table)), None)

    def refuse_input(self, path: Path) -> None:
        for table in self.reading:
            if is_part_of(path, table):
                effect = "overwrite" if path.exists() else "become"
                part = "" if table.is_file() else "a part of "
                raise TfannError(
                    f"The output {path} would {effect} {part}{table}, which this run reads. "
                    "Choose another place for the output."
                )
        owner = self._owner(path)
        # An earlier output may match a training glob without ever having been trained on.
        if owner and path.exists() and (owner.is_file() or not is_ours(path)):
            part = "" if owner.is_file() else "a part of "
            raise TfannError(
                f"The output {path} would overwrite {part}{owner}, which the model or its config "
                "relies on. Choose another name for the output."
            )

    def check(self, path: Path, keeps_edits: bool = False, sheets: Sequence[str] = ()) -> None:
        """`keeps_edits` is for a name that tfann chose, and for a sheet that is to be filled in.

        `sheets` are those of a new workbook.
        """
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise TfannError(f"Cannot write {path}: it is a device or a pipe. Name a file.")
        self.refuse_input(path)
        if keeps_edits and path.exists() and path.stat().st_size and not is_ours(path):
            raise TfannError(
                f"{path} is not as tfann wrote it, so it is left alone in case it holds "
                "results or other work. Move it, or choose another place for the output."
            )
        _refuse_other_sheets(path, sheets)

    @contextmanager
    def replacing(
        self, path: Path, keeps_edits: bool = False, sheets: Sequence[str] = ()
    ) -> Iterator[Path]:
        """Yield a draft's path. The draft takes the place of `path` only if the block succeeds."""
        with writing(path):
            self.check(path, keeps_edits, sheets)
            with staging(path.resolve().parent) as scratch:
                draft = scratch / path.name
                yield draft
                if draft.is_file() and (keeps_edits or self._owner(path)):
                    record(draft, path.parent)
                ready(draft, path)
                put_in_place(draft, path.resolve())
