"""What each command does. It gives a result for --json, and the same in lines of text."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from tfann import api
from tfann.cli import views
from tfann.cli.terminal import Console
from tfann.cluster import find_cluster
from tfann.config.keys import Config
from tfann.config.writing import as_yaml, settings_in_effect
from tfann.errors import TfannError, counted, shown
from tfann.folder import CHECKPOINT, MODEL
from tfann.prediction import output_blocks
from tfann.tables.read import read_sample

Answer = tuple[dict[str, Any], list[str]]


def _data(args: Namespace, config: Config, key: str) -> Any:
    if not (data := args.data or getattr(config, key)):
        raise TfannError(f"Give a table, as in `tfann {args.command} rows.csv`, or set {key}.")
    return data


def train(args: Namespace, config: Config, console: Console) -> Answer:
    folder = config.model_save_path
    model = api.train(
        args.data, config, resume=args.resume, watcher=console, model_save_path=folder
    )
    result = model.outcome | {"structure": model.structure, "model": str(folder)}
    if (cluster := find_cluster()) and not cluster.is_chief:
        return result, [*views.model_lines(model), "The chief saves the model."]
    following = ["tfann", "predict", "NEW_ROWS.csv", "--output", "predictions.csv"]
    following += ["--model", str(folder)] * (folder != Config.model_save_path)
    if config.path and config.predict_data_path:
        following = [
            "tfann",
            "predict",
            "--config",
            str(config.path),
            *["--model", str(folder)] * bool(args.model),
        ]
    return result, [
        *views.model_lines(model),
        f"Saved to {folder}",
        f"Next: {shlex.join(following)}",
    ]


def validate(args: Namespace, config: Config, console: Console) -> Answer:
    model = api.load(config.model_save_path)
    result = model.validate(_data(args, config, "validate_data_path"), config)
    return result, views.validation_lines(result)


def predict(args: Namespace, config: Config, console: Console) -> Answer:
    model, data = api.load(config.model_save_path), _data(args, config, "predict_data_path")
    output = None if args.output == "-" else args.output or config.predict_result_save_path
    if output is None and args.json:
        columns: dict[str, list[Any]] = {}
        for block in output_blocks(model.fitted, data, config, args.interval, args.notes):
            for name, cells in block.added.items():
                columns.setdefault(name, []).extend(cells.to_pylist())
        return {"rows": len(next(iter(columns.values()))), "predictions": columns}, []
    rows = model.predict_file(data, output, args.interval, args.notes, config)
    lines = [f"Wrote {counted(rows, 'row')} to {output}"] if output else []
    return {"rows": rows, "output": str(output)}, lines


def _inspect_model(folder: Path, with_weights: bool) -> Answer:
    model = api.load(folder)
    settings, network = settings_in_effect(model.config, Path()), model.fitted.network
    result: dict[str, Any] = model.outcome | {
        "structure": model.structure,
        "inputs": model.inputs,
        "settings": settings,
    }
    result["training_notes"] = result.pop("notes")
    lines = [
        *views.model_lines(model),
        "",
        "Settings:",
        *(f"  {line}" for line in as_yaml(settings).splitlines()),
    ]
    lines += ["", "Notes from training:"] * bool(model.outcome["notes"]) + [
        f"  {text}" for text in model.outcome["notes"]
    ]
    if with_weights:
        result["weights"] = [
            {
                "shares": shares,
                "layers": list(map(vars, member.layers)),
                "curves": member.curves and vars(member.curves),
            }
            for member, shares in zip(network.members, network.shares, strict=True)
        ]
        lines += views.weight_lines(result["weights"])
    return result, lines


def inspect(args: Namespace, config: Config, console: Console) -> Answer:
    from tfann.schema.roles import describe, survey

    path = Path(args.data or config.model_save_path)
    holds_model = path.name == MODEL or any((path / name).exists() for name in (MODEL, CHECKPOINT))
    if holds_model or args.weights or not args.data:
        return _inspect_model(path, args.weights)
    table, rows = read_sample(path, config)
    result = {"rows": rows, "columns": describe(survey(table, config), config)}
    sampled = [f"Judged on an even sample of {len(table):,} rows."] * (rows > len(table))
    return result | {"sampled_rows": len(table)}, views.table_lines(result) + sampled


def export(args: Namespace, config: Config, console: Console) -> Answer:
    result = api.load(config.model_save_path).export(args.format, args.output, config)
    return result, views.export_lines(result)


def report(args: Namespace, config: Config, console: Console) -> Answer:
    api.load(config.model_save_path).report(args.output, args.data, args.figures, config)
    figures = f", and its figures to {args.figures}" if args.figures else ""
    return {"output": args.output, "figures": args.figures}, [f"Wrote {args.output}{figures}"]


def _pairs(texts: list[str]) -> dict[str, str]:
    for text in texts:
        if "=" not in text:
            raise TfannError(f"Found {shown(text)}; expected name=value, such as x1=2.5.")
    return {name.strip(): value for name, _, value in (text.rpartition("=") for text in texts)}


def solve(args: Namespace, config: Config, console: Console) -> Answer:
    aims = _pairs(args.want), args.maximize, args.minimize, _pairs(args.fix), _pairs(args.bounds)
    result = api.load(config.model_save_path).solve(*aims, args.answers, args.interval)
    return result, views.solve_lines(result)


def tune(args: Namespace, config: Config, console: Console) -> Answer:
    result = api.tune(
        args.data, config, output=args.output, trials=args.trials, storage=args.storage
    )
    following = shlex.join(["tfann", "train", "--config", args.output])
    return result, [
        *views.tune_lines(result),
        f"Wrote the best to {args.output}",
        f"Next: {following}",
    ]
