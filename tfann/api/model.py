"""A fitted model, and all that can be done with it."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfann.backend.process import gpus_allowed
from tfann.config.differences import network_changes
from tfann.config.keys import Config
from tfann.config.reading import ConfigSource, read_config
from tfann.errors import TfannError
from tfann.explain.score_checks import checked
from tfann.explain.verdict import Verdict, verdicts
from tfann.explain.what_if import STEPS, what_if_values
from tfann.exports.companions import companions
from tfann.files import writing
from tfann.model.clock import clock_of
from tfann.model.fitted import Fitted
from tfann.model.prediction import (
    free_name,
    labels,
    output_blocks,
    predicted_blocks,
    prediction_columns,
)
from tfann.model.records import Records
from tfann.model.rows import labelled_blocks
from tfann.model.validation import LEVEL, Validator, note_misleading_rows, warn_of_changes
from tfann.notes import Note, Severity, collected_notes, note, one_of_each_kind
from tfann.schema.encoding import LabelType
from tfann.schema.findings import Findings
from tfann.schema.given import as_table, position, texts_of
from tfann.store.folder import (
    KERAS,
    MODEL,
    claimed,
    has_foreign_keras_file,
    model_files,
    save_model,
)
from tfann.store.guard import Guard, tables_of
from tfann.store.header import assessment_json, outcome_json, scores_json
from tfann.tables.paths import file_names, paths_of
from tfann.tables.typed import is_pandas
from tfann.tables.write import Block, check_table_name, print_table, write_file
from tfann.text import listed, setting, short

if TYPE_CHECKING:
    import pandas as pd

    from tfann.explain.explanation import Explanation
    from tfann.explain.study import Study

StrPath = str | PathLike[str]
_DEFAULTS = Config()


def _texts(notes: list[Note]) -> list[str]:
    return list(map(str, notes))


def _sentences(found: dict[str, Verdict]) -> dict[str, str]:
    return {target: verdict.text for target, verdict in found.items()}


def _index_of(data: Any) -> Any:
    return data.index if is_pandas(data) and data.ndim == 2 else None


class Model:
    """A fitted model, from `train` or `load`.

    `data` is a path or a list of them, a frame (pandas, polars, Arrow), a dict of columns or of one
    row's values, a list of dicts, or a 2-D array in training order. Methods that read a file take a
    `config` (a YAML file or a dict), or keys such as `sheet="run 2"`, on how to read it.
    A mistake raises `TfannError`.
    """

    def __init__(self, fitted: Fitted, config: Config, records: Records) -> None:
        self.fitted, self.config, self.records = fitted, config, records

    def __repr__(self) -> str:
        return f"<tfann.Model of {', '.join(self.targets)}: {self.structure}>"

    def _repr_html_(self) -> str:
        from tfann.explain.pages import summary

        return summary(self.fitted, self.config.shown_precision)

    @property
    def inputs(self) -> list[str]:
        """The columns that `predict` needs, in training order."""
        return [column.name for column in self.fitted.schema.inputs]

    @property
    def targets(self) -> list[str]:
        """The columns that it predicts."""
        return [column.name for column in self.fitted.schema.targets]

    @property
    def classes(self) -> list[str]:
        """A classifier's labels; none for a regression."""
        return list(self.fitted.schema.classes)

    @property
    def structure(self) -> str:
        """The layers in a few words, such as "3-50-1 tanh"."""
        return self.fitted.network.structure(len(self.fitted.schema.features))

    @property
    def outcome(self) -> dict[str, Any]:
        """Scores, the reason for stopping, notes and more, as `train --json` prints them."""
        found = verdicts(self.fitted, self.config.shown_precision)
        return outcome_json(self.fitted.outcome) | {"verdict": _sentences(found)}

    def _outputs(self, data: Any, level: float | None, options: Config) -> np.ndarray:
        with collected_notes():
            blocks = predicted_blocks(data, self.fitted, options, Findings(), level)
            return np.concatenate([predicted for _, predicted in blocks], axis=-2)

    def predict(
        self, data: Any, interval: float | None = None, config: ConfigSource = None, **keys: Any
    ) -> Any:
        """Predict each row of `data`, in the targets' units.

        Gives an array: (rows,) for one target or for labels, and (rows, targets) for several. With
        an `interval` such as 0.9, gives a DataFrame with each prediction and its low and high ends.
        """
        schema = self.fitted.schema
        predicted = self._outputs(data, interval, read_config(config or _DEFAULTS, **keys))
        if interval is not None:
            import pandas as pd

            return pd.DataFrame(prediction_columns(schema, predicted), _index_of(data))
        if not schema.classes:
            return predicted[:, 0] if len(schema.targets) == 1 else predicted
        found = labels(schema, predicted)
        if schema.label_type is LabelType.TEXT or np.isnan(predicted).any():
            return found
        return found == "True" if schema.label_type is LabelType.TRUTH else found.astype(int)

    def predict_proba(self, data: Any, config: ConfigSource = None, **keys: Any) -> np.ndarray:
        """A classifier's probabilities for `data`: (rows, classes), in the order of `classes`."""
        if not self.classes:
            raise TfannError("Probabilities need a model trained with `task: classification`.")
        return self._outputs(data, None, read_config(config, **keys))

    def predict_file(
        self,
        data: Any,
        output: StrPath | None,
        interval: float | None = None,
        notes: bool = False,
        config: ConfigSource = None,
        **keys: Any,
    ) -> int:
        """Write the columns of `data` and the predictions, a block at a time. Gives the rows.

        `output` is a .csv, .xlsx or .parquet file, or None for standard output. `interval` adds
        the low and high ends, and `notes` a column that says what is irregular in each row.
        """
        options, rows = read_config(config, **keys), 0

        def blocks() -> Iterator[Block]:
            nonlocal rows
            for block in output_blocks(self.fitted, data, options, interval, notes):
                rows += len(block.table)
                yield block

        with collected_notes():
            if output is None:
                with writing("standard output"):
                    print_table(blocks())
                return rows
            path = Path(output)
            check_table_name(path)
            with self._guard(path, options, data).replacing(path) as draft:
                write_file(blocks(), draft)
        return rows

    def what_if(
        self,
        at: Mapping[str, Any] | None = None,
        sweep: Mapping[str, Any] | None = None,
        steps: int = STEPS,
        interval: float | None = None,
    ) -> "pd.DataFrame":
        """Predict with some inputs `at` a value, some swept, and the others typical.

        `sweep` gives each input (low, high), a list of values, or None for its training range.
        Gives a DataFrame of the inputs and the predictions.
        """
        import pandas as pd

        with collected_notes():
            values = what_if_values(self.fitted, at or {}, sweep or {}, steps)
            table = as_table(self.fitted.schema, values)
            predicted = self._outputs(table, interval, _DEFAULTS)
            taken = {name.casefold() for name in table}
            for name, own in prediction_columns(self.fitted.schema, predicted).items():
                table[free_name(name, taken)] = own.tolist()
        return pd.DataFrame(table)

    def vary(
        self,
        vary: Mapping[str, Any],
        at: Mapping[str, Any] | None = None,
        require: str | Sequence[str] = (),
        interval: float | None = None,
    ) -> dict[str, Any]:
        """How predictions scatter when inputs `vary`, with some `at` a value and the rest typical.

        An input is normal as "70+-1", uniform as (low, high), or one of a set of values. Gives
        {"targets": {name: {"mean", "deviation", "percentiles", "variance_shares", "model_error",
        "interval"}}, "share_met": of the draws that meet all that you `require`, "notes": [...]}.
        """
        from tfann.explain.tolerances import spread

        level = LEVEL if interval is None else interval
        with collected_notes() as notes:
            found = spread(self.fitted, at or {}, vary, texts_of(require, "require"), level)
        return found | {"notes": _texts(notes)}

    def explanation(
        self,
        data: Any,
        row: int | None,
        at: Mapping[str, Any] | None,
        output: StrPath | None,
        options: Config,
    ) -> "Explanation":
        """What `explain` makes its frame from."""
        from tfann.explain.explanation import explain_rows

        path = Path(output) if output else None
        with collected_notes():
            found = explain_rows(self.fitted, data, options, row, at or {}, path)
            if path:
                found.write(path, self._guard(path, options, data))
        return found

    def explain(
        self,
        data: Any = None,
        row: int | None = None,
        at: Mapping[str, Any] | None = None,
        output: StrPath | None = None,
        config: ConfigSource = None,
        **keys: Any,
    ) -> "pd.DataFrame":
        """Each input's Shapley contribution to each row of `data`, or to one `row`, from 1.

        Gives a DataFrame with a column for each input, "baseline", and their sum "predict". With
        several targets or classes, those stand under each one's name. `at` sets inputs; without
        `data` the others are typical. `output` is a waterfall (.svg, .png, .pdf) or a table.
        """
        found = self.explanation(data, row, at, output, read_config(config, **keys))
        index = _index_of(data)
        return found.frame(None if index is None else index[found.numbers - 1])

    def _guard(self, output: Path, options: Config, data: Any = None) -> Guard:
        return Guard(
            reading=paths_of(data),
            keeping=(
                *model_files(self.config.model_save_path),
                *model_files(output.resolve().parent),
                *(config.path for config in (options, self.config) if config.path),
                *tables_of(options, self.config),
            ),
        )

    def note_changes(self, config: Config) -> None:
        """Warn where `config`, or an edited model.keras, is no longer the network in use."""
        changes = network_changes(self.config, config).items()
        if texts := [
            f"{key} is {short(setting(now))} (was {short(setting(was))})"
            for key, (was, now) in changes
        ]:
            note(
                f"{config.path or 'the config'} no longer describes the saved model: "
                f"{listed(texts)}. The saved model is used; train again to use the config's.",
                Severity.WARNING,
            )
        folder = self.config.model_save_path
        if "model_save_path" in self.config.places and has_foreign_keras_file(folder):
            note(
                f"{folder / KERAS} was edited or replaced, and is not what tfann uses: that is "
                f"{MODEL}. To use its weights, train with them as `initial_weights` and "
                "`total_step: 0`.",
                Severity.WARNING,
            )

    def validation(
        self, data: Any, options: Config, require: Sequence[str]
    ) -> tuple[dict[str, Any], dict[str, Verdict]]:
        """What `validate` gives, and its verdicts."""
        schema = self.fitted.schema
        tolerant = options if "precision" in options.places else self.config
        clock = clock_of(schema, self.config, options)
        validator = Validator(schema, tolerant.precision)
        with collected_notes() as notes, one_of_each_kind(self.targets):
            self.note_changes(options)
            for rows in labelled_blocks(
                data, schema, options, self.config.weight, self.records.trained, clock
            ):
                validator.add(rows, self.fitted.predict(rows.values))
            validation = validator.validation(self.fitted, clock.column)
            note_misleading_rows(found := validation.assessment, "rows")
            warn_of_changes(found)
            watched = {path.resolve() for path in self.config.validate_data_path}
            if self.config.patience and watched & {path.resolve() for path in paths_of(data)}:
                note(self.fitted.outcome.evaluation.advice)
        scores = scores_json(found.scores)
        for target, share in validation.coverage.items():
            scores[target]["coverage"] = share
        precision = None if schema.classes else tolerant.shown_precision
        in_hand = file_names(data), found
        judged = verdicts(self.fitted, self.config.shown_precision, in_hand, precision)
        checks = checked(require, validation, precision)
        return assessment_json(found) | {
            "targets": scores,
            "precision": tolerant.precision,
            "verdict": _sentences(judged),
            "holds": not found.changes if found.new_rows else None,
            "requirements": checks,
            "met": all(check["met"] for check in checks),
            "notes": _texts(notes),
        }, judged

    def validate(
        self,
        data: Any,
        config: ConfigSource = None,
        *,
        require: str | Sequence[str] = (),
        **keys: Any,
    ) -> dict[str, Any]:
        """Score the model on `data`, which has the targets too, and say whether it still holds.

        Gives {"rows": n, "targets": {name: scores}, "verdict": {name: text}, "holds": bool,
        "notes": [...]}. The scores include "bias", and the "coverage" of 90% intervals.
        "trained_on" counts the rows that the model has seen, and "new" has the scores of the
        others. "met" says whether those meet all that you `require`, such as "rmse <= 3".
        """
        return self.validation(data, read_config(config, **keys), texts_of(require, "require"))[0]

    def _save(self, folder: Path) -> None:
        beside = companions(folder, self.fitted, self.config, self.records)
        save_model(folder, self.fitted, self.config, beside)

    def save(self, folder: StrPath) -> None:
        """Write the model into `folder`, in place of any that is there."""
        with collected_notes(), claimed(Path(folder)):
            self._save(Path(folder))

    def to_keras(self) -> Any:
        """A keras.Model from one matrix of inputs to the targets, as the `keras` export has it."""
        from tfann.exports.interface import Interface
        from tfann.exports.keras_file import build

        return build(Interface(self.fitted, self.config, is_float32=True))

    def export(
        self, format: str, output: StrPath, config: ConfigSource = None, float32: bool = False
    ) -> dict[str, Any]:
        """Write the model to `output` in a `format` such as "c", "onnx" or "excel", and check it.

        Gives what the export takes and gives, and its "largest_difference" from `predict`, which
        is None if the program that would run it is absent. `float32` is for "c".
        """
        from tfann.exports.export import export

        path, schema = Path(output), self.fitted.schema
        guard = self._guard(path, read_config(config))
        with collected_notes() as notes, gpus_allowed(self.config.device != "cpu"):
            done = export(self.fitted, self.config, format, path, guard, float32)
        return {
            "format": format,
            "output": str(path),
            "largest_difference": done.check.largest_difference if done.check else None,
            "check_rows": done.check.rows if done.check else 0,
            "inputs": dict(zip(self.inputs, done.interface.input_names, strict=True)),
            "outputs": dict(zip(schema.output_names(), done.interface.output_names, strict=True)),
            "description": done.description,
            "notes": _texts(notes),
        }

    def report(
        self,
        output: StrPath,
        data: Any = None,
        figures: StrPath | None = None,
        config: ConfigSource = None,
        **keys: Any,
    ) -> None:
        """Write one HTML page to `output`, and its figures as SVG and CSV to the folder `figures`.

        It plots the labelled rows `data` or, without them, the validation or training file.
        """
        from tfann.explain.evidence import default_table
        from tfann.explain.report import write_report

        options = read_config(config, **keys)
        if data is None:
            data, options = default_table(self.config, options)
        guard, folder = self._guard(Path(output), options, data), Path(figures) if figures else None
        write_report(
            self.fitted, self.config, self.records, data, options, Path(output), folder, guard
        )

    def _study(self, data: Any, options: Config, needs_targets: bool = False) -> "Study":
        from tfann.explain.evidence import gather, unlabelled_values
        from tfann.explain.study import Study

        evidence = values = None
        if data is not None and not needs_targets:
            values = unlabelled_values(self.fitted.schema, data, options)
        if data is not None and values is None:
            with collected_notes():
                evidence = gather(self.fitted, self.config, self.records.trained, data, options)
        return Study(self.fitted, self.config, self.records, evidence, values)

    def plot(
        self,
        kind: str = "parity",
        data: Any = None,
        target: str | None = None,
        config: ConfigSource = None,
        **keys: Any,
    ) -> Any:
        """One `kind` of the report's plots as a Matplotlib figure, for one `target` or for all.

        The kinds are "parity", "residuals", "importance", "responses", "interactions",
        "learning_curve" and "network". `data` needs the targets only for the first two;
        without it, plots show the held-out predictions, or made-up rows.
        """
        from tfann.explain.plots import OF_INPUTS, of_kind

        targets = range(len(self.targets))
        chosen = targets if target is None else [position(target, self.targets, "target")]
        study = self._study(data, read_config(config, **keys), kind not in OF_INPUTS)
        return of_kind(kind, study, chosen)

    def importance(
        self, data: Any = None, config: ConfigSource = None, **keys: Any
    ) -> "pd.DataFrame":
        """How far predictions move (root mean square) when one input is shuffled among the rows.

        Gives a DataFrame with a row for each input, and a column for each target or class. Without
        `data`, the rows are made up.
        """
        import pandas as pd

        moves = self._study(data, read_config(config, **keys)).moves
        return pd.DataFrame(moves, self.inputs, self.fitted.schema.output_names())

    def solve(
        self,
        want: Mapping[str, Any] | None = None,
        maximize: str | Sequence[str] = (),
        minimize: str | Sequence[str] = (),
        fix: Mapping[str, Any] | None = None,
        bounds: Mapping[str, Any] | None = None,
        answers: int = 3,
        interval: float | None = None,
        *,
        require: str | Sequence[str] = (),
        confidence: float | None = None,
        extrapolate: bool = False,
        tradeoff: int | None = None,
        output: StrPath | None = None,
        config: ConfigSource = None,
    ) -> dict[str, Any]:
        """Find inputs that `maximize` or `minimize` formulas, and meet `want` and `require`.

        `fix` holds inputs at a value, and `bounds` within (low, high) or a set of values or levels.
        Under a `confidence`, requirements hold at that interval's cautious end. `tradeoff` asks for
        so many points of the Pareto front. `output` is a table or, for the front, a figure.

        Gives {"reachable": bool, "conflict": [...], "interval": level, "answers": [...],
        "notes": [...]}. Each answer has "inputs", "outputs" and any "intervals" and "formulas".
        """
        from tfann.design.goal import Wish, read_goal
        from tfann.design.solve import check_output, solve

        aims = {"maximize": maximize, "minimize": minimize, "want": want}
        wish = Wish.of(confidence, **aims, require=require, fix=fix, bounds=bounds)
        are_guessed, is_front = self.config.target_range == "auto", tradeoff is not None
        goal = read_goal(self.fitted.schema, wish, extrapolate, are_guessed)
        if path := Path(output) if output else None:
            check_output(path, is_front)
        count = answers if tradeoff is None else tradeoff
        level = (confidence or LEVEL) if interval is None else interval
        with collected_notes() as notes:
            found = solve(self.fitted, goal, count, is_front, level)
            if found.conflict:
                unwritten = f", and {path} is not written" if path else ""
                note(
                    f"the goal is not met: the answer is only the closest{unwritten}.",
                    Severity.WARNING,
                )
            elif path:
                found.write(path, self._guard(path, read_config(config)))
        return {
            "reachable": not found.conflict,
            "conflict": found.conflict,
            "interval": found.answers.level,
            "answers": found.answers.entries(),
            "notes": _texts(notes),
        }
