import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
from helpers import QUICK, options, process, program, smooth


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_the_report_in_chromium(cli):
    name = "<script>温度 $x$</script>"
    frame = (
        smooth()
        .rename(columns={"a": name})
        .assign(kind=["<img src=x>", "_b"] * 120, noise=smooth(seed=3).a)
    )
    frame.to_csv("t.csv", index=False)
    cli("train", "t.csv", "--target", "y", *options(**QUICK, folds=3))
    cli("report", "--output", "r.html", "--figures", "figures")
    assert not re.search(r'(src|href)="(?!#)|url\((?!#)', Path("r.html").read_text("utf-8"))
    flags = "--headless --disable-gpu --disable-quic --no-first-run"
    flags += " --disable-background-networking --disable-component-update --disable-sync"
    if Path("r.html").stat().st_uid == 0:
        flags += " --no-sandbox"
    browser = [
        program("chromium", "google-chrome"),
        *flags.split(),
        f"--user-data-dir={Path('profile').absolute()}",
    ]
    page = Elements(process(*browser, "--dump-dom", Path("r.html").absolute().as_uri()).out)
    assert not {"script", "img"} & set(page.tags) and page.tags.count("svg") >= 9
    assert name in page.text and page.text.index("predicts y very well") < page.text.index("RMSE")
    assert all(
        words in page.text for words in ("training rows", "Worst rows", "SHA-256", "3 folds")
    )
    for figure in Path("figures").glob("*.svg"):
        assert (
            ElementTree.parse(figure).getroot().tag.endswith("svg")
            and figure.with_suffix(".csv").exists()
        )
    assert set(pd.read_csv("figures/target1-importance.csv").input[-2:]) == {"kind", "noise"}
