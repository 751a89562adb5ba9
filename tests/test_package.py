"""The package's structure, its installation, and the commands in its docs."""

import ast
import re
import shlex
import shutil
import site
import sys
from pathlib import Path

import pytest
from helpers import ROOT, process, program, smooth

from tfann.cli.main import run

# A module imports only from its own line and those above it.
LAYERS = [
    "errors limits activations wording files cluster",
    "config",
    "tables",
    "schema",
    "network scores support intervals",
    "fitted archive folder prediction",
    "keras_io",
    "training",
    "exports",
    "analysis saving",
    "api",
    "cli sklearn __init__ __main__",
]


def test_imports_point_one_way():
    rank = {name: number for number, line in enumerate(LAYERS) for name in line.split()}
    for path in (ROOT / "tfann").rglob("*.py"):
        own = path.relative_to(ROOT / "tfann").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tfann"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert rank[name] <= rank[own], f"{path} imports {name}"


def test_only_training_imports_tensorflow(saved):
    smooth().to_csv("t.csv", index=False)
    Path("bad.csv").write_text("a,y\n1,2\n2,3\nx,4\n3,5\n")
    script = f"""
import sys
from tfann.cli.main import run
assert run(["train", "--set", "nonsense=1"]) == 2 and "numpy" not in sys.modules
assert run(["train", "bad.csv"]) == 2
for command in ("validate t.csv", "predict t.csv --interval 0.9", "inspect", "inspect t.csv",
                "report t.csv", "solve --want y=1", "export --format python --output m.py"):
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
    tfann = [sys.executable, "-S", "installed/bin/tfann"]
    common = ["--config", demo / "demo.yaml", "--model", "m", "--json"]
    process(*tfann, "train", *common, "--set", "total_step=2000", env=environment)
    assert process(*tfann, "validate", *common, env=environment).json["targets"]["y"]["r2"] > 0.95
    process(*tfann, "report", *common, env=environment)
    assert Path("installed/tfann/py.typed").exists()


def code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [
    p
    for p in PAGES
    if any(kind == "python" or "\ntfann " in f"\n{code}" for kind, code in code_blocks(p))
]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_documented_commands_and_snippets_run(page, demo):
    shutil.copytree(ROOT / "configs", "configs", ignore=shutil.ignore_patterns("model"))
    shutil.copytree(demo, "configs", dirs_exist_ok=True)
    names = {}
    for kind, code in code_blocks(page):
        if kind == "python":
            exec(code, names)
        elif kind == "yaml":
            Path(re.match(r"# (\S+)", code)[1]).write_text(code, "utf-8")
        elif kind == "c":
            Path("main.c").write_text(code)
            process(program("gcc"), "main.c", "-o", "main", "-lm")
            assert float(process("./main").out) == pytest.approx(9, abs=0.3)
        elif kind == "matlab":
            assert "9." in process(program("octave"), "--eval", code).out.replace("8.9", "9.")
        for line in code.replace("\\\n", "").splitlines() if kind == "sh" else ():
            if line.startswith("tfann "):
                assert run(shlex.split(line, comments=True)[1:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([\w./-]+\.\w+)[)#]", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
