"""Jobs that a tiny model learns in seconds."""

import csv
import json
import random

ANIMALS = ["cat", "dog", "owl", "fox", "hen", "eel"]
COLOURS = ["red", "blue", "green", "pink", "grey", "tan"]
FILLERS = ["the", "a", "big", "old", "very", "near", "with", "and"]
NUMBERS = {"one": "eins", "two": "zwei", "three": "drei", "four": "vier", "five": "fünf"}
NUMBERS |= {"six": "sechs"}


def sentence(draw, *words):
    mixed = [*words, *draw.choices(FILLERS, k=draw.randint(2, 4))]
    draw.shuffle(mixed)
    return " ".join(mixed)


def table(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def records(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def rows(count, make):
    draw = random.Random(count)
    return [make(draw) for _ in range(count)]


def classes(path, labels=("animal", "colour"), count=200, header=("text", "label")):
    """The first label goes with animals, the second with colours, and any third with numbers."""

    def make(draw):
        at = draw.randrange(len(labels))
        return sentence(draw, draw.choice([ANIMALS, COLOURS, list(NUMBERS)][at])), labels[at]

    return table(path, header, rows(count, make))


def pairs(path, count=120, header=("question", "passage")):
    """A question names an animal, and its passage that animal's colour."""

    def make(draw):
        at = draw.randrange(len(ANIMALS))
        return sentence(draw, ANIMALS[at]), f"it is {COLOURS[at]}"

    return table(path, header, rows(count, make))


def tags(path, count=200):
    def make(draw):
        words = sentence(draw, draw.choice(ANIMALS), draw.choice(COLOURS)).split()
        kinds = ("B-PET" if one in ANIMALS else "B-HUE" if one in COLOURS else "O" for one in words)
        return "".join(f"{word}\t{kind}\n" for word, kind in zip(words, kinds, strict=True))

    path.write_text("\n".join(rows(count, make)))
    return path


def questions(path, count=200):
    def make(draw):
        animal = draw.choice(ANIMALS)
        return "which animal?", sentence(draw, animal, draw.choice(COLOURS)), animal

    return table(path, ("question", "context", "answer"), rows(count, make))


def translations(path, count=300):
    def make(draw):
        words = draw.sample(list(NUMBERS), draw.randint(1, 3))
        return " ".join(words), " ".join(NUMBERS[word] for word in words)

    return table(path, ("source", "target"), rows(count, make))


def summaries(path, count=200):
    def make(draw):
        animal = draw.choice(ANIMALS)
        return sentence(draw, animal), f"about the {animal}"

    return table(path, ("text", "summary"), rows(count, make))


def sayings(path, count=200):
    """Each animal has its own colour."""
    lines = [f"the {animal} is {colour}" for animal, colour in zip(ANIMALS, COLOURS, strict=True)]
    path.write_text("\n".join(rows(count, lambda draw: draw.choice(lines))))
    return path
