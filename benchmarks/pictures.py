"""Draws the pictures of the README and the guide, from the attention view itself.

python -m benchmarks.pictures docs/pictures
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Page, sync_playwright

import crosshead

SENTENCE = "The old man sells fresh fruit at the market."
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


class Picture(NamedTuple):
    view: crosshead.View
    part: str
    clicks: tuple[str, ...] = ()
    head: tuple[int, int | str] | None = None  # with its layer
    shown: str = "body"  # the element to draw
    width: int = 1200


def draw(page: Page, picture: Picture, path: Path) -> None:
    page.set_viewport_size({"width": picture.width, "height": 1300})
    with tempfile.TemporaryDirectory() as folder:
        picture.view.save(file := Path(folder) / "page.html")
        page.goto(file.as_uri())
    page.click(f'#sections [data-part="{picture.part}"]')
    for menu, value in zip(("#layer", "#head"), picture.head or (), strict=False):
        page.select_option(menu, str(value))
    for selector in picture.clicks:
        page.click(selector)
    page.mouse.move(0, 0)
    page.add_style_tag(content="#figure ~ * { display: none }")  # all that follows the heat map
    page.locator(picture.shown).screenshot(path=path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    t5 = crosshead.view("google-t5/t5-small", SENTENCE, target="de")
    label = crosshead.view(SENTIMENT, "The plot is thin, but the acting is wonderful.")
    bert = crosshead.view("google-bert/bert-base-uncased", SENTENCE)
    gpt2 = crosshead.view("openai-community/gpt2", "The cat sat on the", max_new_tokens=4)
    chat = crosshead.view(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of France?", system="Be brief."
    )
    pictures = {
        "view": Picture(t5, "decoder.cross", ("#heatmap .rows div:nth-child(4)",), width=1280),
        "classifier": Picture(label, "head", shown="main", width=1000),
        "why": Picture(label, "why", shown="main", width=1000),
        "encoder": Picture(bert, "encoder.self", head=(2, 0), shown="#figure", width=900),
        "mask": Picture(gpt2, "decoder.self", ("#stage-1",), (0, 0), "#figure", 900),
        "step": Picture(t5, "head", ("#next",) * 3, shown="main"),
        "chat": Picture(chat, "decoder.self", ("#sink", "#words", "#zoom-out"), (23, "mean")),
    }
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, picture in pictures.items():
            draw(page, picture, folder / f"{name}.png")
    t5.figure("cross").savefig(folder / "layers.png", dpi=100, bbox_inches="tight")


if __name__ == "__main__":
    main()
