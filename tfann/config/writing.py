"""A Config as plain values, as YAML, and the reference of all keys."""

import os
import textwrap
from dataclasses import fields
from pathlib import Path
from typing import Any

from tfann.config.keys import KEYS, SECTIONS, Config
from tfann.config.rules import words

_MAIN_KEYS = (
    "task",
    "categorical",
    "validate_data_path",
    "time_limit",
    "every_hidden_floor_num",
    "folds",
)


def _relative(path: Path, folder: Path | None) -> str:
    path = path.resolve()
    if folder is not None and path.drive == folder.resolve().drive:
        path = Path(os.path.relpath(path, folder.resolve()))
    return path.as_posix()


def plain(value: Any, folder: Path | None) -> Any:
    if isinstance(value, Path):
        return _relative(value, folder)
    if isinstance(value, dict):
        return {name: plain(item, folder) for name, item in value.items()}
    if not isinstance(value, tuple):
        return value
    items = [plain(item, folder) for item in value]
    return items[0] if len(value) == 1 and isinstance(value[0], Path) else items


def settings_in_effect(config: Config, folder: Path | None = None) -> dict[str, Any]:
    """The given keys and the defaults that shape the fit; paths are relative to `folder`."""
    values = {name: getattr(config, name) for name in config.places}
    shaping = ["seed"] if config.formula else ["scaling", "seed"]
    if not config.chooses_networks and not config.formula:
        values |= {"hidden_floors_num": len(config.widths), "every_hidden_floor_num": config.widths}
        shaping += ["activation", "regularization"]
    values |= {name: getattr(config, name) for name in shaping}
    values |= {} if config.formula else {"optimizer": config.solver}
    return {name: plain(values[name], folder) for name in KEYS if name in values}


def as_yaml(settings: dict[str, Any]) -> str:
    import yaml

    class Dumper(yaml.SafeDumper):
        def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
            return super().represent_sequence(tag, sequence, flow_style=True)

    return yaml.dump(settings, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=100)


def _default_text(name: str) -> str:
    default = KEYS[name].default
    if isinstance(default, tuple):
        return ", ".join(map(str, default))
    return (
        ""
        if default is None
        else str(default).replace("True", "true").replace("False", "false").replace(os.sep, "/")
    )


def _key_lines(name: str, text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=f"  {name:26}", subsequent_indent=" " * 28)


def main_key_help() -> str:
    lines = ["No setting is needed. The usual ones, in a --config file or as --set key=value:"]
    for name in _MAIN_KEYS:
        lines += _key_lines(name, KEYS[name].metadata["doc"])
    return "\n".join(lines)


def key_help() -> str:
    lines = ["Config keys, in a --config file or as --set key=value."]
    for section in SECTIONS:
        lines += ["", f"{section.__name__}:"]
        for key in fields(section):
            default = f" Default: {_default_text(key.name)}." if _default_text(key.name) else ""
            takes = key.metadata["rule"].expects
            lines += _key_lines(key.name, f"{key.metadata['doc']} Takes {takes}.{default}")
    return "\n".join(lines)


def reference_tables() -> str:
    lines = []
    for section in SECTIONS:
        lines += [f"## {section.__name__}", "", "| key | default | takes | meaning |"]
        lines.append("|---|---|---|---|")
        for key in fields(section):
            cells = [_default_text(key.name), key.metadata["rule"].expects, key.metadata["doc"]]
            lines.append(f"| `{key.name}` | {' | '.join(cells)} |".replace("*", "\\*"))
        lines.append("")
    return "\n".join(lines)


def json_schema() -> dict[str, Any]:
    """Of a YAML config, for editors to complete and check it."""
    left_out, properties = {"$ref": "#/definitions/left_out"}, dict[str, Any]()
    for name, key in KEYS.items():
        rule, default = key.metadata["rule"], key.default
        properties[name] = {
            "description": f"{key.metadata['doc']} Takes {rule.expects}.",
            "anyOf": [rule.schema, left_out],
        }
        if default not in (None, ()):
            properties[name]["default"] = (
                _default_text(name) if isinstance(default, Path) else default
            )
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "tfann config",
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        "definitions": {"left_out": {"anyOf": [{"type": "null"}, words((), ["none"])]}},
    }
