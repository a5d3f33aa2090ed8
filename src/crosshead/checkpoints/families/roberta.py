"""RoBERTa and XLM-R: BERT's body, with positions that begin after the padding token's id."""

from dataclasses import replace
from typing import Any

from ...nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier
from ..family import Family, HeadLayout, Settings, if_tied
from .bert import BERT, head_dropout


def switches(settings: Settings) -> dict[str, Any]:
    offset = settings["pad_token_id"] + 1
    return BERT.switches(settings) | {
        "unnumbered_token": settings["pad_token_id"],
        "position_offset": offset,
        "max_positions": settings["max_position_embeddings"] - offset,
    }


def roberta(model_type: str, name: str, vocab_size: int) -> Family:
    return replace(
        BERT,
        model_type=model_type,
        architecture=f"{name}Model",
        prefix="roberta.",
        defaults={**BERT.defaults, "vocab_size": vocab_size, "pad_token_id": 1},
        fields={ours: theirs for ours, theirs in BERT.fields.items() if ours != "max_positions"},
        switches=switches,
        tokenizer_class=f"{name}Tokenizer",
        heads={
            SequenceClassifier: HeadLayout(
                f"{name}ForSequenceClassification",
                {"pooler": "classifier.dense", "output": "classifier.out_proj"},
                lambda settings: {"pooler": "tanh", **head_dropout(settings)},
            ),
            TokenClassifier: HeadLayout(
                f"{name}ForTokenClassification", {"output": "classifier"}, head_dropout
            ),
            SpanExtractor: HeadLayout(f"{name}ForQuestionAnswering", {"output": "qa_outputs"}),
            LanguageModel: HeadLayout(
                f"{name}ForMaskedLM",
                {
                    "transform": "lm_head.dense",
                    "norm": "lm_head.layer_norm",
                    "output": "lm_head.decoder",
                },
                lambda settings: {"transform": "gelu", "bias": True},
            ),
        },
        aliases=lambda settings: [
            if_tied(
                settings, "roberta.embeddings.word_embeddings.weight", "lm_head.decoder.weight"
            ),
            ("lm_head.bias", "lm_head.decoder.bias"),
        ],
    )


ROBERTA = roberta("roberta", "Roberta", vocab_size=50265)
XLM_ROBERTA = roberta("xlm-roberta", "XLMRoberta", vocab_size=30522)
