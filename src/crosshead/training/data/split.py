"""Splits off validation examples, keeping duplicates together so that none leak."""

import random
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from ...declarations.training import Settings
from ...errors import OptionError, logger
from .corpus import Split, text_of, texts_of

VALID_FRACTION, MOST_VALID = 0.1, 1000
FEWEST_GROUPS = 10  # with fewer different texts, the model can spare none of them


def hold_out(whole: Split, classes: Sequence[set[str]], task: str, settings: Settings) -> list[int]:
    """Choose validation rows at random. Copies of a text, and one context's rows, stay together."""
    count = len(whole.examples)
    wanted = min(VALID_FRACTION * count, MOST_VALID)
    wanted = settings["valid_fraction"] * count if settings["valid_fraction"] else wanted
    by_text: dict[object, list[int]] = {}
    for index, example in enumerate(whole.examples):
        key = texts_of(example)[-1] if task in ("answer", "embed") else text_of(example)
        by_text.setdefault(key, []).append(index)
    groups = list(by_text.values()) if len(by_text) >= FEWEST_GROUPS else []
    held = drawn(groups, classes, wanted, settings["seed"])
    held = held or drawn([[index] for index in range(count)], classes, wanted, settings["seed"])
    if not held:
        raise OptionError(
            "{} has too few rows of each kind to hold any out for validation. Add more, or give "
            "{valid}.",
            whole.table.name,
        )
    return held


def drawn(
    groups: list[list[int]], classes: Sequence[set[str]], wanted: float, seed: int
) -> list[int]:
    """Draw whole groups at random, but never a class's last examples."""
    random.Random(seed).shuffle(groups)
    left, held = counted(classes), []
    for group in groups:
        own = counted(classes[index] for index in group)
        if len(group) <= max(2 * wanted, 1) and all(own[name] < left[name] for name in own):
            held += group
            left.subtract(own)
        if len(held) >= wanted:
            break
    return held


def folds_of(
    keys: Sequence[Hashable], classes: Sequence[Hashable], count: int, seed: int
) -> list[int]:
    """Each row's fold for cross-validation. Rows with one key share it, and classes are spread."""
    firsts = list(dict(zip(keys, classes, strict=True)).items())
    if len(firsts) < min(count, len(keys)):  # the model can spare none of so few different texts
        return folds_of(range(len(keys)), classes, count, seed)
    random.Random(seed).shuffle(firsts)
    order = {name: place for place, name in enumerate(dict.fromkeys(classes))}
    firsts.sort(key=lambda pair: order[pair[1]])
    fold = {key: place % count for place, (key, _) in enumerate(firsts)}
    return [fold[key] for key in keys]


def counted(classes: Iterable[set[str]]) -> Counter[str]:
    return Counter(name for own in classes for name in own)


def divided(whole: Split, held: Sequence[int]) -> tuple[Split, Split]:
    rest = sorted(set(range(len(whole.examples))) - set(held))
    train, valid = ([whole.examples[index] for index in side] for side in (rest, held))
    return replace(whole, examples=train), replace(whole, examples=valid, skipped=0)


def warn_of_overlap(train: Split, valid: Split) -> None:
    known = set(map(text_of, train.examples))
    seen = sum(text_of(example) in known for example in valid.examples)
    if 5 * seen > len(valid.examples):
        logger.warning(
            "%d of the %d validation texts are training texts too, so its scores will flatter.",
            *(seen, len(valid.examples)),
        )
