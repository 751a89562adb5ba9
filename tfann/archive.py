"""model.npz: arrays and a JSON header, with no pickle. docs/model-format.md describes it."""

import json
import zipfile
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from tfann.errors import TfannError
from tfann.fitted import Fitted
from tfann.intervals import Calibration
from tfann.network import Curves, Layer, Member, Network
from tfann.schema.encoding import Column, Feature, Schema
from tfann.support import Support

FORMAT = 1
DAMAGE = (OSError, ValueError, EOFError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile)


def json_array(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return dict(archive)


def _flat(prefix: str, value: Any) -> dict[str, np.ndarray]:
    return {f"{prefix}/{f.name}": getattr(value, f.name) for f in fields(value)}


def _within(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    start = prefix + "/"
    return {name[len(start) :]: a for name, a in arrays.items() if name.startswith(start)}


def write_archive(path: Path, fitted: Fitted, settings: dict[str, Any]) -> None:
    members = fitted.network.members
    header = {
        "format": FORMAT,
        "schema": asdict(fitted.schema),
        "activations": [[layer.activation for layer in member.layers] for member in members],
        "config": settings,
        "outcome": fitted.outcome,
    }
    arrays = {"header": json_array(header), "shares": fitted.network.shares}
    for m, member in enumerate(members):
        for n, layer in enumerate(member.layers):
            arrays |= {f"member{m}/kernel{n}": layer.kernel, f"member{m}/bias{n}": layer.bias}
        if member.curves:
            arrays |= _flat(f"member{m}/curves", member.curves)
    for target, calibration in enumerate(fitted.calibrations):
        arrays |= _flat(f"calibration{target}", calibration)
    arrays |= _flat("support", fitted.support) | {"history": fitted.history}
    write_arrays(path, arrays | {f"resume/{name}": a for name, a in fitted.resume.items()})


def _tupled(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(v) if isinstance(v, list) else v for key, v in entry.items()}


def _fitted(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Fitted:
    plain = _tupled(header["schema"])
    for key, kind in (("inputs", Column), ("targets", Column), ("features", Feature)):
        plain[key] = tuple(kind(**_tupled(entry)) for entry in plain[key])
    members = []
    for m, names in enumerate(header["activations"]):
        own, curves = _within(f"member{m}", arrays), _within(f"member{m}/curves", arrays)
        layers = (Layer(own[f"kernel{n}"], own[f"bias{n}"], name) for n, name in enumerate(names))
        members.append(Member(tuple(layers), Curves(**curves) if curves else None))
    calibrations = (_within(f"calibration{t}", arrays) for t in range(len(plain["targets"])))
    return Fitted(
        Schema(**plain),
        Network(tuple(members), arrays["shares"]),
        Support(**_within("support", arrays)),
        tuple(Calibration(**parts) for parts in calibrations if parts),
        arrays["history"],
        header["outcome"],
        _within("resume", arrays),
    )


def read_archive(path: Path) -> tuple[Fitted, dict[str, Any]]:
    """The model and its settings."""
    try:
        arrays = read_arrays(path)
        header = json.loads(arrays["header"].tobytes())
        if header["format"] <= FORMAT:
            return _fitted(header, arrays), header["config"]
    except DAMAGE as error:
        raise TfannError(
            f"{path} is cut short, damaged or not a tfann model ({error}). "
            "Copy it again from its source, or train again."
        ) from None
    raise TfannError(
        f"{path} has model format {header['format']}, which is newer than this tfann's "
        f"({FORMAT}). Upgrade tfann to open it."
    )
