"""Learns a byte-level BPE vocabulary, in which no character is ever unknown."""

from collections.abc import Iterable

import tokenizers
from tokenizers import decoders, models, pre_tokenizers, processors, trainers

from ...text.json_file import json_bytes
from ...text.pipelines import PipelineTokenizer
from ...text.tokenizer import Tokenizer

SPECIAL = {"pad": "<pad>", "eos": "</s>", "bos": "<s>", "mask": "<mask>"}
PAD, END, BEGIN = 0, 1, 2
FRAMES = {  # round one text, and round a pair
    "encoder": ("<s> $A </s>", "<s> $A </s> $B:1 </s>:1"),
    "decoder": ("$A", "$A $B"),
    "encoder-decoder": ("$A </s>", "$A </s> $B </s>"),
}


def learn_vocabulary(texts: Iterable[str], size: int, body: str, limit: int) -> Tokenizer:
    pipeline = tokenizers.Tokenizer(models.BPE())
    # A first word is then spelled like any other. A decoder must continue text as it stands.
    spaced = body != "decoder"
    pipeline.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=spaced)
    pipeline.decoder = decoders.ByteLevel()
    special = [
        tokenizers.AddedToken(token, special=True, lstrip=role == "mask")
        for role, token in SPECIAL.items()
    ]
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=special,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    pipeline.train_from_iterator(texts, trainer)
    pipeline.post_processor = processors.TemplateProcessing(
        *FRAMES[body], special_tokens=[("<s>", BEGIN), ("</s>", END)]
    )
    settings = {
        **{f"{role}_token": token for role, token in SPECIAL.items()},
        "tokenizer_class": "PreTrainedTokenizerFast",
        "add_prefix_space": spaced,
        "model_max_length": limit,
        "model_input_names": ["input_ids", "attention_mask"]
        + ["token_type_ids"] * (body == "encoder"),
    }
    files = {"tokenizer.json": pipeline.to_str().encode()}
    files["tokenizer_config.json"] = json_bytes(settings)
    return PipelineTokenizer(pipeline, files, settings)
