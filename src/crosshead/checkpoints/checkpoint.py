"""A checkpoint: what its files say, and the models that can be built from them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import torch

from ..errors import CrossheadError, OptionError, logger
from ..nn import Config, Encoder, EncoderDecoder, LanguageModel
from ..nn.heads import Head
from ..nn.stacks import Body
from ..text.chat_template import TEMPLATE_FILE
from ..text.json_file import read_json
from ..text.loading import load_tokenizer, tokenizer_files
from ..text.tokenizer import Tokenizer
from .adapter import Adapter, is_adapter
from .families import family_of
from .family import MAX_LAYERS, translate
from .filling import Convert, Filler, Source
from .heads import HEAD_KINDS, read_labels
from .hub import Unreachable, locate, locate_base, may_lack
from .manifest import HEAD_FILE, MANIFEST, OWN_HEAD, RUN_FOLDER, read_manifest
from .sentence_modules import SENTENCE_FILES, SentenceModules, read_sentence_modules
from .stored_forms import as_ours
from .weights import Stored, open_file, open_weights, version_of

HeadType = TypeVar("HeadType", bound=Head)

# Far above any real model; they keep a broken config from taking all memory before it fails.
LIMITS = {
    "depth": MAX_LAYERS,
    "decoder_layers": MAX_LAYERS,
    "width": 65_536,
    "feed_forward_width": 65_536,
    "decoder_feed_forward_width": 65_536,
    "max_positions": 131_072,
    "relative_reach": 131_072,
}


class Checkpoint:
    def __init__(self, model: str | os.PathLike[str]) -> None:
        self.folder = locate(model)
        self.name = os.fspath(model)
        # What gives these very files, from any directory and at any later time.
        self.pinned_name = f"{self.name.partition('@')[0]}@{self.folder.name}"
        if os.path.isdir(os.path.expanduser(model)):
            self.pinned_name = os.path.abspath(self.folder)
        with self.named_errors():
            self.adapter = Adapter(self.folder) if is_adapter(os.listdir(self.folder)) else None
            self.base_folder = locate_base(self.adapter.base) if self.adapter else self.folder
            written = self._read_config()
            self.family = family_of(written)
            self.settings = self.family.complete(written)
            self.manifest = read_manifest(self.folder, written.get("architectures"))
            self.generation = self._read_optional("generation_config.json")
            origin = {"config.json": written, "generation_config.json": self.generation}
            self.config = Config(**self.family.read_config(written), origin=origin)
            for field, limit in LIMITS.items():
                has_table = field != "max_positions" or self.config.positions != "rotary"
                if has_table and (getattr(self.config, field) or 0) > limit:
                    raise ValueError(
                        f"{field.replace('depth', 'layers')} is above the limit of {limit:,}"
                    )
            self.head = self._declared_head()
            task_parameters = self.settings.get("task_specific_params") or {}
            self.task_parameters = {
                job: dict(settings or {}) for job, settings in task_parameters.items()
            }

    @property
    def is_trained_here(self) -> bool:
        """Whether `train` wrote it, from a user's own texts."""
        return "task" in self.manifest

    @property
    def version(self) -> str:
        """Differs once any of its files has been written to or replaced."""
        return "".join(map(version_of, dict.fromkeys([self.folder, self.base_folder])))

    @cached_property
    def has_chat_template(self) -> bool:
        """Whether it is a decoder that knows how to lay a conversation out."""
        if self.head is not LanguageModel or self.family.build in (Encoder, EncoderDecoder):
            return False
        with self.named_errors():
            stated = read_json(self._tokenizer_folder / "tokenizer_config.json", optional=True)
        return (
            bool(stated.get("chat_template")) or (self._tokenizer_folder / TEMPLATE_FILE).exists()
        )

    @property
    def _tokenizer_folder(self) -> Path:
        return self.folder if tokenizer_files(os.listdir(self.folder)) else self.base_folder

    @property
    def sentence_folder(self) -> Path:
        """Where any modules of sentence-transformers are. An adapter may go by its base's."""
        own = self.manifest or (self.folder / "modules.json").exists()
        return self.folder if own else self.base_folder

    def tokenizer(self) -> Tokenizer:
        with self.named_errors():
            named = self.settings.get("tokenizer_class") or self.family.tokenizer_class
            tokenizer = load_tokenizer(self._tokenizer_folder, named, self.config.vocab_size)
        writes = self.head is LanguageModel and self.family.build is not Encoder
        self._warn_of_gaps("tokenizer_config.json", *["generation_config.json"] * writes)
        return tokenizer

    def _warn_of_gaps(self, *files: str) -> None:
        if missing := [file for file in files if may_lack(self.folder, file)]:
            logger.warning(
                "%s: the hub cannot be reached, and the cache lacks %s. If the model has such "
                "settings, its results will differ. Load it once with a network.",
                *(self.name, " and ".join(missing)),
            )

    def sentence_modules(self) -> SentenceModules:
        if may_lack(self.sentence_folder, SENTENCE_FILES[0]):
            raise Unreachable(
                f"{self.name}: the hub cannot be reached, and the cache lacks {SENTENCE_FILES[0]}, "
                "which says how its vectors are made. Load it once with a network. If the model "
                f"has no such file, give its folder instead: {self.folder}"
            )
        self._warn_of_gaps(
            *SENTENCE_FILES[1:] if (self.folder / SENTENCE_FILES[0]).exists() else ()
        )
        with self.named_errors():
            modules = read_sentence_modules(self.sentence_folder)
        # A classifier's modules end in its head, and its vectors are those of its body.
        return SentenceModules() if self.manifest.get("head_in_modules") else modules

    def body(self, convert: Convert | None = None) -> Body:
        """The body alone, whatever head the checkpoint has."""
        with self.named_errors():
            with torch.device("meta"):
                body = self.family.build(self.config)
            self._filler().fill(body, self._body_names, convert)
        return body.eval()

    def model(self, head: type[HeadType], convert: Convert | None = None) -> HeadType:
        self.require(head)
        with self.named_errors():
            with torch.device("meta"):
                model = head(self.family.build(self.config), **self._head_options(head))
            self._filler().fill(model, lambda ours: self._model_names(ours, model), convert)
        return model.eval()

    def require(self, head: type[Head]) -> None:
        if self.head is head:
            return
        # With no class named, the tensors decide. A bare body is still a whole language model if
        # its family's head has no weights of its own.
        weightless = self.family.body_is_language_model or self.config.scale_output
        architectures = self.settings.get("architectures")
        bare = architectures == [self.family.architecture] and weightless and not self.manifest
        if head in self.family.heads and (not architectures or (bare and head is LanguageModel)):
            needed = self.family.heads[head].names
            if head is LanguageModel and "transform" not in needed:
                return
            with self.named_errors():
                stored = self._stored()
            if f"{needed.get('transform') or needed['output']}.weight" in stored:
                return
        raise CrossheadError(
            f"{self.name} has no {HEAD_KINDS[head]} head: {self.describe_head()}. Choose a "
            "checkpoint trained for this job, or give it such a head with crosshead train."
        )

    def describe_head(self) -> str:
        if self.manifest.get("head") == OWN_HEAD:
            return f"its head is a module of your own, with its weights in {HEAD_FILE}"
        if self.head:
            return f"its head is for {HEAD_KINDS[self.head]}"
        return f"it was saved as {', '.join(self.settings.get('architectures') or ['a bare body'])}"

    def _read_config(self) -> dict[str, Any]:
        if (self.folder / "config.json").exists():
            return read_json(self.folder / "config.json")
        if self.adapter:
            base = read_json(self.base_folder / "config.json")
            ours = read_json(self.folder / MANIFEST, optional=True).get("config")
            return ours or self.adapter.config(base, family_of(base))
        if (self.folder / RUN_FOLDER).exists():
            raise OptionError("its training has not finished. Repeat it with {resume:True}.")
        raise CrossheadError("there is no config.json. Give the folder of a saved model.")

    def _read_optional(self, name: str) -> dict[str, Any]:
        folder = self.folder if (self.folder / name).exists() else self.base_folder
        return read_json(folder / name, optional=True)

    def _stored(self) -> dict[str, Stored]:
        stored = open_weights(self.base_folder)
        if self.adapter is None:
            return stored
        aliases, expected = (
            self.family.aliases(self.settings),
            self.manifest.get("base_fingerprint"),
        )
        return self.adapter.merged(stored, self.family, aliases, expected)

    def _declared_head(self) -> type[Head] | None:
        if self.manifest.get("head_file"):
            kinds = {kind: head for head, kind in HEAD_KINDS.items()}
            return kinds.get(self.manifest["head"])
        declared = set(self.settings.get("architectures") or ())
        for head, layout in self.family.heads.items():
            if declared & {layout.architecture, *layout.other_architectures}:
                return head
        return None

    def _head_options(self, head: type[Head]) -> dict[str, Any]:
        if self.manifest.get("head") == HEAD_KINDS[head]:
            options = dict(self.manifest["options"])
        else:
            options = self.family.heads[head].options(self.settings)
        return options | read_labels(head, self.settings)

    def _filler(self) -> Filler:
        version = self.version  # first, in case a file is replaced meanwhile
        stored = as_ours(self._stored(), self.family)
        if self.manifest.get("head_file"):
            stored |= {f"head:{name}": one for name, one in open_file(self.folder / HEAD_FILE)}
        aliases = self.family.aliases(self.settings)
        return Filler(self.family, self.config, stored, aliases, self.name, version)

    def _body_names(self, ours: str) -> Source:
        return self.family.body_names(ours, self.config)

    def _model_names(self, ours: str, model: Head) -> Source:
        if ours.startswith("body."):
            return self._body_names(ours.removeprefix("body."))
        if not self.manifest.get("head_file"):
            return translate(ours, self.family.heads[type(model)].names)
        if ours == "output.weight" and self.manifest["options"].get("tied"):
            stack = "decoder." if isinstance(model.body, EncoderDecoder) else ""
            return self._body_names(f"{stack}embeddings.tokens.weight")
        return (f"head:{ours}",)

    @contextmanager
    def named_errors(self) -> Iterator[None]:
        """Say which model is at fault. JSON of the wrong type or range fails in these ways."""
        try:
            yield
        except CrossheadError as error:
            raise error.at(self.name) from error
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise CrossheadError(
                f"{self.name}: its settings are not valid ({type(error).__name__}: {error}). "
                "Mend config.json, or download the model again."
            ) from error
