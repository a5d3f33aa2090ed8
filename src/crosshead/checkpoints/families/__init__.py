"""One small file of tables per family."""

from ...errors import CrossheadError
from ..family import Family, Settings
from .bart import BART
from .bert import BERT
from .distilbert import DISTILBERT
from .gpt2 import GPT2
from .marian import MARIAN
from .native import NATIVE
from .pegasus import PEGASUS
from .roberta import ROBERTA, XLM_ROBERTA
from .t5 import T5

PUBLISHED = (BERT, DISTILBERT, ROBERTA, XLM_ROBERTA, GPT2, T5, BART, MARIAN, PEGASUS)
FAMILIES = {family.model_type: family for family in (*PUBLISHED, *NATIVE)}


def family_of(settings: Settings) -> Family:
    model_type = settings.get("model_type")
    if not isinstance(model_type, str) or model_type not in FAMILIES:
        problem = f"is a {model_type!r} model" if model_type else "names no model_type"
        raise CrossheadError(
            f"config.json {problem}. Choose a checkpoint whose model_type is one of: "
            f"{', '.join(family.model_type for family in PUBLISHED)}."
        )
    return FAMILIES[model_type]
