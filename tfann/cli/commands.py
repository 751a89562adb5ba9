"""What each command does. It gives a result for --json, and the same in lines of text."""

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from tfann import api
from tfann.backend.cluster import find_cluster
from tfann.cli import comparison, decisions, views
from tfann.config.keys import Config
from tfann.config.writing import as_yaml, settings_in_effect
from tfann.errors import TfannError
from tfann.explain.what_if import what_if_values
from tfann.model.network import Member
from tfann.model.prediction import output_blocks
from tfann.schema.given import as_table, pairs
from tfann.store.folder import CHECKPOINT, KERAS, MODEL
from tfann.store.header import summaries_json
from tfann.text import counted

Answer = tuple[dict[str, Any], list[str]]


def _data(args: Namespace, config: Config, key: str) -> Any:
    if not (data := args.data or getattr(config, key)):
        raise TfannError(f"Give a table, as in `tfann {args.command} rows.csv`, or set {key}.")
    return data


def _model(config: Config, folder: Path | None = None) -> api.Model:
    model = api.load(folder or config.model_save_path)
    model.note_changes(config)
    return model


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
    data = _data(args, config, "validate_data_path")
    if len(args.model) > 1:
        return comparison.validated(args.model, data, config, args.require)
    model = api.load(config.model_save_path)
    result, verdicts = model.validation(data, config, args.require)
    return result, [
        *views.validation_lines(result, config.shown_precision or model.config.shown_precision),
        *views.requirement_lines(result),
        *views.verdict_lines(model, verdicts),
    ]


def _what_if(args: Namespace, model: api.Model) -> dict[str, list[Any]]:
    if args.data:
        raise TfannError("--at and --sweep take the place of a table. Give one or the other.")
    at, sweep = pairs(args.at, model.inputs), pairs(args.sweep, model.inputs, needs_value=False)
    return as_table(model.fitted.schema, what_if_values(model.fitted, at, sweep, args.steps))


def _spread(args: Namespace, model: api.Model) -> Answer:
    if args.data or args.sweep or args.output:
        raise TfannError(
            "--vary and --require describe one setting. Leave out the table, --sweep and --output."
        )
    vary, at = (pairs(texts, model.inputs) for texts in (args.vary, args.at))
    result = model.vary(vary, at, args.require, args.interval)
    return result, views.spread_lines(result)


def predict(args: Namespace, config: Config) -> Answer:
    model, result = _model(config), dict[str, Any]()
    if args.vary or args.require:
        return _spread(args, model)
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
    model = _model(config)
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


def _inspect_model(model: api.Model, with_weights: bool) -> Answer:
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


def _model_folder(path: Path) -> Path | None:
    """That which the path is, or is the network's file in."""
    if path.name == MODEL or (path.name == KERAS and (path.parent / MODEL).exists()):
        return path.parent
    return path if any((path / name).exists() for name in (MODEL, CHECKPOINT)) else None


def inspect(args: Namespace, config: Config) -> Answer:
    from tfann.schema.review import describe
    from tfann.schema.survey import survey

    if not args.data or args.weights or any(map(_model_folder, map(Path, args.data))):
        paths = [*(args.data or ()), *args.model] or [config.model_save_path]
        folders = [_model_folder(Path(path)) or Path(path) for path in paths]
        if len(folders) == 1:
            return _inspect_model(_model(config, folders[0]), args.weights)
        if args.weights:
            raise TfannError("--weights shows one model. Name one, or leave it out to compare.")
        return comparison.inspected(folders)
    found = survey(args.data, config)
    table, rows, columns = found.table, found.row_count, describe(found, config)
    lines = views.table_lines(rows, columns)
    if found.is_sample:
        lines.append(f"Judged on an even sample of {len(table):,} rows.")
    return {"rows": rows, "columns": summaries_json(columns), "sampled_rows": len(table)}, lines


def export(args: Namespace, config: Config) -> Answer:
    result = _model(config).export(args.format, args.output, config, args.float32)
    return result, views.export_lines(result)


def report(args: Namespace, config: Config) -> Answer:
    _model(config).report(args.output, args.data, args.figures, config)
    figures = f", and its figures to {args.figures}" if args.figures else ""
    return {"output": args.output, "figures": args.figures}, [f"Wrote {args.output}{figures}"]


def _goal(args: Namespace, inputs: list[str]) -> dict[str, Any]:
    keys = {key: pairs(getattr(args, key), inputs) for key in ("want", "fix", "bounds")}
    same = "maximize", "minimize", "require", "confidence", "interval", "output"
    return keys | {key: getattr(args, key) for key in same}


def solve(args: Namespace, config: Config) -> Answer:
    model = _model(config)
    ways = {"answers": args.answers, "extrapolate": args.extrapolate, "tradeoff": args.tradeoff}
    result = model.solve(**_goal(args, model.inputs), **ways, config=config)
    lines = decisions.solve_lines(result, model.fitted.schema, args)
    is_written = args.output and result["reachable"]
    return result, [*lines, f"Wrote {args.output}"] if is_written else lines


def suggest(args: Namespace, config: Config) -> Answer:
    result = api.suggest(args.data, config, runs=args.runs, design=args.design, **_goal(args, []))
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
