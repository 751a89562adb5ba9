"""From a YAML file, `--set` texts and Python values to a Config."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from tfann import limits
from tfann.config.hints import hint
from tfann.config.keys import KEYS, TABLES, Config
from tfann.config.rules import keyword
from tfann.errors import TfannError
from tfann.files import detect_encoding
from tfann.text import shown

Entry = tuple[str, Any, str]  # key, value, place
ConfigSource = str | PathLike[str] | Mapping[str, Any] | Config | None
_NONE_IS_A_VALUE = ("scaling", "regularization", "header", "missing", "no_reading", "target_range")


def _plain(root: yaml.Node, place: str) -> Any:
    """Scalars stay text for the key's rule to read: YAML would turn the column `no` into False."""
    seen = count()

    def convert(node: yaml.Node, depth: int) -> Any:
        if depth > limits.CONFIG_DEPTH or next(seen) > limits.CONFIG_VALUES:
            raise TfannError(
                f"{place}: the value is past the limit of {limits.CONFIG_DEPTH} levels or "
                f"{limits.CONFIG_VALUES:,} items. Write a plain value or list."
            )
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return {str(convert(k, depth + 1)): convert(v, depth + 1) for k, v in node.value}
        return None if depth == 0 and node.tag.endswith(":null") else node.value

    return convert(root, 0)


def _compose(text: str, source: str) -> yaml.Node | None:
    try:
        return yaml.compose(text, yaml.SafeLoader)
    except RecursionError:
        raise TfannError(
            f"{source}: nested past the limit of {limits.CONFIG_DEPTH} levels. Keys are flat."
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise TfannError(
            f"{source}{line}: not valid YAML ({problem}). Write one `key: value` to a line, "
            "with a plain space after the colon, and quote values that hold special characters."
        ) from None


def _file_entries(path: Path) -> list[Entry]:
    try:
        with path.open("rb") as file:
            data = file.read(limits.CONFIG_BYTES + 1)
        if len(data) > limits.CONFIG_BYTES:
            raise TfannError(
                f"{path} is past a config's limit of {limits.CONFIG_BYTES:,} bytes. "
                "Check that it is the config and not the data."
            )
        text = data.decode(detect_encoding(data))
    except OSError as error:
        raise TfannError(
            f"Cannot read the config {path}: {error.strerror}. Check the path."
        ) from None
    except UnicodeError:
        raise TfannError(f"{path} is not readable text. Save the config as UTF-8.") from None
    root = _compose(text.replace("\t", " ").replace("\u00a0", " "), str(path))
    if not isinstance(root, yaml.MappingNode):
        raise TfannError(
            f"{path} holds no settings. Write one `key: value` to a line, such as "
            "`train_data_path: train.csv`."
        )
    entries: dict[str, Entry] = {}
    for key_node, value_node in root.value:
        place = f"{path}, line {key_node.start_mark.line + 1}"
        name = keyword(_plain(key_node, place))
        if name in entries:
            raise TfannError(f"{place}: {name} is set already ({entries[name][2]}). Remove one.")
        entries[name] = (name, _plain(value_node, place), place)
    return list(entries.values())


def assignment(text: str) -> Entry:
    """One `--set key=value`."""
    name, equals, value = text.partition("=")
    place = f"--set {shown(text)}"
    if not equals:
        raise TfannError(f"{place}: expected key=value, such as --set total_step=1000.")
    is_mark = len(value) == 1 and value != "~"  # a lone `,` or `|` is not valid YAML
    node = None if is_mark else _compose(value, place)
    return keyword(name), _plain(node, place) if node else value or None, place


def with_entries(config: Config, entries: Iterable[Entry], folder: Path = Path()) -> Config:
    for name, value, place in entries:
        prefix = f"{place}: " if place else ""
        if name not in KEYS:
            raise TfannError(
                f"{prefix}unknown key {shown(name)}. {hint(name)}"
                "`tfann train --help-keys` lists the keys."
            )
        default, rule = KEYS[name].default, KEYS[name].metadata["rule"]
        places = config.places | {name: place}
        value = "None" if value is None and name == "target_range" else value
        if value is None or (keyword(value) == "none" and name not in _NONE_IS_A_VALUE):
            value = default
            del places[name]
        else:
            try:
                value = rule.convert(value)
            except (ValueError, TypeError, LookupError, OverflowError):
                raise TfannError(
                    f"{prefix}{name} is {shown(value)}; expected {rule.expects}."
                ) from None
            if isinstance(value, Path):
                value = folder / value
            elif rule is TABLES:
                value = tuple(folder / path for path in value)
        config = replace(config, **{name: value}, places=places)
    return config


def is_config(source: Any) -> bool:
    return source is None or isinstance(source, str | PathLike | Mapping | Config)


def read_config(source: ConfigSource = None, **settings: Any) -> Config:
    if not is_config(source):
        raise TfannError(
            f"The config is a {type(source).__name__}; expected a YAML file's path or a dict."
        )
    if isinstance(source, Config):
        config = source
    elif source is None or isinstance(source, Mapping):
        config, settings = Config(), {**(source or {}), **settings}
    else:
        path = Path(source)
        config = Config(path=path, model_save_path=path.parent / Config.model_save_path)
        config = with_entries(config, _file_entries(path), path.parent)
    return with_entries(config, ((keyword(name), value, "") for name, value in settings.items()))
