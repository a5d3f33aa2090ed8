"""One small file of tables per family."""

from ...errors import CrossheadError
from ..family import Family, Settings
from .bart import BART
from .bert import BERT
from .distilbert import DISTILBERT
from .gemma import GEMMA3, GEMMA3_ENCODER
from .gpt2 import GPT2
from .llama import LLAMA, MISTRAL
from .m2m100 import M2M100
from .marian import MARIAN
from .modernbert import MODERNBERT
from .mpnet import MPNET
from .native import NATIVE
from .pegasus import PEGASUS
from .qwen import QWEN2, QWEN3
from .roberta import ROBERTA, XLM_ROBERTA
from .t5 import T5, T5_ENCODER

PUBLISHED = (
    *(BERT, DISTILBERT, ROBERTA, XLM_ROBERTA, MPNET, MODERNBERT),
    *(GPT2, LLAMA, MISTRAL, QWEN2, QWEN3, GEMMA3),
    *(T5, BART, MARIAN, PEGASUS, M2M100),
)
FAMILIES = {family.model_type: family for family in (*PUBLISHED, *NATIVE)}
VARIANTS = (T5_ENCODER, GEMMA3_ENCODER)  # each shares a model_type with one of those


def family_of(settings: Settings) -> Family:
    """The family that a config.json describes."""
    model_type = settings.get("model_type")
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        problem = f"is a {model_type!r} model" if model_type else "names no model_type"
        raise CrossheadError(
            f"config.json {problem}. Choose a checkpoint whose model_type is one of: "
            f"{', '.join(family.model_type for family in PUBLISHED)}."
        )
    own = (one for one in VARIANTS if one.model_type == model_type and one.applies(settings))
    return next(own, FAMILIES[model_type])
