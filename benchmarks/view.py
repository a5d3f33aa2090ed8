"""The attention page of 12 layers, 12 heads and 256 tokens: its size, and how soon it answers.

python -m benchmarks.view DATA_FOLDER
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, sync_playwright

import crosshead
from benchmarks.data import read_documents
from benchmarks.machine import processor_name

PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def timings(browser: Browser, path: Path) -> dict[str, float]:
    page, start = browser.new_page(), time.perf_counter()
    page.goto(path.as_uri())
    page.evaluate(PAINTED)
    opened = time.perf_counter()
    page.select_option("#head", "3")
    page.evaluate(PAINTED)
    changed = time.perf_counter()
    page.wait_for_selector('#overview[aria-busy="false"]')
    finished = time.perf_counter()
    page.close()
    return {
        "to the first head": opened - start,
        "to another head, meanwhile": changed - opened,
        "to all 144 thumbnails": finished - start,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    text = read_documents(parser.parse_args().folder)[0][0]
    seen = crosshead.view("google-bert/bert-base-uncased", text, max_tokens=254)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        seen.save(path := Path(folder) / "page.html")
        print(f"{processor_name()}: {seen.weights().shape}, {path.stat().st_size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        rounds = [timings(browser, path) for _ in range(3)]
    for name in rounds[0]:
        print(f"{median(one[name] for one in rounds):.2f} s {name}")


if __name__ == "__main__":
    main()
