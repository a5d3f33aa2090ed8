"""The Hugging Face inference protocol: its parameters that are not a task's, and its replies."""

from re import Match
from typing import Any, Literal

from pydantic import Field

from ..declarations.answer import Answer
from ..declarations.classify import Classification
from ..declarations.declaration import Declaration
from ..declarations.embed import Embedding
from ..declarations.fill import Candidate, Filling
from ..declarations.generation import Generation
from ..declarations.tag import Tagging
from ..tasks.directions import Directions
from ..tasks.fill import MASK
from ..tasks.task import Task
from . import bodies
from .exchange import Exchange
from .limits import require

Activation = Literal["softmax", "sigmoid", "none"]


def compatible(value: Any) -> Any:
    """A field that the protocol has, and whose accepted values all mean the same here."""
    return Field(value, description="Accepted for compatibility. It changes nothing.")


class TextClassification(Exchange):
    class Parameters(bodies.Strict):
        top_k: int | None = Field(None, ge=1, description="Return only this many labels.")
        function_to_apply: Activation | None = Field(None, description="Turns logits into scores.")

    def _complete(self) -> None:
        function, labels = self.parameters.function_to_apply, self.options.get("labels")
        if labels is None:
            require(hasattr(self.task.model, "labels"), "parameters.candidate_labels", "give some.")
            supported = function in self._functions()
            require(supported, "parameters.function_to_apply", "this model does not support that.")
            several = self.options.get("multi_label") or function == "sigmoid"
            self.options["multi_label"] = several or None
            return
        field, template = "parameters.candidate_labels", self.options.get("template", "")
        require(not function, field, "leave out function_to_apply.")
        texts = [one for one in self.inputs if isinstance(one, str)]
        require(texts == self.inputs, field, "the inputs must be single texts.")
        claims = sum(len(label) + len(template) for label in labels)
        size = sum(len(text) * len(labels) + claims for text in texts)
        self._check_repeats(size, field, "the number of labels")

    @classmethod
    def example(cls, task: Task[Any]) -> dict[str, Any]:
        own = (
            {}
            if hasattr(task.model, "labels")
            else {"parameters": {"candidate_labels": "people,sport"}}
        )
        return super().example(task) | own

    def _functions(self) -> tuple[str | None, ...]:
        model: Any = self.task.model
        if len(model.labels) == 1:
            return None, "sigmoid", "none"
        own = {"one_label": "softmax", "multi_label": "sigmoid", "regression": "none"}
        return None, own[model.problem], *(["sigmoid"] if model.problem == "one_label" else [])

    def reply(self, results: list[Any]) -> Any:
        reply = super().reply(results)
        return reply if self.many or "labels" in self.options else [reply]

    def _reply(self, given: Any, result: Classification) -> Any:
        function = self.parameters.function_to_apply
        is_number = getattr(self.task.model, "problem", None) == "regression"
        raw = function == "none" or (not function and is_number)
        scores = result.scores
        if raw and result.value is not None:
            scores = dict.fromkeys(scores, result.value)
        least = self.options.get("min_score")
        sure = (one for one in scores if least is None or result.scores[one] >= least)
        ranked = [{"label": label, "score": scores[label]} for label in sure]
        if ranked and result.novelty is not None:  # the protocol has no other place for them
            ranked[0] |= {"novelty": result.novelty, "needs_review": result.needs_review}
        return ranked[: self.parameters.top_k]


class TokenClassification(Exchange):
    class Parameters(bodies.Strict):
        aggregation_strategy: Literal["first", "simple"] = compatible("first")
        ignore_labels: bodies.Many[str] = Field([], description="Entity labels to leave out.")

    def _complete(self) -> None:
        both = self.options.get("redact") and self.parameters.ignore_labels
        require(not both, "parameters.ignore_labels", "redact masks every label. Leave one out.")

    def _reply(self, given: str, result: Tagging) -> Any:
        ignored = set(self.parameters.ignore_labels)
        entities = [
            {
                "entity_group": one.label,
                "word": one.text,
                "start": one.start,
                "end": one.end,
                "score": one.score,
            }
            for one in result.entities
            if one.label not in ignored
        ]
        if result.redacted is None:
            return entities
        return {"redacted": result.redacted, "entities": entities}


