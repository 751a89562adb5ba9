"""The package's structure, its installation, and the commands in its docs."""

import ast
import shutil
import site
import sys
from pathlib import Path

from helpers import ROOT, process, program, smooth

import tfann

# A module imports only from its own line and those above it.
LAYERS = [
    "errors limits text notes files progress model.activations",
    "config",
    "tables",
    "schema",
    "model",
    "store backend",
    "training",
    "auto",
    "laws",
    "evaluation",
    "training.job training.preparation training.tuning",
    "explain design",
    "exports",
    "api",
    "cli sklearn __init__ __main__",
]
RANKS = {name: number for number, line in enumerate(LAYERS) for name in line.split()}


def imported(source):
    """The dotted names within tfann that the source imports, in any form."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name.removeprefix("tfann.") for name in names if name.startswith("tfann."))


def rank(name):
    return RANKS.get(".".join(name.split(".")[:2]), RANKS[name.partition(".")[0]])


def test_every_form_of_import_is_seen():
    source = "import tfann.api\nfrom tfann import cli\ndef f():\n    from tfann.store import x"
    assert list(imported(source)) == ["api", "cli", "store.x"]


def test_imports_point_one_way():
    for path in (ROOT / "tfann").rglob("*.py"):
        own = ".".join(path.relative_to(ROOT / "tfann").with_suffix("").parts)
        for name in imported(path.read_text("utf-8")):
            assert rank(name) <= rank(own), f"{own} imports {name}"
            if own.startswith(("training.solvers", "training.loop", "auto", "evaluation")):
                assert not name.startswith("config"), f"{own} sees {name}"


def test_each_public_call_has_a_docstring():
    from tfann.sklearn import Classifier, Regressor

    calls = [getattr(tfann, name) for name in tfann.__all__] + [Regressor, Classifier]
    for owner in (tfann.Model, Regressor, Classifier):
        calls += [call for name, call in vars(owner).items() if not name.startswith(("_", "set_"))]
    assert len(calls) > 20 and all(call.__doc__ for call in calls)


def test_only_training_by_keras_imports_tensorflow(saved):
    smooth().to_csv("t.csv", index=False)
    Path("bad.csv").write_text("a,y\n1,2\n2,3\nx,4\n3,5\n")
    script = f"""
import sys
from tfann.cli.main import run
assert run(["train", "--set", "nonsense=1"]) == 2 and "numpy" not in sys.modules
assert run(["train", "bad.csv"]) == 2
assert run("train t.csv --set regularization=bayesian --set every_hidden_floor_num=3".split()) == 0
for command in ("validate t.csv", "predict t.csv --interval 0.9", "inspect", "inspect t.csv",
                "report t.csv", "solve --want y=1", "export --format python --output m.py",
                "explain --at a=1", "predict --sweep a", "suggest t.csv --runs 1",
                "export --format html --output m.html"):
    assert run([*command.split(), "--model", {str(saved)!r}]) == 0
assert not {{"tensorflow", "keras"}} & set(sys.modules)
"""
    assert "predict_high" in process(sys.executable, "-c", script).out


def test_installed_from_a_git_url_it_runs_the_job(demo):
    git, source = program("git"), Path("source").absolute()
    shutil.copytree(ROOT / "tfann", source / "tfann", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    for command in (
        "init",
        "add .",
        "-c user.name=test -c user.email=test@example.com commit -m all",
    ):
        process(git, *command.split(), cwd=source)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation"]
    process(*pip, "--target", "installed", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    # -S keeps the checkout's own editable install out of sight.
    environment = {
        "PYTHONPATH": ":".join([str(Path("installed").absolute()), *site.getsitepackages()]),
        "HOME": ".",
    }
    installed = [sys.executable, "-S", "installed/bin/tfann"]
    common = ["--config", demo / "demo.yaml", "--model", "m", "--json"]
    process(*installed, "train", *common, "--set", "total_step=2000", env=environment)
    assert (
        process(*installed, "validate", *common, env=environment).json["targets"]["y"]["r2"] > 0.95
    )
    process(*installed, "report", *common, env=environment)
    process(
        *installed, "export", *common, "--format", "html", "--output", "m.html", env=environment
    )
    assert Path("installed/tfann/py.typed").exists()
