"""Replies as an assistant, through the checkpoint's own chat template."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Unpack

from torch import nn

from ..declarations.chat import CHAT, ChatOptions, Reply
from ..declarations.generation import Generation
from ..decoding import Output, Request
from ..decoding.options import Ids
from ..errors import OptionError
from ..runtime.decoding import Decoding
from ..runtime.decoding_step import ConversationStep
from ..text.chat_template import CLOSE, Tools
from ..text.messages import Messages, checked_messages
from .generate import Call, ContextError, Generator, Stream, without_beginnings
from .generation_task import generation
from .instructions import chat_template
from .notes import Notes
from .plans import Plan

REPLY_TOKENS = 1024  # where neither the caller nor the checkpoint sets a limit


class Chat(Generator):
    """The `chat` task. An input is a user's text, or a list of messages.

    A message is a dictionary with a "role" (system, user or assistant) and its "content".
    """

    declaration = CHAT
    _tools: Tools = None

    def stream(self, prompt: str | Messages, **options: Unpack[ChatOptions]) -> Stream:
        """Yield the answer as it is written. Any reasoning is in the result."""
        return self._stream(prompt, options, Decoding(self.model, self.runtime))

    def conversation(self, **options: Unpack[ChatOptions]) -> "Conversation":
        """Begin a conversation that keeps its turns, with these options for all of them."""
        return Conversation(self, options)

    def _is_one(self, inputs: object) -> bool:
        first = inputs[0] if isinstance(inputs, list) and inputs else inputs
        return isinstance(inputs, str | tuple) or isinstance(first, Mapping)

    def _load(self) -> nn.Module:
        self._template = chat_template(self)
        self._end_tokens = self._template.end_tokens()
        return super()._load()

    def _planner(self, **options: Unpack[ChatOptions]) -> Callable[[str | Messages], Plan[Reply]]:
        if options.get("think") and "schema" in options:
            raise OptionError("{schema} holds from the reply's first token. Leave out {think}.")
        plan: Any = partial(self._plan, self._call(options, self._end_tokens))
        return plan

    def _request(self, call: Call, text: Any, notes: Notes) -> Request:
        messages = checked_messages(text)
        if (system := call.options.get("system")) is not None:
            if messages[0]["role"] == "system":
                raise OptionError("The messages have a system message already. Leave out {system}.")
            messages = checked_messages([{"role": "system", "content": system}, *messages])
        self._template.check_roles(messages)
        self.tokenize(messages[-1]["content"], notes)
        think = False if call.grammar else call.options.get("think")
        prompt = self._template.prompt(messages, think, tools=self._tools)
        if not 0 < len(prompt) < self.max_tokens:
            raise ContextError(
                f"The conversation has {len(prompt):,} tokens, and the model holds "
                f"{self.max_tokens:,} with its reply. Shorten it, or begin another."
            )
        return call.settings.request((), tuple(self._known(prompt)), REPLY_TOKENS)

    def _result(self, request: Request, output: Output, notes: Notes) -> Reply:
        reasoning, answer = self._parts(request, output.tokens)
        return Reply(**vars(generation(answer, [output], notes)), reasoning=reasoning)

    @property
    def thinks(self) -> bool:
        """Whether the model can reason before it answers."""
        return self._template.thinks

    def settled_reasoning(self, request: Request, tokens: Ids) -> str:
        """The part of these tokens' reasoning that no later token can change."""
        reasoning = self._parts(request, tokens)[0] if self.thinks else None
        return without_beginnings((reasoning or "").rstrip("\ufffd"), [CLOSE]).rstrip()

    def _parts(
        self, request: Request, tokens: Ids, shown: Mapping[int, str] | None = None
    ) -> tuple[str | None, str]:
        ended = bool(tokens) and tokens[-1] in request.options.end_tokens
        return self._template.split(request.prompt, tokens[: len(tokens) - ended], shown)

    def _text(self, request: Request, tokens: Ids) -> str:
        return self._parts(request, tokens)[1]

    def _reaches(self, request: Request, stops: Sequence[str], tokens: Ids) -> bool:
        """A stop text counts only in the answer, and not in the reasoning."""
        nearby = super()._reaches(request, stops, tokens)
        return nearby and any(stop in self._text(request, tokens) for stop in stops)


class Conversation:
    """Turns with a chat model, which keeps its cache and so reads each turn only once.

    `messages` is the conversation so far, and may be edited. One thread uses it at a time.
    """

    def __init__(self, chat: Chat, options: Mapping[str, Any]) -> None:
        if chat._call(chat.resolve(options)).settings.options.beams > 1:
            raise OptionError("A conversation keeps one sequence's cache. Give {beams:1}.")
        self._chat, self._options = chat, options
        self._step = ConversationStep(chat.model, chat.device, chat.runtime.quantised)
        self.messages: list[dict[str, str]] = []

    def __call__(self, text: str) -> Reply:
        """The reply to the user's next turn."""
        stream = self.stream(text)
        for _ in stream:
            pass
        assert isinstance(stream.result, Reply)
        return stream.result

    def stream(self, text: str) -> Stream:
        """Yield the reply as it is written. Once it is whole, both turns join `messages`."""
        messages = [*self.messages, {"role": "user", "content": text}]
        stream = self._chat._stream(
            messages, self._options, Decoding(self._chat.model, self._chat.runtime, self._step)
        )

        def pieces() -> Iterator[str | Generation]:
            yield from stream
            assert stream.result
            self.messages = [*messages, {"role": "assistant", "content": stream.result.text}]
            yield stream.result

        return Stream(pieces())
