"""For each task: from a request to the library's options, and from its results to the reply."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from ..tasks.answer import Answer
from ..tasks.classify import Classification
from ..tasks.embed import Embedding
from ..tasks.fill import MASK, Filling
from ..tasks.generation_task import Generation
from ..tasks.tag import Tagging
from ..tasks.task import Task
from . import bodies
from .limits import MAX_LABELS, REPEATS, Limits, require

BodyType = TypeVar("BodyType", bound=bodies.Body)


class Exchange(ABC, Generic[BodyType]):
    """One request, checked against the limits."""

    kind: ClassVar[type[Any]]
    hub_name: ClassVar[str]
    wraps_one: ClassVar[bool] = False  # whether the reply to a single input is a list too

    def __init__(self, content: bytes, task: Task[Any], limits: Limits) -> None:
        self.body: BodyType = self.kind.read(content)
        self.task, self.limits = task, limits
        self.many = isinstance(self.body.inputs, list)
        given = self.body.inputs if self.many else [self.body.inputs]
        require(given, "inputs", "the list is empty.")
        require(
            len(given) <= limits.inputs, "inputs", f"the limit is {limits.inputs} a request.", 413
        )
        self.inputs = [one if isinstance(one, str) else tuple(vars(one).values()) for one in given]
        self.options = {name: one for name, one in self._options().items() if one is not None}

    def reply(self, results: list[Any]) -> Any:
        each = [self._reply(*pair) for pair in zip(self.inputs, results, strict=True)]
        return each if self.many or self.wraps_one else each[0]

    def _options(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def _reply(self, given: Any, result: Any) -> Any: ...

    def _check_repeats(self, characters: int, field: str, what: str) -> None:
        most = REPEATS * self.limits.body_bytes
        require(
            characters <= most, field, f"the text times {what} is past {most:,} characters.", 413
        )


class Classifying(Exchange[bodies.ClassifyBody]):
    kind, hub_name = bodies.ClassifyBody, "text-classification"

    def _options(self) -> dict[str, Any]:
        given = self.body.parameters
        labels = given.candidate_labels
        labels = labels.split(",") if isinstance(labels, str) else labels
        if labels is None:
            require(
                not given.hypothesis_template,
                "parameters.hypothesis_template",
                "give candidate_labels too.",
            )
            require(
                given.function_to_apply in self._functions(),
                "parameters.function_to_apply",
                "this model does not support that.",
            )
            return {
                "multi_label": given.multi_label or given.function_to_apply == "sigmoid" or None
            }
        field = "parameters.candidate_labels"
        require(not given.function_to_apply, field, "leave out function_to_apply.")
        require(len(labels) <= MAX_LABELS, field, f"the limit is {MAX_LABELS}.")
        require(
            all(isinstance(one, str) for one in self.inputs),
            field,
            "the inputs must be single texts.",
        )
        claims = sum(len(label) + len(given.hypothesis_template or "") for label in labels)
        size = sum(len(text) * len(labels) + claims for text in self.inputs)
        self._check_repeats(size, field, "the number of labels")
        return {
            "labels": labels,
            "template": given.hypothesis_template,
            "multi_label": given.multi_label,
        }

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
        function = self.body.parameters.function_to_apply
        raw = function == "none" or (not function and self.task.model.problem == "regression")
        scores = {result.label: result.value} if raw and result.value is not None else result.scores
        ranked = [{"label": label, "score": score} for label, score in scores.items()]
        return ranked[: self.body.parameters.top_k]


class Tagged(Exchange[bodies.TagBody]):
    kind, hub_name = bodies.TagBody, "token-classification"

    def _reply(self, given: str, result: Tagging) -> Any:
        ignored = set(self.body.parameters.ignore_labels)
        return [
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


class Answering(Exchange[bodies.AnswerBody]):
    kind, hub_name = bodies.AnswerBody, "question-answering"

    def _options(self) -> dict[str, Any]:
        given = self.body.parameters
        return {
            "top_k": given.top_k,
            "max_answer_tokens": given.max_answer_len,
            "allow_no_answer": given.handle_impossible_answer,
        }

    def _reply(self, given: Any, result: Answer) -> Any:
        spans = [vars(span) for span in result.candidates]
        if result.answer is None:  # the protocol has no null answer
            spans.insert(0, {"answer": "", "start": 0, "end": 0, "score": result.score})
        count = self.body.parameters.top_k
        return spans[0] if count == 1 else spans[:count]


class Filled(Exchange[bodies.FillBody]):
    kind, hub_name = bodies.FillBody, "fill-mask"

    def _options(self) -> dict[str, Any]:
        count, masks = (
            self.body.parameters.top_k,
            [len(MASK.findall(str(one))) for one in self.inputs],
        )
        require(all(masks), "inputs", "write [MASK] where a word should go.")
        size = sum(len(text) * own * count for text, own in zip(self.inputs, masks, strict=True))
        self._check_repeats(size, "inputs", "its masks and top_k")
        return {"top_k": count}

    def _reply(self, given: str, result: Filling) -> Any:
        masks = [
            [
                {
                    "sequence": given[: mask.start()]
                    + one.token.removeprefix("##")
                    + given[mask.end() :],
                    "score": one.score,
                    "token": one.id,
                    "token_str": one.token,
                }
                for one in candidates
            ]
            for mask, candidates in zip(MASK.finditer(given), result.masks, strict=False)
        ]
        return masks[0] if len(masks) == 1 else masks


def search_options(limits: Limits, given: bodies.Searching) -> dict[str, Any]:
    options: dict[str, Any] = {}
    most = {"num_beams": limits.beams} | dict.fromkeys(
        ("max_new_tokens", "min_new_tokens"), limits.new_tokens
    )
    for path, own in (
        ("", given),
        ("generate_parameters.", getattr(given, "generate_parameters", None)),
    ):
        for name in bodies.Searching.model_fields:
            if (value := getattr(own, name, None)) is not None:
                require(
                    value <= most.get(name, value),
                    f"parameters.{path}{name}",
                    f"the limit is {most.get(name)}.",
                )
                options[name.removeprefix("num_")] = value
    return options


class Summarizing(Exchange[bodies.SummarizeBody]):
    kind, hub_name, wraps_one = bodies.SummarizeBody, "summarization", True

    def _options(self) -> dict[str, Any]:
        given = self.body.parameters
        return search_options(self.limits, given) | {"prefix": given.prefix}

    def _reply(self, given: str, result: Generation) -> Any:
        return {"summary_text": result.text}


class Translating(Exchange[bodies.TranslateBody]):
    kind, hub_name, wraps_one = bodies.TranslateBody, "translation", True

    def _options(self) -> dict[str, Any]:
        given = self.body.parameters
        return search_options(self.limits, given) | {
            "source": given.src_lang,
            "target": given.tgt_lang,
            "prefix": given.prefix,
        }

    def _reply(self, given: str, result: Generation) -> Any:
        return {"translation_text": result.text}


class Generating(Exchange[bodies.GenerateBody]):
    kind, hub_name, wraps_one = bodies.GenerateBody, "text-generation", True

    def _options(self) -> dict[str, Any]:
        given = self.body.parameters
        require(not (self.body.stream and self.many), "stream", "give one input.")
        require(not (given.details and self.many), "parameters.details", "give one input.")
        beams = (given.num_beams or 1) > 1
        require(not (given.details and beams), "parameters.details", "leave out num_beams.")
        drawing = {name: getattr(given, name) for name in ("temperature", "top_k", "top_p", "seed")}
        if given.do_sample is False:
            drawing["temperature"] = 0
        elif given.do_sample and given.temperature is None:
            drawing["temperature"] = 1
        return search_options(self.limits, given) | drawing | {"stop": given.stop}

    def _reply(self, given: str, result: Generation) -> Any:
        opening = given if self.body.parameters.return_full_text else ""
        return {"generated_text": opening + result.text}


class Embedded(Exchange[bodies.EmbedBody]):
    kind, hub_name = bodies.EmbedBody, "feature-extraction"

    def _options(self) -> dict[str, Any]:
        return {"normalize": self.body.normalize}

    def _reply(self, given: str, result: Embedding) -> Any:
        whole = self.body.truncate or not result.truncated
        require(
            whole, "inputs", "a text is longer than the model reads, and truncate is false.", 413
        )
        return result.vector


EXCHANGES: dict[str, type[Exchange[Any]]] = {
    "classify": Classifying,
    "tag": Tagged,
    "answer": Answering,
    "fill": Filled,
    "translate": Translating,
    "summarize": Summarizing,
    "generate": Generating,
    "embed": Embedded,
}
