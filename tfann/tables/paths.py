"""Which files a table's path stands for: itself, a folder's parts, or a glob's matches."""

import glob
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from itertools import chain, takewhile
from os import PathLike
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from tfann.errors import TfannError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
_PARTS = (".csv", ".tsv", ".gz", *PARQUET)
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def paths_of(data: Any) -> tuple[Path, ...]:
    """None of them if the data is in memory."""
    items = data if isinstance(data, list | tuple) else [data]
    are_paths = all(isinstance(item, str | PathLike) for item in items)
    return tuple(map(Path, items)) if are_paths else ()


def name_of(data: Any) -> str:
    return ", ".join(map(str, paths_of(data))) or "The data"


def _is_part_name(path: Path) -> bool:
    return path.suffix.lower() in _PARTS and path.name[0] not in "._"


def _is_partition(folder: str) -> bool:
    return "=" in folder[1:]


def _entries(folder: Path, planned: Path | None) -> set[Path]:
    """What the folder holds, or will once the file `planned` is written."""
    found = set(folder.iterdir()) if folder.is_dir() else set()
    if planned and folder.resolve() in planned.parents:
        found.add(folder / planned.relative_to(folder.resolve()).parts[0])
    return found


def _matches(folder: Path, pattern: tuple[str, ...], planned: Path | None) -> Iterator[Path]:
    """As `glob.glob` with `recursive`, which cannot see a file that is only planned."""
    if not pattern:
        yield folder
        return
    first, rest = pattern[0], pattern[1:]
    if not glob.has_magic(first):
        yield from _matches(folder / first, rest, planned)
        return
    if first == "**" and rest:
        yield from _matches(folder, rest, planned)
    with suppress(PermissionError):
        for entry in _entries(folder, planned):
            if fnmatch(entry.name, first) and (first[0] == "." or entry.name[0] != "."):
                yield from _matches(entry, pattern if first == "**" else rest, planned)
                if pattern == ("**",):
                    yield entry


def _parts(path: Path, planned: Path | None = None) -> list[Path]:
    """The files that are read for `path`. `planned` is resolved, and counts as written."""

    def is_file(place: Path) -> bool:
        return place.is_file() or (planned is not None and place.resolve() == planned)

    def of_folder(folder: Path) -> Iterator[Path]:
        for entry in _entries(folder, planned):
            if is_file(entry) and _is_part_name(entry):
                yield entry
            elif _is_partition(entry.name):
                yield from of_folder(entry)

    if path.is_file():
        return [path]
    if path.is_dir():
        return sorted(of_folder(path))
    matches = set(_matches(Path(), path.parts, planned))
    partitioned = (of_folder(match) for match in matches if _is_partition(match.name))
    return sorted({*filter(is_file, matches), *chain(*partitioned)})


def partitions(file: Path) -> dict[str, str]:
    """The columns that the folders around a file, such as site=a, may stand for."""
    folders = list(takewhile(_is_partition, reversed(file.absolute().parent.parts)))
    pairs = (name.split("=", 1) for name in reversed(folders))
    return {unquote(key): "" if value == _NO_PARTITION else unquote(value) for key, value in pairs}


def files_of(paths: Iterable[Path]) -> list[Path]:
    """Each once, in the order given."""
    files: dict[Path, Path] = {}
    for path in paths:
        parts = _parts(path)
        if not parts:
            problem = "holds no CSV or Parquet parts" if path.is_dir() else "is not a file"
            raise TfannError(
                f"{path} {problem}. Check the path: in a config it is relative to the config, "
                "and on the command line to the working directory."
            )
        files |= {part.resolve(): part for part in parts}
    return list(files.values())


def is_part_of(file: Path, table: Path) -> bool:
    """Whether reading `table` reads `file`, or would once that is written."""
    if file.exists():
        return any(file.samefile(part) for part in _parts(table))
    planned = file.resolve()
    return any(part.resolve() == planned for part in _parts(table, planned))


def file_names(data: Any) -> str:
    """Without their folders, for a text that is handed on."""
    return ", ".join(path.name for path in paths_of(data)) or "the given data"
