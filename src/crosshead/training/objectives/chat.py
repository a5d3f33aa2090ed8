"""Conversations: a chat model learns the assistant's replies, through its own template."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from ...checkpoints.checkpoint import Checkpoint
from ...evaluation.chat_examples import messages_of
from ...evaluation.examples import Example
from ...nn import LanguageModel, Packed
from ...nn.heads import Head
from ...text.chat_template import ChatTemplate, template_of
from ...text.tokenizer import Tokenizer, Tokens
from .objective import Objective, Unit, unit
from .shared_prefix import after_prefix, allow_prefixes, common_length

DEFAULT_LENGTH = 2048  # tokens; a longer conversation's later replies are left out


class Chatting(Objective):
    name = "chat"
    head = LanguageModel
    default_model = "HuggingFaceTB/SmolLM2-360M-Instruct"  # the largest that trains well on a CPU
    own_settings = ("label_column",)
    scratch_body = "decoder"

    def attach(self, checkpoint: Checkpoint, tokenizer: Tokenizer, device: torch.device) -> None:
        super().attach(checkpoint, tokenizer, device)
        source = template_of(tokenizer) if checkpoint.has_chat_template else None
        if source is None:
            raise self.unsuitable("has no chat template", f"one such as {self.default_model}")
        self._template = ChatTemplate(source, tokenizer)
        self.limit = min(self.limit, self.settings["max_tokens"] or DEFAULT_LENGTH)

    def units(self, example: Example) -> Iterator[Unit]:
        """One for the conversation, unless the template rewrites earlier turns as it goes on."""
        messages = [*messages_of(example), {"role": "assistant", "content": example.expected}]
        self._template.check_roles(messages[:-1])
        ids: list[int] = []
        scored: list[int] = []
        for count, message in enumerate(messages[1:], start=2):
            if message["role"] != "assistant":
                continue
            self.tokenize(message["content"])  # for its checks
            prompt, reply = self._template.exchange(messages[:count])
            if len(prompt) + len(reply) > self.limit + 1:
                self.too_long += 1
                break
            if prompt[: len(ids)] != ids:
                yield scored_unit(ids, scored)
                scored = []
            ids = prompt + reply
            scored += range(len(prompt), len(ids))
        if scored:
            yield scored_unit(ids, scored)

    def outputs(self, model: Any, units: Sequence[Unit]) -> Tensor:
        shared = common_length(units)
        ids = self.joined([units[0].ids[:shared], *(one.ids[shared:] for one in units)])
        layout = after_prefix(units, shared) if shared else Packed([len(one.ids) for one in units])
        starts = layout.starts[-len(units) :].tolist()
        rows = [one.wanted - shared + start for one, start in zip(units, starts, strict=True)]
        return model.project(model.hidden_states(ids, layout)[self.joined(rows)])

    def ready(self, model: Head) -> None:
        allow_prefixes(model)

    def added_tokens(self, first: Unit, one: Unit) -> int:
        return one.size - common_length([first, one])


def scored_unit(ids: list[int], scored: list[int]) -> Unit:
    """Each scored token is predicted at the one before it."""
    return unit(Tokens(ids[:-1], []), (ids[at] for at in scored), (at - 1 for at in scored))
