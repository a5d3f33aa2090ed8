"""Tries an installed Crosshead: with each instruction set, it must agree with plain PyTorch.

python .ci/smoke.py [--sets NAME ...]
"""

import argparse
import os
import platform

import torch

import crosshead
from crosshead.runtime import gradients, kernels

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TRANSLATOR = "google-t5/t5-small"
REVIEWS = ["A warm, funny film.", "Two hours that I will never get back.", "It has its moments."]
SENTENCES = ["The house is small.", "Where is the nearest station?"]
# How far a score may lie from float32's.
ALLOWED = {"int8": 0.02, "int4": 0.2}


def require(condition: bool, message: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {message}")


def classify(precision: str) -> list[tuple[str, float]]:
    task = crosshead.load(CLASSIFIER, precision=precision, device="cpu")
    return [(one.label, one.score) for one in task(REVIEWS)]


def translate(precision: str) -> list[str]:
    task = crosshead.load(TRANSLATOR, task="translate", precision=precision, device="cpu")
    return [one.text for one in task(SENTENCES, target="de")]


def check_training(name: str) -> None:
    given = [torch.randn(shape, requires_grad=True) for shape in ((37, 70), (50, 70), (50,))]
    outputs = (
        gradients.Affine.apply(kernels.engine(name, 2), *given),
        torch.nn.functional.linear(*given),
    )
    torch.testing.assert_close(
        *(torch.autograd.grad(one.sin().sum(), given) for one in outputs), atol=1e-3, rtol=0
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=kernels.available())
    names = parser.parse_args().sets
    print(platform.platform(), "Python", platform.python_version(), "PyTorch", torch.__version__)
    require(bool(names), f"no kernels: {kernels.why_missing()}")
    require(kernels.borrow_threads(), "the kernels cannot reach PyTorch's threads")

    os.environ[kernels.SETTING] = "none"
    expected, translations = classify("float32"), translate("float32")
    require(translations[0] == "Das Haus ist klein.", f"float32 gave {translations}")
    for name in names:
        os.environ[kernels.SETTING] = name
        for precision, allowed in ALLOWED.items():
            pairs = list(zip(classify(precision), expected, strict=True))
            gap = max(abs(ours[1] - plain[1]) for ours, plain in pairs)
            print(f"{name}, {precision}: scores within {gap:.4f} of float32's", flush=True)
            same = all(ours[0] == plain[0] for ours, plain in pairs)
            require(same and gap <= allowed, f"{name} in {precision} gave {pairs}")
        require((found := translate("int8")) == translations, f"{name} gave {found}")
        check_training(name)
    print("passed")


if __name__ == "__main__":
    main()
