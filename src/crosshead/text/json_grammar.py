"""Holds generated text to a JSON Schema, token by token, with llguidance."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy
import torch
from llguidance import LLMatcher, LLTokenizer
from torch import Tensor

from ..errors import OptionError
from .json_schema import grammar_of
from .tokenizer import Tokenizer


@lru_cache(maxsize=4)
def token_trie(tokenizer: Tokenizer, size: int, end_tokens: tuple[int, ...]) -> LLTokenizer:
    try:
        if (written := tokenizer.to_json()) is None or not end_tokens:
            raise ValueError("it has no tokenizer.json, or no end token")
        written = without_special_spellings(written)
        return LLTokenizer(written, max(size, len(tokenizer.vocabulary())), list(end_tokens))
    except ValueError as error:
        raise OptionError("This model cannot follow a {schema} ({}).", error) from error


def without_special_spellings(written: str) -> str:
    """Rename a tokenizer's special tokens, or a schema's text that spelt one would become it."""
    parts = json.loads(written)
    vocabulary = parts["model"].get("vocab")
    for token in parts["added_tokens"]:
        if token["special"]:
            old, token["content"] = token["content"], f"\ufdd0{token['id']}\ufdd0"
            if isinstance(vocabulary, dict) and old in vocabulary:
                vocabulary[token["content"]] = vocabulary.pop(old)
                if parts["model"].get("unk_token") == old:
                    parts["model"]["unk_token"] = token["content"]
            elif isinstance(vocabulary, list) and token["id"] < len(vocabulary):
                vocabulary[token["id"]][0] = token["content"]
    return json.dumps(parts)


class JsonGrammar:
    """A schema, compiled for a vocabulary of `size` tokens. A string is a grammar in Lark."""

    def __init__(
        self,
        schema: Mapping[str, Any] | str,
        tokenizer: Tokenizer,
        size: int,
        end_tokens: Sequence[int],
    ) -> None:
        grammar = schema if isinstance(schema, str) else grammar_of(schema)
        trie = token_trie(tokenizer, size, tuple(end_tokens))
        self._start, self._size = LLMatcher(trie, grammar, log_level=0), size
        if self._start.is_error():
            problem = self._start.get_error().splitlines()[0][:300]
            raise OptionError("{schema} is too complex: {}.", problem)

    def constraint(self) -> "JsonConstraint":
        """The state of one output."""
        return JsonConstraint(self._start.deep_copy(), self._size)


class JsonConstraint:
    """Given an output's tokens at each step, tells which tokens may not come next."""

    def __init__(self, matcher: LLMatcher, size: int) -> None:
        self._matcher, self._size, self._seen = matcher, size, 0

    def _follow(self, tokens: Sequence[int]) -> None:
        self._matcher.consume_tokens(list(tokens[self._seen :]))
        self._seen = len(tokens)

    def admits(self, tokens: Sequence[int]) -> bool:
        """Whether an output may begin with these tokens."""
        self._follow(tokens)
        return not self._matcher.is_error()

    def forced(self, tokens: Sequence[int]) -> list[int]:
        """The tokens of what the schema dictates next, such as a property's name."""
        self._follow(tokens)
        return [one for one in self._matcher.compute_ff_tokens() if one < self._size]

    def __call__(self, tokens: Sequence[int]) -> Tensor:
        self._follow(tokens)
        allowed = numpy.frombuffer(self._matcher.compute_logit_bias(), numpy.uint8)[: self._size]
        # After an error llguidance allows the end token, which would pass for a whole output.
        return torch.from_numpy((allowed == 0) | self._matcher.is_error())
