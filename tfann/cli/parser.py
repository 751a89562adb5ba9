"""The commands and their options."""

import argparse
from typing import NoReturn

import tfann
from tfann.config.writing import key_help, main_key_help
from tfann.errors import TfannError
from tfann.exports.formats import FORMATS

COMPARING = ("inspect", "validate")  # the commands that take several models


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TfannError(f"{message}. `{self.prog} --help` shows the usage.")


class _ShowKeys(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(key_help())
        parser.exit()


def _add_pairs(parser: Parser, name: str, form: str, purpose: str) -> None:
    parser.add_argument(
        f"--{name}", action="extend", nargs="+", default=[], metavar=form, help=purpose
    )


def _add_repeated(parser: Parser, name: str, form: str, purpose: str) -> None:
    parser.add_argument(f"--{name}", action="append", default=[], metavar=form, help=purpose)


def _add_goal(parser: Parser, bounds: str) -> None:
    for name, form, purpose in (
        ("maximize", "FORMULA", "a target, or arithmetic on inputs and targets, to raise"),
        ("minimize", "FORMULA", 'likewise, to lower, such as "0.11*cement + 0.06*slag"'),
        ("require", "COMPARISON", 'such as "water/cement <= 0.5"; names with spaces in backticks'),
        ("want", "TARGET=VALUE", "a value to reach"),
        ("fix", "INPUT=VALUE", "an input to hold"),
        ("bounds", "INPUT=LOW:HIGH", bounds),
    ):
        _add_repeated(parser, name, form, purpose)
    parser.add_argument(
        "--confidence",
        type=float,
        metavar="LEVEL",
        help="require it of this interval's cautious end",
    )
    parser.add_argument("--interval", type=float, metavar="LEVEL", help="to show (0.9)")


def build_parser() -> Parser:
    parser = Parser(prog="tfann", description="Fit a neural network to a table, and put it to use.")
    parser.add_argument("--version", action="version", version=f"tfann {tfann.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str, data: str = "", fits: bool = False) -> Parser:
        own = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=main_key_help() if fits else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if data:
            own.add_argument(
                "data",
                nargs="*",
                metavar="PATH" if name == "inspect" else "DATA",
                help=f"{data}; several tables are read as one",
            )
        own.add_argument("--config", metavar="FILE", help="a YAML config")
        compares = "; repeat it to compare" if name in COMPARING else ""
        own.add_argument(
            "--model",
            action="append",
            default=[],
            metavar="DIR",
            help=f"the model's folder (model/predict_model){compares}",
        )
        if fits or name in ("inspect", "suggest"):
            own.add_argument("--target", action="append", metavar="COL", help="what to predict")
            own.add_argument(
                "--ignore", action="append", metavar="COL", help="a column to leave out"
            )
        if fits or name == "inspect":
            own.add_argument("--time", metavar="COL", help="score on later rows of this column")
            own.add_argument(
                "--group", metavar="COL", help="score on new values of it, such as specimens"
            )
        if name in ("validate", "report"):
            own.add_argument("--time", metavar="COL", help="when rows were measured (any date)")
        if fits:
            own.add_argument("--help-keys", action=_ShowKeys, nargs=0, help="list every config key")
        own.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", help="a config key"
        )
        own.add_argument("--json", action="store_true", help="print one JSON object")
        return own

    train = command("train", "fit a model and save it", "the table (train_data_path)", fits=True)
    train.add_argument("--formula", help='fit this, such as "A * exp(-k * t)", linear or quadratic')
    train.add_argument("--resume", action="store_true", help="go on from the last checkpoint")
    validate = command(
        "validate", "say whether a model holds on labelled rows", "the table (validate_data_path)"
    )
    _add_repeated(
        validate,
        "require",
        "COMPARISON",
        'of the scores, such as "rmse <= 3"; it exits with 1 if one fails',
    )
    predict = command("predict", "write a table with predictions", "the table (predict_data_path)")
    predict.add_argument("--output", metavar="FILE", help=".csv, .xlsx or .parquet; - to print")
    predict.add_argument("--interval", type=float, metavar="LEVEL", help="add one, such as 0.9")
    predict.add_argument("--notes", action="store_true", help="say what is irregular in each row")
    _add_pairs(predict, "at", "INPUT=VALUE", "instead of a table; other inputs are typical")
    _add_pairs(predict, "sweep", "INPUT=LOW:HIGH", "likewise, in steps; or INPUT=A,B; or INPUT")
    _add_pairs(predict, "vary", "INPUT=MEAN+-DEVIATION", "give the spread; or INPUT=LOW:HIGH")
    _add_repeated(
        predict,
        "require",
        "COMPARISON",
        'with --vary, give the share that meets it, such as "y >= 1.2"',
    )
    predict.add_argument("--steps", type=int, default=11, metavar="N", help="of a sweep (11)")
    explain = command("explain", "show what each input adds to a prediction", "the rows")
    explain.add_argument("--row", type=int, metavar="N", help="only this one, counted from 1")
    _add_pairs(explain, "at", "INPUT=VALUE", "with no table, other inputs are typical")
    explain.add_argument("--output", metavar="FILE", help="a waterfall (.svg) or a table (.csv)")
    inspect = command(
        "inspect", "show how a table is read, or what a model is", "tables, or models to compare"
    )
    inspect.add_argument("--weights", action="store_true", help="print a model's weights")
    export = command("export", "write the model in another format, and check it")
    export.add_argument("--format", required=True, type=str.lower, choices=FORMATS)
    export.add_argument("--output", required=True, metavar="PATH")
    export.add_argument("--float32", action="store_true", help="for c: float instead of double")
    report = command("report", "write an HTML page about the model", "labelled rows to plot")
    report.add_argument("--output", default="report.html", metavar="FILE", help="(report.html)")
    report.add_argument("--figures", metavar="DIR", help="also write each figure as SVG and CSV")
    solve = command("solve", "find the inputs that best meet a goal")
    _add_goal(solve, "narrow an input's range, or list its values as A,B,C")
    solve.add_argument("--extrapolate", action="store_true", help="let answers leave the data")
    solve.add_argument("--answers", type=int, default=3, metavar="N", help="at most this many (3)")
    solve.add_argument("--tradeoff", type=int, metavar="N", help="so many points between the aims")
    solve.add_argument("--output", metavar="FILE", help="a table, or the trade-off's figure (.svg)")
    suggest = command(
        "suggest", "propose the first or the next experiments", "any runs so far (train_data_path)"
    )
    _add_goal(suggest, "the range to explore, or the values allowed as A,B,C")
    suggest.add_argument("--runs", type=int, metavar="N", help="how many (4; more with no table)")
    suggest.add_argument(
        "--design", metavar="KIND", help="with no runs yet: factorial or composite"
    )
    suggest.add_argument("--output", metavar="FILE", help="a table to fill in")
    tune = command("tune", "search structures and rates", "the table (train_data_path)", fits=True)
    tune.add_argument("--trials", type=int, metavar="N", help="in all (30, or until time_limit)")
    tune.add_argument("--output", default="tuned.yaml", metavar="FILE", help="(tuned.yaml)")
    tune.add_argument("--storage", metavar="URL", help="a database that processes share")
    commands.add_parser("schema", help="print the JSON Schema of a config, for editors")
    return parser
