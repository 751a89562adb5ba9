import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, process, program

from tfann.cli.main import run


def code_blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [
    p
    for p in PAGES
    if any(kind == "python" or "\ntfann " in f"\n{code}" for kind, code in code_blocks(p))
    and p.name != "notebooks.md"  # which runs in a kernel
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
            printed = process(program("octave"), "--eval", code).out
            assert float(printed) == pytest.approx(9, abs=0.3)
        for line in code.replace("\\\n", "").splitlines() if kind == "sh" else ():
            if (line := line.removeprefix("python -m ")).startswith("tfann "):
                assert run(shlex.split(line, comments=True)[1:]) == 0, line


def test_the_documented_watcher_sends_both_curves_to_tensorboard(demo):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    shutil.copytree(demo, "configs")
    [code] = (code for _, code in code_blocks(ROOT / "docs" / "python.md") if "summary" in code)
    exec(f"import tfann\n{code}", {})
    events = EventAccumulator("logs", {"tensors": 0}).Reload()
    assert [len(events.Tensors(f"fit/{name}")) for name in ("loss", "held_out_loss")] == [41, 41]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([\w./-]+\.\w+)[)#]", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
