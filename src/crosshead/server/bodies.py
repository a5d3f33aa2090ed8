"""The requests that the Hugging Face client sends, less what Crosshead does not do."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from .limits import MAX_CANDIDATES, MAX_LABELS, RefusalError

Count = Annotated[int, Field(ge=1)]
Short = Annotated[str, Field(min_length=1, max_length=1000)]
Item = TypeVar("Item")
# Or a megabyte of wrong items would make an error for each, in gigabytes.
Many = Annotated[list[Item], Field(fail_fast=True)]
Texts = str | Many[str]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls_or_further_unknowns(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = {name: value for name, value in given.items() if value is not None}
        unknown = [name for name in fields if name not in cls.model_fields]
        return {unknown[0]: fields[unknown[0]]} if unknown else fields  # one error is enough


class HubOptions(Strict):
    """The hub's own service has these. They mean nothing here, and do no harm."""

    use_cache: bool = True
    wait_for_model: bool = True


class Body(Strict):
    inputs: Any
    options: HubOptions = HubOptions()

    @classmethod
    def read(cls, content: bytes) -> Self:
        try:
            return cls.model_validate_json(content)
        except ValidationError as error:
            raise RefusalError(422, explain(error)) from None


def explain(error: ValidationError) -> str:
    # Of the forms that a field may take, the one that got furthest is the one that was meant.
    faults = error.errors(include_input=False)
    fault = max(faults, key=lambda one: (len(one["loc"]), one["type"] == "extra_forbidden"))
    field = ""
    for part in fault["loc"]:
        if isinstance(part, int):
            field += f"[{part}]"
        elif fault["type"] == "extra_forbidden" and part == fault["loc"][-1]:
            return f"{field}.{part[:100]}: this is not supported. /docs lists what is.".lstrip(".")
        elif part.isidentifier() and part.islower() and part not in ("str", "list"):
            field += f".{part}"
    return f"{field.lstrip('.') or 'The body'}: {fault['msg']}."


class Pair(Strict):
    text: str
    text_pair: str


class ClassifyParameters(Strict):
    top_k: Count | None = None
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None
    candidate_labels: (
        Annotated[Many[Short], Field(min_length=1, max_length=MAX_LABELS)] | Short | None
    ) = None
    hypothesis_template: Short | None = None
    multi_label: bool | None = None


class ClassifyBody(Body):
    inputs: str | Pair | Many[str | Pair]
    parameters: ClassifyParameters = ClassifyParameters()


class TagParameters(Strict):
    aggregation_strategy: Literal["first", "simple"] = "first"
    ignore_labels: Many[str] = []


class TagBody(Body):
    inputs: Texts
    parameters: TagParameters = TagParameters()


class Question(Strict):
    question: str
    context: str


class AnswerParameters(Strict):
    top_k: Annotated[int, Field(ge=1, le=MAX_CANDIDATES)] = 1
    max_answer_len: Annotated[int, Field(ge=1, le=128)] | None = None
    handle_impossible_answer: bool | None = None
    align_to_words: Literal[True] = True


class AnswerBody(Body):
    inputs: Question | Many[Question]
    parameters: AnswerParameters = AnswerParameters()


class FillParameters(Strict):
    top_k: Annotated[int, Field(ge=1, le=MAX_CANDIDATES)] = 5


class FillBody(Body):
    inputs: Texts
    parameters: FillParameters = FillParameters()


class Searching(Strict):
    num_beams: Count | None = None
    max_new_tokens: Count | None = None
    min_new_tokens: Annotated[int, Field(ge=0)] | None = None
    length_penalty: Annotated[float, Field(ge=-10, le=10)] | None = None
    early_stopping: bool | None = None
    no_repeat_ngram_size: Annotated[int, Field(ge=0, le=1000)] | None = None
    repetition_penalty: Annotated[float, Field(ge=0.01, le=100)] | None = None


class SummarizeParameters(Searching):
    generate_parameters: Searching = Searching()
    prefix: Annotated[str, Field(max_length=1000)] | None = None
    truncation: Literal["do_not_truncate"] = "do_not_truncate"


class SummarizeBody(Body):
    inputs: Texts
    parameters: SummarizeParameters = SummarizeParameters()


class TranslateParameters(SummarizeParameters):
    src_lang: Short | None = None
    tgt_lang: Short | None = None


class TranslateBody(Body):
    inputs: Texts
    parameters: TranslateParameters = TranslateParameters()


class GenerateParameters(Searching):
    do_sample: bool | None = None
    temperature: Annotated[float, Field(ge=0, le=100)] | None = None
    top_k: Annotated[int, Field(ge=0, le=10**9)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**64)] | None = None
    stop: Annotated[
        Many[Annotated[str, Field(min_length=1, max_length=100)]], Field(max_length=16)
    ] = []
    return_full_text: bool = False
    details: bool = False
    best_of: Literal[1] = 1
    decoder_input_details: Literal[False] = False
    watermark: Literal[False] = False


class GenerateBody(Body):
    inputs: Texts
    parameters: GenerateParameters = GenerateParameters()
    stream: bool = False


class EmbedBody(Body):
    inputs: Texts
    parameters: Strict = Strict()
    normalize: bool | None = None
    truncate: bool = True
    truncation_direction: Literal["right", "Right"] = "right"
    encoding_format: Literal["float"] = "float"
