"""The Hugging Face inference protocol: its parameters that are not a task's, and its replies."""

from collections.abc import Iterable, Mapping
from re import Match
from typing import Any, Literal

import numpy
from pydantic import Field

from ..declarations.answer import Answer
from ..declarations.classify import Classification
from ..declarations.declaration import Declaration
from ..declarations.embed import Embedding
from ..declarations.fill import Candidate, Filling
from ..declarations.tag import Tagging
from ..tasks.embed import unit_length
from ..tasks.fill import MASK
from ..tasks.task import Task
from . import bodies, shapes
from .bodies import compatible
from .cutting import truncating_embedder
from .exchange import Exchange
from .generation import ChatTurn, Summarization, TextGeneration, Translation
from .jobs import Planning
from .limits import require

Activation = Literal["softmax", "sigmoid", "none"]


def functions_of(task: Any) -> tuple[str | None, ...]:
    """The values of function_to_apply that suit a classifier."""
    if len(task.model.labels) == 1:
        return None, "sigmoid", "none"
    own = {"one_label": ("softmax", "sigmoid"), "multi_label": ("sigmoid",)}
    return None, *own.get(task.model.problem, ("none",))


class TextClassification(Exchange):
    summary = "Score each label, for each text."

    class Parameters(bodies.Strict):
        top_k: int | None = Field(None, ge=1, description="Return only this many labels.")
        function_to_apply: Activation | None = Field(None, description="Turns logits into scores.")

    def _complete(self) -> None:
        function, labels = self.parameters.function_to_apply, self.options.get("labels")
        if labels is None:
            require(hasattr(self.task.model, "labels"), "parameters.candidate_labels", "give some.")
            supported = function in functions_of(self.task)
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
        self.limits.check_repeats(size, field, "the number of labels")

    @classmethod
    def example(cls, task: Task[Any]) -> dict[str, Any]:
        own = (
            {}
            if hasattr(task.model, "labels")
            else {"parameters": {"candidate_labels": "people,sport"}}
        )
        return super().example(task) | own

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        return list[list[shapes.Label]] | list[shapes.Label]

    @classmethod
    def _narrowing(cls, task: Any) -> tuple[str, Iterable[tuple[str, Any]]]:
        if not hasattr(task.model, "labels"):
            return "Chat", [("function_to_apply", None)]
        functions = functions_of(task)
        kind = "".join(map(str.title, filter(None, functions)))
        changes: dict[str, Any] = {"function_to_apply": Literal[functions]}
        if task.takes_labels:
            return f"ZeroShot{kind}", changes.items()
        return kind, (changes | {"candidate_labels": None, "hypothesis_template": None}).items()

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

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        one = list[shapes.Entity] | shapes.Redaction
        return one | list[one]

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

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        return shapes.Span | list[shapes.Span] | list[list[shapes.Span]]

    def _reply(self, given: Any, result: Answer) -> Any:
        spans = [vars(span) for span in result.candidates]
        if result.answer is None:  # the protocol has no null answer
            spans.insert(0, {"answer": "", "start": 0, "end": 0, "score": result.score})
        count = self.parameters.top_k
        return spans[0] if count == 1 else spans[:count]


class FillMask(Exchange):
    example_input = "Paris is the [MASK] of France."

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        one = list[shapes.Filled] | list[list[shapes.Filled]]
        return one | list[one]

    def _complete(self) -> None:
        count, masks = self.parameters.top_k, [len(MASK.findall(str(one))) for one in self.inputs]
        require(all(masks), "inputs", "write [MASK] where a word should go.")
        size = sum(len(text) * own * count for text, own in zip(self.inputs, masks, strict=True))
        self.limits.check_repeats(size, "inputs", "its masks and top_k")

    def _reply(self, given: str, result: Filling) -> Any:
        def filled(mask: Match[str], one: Candidate) -> dict[str, Any]:
            text = given[: mask.start()] + one.token.removeprefix("##") + given[mask.end() :]
            return {"sequence": text, "score": one.score, "token": one.id, "token_str": one.token}

        found = zip(MASK.finditer(given), result.masks, strict=False)
        masks = [[filled(mask, one) for one in candidates] for mask, candidates in found]
        return masks[0] if len(masks) == 1 else masks


class FeatureExtraction(Exchange):
    beside_inputs, other_inputs = ("normalize", "prompt_name", "dimensions"), bodies.Similarity

    class Body(bodies.Body):
        truncate: bool = Field(True, description="Cut a text that is too long. False refuses it.")
        truncation_direction: bodies.Side = Field("right", description="Which end is cut off.")
        encoding_format: Literal["float"] = compatible("float")

    @classmethod
    def reply_type(cls, task: Task[Any]) -> Any:
        return list[float] | list[list[float]]

    def planner(self, options: Mapping[str, Any]) -> Planning:
        return truncating_embedder(
            self.task, options, self.body.truncate, self.body.truncation_direction
        )

    def reply(self, results: list[Any]) -> Any:
        if not isinstance(self.body.inputs, bodies.Similarity):
            return super().reply(results)
        source, *others = (unit_length(numpy.array(one.vector)) for one in results)
        return [float((source * other).sum()) for other in others]

    def _inputs(self) -> Any:
        if isinstance(given := self.body.inputs, bodies.Similarity):
            return [given.source_sentence, *given.sentences]
        return given

    def _reply(self, given: str, result: Embedding) -> Any:
        return result.vector


EXCHANGES: dict[str, type[Exchange]] = {
    "text-classification": TextClassification,
    "token-classification": TokenClassification,
    "question-answering": QuestionAnswering,
    "fill-mask": FillMask,
    "translation": Translation,
    "summarization": Summarization,
    "text-generation": TextGeneration,
    "feature-extraction": FeatureExtraction,
    "chat": ChatTurn,
}


def exchange_for(task: Declaration) -> type[Exchange]:
    """The exchange for the task's name on the hub, or else the plain one."""
    return EXCHANGES.get(task.hub_name or task.name, Exchange)
