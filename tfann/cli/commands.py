"""What each command does. It gives a result for --json, and the same in lines of text."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from tfann import api
from tfann.backend.cluster import find_cluster
from tfann.cli import decisions, views
from tfann.config.keys import Config
from tfann.config.writing import as_yaml, settings_in_effect
from tfann.errors import TfannError
from tfann.explain.what_if import what_if_values
from tfann.model.network import Member
from tfann.model.prediction import output_blocks
from tfann.schema.given import as_table, pairs
from tfann.store.folder import CHECKPOINT, MODEL
from tfann.store.header import summaries_json
from tfann.text import counted

Answer = tuple[dict[str, Any], list[str]]


def _data(args: Namespace, config: Config, key: str) -> Any:
    if not (data := args.data or getattr(config, key)):
        raise TfannError(f"Give a table, as in `tfann {args.command} rows.csv`, or set {key}.")
    return data


def _next_command(args: Namespace, config: Config) -> str:
    words = ["NEW_ROWS.csv", "--output", "predictions.csv"]
    needs_folder = config.model_save_path != Config.model_save_path
    if config.path and config.predict_data_path:
        words, needs_folder = ["--config", str(config.path)], bool(args.model)
    if needs_folder:
        words += ["--model", str(config.model_save_path)]
    return shlex.join(["tfann", "predict", *words])


def train(args: Namespace, config: Config) -> Answer:
    folder = config.model_save_path
    model = api.train(args.data, config, resume=args.resume, progress=True, model_save_path=folder)
    result = model.outcome | {"structure": model.structure, "model": str(folder)}
    if (cluster := find_cluster()) and not cluster.is_chief:
        return result, [*views.model_lines(model), "The chief saves the model."]
    return result, [
        *views.model_lines(model),
        f"Saved to {folder}",
        f"Next: {_next_command(args, config)}",
        *views.verdict_lines(model),
    ]


def validate(args: Namespace, config: Config) -> Answer:
    model = api.load(config.model_save_path)
    result = model.validate(_data(args, config, "validate_data_path"), config)
    return result, views.validation_lines(
        result, config.shown_precision or model.config.shown_precision
    )


def _what_if(args: Namespace, model: api.Model) -> dict[str, list[Any]]:
    if args.data:
        raise TfannError("--at and --sweep take the place of a table. Give one or the other.")
    at, sweep = pairs(args.at, model.inputs), pairs(args.sweep, model.inputs, needs_value=False)
    return as_table(model.fitted.schema, what_if_values(model.fitted, at, sweep, args.steps))


def predict(args: Namespace, config: Config) -> Answer:
    model, result = api.load(config.model_save_path), dict[str, Any]()
    if args.at or args.sweep:  # the config's files are for its own table
        data = result["inputs"] = _what_if(args, model)
        output = args.output
    else:
        data = _data(args, config, "predict_data_path")
        output = args.output or config.predict_result_save_path
    output = None if args.output == "-" else output
    if output is None and args.json:
        columns: dict[str, list[Any]] = {}
        for block in output_blocks(model.fitted, data, config, args.interval, args.notes):
            for name, cells in block.added.items():
                columns.setdefault(name, []).extend(cells.to_pylist())
        return {"rows": len(next(iter(columns.values()))), "predictions": columns} | result, []
    rows = model.predict_file(data, output, args.interval, args.notes, config)
    lines = [f"Wrote {counted(rows, 'row')} to {output}"] if output else []
    return {"rows": rows, "output": str(output)}, lines


def explain(args: Namespace, config: Config) -> Answer:
    model = api.load(config.model_save_path)
    data = args.data or (None if args.at and not args.row else config.predict_data_path or None)
    if data is None and not args.at:
        raise TfannError(
            "Say what to explain, as in `tfann explain rows.csv --row 1` or "
            f"`tfann explain --at {shlex.quote(f'{model.inputs[0]}=...')}`."
        )
    found = model.explanation(data, args.row, pairs(args.at, model.inputs), args.output, config)
    if args.json:
        return {"rows": found.entries()}, []
    lines = views.explanation_lines(found)
    return {}, [*lines, f"Wrote {args.output}"] if args.output else lines


def _member_json(member: Member, shares: Any) -> dict[str, Any]:
    layers = [
        {"kernel": a.kernel, "bias": a.bias, "activation": a.activation} for a in member.layers
    ]
    entry = {"shares": shares, "layers": layers, "curves": None}
    if curves := member.curves:
        entry["curves"] = {
            "features": curves.features,
            "knots": curves.knots,
            "values": curves.values,
        }
    return entry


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
        *views.verdict_lines(model),
        *views.share_lines(model),
        "",
        "Settings:",
        *(f"  {line}" for line in as_yaml(settings).splitlines()),
    ]
    if notes := model.fitted.outcome.notes:
        lines += ["", "Notes from training:", *(f"  {note}" for note in notes)]
    if with_weights:
        result["weights"] = list(map(_member_json, network.members, network.shares))
        lines += views.weight_lines(network)
    return result, lines


def inspect(args: Namespace, config: Config) -> Answer:
    from tfann.schema.review import describe
    from tfann.schema.survey import survey

    path = Path(args.data[0]) if args.data else config.model_save_path
    holds_model = path.name == MODEL or any((path / name).exists() for name in (MODEL, CHECKPOINT))
    if holds_model or args.weights or not args.data:
        return _inspect_model(path, args.weights)
    found = survey(args.data, config)
    table, rows, columns = found.table, found.row_count, describe(found, config)
    lines = views.table_lines(rows, columns)
    if found.is_sample:
        lines.append(f"Judged on an even sample of {len(table):,} rows.")
    return {"rows": rows, "columns": summaries_json(columns), "sampled_rows": len(table)}, lines


def export(args: Namespace, config: Config) -> Answer:
    result = api.load(config.model_save_path).export(args.format, args.output, config, args.float32)
    return result, views.export_lines(result)


def report(args: Namespace, config: Config) -> Answer:
    api.load(config.model_save_path).report(args.output, args.data, args.figures, config)
    figures = f", and its figures to {args.figures}" if args.figures else ""
    return {"output": args.output, "figures": args.figures}, [f"Wrote {args.output}{figures}"]


def _goal(args: Namespace, inputs: list[str]) -> dict[str, Any]:
    keys = {key: pairs(getattr(args, key), inputs) for key in ("want", "fix", "bounds")}
    same = "maximize", "minimize", "require", "confidence", "interval", "output"
    return keys | {key: getattr(args, key) for key in same}


def solve(args: Namespace, config: Config) -> Answer:
    model = api.load(config.model_save_path)
    ways = {"answers": args.answers, "extrapolate": args.extrapolate, "tradeoff": args.tradeoff}
    result = model.solve(**_goal(args, model.inputs), **ways, config=config)
    lines = decisions.solve_lines(result, model.fitted.schema, args)
    is_written = args.output and result["reachable"]
    return result, [*lines, f"Wrote {args.output}"] if is_written else lines


def suggest(args: Namespace, config: Config) -> Answer:
    data = _data(args, config, "train_data_path")
    result = api.suggest(data, config, runs=args.runs, **_goal(args, []))
    lines = decisions.suggest_lines(result)
    return result, [*lines, f"Wrote {args.output}"] if args.output else lines


def tune(args: Namespace, config: Config) -> Answer:
    result = api.tune(
        args.data, config, output=args.output, trials=args.trials, storage=args.storage
    )
    following = shlex.join(["tfann", "train", "--config", args.output])
    return result, [
        *views.tune_lines(result),
        f"Wrote the best to {args.output}",
        f"Next: {following}",
    ]
