"""Cached search on tiny random models writes the tokens that transformers writes."""

import pytest
import torch

from crosshead.checkpoints.checkpoint import Checkpoint
from crosshead.nn import LanguageModel
from crosshead.runtime.decoding import generate
from crosshead.runtime.settings import Runtime
from crosshead.tasks.generation_settings import GenerationSettings

from .. import tiny
from ..cases import pairings

# Many end tokens, so that a random model stops at all sorts of lengths.
DEFAULTS = {"max_length": 14, "eos_token_id": [2, *range(20, 30)]}
SETTINGS = [
    {},
    {"min_length": 12, "no_repeat_ngram_size": 2, "repetition_penalty": 1.3},
    {"num_beams": 4},
    {"num_beams": 3, "early_stopping": True, "length_penalty": 2.0, "min_new_tokens": 3},
    {"num_beams": 3, "early_stopping": "never", "length_penalty": 0.5, "repetition_penalty": 1.2},
    {"num_beams": 2, "no_repeat_ngram_size": 1, "encoder_no_repeat_ngram_size": 1},
    {"num_beams": 4, "renormalize_logits": True, "bad_words_ids": [[n] for n in range(40, 90)]},
    {
        "num_beams": 2,
        "suppress_tokens": list(range(3, 60)),
        "begin_suppress_tokens": list(range(100)),
    },
]


@pytest.mark.parametrize(
    ("kind", "settings"),
    [*pairings(["t5", "bart", "marian"], SETTINGS), *pairings(["gpt2"], SETTINGS)],
)
@torch.no_grad()
def test_the_same_tokens_and_scores(tmp_path, kind, settings):
    settings = DEFAULTS | settings | ({"forced_bos_token_id": 110} if kind == "bart" else {})
    if kind == "gpt2":
        settings.pop("encoder_no_repeat_ngram_size", None)
    theirs = tiny.write(tmp_path, kind)
    tiny.edit(tmp_path / "generation_config.json", **settings)
    checkpoint = Checkpoint(tmp_path)
    ours = GenerationSettings(checkpoint, {}, {})
    inputs = [tuple(torch.randint(30, 99, (length,)).tolist()) for length in (1, 7, 3, 9, 2)]
    requests = [
        ours.request((), ids, 99) if kind == "gpt2" else ours.request(ids, ours.start(), 99)
        for ids in inputs
    ]
    outputs = dict(generate(checkpoint.model(LanguageModel), Runtime("float32"), requests))

    for index, ids in enumerate(inputs):
        expected = theirs.generate(
            torch.tensor([ids]),
            return_dict_in_generate=True,
            output_scores=True,
            use_cache=False,
            **settings,
        )
        assert [*requests[index].prompt, *outputs[index].tokens] == expected.sequences[0].tolist()
        if "num_beams" in settings:
            assert outputs[index].score == pytest.approx(float(expected.sequences_scores), abs=1e-4)
