"""Tiny random checkpoints, written by transformers, in which no weight keeps its initial value."""

import io
import json
import re

import sentencepiece
import tokenizers
import torch
import transformers

from crosshead.nn import LanguageModel, SequenceClassifier, SpanExtractor, TokenClassifier

from .cases import large
from .published import SENTENCES
from .training import toys

VOCABULARY = 120
END = {"t5": 1, "flan": 1, "bart": 2, "bart-scaled": 2, "marian": 0, "marian-separate": 0}
END |= {"pegasus": 1, "m2m100": 2}

BERT = {
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "intermediate_size": 40,
    "max_position_embeddings": 66,
}
GPT2 = {"n_embd": 24, "n_layer": 3, "n_head": 3, "n_positions": 64, "pad_token_id": 0}
GPT2 |= {"bos_token_id": 2, "eos_token_id": 2}
T5 = {"d_model": 24, "d_kv": 5, "d_ff": 40, "num_layers": 2, "num_decoder_layers": 3}
T5 |= {"num_heads": 3, "decoder_start_token_id": 0}
T5 |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 10}
BART = {"d_model": 24, "encoder_layers": 2, "decoder_layers": 3, "max_position_embeddings": 64}
BART |= {"encoder_attention_heads": 3, "decoder_attention_heads": 2}
BART |= {"encoder_ffn_dim": 40, "decoder_ffn_dim": 28}
MARIAN = BART | {"activation_function": "swish", "scale_embedding": True}
MARIAN |= {"pad_token_id": 99, "decoder_start_token_id": 99}
LLAMA = {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 2, "pad_token_id": 0}
LLAMA |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 512}
LLAMA |= {"bos_token_id": 2, "eos_token_id": 2}
LLAMA3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA3 |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
BIASES = {"attention_bias": True, "mlp_bias": True}
LOCAL = {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}
GEMMA = LLAMA | {"head_dim": 8, "num_key_value_heads": 1, "query_pre_attn_scalar": 5}
GEMMA |= {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]}
GEMMA["rope_parameters"] = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
    "full_attention": {"rope_type": "linear", "rope_theta": 1000.0, "factor": 8.0},
}
MODERN = BERT | {"local_attention": 6, "pad_token_id": 0, "bos_token_id": 1, "cls_token_id": 1}
MODERN |= {"eos_token_id": 2, "sep_token_id": 2}

