"""How long the exported page takes to answer a slider, for the default model of concrete.

A move counts from its event until the prediction, every curve and the bars are laid out.
The bars are refined after that.
page.py [PICTURE.png] also saves the picture for the README.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright
from suite import DATA

import tfann

MOVES = """async () => {
  const pause = (time) => new Promise((done) => setTimeout(done, time)), times = [];
  for (const slider of document.querySelectorAll("input[type=range]")) {
    for (const share of [0.1, 0.9, 0.3, 0.7, 0.5]) {
      await pause(50);
      const start = performance.now();
      slider.value = Number(slider.min) + share * (slider.max - slider.min);
      slider.dispatchEvent(new Event("input"));
      while (document.querySelector(".stale")) await pause(0);
      document.body.getBoundingClientRect();
      times.push(performance.now() - start);
    }
  }
  return times;
}"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "page.html")
        tfann.train(DATA / "tables" / "concrete.csv").export("html", path)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1140, "height": 690})
            page.goto(path.as_uri())
            page.wait_for_selector("[aria-busy=false]")
            times = page.evaluate(MOVES)
            print(
                f"{len(times)} moves: median {np.median(times):.0f} ms, at most {max(times):.0f}; "
                f"the page has {path.stat().st_size / 1e6:.2f} MB"
            )
            if sys.argv[1:]:
                page.get_by_text("Typical values").click()
                page.locator("#input-0").fill("380")
                page.locator("#input-7").fill("90")
                page.locator("#input-7").blur()
                page.wait_for_selector("[aria-busy=false]")
                page.screenshot(path=sys.argv[1])
