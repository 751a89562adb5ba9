"""From arguments to an exit code: 0, 1 for a wish that is not met, 2 for a user's mistake."""

import gc
import io
import json
import logging
import math
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from tfann.backend.process import gpus_allowed
from tfann.cli.parser import COMPARING, build_parser
from tfann.cli.terminal import Console
from tfann.config.writing import json_schema
from tfann.errors import FormulaError, TfannError
from tfann.notes import Note, collected_notes, logger
from tfann.progress import say
from tfann.text import printable

_KEYS_AS_OPTIONS = ("target", "ignore", "time", "group", "formula")


def _plain(value: Any) -> Any:
    """Strict JSON has no arrays of NumPy's, and no NaN."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _execute(args: Namespace, notes: list[Note]) -> int:
    from tfann.config.reading import assignment, read_config, with_entries

    if args.command == "schema":
        print(json.dumps(json_schema(), indent=1), flush=True)
        return 0
    if len(args.model) > 1 and args.command not in COMPARING:
        raise TfannError(f"--model is given {len(args.model)} times; `{args.command}` takes one.")
    options = [
        ("model_save_path", next(iter(args.model), None), "--model"),
        *((key, vars(args).get(key), f"--{key}") for key in _KEYS_AS_OPTIONS),
    ]
    entries = [*map(assignment, args.set), *(entry for entry in options if entry[1])]
    config = with_entries(read_config(args.config), entries)
    from tfann.cli import commands

    trains_on_keras = args.command in ("train", "tune") and config.solver != "lm"
    with gpus_allowed(trains_on_keras):
        result, lines = getattr(commands, args.command)(args, config)
    if args.json:
        lines = [json.dumps(_plain(result | {"notes": list(map(str, notes))}))]
    if lines:
        print("\n".join(map(printable, lines)), flush=True)
    return 1 if False in (result.get("reachable"), result.get("met")) else 0


def _failure(error: BaseException, command: str | None) -> str:
    if isinstance(error, KeyboardInterrupt):
        ways = {"train": " Add --resume to go on.", "tune": " Run it again to go on."}
        return f"Interrupted; no finished file was changed.{ways.get(command or '', '')}"
    if isinstance(error, MemoryError):
        return "Error: out of memory. Lower `cells_in_memory` or `batch_size`."
    if isinstance(error, OSError):
        place = error.filename or "standard output or a temporary file"
        return (
            f"Error: cannot use {place}: {error.strerror or error}. Check it, or free some space."
        )
    return f"Error: {error}"


def run(arguments: Sequence[str]) -> int:
    console, level, args = Console(), logger.level, Namespace(command=None)
    notes: list[Note] = []
    logger.addHandler(console)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # TensorFlow gives the root logger a handler of its own
    try:
        args = build_parser().parse_args(arguments or ["--help"])
        args.data = vars(args).get("data") or None
        with collected_notes() as notes:
            return _execute(args, notes)
    except BrokenPipeError:
        raise
    except (TfannError, OSError, MemoryError, KeyboardInterrupt) as error:
        text = _failure(error, args.command)
        for line in text.rsplit("\n", 2) if isinstance(error, FormulaError) else [text]:
            say(line)
        if vars(args).get("json", "--json" in arguments):
            with suppress(OSError):  # standard output may be what failed
                print(
                    json.dumps(
                        {"error": text.removeprefix("Error: "), "notes": list(map(str, notes))}
                    ),
                    flush=True,
                )
        return 130 if isinstance(error, KeyboardInterrupt) else 2
    finally:
        logger.removeHandler(console)
        logger.setLevel(level)
        logger.propagate = True


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # also keeps a closed descriptor from going to a file that we write
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = 141  # as a shell reports a reader, such as `head`, that left early
    with suppress(BrokenPipeError):
        code = run(sys.argv[1:])
    is_stuck = False
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            is_stuck = True
    if is_stuck or code == 130 or "TF_CONFIG" in os.environ:
        # All files are closed. An orderly shutdown would be slow, flush again, or wait for a
        # lost worker.
        os._exit(code)
    gc.freeze()  # or the shutdown searches all of TensorFlow for garbage
    sys.exit(code)
