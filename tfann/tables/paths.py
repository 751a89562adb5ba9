"""Which files a table's path stands for: itself, a folder's parts, or a glob's matches."""

import glob
from collections.abc import Iterable
from itertools import takewhile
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


def _parts(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [own for own in path.iterdir() if _is_part_name(own) or _is_partition(own.name)]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]
    files = (own for own in found if own.is_file() and (not path.is_dir() or _is_part_name(own)))
    nested = (_parts(own) for own in found if own.is_dir() and _is_partition(own.name))
    return sorted({*files, *(file for parts in nested for file in parts)})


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
    place = file.resolve()
    if table.is_dir():
        if not place.is_relative_to(table.resolve()):
            return False
        folders = place.relative_to(table.resolve()).parent.parts
        return _is_part_name(file) and all(map(_is_partition, folders))
    is_glob = glob.escape(str(table)) != str(table) and not table.exists()
    return is_glob and place.match(str(table.resolve()))
