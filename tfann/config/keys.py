"""Every config key, declared once. Errors, help and docs/config.md come from here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from tfann import limits
from tfann.config import rules
from tfann.config.rules import Rule, choice, many, whole
from tfann.errors import SettingError, TfannError
from tfann.model.activations import ACTIVATIONS, OUTPUT_RANGES

Names = tuple[str, ...]
_USUAL_WIDTH = 50
COLUMNS, TABLES = many(rules.COLUMN), many(rules.PATH)
NO_READING = (-99999, -9999, -999.9, -999.25, -999, -200, -99.9, -99, 999, 999.9, 9999, 99999)


def key(default: Any, rule: Rule, doc: str) -> Any:
    return field(default=default, metadata={"rule": rule, "doc": doc})


@dataclass(frozen=True, kw_only=True)
class Paths:
    train_data_path: tuple[Path, ...] = key(
        (), TABLES, "The table to train on: a file, a folder of parts, or a glob."
    )
    validate_data_path: tuple[Path, ...] = key(
        (), TABLES, "Labelled rows to score the model on, after `train` and in `validate`."
    )
    predict_data_path: tuple[Path, ...] = key((), TABLES, "The rows that `predict` reads.")
    predict_result_save_path: Path | None = key(
        None, rules.PATH, "Where `predict` writes. Left out: standard output."
    )
    model_save_path: Path = key(Path("model/predict_model"), rules.PATH, "The model's folder.")
    start_from: Path | None = key(
        None, rules.PATH, "The folder of a saved network, from which to go on with new rows."
    )


@dataclass(frozen=True, kw_only=True)
class Files:
    sheet: str | None = key(
        None, rules.TEXT, "A workbook's sheet, by name or from 1. Left out: the one with a table."
    )
    header: int | None = key(
        None, rules.HEADER, "The line with the column names; false for none. Left out: found."
    )
    transpose: bool | None = key(
        None,
        rules.BOOLEAN,
        "true if each quantity is a row. Left out: a file that looks so is refused.",
    )
    separator: str | None = key(None, rules.SEPARATOR, "What separates cells. Left out: found.")
    decimal: str | None = key(
        None, choice(".", ",", point=".", comma=","), "The decimal mark. Left out: found."
    )
    encoding: str | None = key(None, rules.ENCODING, "A text file's encoding. Left out: found.")
    date_order: str | None = key(
        None,
        choice("day_first", "month_first", "year_first"),
        "How to read 01/02/2024. Left out: found.",
    )
    time_zone: str | None = key(
        None, rules.ZONE, "The zone of times that name none. Left out: that of the others."
    )
    detection_limit: str | None = key(
        None,
        choice("half", "limit", "missing"),
        "What <0.5 stands for: 0.25, 0.5 or no value. Left out: such a cell is refused.",
    )
    missing: Names = key((), many(rules.TEXT), "More cell values that mean missing.")
    no_reading: tuple[float, ...] = key(
        NO_READING,
        many(rules.NUMBER),
        "Numbers that mean missing where they stand apart from their column; [] for none.",
    )
    keep_totals: bool = key(False, rules.BOOLEAN, "true takes rows that sum up others as data.")
    cells_in_memory: int = key(
        25_000_000, whole(1000), "Training streams a table that has more cells than this."
    )


@dataclass(frozen=True, kw_only=True)
class Columns:
    target: Names = key((), COLUMNS, "What to predict. Left out: the last column.")
    features: Names = key((), COLUMNS, "The inputs, used as given. Left out: all that are useful.")
    ignore: Names = key((), COLUMNS, "Columns to leave out.")
    categorical: Names = key((), COLUMNS, "Columns to take as categories whatever they hold.")
    group: str | None = key(
        None,
        rules.COLUMN,
        "Rows that share this column's value stay in one fold. Not an input; it may be the target.",
    )
    time: str | None = key(None, rules.COLUMN, "Folds go forward in this column.")
    weight: str | None = key(None, rules.COLUMN, "The column of row weights.")
    task: str = key("regression", choice("regression", "classification"), "Numbers or labels.")
    scaling: str = key(
        "standard",
        choice("standard", "minmax", "none"),
        "How inputs and targets are scaled: to mean 0 and deviation 1, to 0-1, or not at all.",
    )
    log: Names = key((), COLUMNS, "Columns to take in logarithm.")
    increasing: Names = key((), COLUMNS, "Inputs whose rise can never lower the prediction.")
    decreasing: Names = key((), COLUMNS, "Inputs whose rise can never raise the prediction.")
    target_range: Any = key(
        "auto",
        rules.TARGET_RANGE,
        "Limits of predictions and intervals. auto finds them only for `auto`'s own networks.",
    )
    precision: float = key(
        0.5, rules.POSITIVE, "If set, accuracy is shown: the share of errors below this."
    )


@dataclass(frozen=True, kw_only=True)
class Formula:
    formula: str | None = key(
        None,
        rules.FORMULA,
        "Fit this in place of a network. Names that are no columns are parameters.",
    )
    parameters: dict[str, Any] | None = key(
        None, rules.PARAMETERS, "Starts or bounds for some of them. Left out: searched for."
    )
    correction: str = key(
        "None",
        choice("None", "auto", off="None", false="None", true="auto"),
        "auto adds a network for what the formula misses, if that clearly helps.",
    )


@dataclass(frozen=True, kw_only=True)
class Network:
    hidden_floors_num: int | None = key(
        None, whole(0, limits.LAYERS), "The number of hidden layers. Left out: one per width."
    )
    every_hidden_floor_num: tuple[int, ...] | None = key(
        None,
        many(whole(1, limits.WEIGHTS)),
        "Each hidden layer's width. Left out: `auto` chooses, and other optimizers take 50.",
    )
    max_weights: int | None = key(
        None, whole(2, limits.WEIGHTS), "`auto` ends in one plain network of at most this size."
    )
    activation: Names = key(
        ("tanh",),
        many(
            choice(*ACTIVATIONS, swish="silu", logistic="sigmoid", identity="linear", none="linear")
        ),
        "The hidden layers' activation: one for all, or one for each.",
    )
    output_activation: str = key(
        "linear",
        choice(*OUTPUT_RANGES, none="linear"),
        "The output layer's activation. Unless it is linear, the target is not scaled.",
    )
    initializer: str = key(
        "glorot",
        choice(
            *(
                "glorot",
                "normal",
                "uniform",
                "glorot_normal",
                "he_normal",
                "he_uniform",
                "lecun_normal",
            ),
            glorot_uniform="glorot",
        ),
        "Starting weights. normal is N(0, 1) and uniform is U(-1, 1), for biases too.",
    )
    initial_weights: tuple[dict[str, list[Any]], ...] = key(
        (), rules.WEIGHTS, "Exact starting weights, the output layer included."
    )
    train_biases: bool = key(True, rules.BOOLEAN, "false keeps the biases as they start.")
    dropout: tuple[float, ...] = key(
        (0.0,),
        many(rules.SHARE),
        "The share of units dropped at each step: one for all hidden layers, or one for each.",
    )


@dataclass(frozen=True, kw_only=True)
class Objective:
    loss: str = key(
        "squared",
        choice(
            "squared",
            "absolute",
            "huber",
            mse="squared",
            mae="absolute",
            mean_squared_error="squared",
            mean_absolute_error="absolute",
            huber_loss="huber",
        ),
        "The cost of a scaled error e: e^2, abs(e), or e^2/2 turning linear at 1.",
    )
    keep_outliers: bool = key(
        False,
        rules.BOOLEAN,
        "true has `auto` fit even the targets that their neighbours contradict.",
    )
    reduction: str = key(
        "sum",
        choice("sum", "mean", sum_over_batch_size="mean"),
        "mean divides the data term by the number of rows.",
    )
    regularization: str = key(
        "None",
        choice("None", "L1", "L2", "bayesian"),
        "Adds rate*sum(abs(w)) or rate*sum(w^2)/2 over kernels; bayesian sets its own rates.",
    )
    regularization_rate: float = key(1e-4, rules.NOT_NEGATIVE, "The rate for L1 and L2.")


@dataclass(frozen=True, kw_only=True)
class Fitting:
    optimizer: str | None = key(
        None,
        choice("auto", "sgd", "adam", "lm", adamw="adam"),
        "Left out: lm under bayesian, sgd if `learning_rate` is given, else auto.",
    )
    learning_rate: float | None = key(
        None, rules.POSITIVE, "The rate of sgd or adam. Left out: derived from the problem."
    )
    momentum: float = key(0.0, rules.SHARE, "sgd's momentum.")
    schedule: str | None = key(
        None,
        choice("cosine", "constant", cosine_decay="cosine"),
        "cosine warms the rate up and lets it decay. Left out: cosine for adam, constant for sgd.",
    )
    beta_1: float = key(0.9, rules.SHARE, "adam's decay of the gradient's mean.")
    beta_2: float = key(0.95, rules.SHARE, "adam's decay of its square. Keras has 0.999.")
    weight_decay: float = key(0.0, rules.NOT_NEGATIVE, "adam's decoupled decay of kernels.")
    batch_size: int | None = key(
        None, whole(1), "Rows per step. Left out: all under sgd; 128 or more under adam."
    )
    total_step: int | None = key(
        None, whole(0), "The number of steps. Left out: until the loss stops improving."
    )
    epochs: int | None = key(
        None,
        whole(0),
        "The number of passes over the rows. With `total_step`, the less of the two.",
    )
    patience: int | None = key(
        None,
        whole(1),
        "Stop after so many checks, or `epochs`, with no gain on held-out rows; keep the best.",
    )
    target_loss: float | None = key(
        None, rules.NOT_NEGATIVE, "Stop at the first check with a loss at or below this."
    )
    min_update: float | None = key(
        None, rules.POSITIVE, "Stop at the first check whose step moved no weight this far."
    )
    time_limit: float | None = key(None, rules.POSITIVE, "Stop fitting after this many seconds.")
    folds: int | None = key(
        None, whole(2, 1000), "Cross-validation folds. Left out: none for a named network."
    )
    seed: int = key(0, whole(0, 2**32 - 1), "Seeds weights, batches, dropout and folds.")
    device: str = key(
        "auto", choice("auto", "cpu", "gpu"), "auto takes a GPU if there is one and it pays."
    )
    worker_timeout: float = key(
        120.0, rules.POSITIVE, "Under TF_CONFIG, the seconds to wait for another machine."
    )


SECTIONS = (Paths, Files, Columns, Formula, Network, Objective, Fitting)
KEYS: dict[str, Field[Any]] = {f.name: f for section in SECTIONS for f in fields(section)}


@dataclass(frozen=True, kw_only=True)
class Config(Fitting, Objective, Network, Formula, Columns, Files, Paths):
    places: dict[str, str] = field(default_factory=dict)  # where each given key was set
    path: Path | None = None

    def error(self, name: str, problem: str) -> TfannError:
        place = f"{self.places[name]}: " if self.places.get(name) else ""
        return TfannError(f"{place}{name} {problem}")

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """For code that knows a setting's value, but not the file or option that set it."""
        try:
            yield
        except SettingError as error:
            raise self.error(error.key, error.problem) from None

    @property
    def classifies(self) -> bool:
        return self.task == "classification"

    @property
    def shown_precision(self) -> float | None:
        """The default has no units, so an accuracy by it would mean nothing to a reader."""
        return self.precision if "precision" in self.places and not self.classifies else None

    @property
    def solver(self) -> str:
        if self.formula:
            return "formula"
        if self.regularization == "bayesian" and self.optimizer in (None, "auto"):
            return "lm"
        return self.optimizer or ("auto" if self.learning_rate is None else "sgd")

    @property
    def names_layers(self) -> bool:
        layers = (self.every_hidden_floor_num, self.hidden_floors_num)
        return layers != (None, None) or bool(self.initial_weights or self.start_from)

    @property
    def chooses_networks(self) -> bool:
        return self.solver == "auto" and not self.names_layers

    @property
    def is_all_law(self) -> bool:
        """Whether only the columns that the formula names are inputs."""
        return self.formula not in (None, *rules.SURFACES) and self.correction == "None"

    @property
    def scaling_in_effect(self) -> str:
        return "standard" if self.chooses_networks else self.scaling  # auto is built for that

    @property
    def widths(self) -> tuple[int, ...]:
        if self.every_hidden_floor_num is not None:
            return self.every_hidden_floor_num
        if self.initial_weights:
            return tuple(len(layer["kernel"][0]) for layer in self.initial_weights[:-1])
        return (_USUAL_WIDTH,) * (1 if self.hidden_floors_num is None else self.hidden_floors_num)

    @property
    def activations(self) -> Names:
        """One for each layer, the output layer included."""
        repeats = len(self.widths) if len(self.activation) == 1 else 1
        return (*self.activation * repeats, self.output_activation)

    @property
    def dropouts(self) -> tuple[float, ...]:
        """One for each hidden layer."""
        return self.dropout * (len(self.widths) if len(self.dropout) == 1 else 1)
