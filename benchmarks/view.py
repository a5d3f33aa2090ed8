"""The attention page: its size, how soon it answers, and how faithful its marks on words are.

python -m benchmarks.view DATA_FOLDER
"""

import argparse
import random
import shutil
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

from playwright.sync_api import Browser, sync_playwright

import crosshead
from benchmarks.data import read_documents, read_sst2
from benchmarks.machine import processor_name

PAINTED = "() => new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
# With how many tokens of text to read. A chat adds its template and its reply to those.
MODELS = {"google-bert/bert-base-uncased": 254, "HuggingFaceTB/SmolLM2-360M-Instruct": 256}
REMOVED, DRAWS = 3, 5


def timings(browser: Browser, path: Path) -> dict[str, float]:
    page, start = browser.new_page(offline=True), time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("#heatmap canvas")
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
        "to all thumbnails": finished - start,
    }


def pages(data: Path) -> None:
    text = read_documents(data)[0][0]
    for model, tokens in MODELS.items():
        seen = crosshead.view(model, text, max_tokens=tokens)
        with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
            seen.save(path := Path(folder) / "page.html")
            print(f"{model}: {seen.weights().shape}, {path.stat().st_size / 1e6:.1f} MB")
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            rounds = [timings(browser, path) for _ in range(3)]
        for name in rounds[0]:
            print(f"  {median(one[name] for one in rounds):.2f} s {name}")


def faithfulness(data: Path) -> None:
    """How far the label's probability falls without the highest-marked words, and without any."""
    classify, draw = crosshead.load(task="classify", precision="float32"), random.Random(0)
    marked, drawn = [], []
    for text in read_sst2(data)[0]:
        found = crosshead.view(classify, text, layers=0, heads=0).attributions()
        if len(found) <= REMOVED:
            continue
        chosen = [sorted(found, key=lambda one: -one.effect)[:REMOVED]]
        chosen += [draw.sample(found, REMOVED) for _ in range(DRAWS)]
        texts = [" ".join(one.text for one in found if one not in gone) for gone in [[], *chosen]]
        whole, *rest = classify(texts)
        first, *others = (whole.score - one.scores[whole.label] for one in rest)
        marked.append(first)
        drawn.append(fmean(others))
    print(f"{len(marked)} texts: {fmean(marked):.3f} for the marked, {fmean(drawn):.3f} at random")


def main() -> None:
    measures = {one.__name__: one for one in (pages, faithfulness)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("measures", nargs="*", default=list(measures))
    arguments = parser.parse_args()
    print(processor_name())
    for name in arguments.measures:
        measures[name](arguments.folder)


if __name__ == "__main__":
    main()