CONFIGS = {
    "llama": ("Llama", LLAMA | {"tie_word_embeddings": True}),
    "llama3": ("Llama", LLAMA | BIASES | {"head_dim": 16, "rope_parameters": LLAMA3}),
    "mistral": ("Mistral", LLAMA | {"num_key_value_heads": 1, "sliding_window": 5}),
    "qwen2": ("Qwen2", LLAMA | LOCAL),
    "qwen3": ("Qwen3", LLAMA | {"head_dim": 10}),
    "gemma3": ("Gemma3Text", GEMMA),
    "modernbert": ("ModernBert", MODERN),
    "modernbert-biased": (
        "ModernBert",
        MODERN
        | BIASES
        | {"norm_bias": True, "classifier_bias": True, "classifier_pooling": "mean"},
    ),
    "mpnet": ("MPNet", BERT),
    "m2m100": ("M2M100", BART),
    "bert": ("Bert", BERT),
    "bert-untied": ("Bert", BERT | {"tie_word_embeddings": False, "hidden_act": "relu"}),
    "distilbert": (
        "DistilBert",
        {"dim": 24, "n_layers": 2, "n_heads": 3, "hidden_dim": 40, "max_position_embeddings": 64},
    ),
    "roberta": ("Roberta", BERT | {"type_vocab_size": 1, "layer_norm_eps": 1e-5}),
    "xlm-roberta": ("XLMRoberta", BERT | {"type_vocab_size": 1, "hidden_act": "gelu_new"}),
    "gpt2": ("GPT2", GPT2),
    "gpt2-by-depth": ("GPT2", GPT2 | {"scale_attn_by_inverse_layer_idx": True, "n_inner": 20}),
    "gpt2-unscaled": ("GPT2", GPT2 | {"scale_attn_weights": False}),
    "t5": ("T5", T5),
    "flan": ("T5", T5 | {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}),
    "bart": ("Bart", BART),
    "bart-scaled": ("Bart", BART | {"scale_embedding": True}),
    "marian": ("Marian", MARIAN),
    "pegasus": ("Pegasus", BART | {"scale_embedding": True, "activation_function": "relu"}),
    "marian-separate": (
        "Marian",
        MARIAN | {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": 130},
    ),
}
ENDINGS = {
    SequenceClassifier: "ForSequenceClassification",
    TokenClassifier: "ForTokenClassification",
    SpanExtractor: "ForQuestionAnswering",
    LanguageModel: "ForMaskedLM",
    None: "Model",
}
LANGUAGE_MODELS = {
    "GPT2": "GPT2LMHeadModel",
    "T5": "T5ForConditionalGeneration",
    "Bart": "BartForConditionalGeneration",
    "Marian": "MarianMTModel",
    "Pegasus": "PegasusForConditionalGeneration",
    "M2M100": "M2M100ForConditionalGeneration",
    "Gemma3Text": "Gemma3ForCausalLM",
    **{name: f"{name}ForCausalLM" for name in ("Llama", "Mistral", "Qwen2", "Qwen3")},
}
DECODERS = [
    kind for kind, (name, _) in CONFIGS.items() if name in LANGUAGE_MODELS and kind not in END
]
HEADS = {
    "Gemma3Text": [LanguageModel, SequenceClassifier],
    "M2M100": [LanguageModel],
    "T5": [LanguageModel],
    "Marian": [LanguageModel],
    "Pegasus": [LanguageModel],
    "Bart": [LanguageModel, SequenceClassifier, SpanExtractor],
}
EVERY_HEAD = [
    (kind, head)
    for kind, (name, _) in CONFIGS.items()
    for head in HEADS.get(name, [head for head in ENDINGS if head])
]


def each_kind_with_one_head():
    """`EVERY_HEAD`, of which all are large but one head for each kind, taken in turn."""
    cases = []
    for turn, kind in enumerate(CONFIGS):
        own = [case for case in EVERY_HEAD if case[0] == kind]
        cases += [case if at == turn % len(own) else large(*case) for at, case in enumerate(own)]
    return cases


def name_of(value):
    return getattr(value, "__name__", None)


def randomise(model, spread=0.3):
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if parameter.requires_grad or "embed_positions" not in name:
                centre = parameter.dim() == 1 and name.endswith("weight")
                centre &= "Gemma" not in type(model).__name__  # which adds the 1 itself
                parameter.normal_(float(centre), spread)
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(0, spread)
    return model.eval()


def write(folder, kind, head=LanguageModel, spread=0.3, **settings):
    """Save a checkpoint with a tokenizer, and return transformers' own model."""
    name, sizes = CONFIGS[kind]
    labels = {} if head in (SpanExtractor, LanguageModel, None) else {"num_labels": 3}
    labels = {} if "id2label" in settings else labels
    config = getattr(transformers, f"{name}Config")(
        **{"vocab_size": VOCABULARY, **sizes, **labels, **settings}
    )
    special = LANGUAGE_MODELS.get(name) if head is LanguageModel else None
    model = randomise(getattr(transformers, special or name + ENDINGS[head])(config), spread)
    if kind == "flan" and head:  # transformers ties it regardless, unless the tensors differ
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight) * 0.3)
    model.save_pretrained(folder)
    if name == "Marian":
        write_marian_tokenizer(folder)
    else:
        letters(END.get(kind)).save(str(folder / "tokenizer.json"))
    return model


def letters(end=None):
    """One token for each printable character."""
    symbols = [f"<{index}>" for index in range(3)] + ["<unk>", "<mask>"]
    vocabulary = {token: index for index, token in enumerate([*symbols, *map(chr, range(32, 127))])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, [], unk_token="<unk>"))
    tokenizer.decoder = tokenizers.decoders.Fuse()
    tokenizer.add_special_tokens(symbols)
    if end is not None:
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            single=f"$A <{end}>", pair=f"$A <{end}> $B <{end}>", special_tokens=[(f"<{end}>", end)]
        )
    return tokenizer