class QuestionAnswering(Exchange):
    class Parameters(bodies.Strict):
        align_to_words: Literal[True] = compatible(True)

    def _reply(self, given: Any, result: Answer) -> Any:
        spans = [vars(span) for span in result.candidates]
        if result.answer is None:  # the protocol has no null answer
            spans.insert(0, {"answer": "", "start": 0, "end": 0, "score": result.score})
        count = self.parameters.top_k
        return spans[0] if count == 1 else spans[:count]


class FillMask(Exchange):
    example_input = "Paris is the [MASK] of France."

    def _complete(self) -> None:
        count, masks = self.parameters.top_k, [len(MASK.findall(str(one))) for one in self.inputs]
        require(all(masks), "inputs", "write [MASK] where a word should go.")
        size = sum(len(text) * own * count for text, own in zip(self.inputs, masks, strict=True))
        self._check_repeats(size, "inputs", "its masks and top_k")

    def _reply(self, given: str, result: Filling) -> Any:
        def filled(mask: Match[str], one: Candidate) -> dict[str, Any]:
            text = given[: mask.start()] + one.token.removeprefix("##") + given[mask.end() :]
            return {"sequence": text, "score": one.score, "token": one.id, "token_str": one.token}

        found = zip(MASK.finditer(given), result.masks, strict=False)
        masks = [[filled(mask, one) for one in candidates] for mask, candidates in found]
        return masks[0] if len(masks) == 1 else masks


class Summarization(Exchange):
    nests_search = wraps_one = True
    reply_key = "summary_text"

    class Parameters(bodies.Strict):
        truncation: Literal["do_not_truncate"] = compatible("do_not_truncate")

    def _reply(self, given: str, result: Generation) -> Any:
        return {self.reply_key: result.text}


class Translation(Summarization):
    reply_key = "translation_text"

    @classmethod
    def example(cls, task: Task[Any]) -> dict[str, Any]:
        known = Directions(task.checkpoint, task.tokenizer)
        targets = (
            [target.code for _, target in known.declared] or known.targets or [*known.languages]
        )
        return super().example(task) | ({"parameters": {"tgt_lang": targets[0]}} if targets else {})


class TextGeneration(Exchange):
    wraps_one = True

    class Body(bodies.Body):
        stream: bool = Field(False, description="Send each token as a server-sent event.")

    class Parameters(bodies.Strict):
        do_sample: bool | None = Field(None, description="Sample tokens. False is greedy search.")
        return_full_text: bool = Field(False, description="Begin the reply with the prompt.")
        details: bool = Field(False, description="Also return each token and its log-probability.")
        best_of: Literal[1] = compatible(1)
        decoder_input_details: Literal[False] = compatible(False)
        watermark: Literal[False] = compatible(False)

    def _complete(self) -> None:
        given, beams = self.parameters, self.options.get("beams", 1)
        self.needs_tokens = self.body.stream or given.details
        require(not (self.body.stream and self.many), "stream", "give one input.")
        require(not (given.details and self.many), "parameters.details", "give one input.")
        require(not (given.details and beams > 1), "parameters.details", "leave out num_beams.")
        if given.do_sample is not None:
            self.options["temperature"] = self.options.get("temperature", 1) * given.do_sample

    def _reply(self, given: str, result: Generation) -> Any:
        opening = given if self.parameters.return_full_text else ""
        return {"generated_text": opening + result.text}


class FeatureExtraction(Exchange):
    beside_inputs = ("normalize",)

    class Body(bodies.Body):
        truncate: bool = Field(True, description="Cut a text that is too long. False refuses it.")
        truncation_direction: Literal["right", "Right"] = compatible("right")
        encoding_format: Literal["float"] = compatible("float")

    def _reply(self, given: str, result: Embedding) -> Any:
        problem = "a text is longer than the model reads, and truncate is false."
        require(self.body.truncate or not result.truncated, "inputs", problem, 413)
        return result.vector


EXCHANGES: dict[str | None, type[Exchange]] = {
    "text-classification": TextClassification,
    "token-classification": TokenClassification,
    "question-answering": QuestionAnswering,
    "fill-mask": FillMask,
    "translation": Translation,
    "summarization": Summarization,
    "text-generation": TextGeneration,
    "feature-extraction": FeatureExtraction,
}


def exchange_for(task: Declaration) -> type[Exchange]:
    """The exchange for the task's name on the hub, or else the plain one."""
    return EXCHANGES.get(task.hub_name, Exchange)
