"""model.npz: arrays and a JSON header, with no pickle. docs/model-format.md describes it."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from tfann.config.rules import SURFACES
from tfann.errors import FormulaError, TfannError
from tfann.model.fitted import Fitted
from tfann.model.intervals import Calibration, ErrorTerms, Unknowns
from tfann.model.law import Law
from tfann.model.law_terms import law_terms, surface_terms
from tfann.model.network import Curves, Layer, Member, Network
from tfann.model.region import Region
from tfann.schema.encoding import Schema
from tfann.store.header import (
    outcome_json,
    pairing_json,
    read_outcome,
    read_pairing,
    read_schema,
    read_tie,
    schema_json,
    tie_json,
)
from tfann.store.migrations import FORMAT, migrate

DAMAGE = (OSError, ValueError, EOFError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile)
Arrays = dict[str, np.ndarray]


def json_array(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with path.open("wb") as file:
        np.savez(file, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        return dict(archive)


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def _within(prefix: str, arrays: Arrays) -> Arrays:
    start = prefix + "/"
    return {name[len(start) :]: a for name, a in arrays.items() if name.startswith(start)}


def _member_arrays(member: Member) -> Arrays:
    arrays: Arrays = {}
    for n, layer in enumerate(member.layers):
        arrays |= {f"kernel{n}": layer.kernel, f"bias{n}": layer.bias}
    if curves := member.curves:
        own = {"features": curves.features, "knots": curves.knots, "values": curves.values}
        arrays |= _under("curves", own)
    return arrays


def _member(arrays: Arrays, activations: list[str]) -> Member:
    layers = (Layer(arrays[f"kernel{n}"], arrays[f"bias{n}"], a) for n, a in enumerate(activations))
    own = _within("curves", arrays)
    curves = Curves(own["features"], own["knots"], own["values"]) if own else None
    return Member(tuple(layers), curves)


def _law_json(law: Law) -> dict[str, Any]:
    return {
        "text": law.text,
        "parameters": dict(zip(law.terms.parameters, law.parameters.tolist(), strict=True)),
        "axes": law.axes.tolist(),
        "scatter": law.scatter,
        "freedom": law.freedom,
        "is_relative": law.is_relative,
    }


def _law(entry: dict[str, Any], schema: Schema) -> Law:
    """Its text is parsed again, and only numbers are taken from the file."""
    text, numbers = entry["text"], entry["parameters"]
    terms = surface_terms(text, schema, numbers) if text in SURFACES else law_terms(text, schema)
    return Law(
        text,
        terms,
        schema.targets[0],
        np.array([numbers[name] for name in terms.parameters], float),
        np.array(entry["axes"], float).reshape(-1, len(terms.parameters)),
        float(entry["scatter"]),
        int(entry["freedom"]),
        bool(entry["is_relative"]),
    )


def _calibration_arrays(calibration: Calibration) -> Arrays:
    return {
        "knots": calibration.terms.knots,
        "center": calibration.terms.center,
        "scale": calibration.terms.scale,
        "coefficients": calibration.coefficients,
        "bounds": calibration.bounds,
        "ratios": calibration.ratios,
    }


def _calibration(arrays: Arrays) -> Calibration:
    terms = ErrorTerms(arrays["knots"], arrays["center"], arrays["scale"])
    return Calibration(terms, arrays["coefficients"], arrays["bounds"], arrays["ratios"])


def _unknowns_arrays(unknowns: Unknowns) -> Arrays:
    return {
        "missing": unknowns.missing,
        "unseen": unknowns.unseen,
        "harder": unknowns.harder,
        "sign": np.array(unknowns.sign),
        "horizon": np.array(unknowns.horizon),
    }


def _unknowns(arrays: Arrays) -> Unknowns:
    sign, horizon = int(arrays["sign"]), float(arrays["horizon"])
    return Unknowns(arrays["missing"], arrays["unseen"], arrays["harder"], sign, horizon)


def _region_arrays(region: Region) -> Arrays:
    return {
        "features": region.features,
        "center": region.center,
        "scale": region.scale,
        "axes": region.axes,
        "leftover": region.leftover,
        "means": region.means,
        "whiteners": region.whiteners,
        "typical": region.typical,
        "sizes": region.sizes,
        "boxes": region.boxes,
    }


def _region(arrays: Arrays) -> Region:
    return Region(
        features=arrays["features"],
        center=arrays["center"],
        scale=arrays["scale"],
        axes=arrays["axes"],
        leftover=arrays["leftover"],
        means=arrays["means"],
        whiteners=arrays["whiteners"],
        typical=arrays["typical"],
        sizes=arrays["sizes"],
        boxes=arrays["boxes"],
    )


def write_archive(path: Path, fitted: Fitted, settings: dict[str, Any]) -> None:
    members = fitted.network.members
    header = {
        "format": FORMAT,
        "schema": schema_json(fitted.schema),
        "activations": [[layer.activation for layer in member.layers] for member in members],
        "ties": list(map(tie_json, fitted.ties)),
        "pairings": list(map(pairing_json, fitted.pairings)),
        "formula": fitted.network.law and _law_json(fitted.network.law),
        "config": settings,
        "outcome": outcome_json(fitted.outcome),
    }
    arrays = {"header": json_array(header), "shares": fitted.network.shares}
    for m, member in enumerate(members):
        arrays |= _under(f"member{m}", _member_arrays(member))
    for target, calibration in enumerate(fitted.calibrations):
        arrays |= _under(f"calibration{target}", _calibration_arrays(calibration))
    for target, unknowns in enumerate(fitted.unknowns):
        arrays |= _under(f"unknowns{target}", _unknowns_arrays(unknowns))
    arrays |= _under("support", _region_arrays(fitted.region))
    arrays |= {"quantiles": fitted.quantiles, "history": fitted.history}
    write_arrays(path, arrays | _under("resume", fitted.resume))


def _fitted(header: dict[str, Any], arrays: Arrays) -> Fitted:
    schema = read_schema(header["schema"])
    members = tuple(
        _member(_within(f"member{m}", arrays), activations)
        for m, activations in enumerate(header["activations"])
    )

    def of_targets(prefix: str) -> list[Arrays]:
        parts = (_within(f"{prefix}{target}", arrays) for target in range(len(schema.targets)))
        return [own for own in parts if own]

    return Fitted(
        schema=schema,
        network=Network(
            members, arrays["shares"], header["formula"] and _law(header["formula"], schema)
        ),
        region=_region(_within("support", arrays)),
        quantiles=arrays["quantiles"],
        ties=tuple(map(read_tie, header["ties"])),
        pairings=tuple(map(read_pairing, header["pairings"])),
        calibrations=tuple(map(_calibration, of_targets("calibration"))),
        unknowns=tuple(map(_unknowns, of_targets("unknowns"))),
        history=arrays["history"],
        outcome=read_outcome(header["outcome"]),
        resume=_within("resume", arrays),
    )


def read_archive(path: Path) -> tuple[Fitted, dict[str, Any]]:
    """The model and its settings."""
    try:
        arrays = read_arrays(path)
        header = json.loads(arrays["header"].tobytes())
        if header["format"] <= FORMAT:
            migrate(header, arrays)
            return _fitted(header, arrays), header["config"]
    except (*DAMAGE, FormulaError) as error:
        raise TfannError(
            f"{path} is cut short, damaged or not a tfann model ({error}). "
            "Copy it again from its source, or train again."
        ) from None
    raise TfannError(
        f"{path} has model format {header['format']}, which is newer than this tfann's "
        f"({FORMAT}). Upgrade tfann to open it."
    )