def write_marian_tokenizer(folder, targets=(), **settings):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(SENTENCES), model_writer=model, vocab_size=90, minloglevel=2
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    # Marian's ids are unrelated to SentencePiece's own.
    pieces = ["</s>", "<unk>", *sorted(processor.id_to_piece(index) for index in range(3, 90))]
    pieces += [f">>{target}<<" for target in targets]
    pieces += [f"▁filler{index}" for index in range(len(pieces), 99)] + ["<pad>"]
    pieces += [f"▁filler{index}" for index in range(100, 130)]
    for side in ("source", "target"):
        (folder / f"{side}.spm").write_bytes(model.getvalue())
    (folder / "vocab.json").write_text(json.dumps({piece: at for at, piece in enumerate(pieces)}))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def edit(path, **changes):
    """Change keys of a JSON file; `...` removes one."""
    content = (json.loads(path.read_text()) if path.exists() else {}) | changes
    path.write_text(json.dumps({key: value for key, value in content.items() if value is not ...}))


def batch(kind, lengths=(17, 9, 2)):
    """Right-padded ids and their mask, with the end token where the family's tokenizer puts it."""
    ids = torch.randint(5, 99, (len(lengths), max(lengths)))
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    if kind in END:
        ids[range(len(lengths)), [length - 1 for length in lengths]] = END[kind]
    padding = 1 if re.search("roberta|bart|mpnet|m2m", kind) else 99 if "marian" in kind else 0
    return ids.masked_fill(~mask, padding), mask


def both_logits(ours, theirs, kind):
    """Ours and transformers' on one batch, at the real tokens."""
    ids, mask = batch(kind)
    if kind in END and isinstance(ours, LanguageModel):
        target, _ = batch(kind, (14, 14, 14))
        expected = theirs(input_ids=ids, attention_mask=mask, decoder_input_ids=target).logits
        return ours(ids, target, mask), expected
    segments = torch.randint_like(ids, 2) if kind.startswith("bert") else None
    extra = {} if segments is None else {"token_type_ids": segments}
    actual, expected = (
        ours(ids, mask, segments),
        theirs(input_ids=ids, attention_mask=mask, **extra),
    )
    if isinstance(ours, SpanExtractor):
        expected = torch.stack([expected.start_logits, expected.end_logits], dim=-1)
        return torch.stack(actual, dim=-1)[mask], expected[mask]
    if isinstance(ours, SequenceClassifier):
        return actual, expected.logits
    return actual[mask], expected.logits[mask]


def assert_parity(ours, theirs, kind):
    torch.testing.assert_close(*both_logits(ours, theirs, kind), atol=1e-4, rtol=0)


def write_embedder(folder, kind="bert", **settings):
    """A sentence-transformers model that pools by mean, and takes each toy word as one token."""
    torch.manual_seed(0)
    write(folder, kind, None, spread=0.1, **settings)
    words = ["<0>", "<unk>", "<end>", *toys.ANIMALS, *toys.COLOURS, *toys.FILLERS, *toys.NUMBERS]
    model = tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>")
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    edit(
        folder / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast", pad_token="<0>"
    )
    modules = [
        {"idx": at, "name": str(at), "path": path, "type": f"sentence_transformers.models.{name}"}
        for at, (name, path) in enumerate([("Transformer", ""), ("Pooling", "1_Pooling")])
    ]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "1_Pooling").mkdir()
    edit(
        folder / "1_Pooling/config.json", word_embedding_dimension=24, pooling_mode_mean_tokens=True
    )
    return folder


CHAT_TEMPLATE = (
    "{% for message in messages %}<1>{{ message.role }}:{{ message.content }}<2>{% endfor %}"
    "{% if add_generation_prompt %}<1>assistant:{% endif %}"
)


def write_chat_model(folder, kind="llama", template=CHAT_TEMPLATE, **settings):
    """A language model whose turns lie between the control tokens <1> and <2>."""
    torch.manual_seed(0)
    model = write(folder, kind, **settings)
    tokenizer = letters()  # with Llama 2's decoder, as a schema needs to know each token's bytes
    tokenizer.decoder = tokenizers.decoders.Sequence(
        [tokenizers.decoders.ByteFallback(), tokenizer.decoder]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(template)
    edit(folder / "tokenizer_config.json", eos_token="<2>")
    return model
