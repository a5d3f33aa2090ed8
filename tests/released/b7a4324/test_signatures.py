"""Every call that could be written still binds, and every flag still parses."""

import inspect
from operator import attrgetter

import pytest

import crosshead

from .forms import FIELDS

CONFIG = """feed_forward_width head_width pre_norm norm norm_epsilon activation gated bias
    scale_scores scale_scores_by_depth scale_embeddings scale_output embedding_norm segments
    positions max_positions position_offset unnumbered_token relative_buckets relative_reach
    dropout embedding_dropout attention_dropout activation_dropout decoder_layers decoder_heads
    decoder_feed_forward_width decoder_vocab_size start_token end_token origin"""

# Positional parameters in order, with `=` where one may be left out. After `*`, optional keywords.
SIGNATURES = {
    "load": "model= task= * precision device threads",
    "load_body": "model",
    "load_model": "model",
    "save": "model tokenizer folder * overwrite",
    "evaluate": """task data model= * target_file column pair_column label_column sheet encoding
        format header precision device threads""",
    "train": "task data out * resume overwrite device threads",
    "view": "model text * written vocabulary layers heads max_tokens task device threads",
    "heads_off": "model * encoder decoder cross",
    "Task.__call__": "self inputs",
    "Task.iterate": "self inputs * progress total",
    "View.weights": "self attention=",
    "View.queries": "self attention=",
    "View.keys": "self attention=",
    "View.alignments": "self layers= heads=",
    "View.figure": "self attention= layers= heads=",
    "View.html": "self",
    "View.save": "self path attention= layers= heads=",
    "Alignment": FIELDS["Alignment"],
    "Candidate": FIELDS["Candidate"],
    "Entity": FIELDS["Entity"],
    "Span": FIELDS["Span"],
    "nn.attention": "query key value mask= * scale bias dropout",
    "nn.causal_mask": "size device=",
    "nn.trace_attention": "model",
    "nn.Cache": "",
    "nn.Cache.extend": "self counts",
    "nn.Cache.select": "self sequences",
    "nn.Config": f"vocab_size width= heads= layers= * {CONFIG}",
    "nn.Config.for_decoder": "self",
    "nn.Packed": "lengths * causal seen cells",
    "nn.DotProductAttention": "scale= dropout=",
    "nn.DotProductAttention.forward": "self query key value mask bias",
    "nn.MultiHeadAttention": "config * cross causal depth",
    "nn.MultiHeadAttention.forward": "self query key value mask=",
    "nn.Embeddings": "config",
    "nn.Embeddings.forward": "self ids mask= segments=",
    "nn.FeedForward": "config",
    "nn.FeedForward.forward": "self x",
    "nn.Residual": "config",
    "nn.Residual.forward": "self x sublayer",
    "nn.EncoderLayer": "config * depth",
    "nn.EncoderLayer.forward": "self x mask= * rows",
    "nn.DecoderLayer": "config * cross_attention depth",
    "nn.DecoderLayer.forward": "self x memory= src_mask= tgt_mask=",
    "nn.Encoder": "config",
    "nn.Encoder.forward": "self ids mask= segments= * rows",
    "nn.Decoder": "config * cross_attention",
    "nn.Decoder.forward": "self ids memory= src_mask= tgt_mask=",
    "nn.EncoderDecoder": "config",
    "nn.EncoderDecoder.encode": "self src src_mask=",
    "nn.EncoderDecoder.decode": "self memory src_mask tgt tgt_mask=",
    "nn.EncoderDecoder.forward": "self src tgt src_mask= tgt_mask=",
    "nn.SequenceClassifier": "body labels * dropout pooling pooler bias problem",
    "nn.SequenceClassifier.forward": "self ids mask= segments=",
    "nn.TokenClassifier": "body labels * dropout",
    "nn.TokenClassifier.forward": "self ids mask= segments=",
    "nn.SpanExtractor": "body * dropout",
    "nn.SpanExtractor.forward": "self ids mask= segments=",
    "nn.LanguageModel": "body * tied transform bias",
    "nn.LanguageModel.project": "self hidden",
}

# `=` marks a flag that takes a value.
LOADING = " --model= --precision= --device= --threads="
LAYOUT = " --column= --pair-column= --sheet= --encoding= --format= --header --no-header"
PREDICTING = LOADING + LAYOUT + " --input= --output= --json --whole --lines"
SEARCHING = """ --beams= --max-new-tokens= --min-new-tokens= --length-penalty= --repetition-penalty=
    --no-repeat-ngram-size="""
COMMANDS = {
    "classify": "--labels= --template= --multi-label" + PREDICTING,
    "tag": PREDICTING,
    "answer": "--context= --context-file= --top-k= --allow-no-answer --always-answer" + PREDICTING,
    "fill": "--top-k=" + PREDICTING,
    "translate": "--to= --from= --keep= --split --no-split --prefix=" + SEARCHING + PREDICTING,
    "summarize": "--prefix=" + SEARCHING + PREDICTING,
    "generate": "--temperature= --top-k= --top-p= --seed= --stop=" + SEARCHING + PREDICTING,
    "embed": "--normalize --no-normalize" + PREDICTING,
    "evaluate": f"""--target-file= --label-column= --json --labels= --template= --multi-label
        --allow-no-answer --always-answer --to= --from= --split --no-split --prefix=
        {SEARCHING} {LAYOUT} {LOADING}""",
    "train": f"""--out= --scratch= --vocabulary= --freeze --no-freeze --target-file= --valid=
        --valid-target-file= --valid-fraction= --label-column= --problem= --whole --lines --to=
        --from= --prefix= --resume --overwrite --json --minutes= --epochs= --steps= --batch-tokens=
        --max-tokens= --learning-rate= --warmup= --weight-decay= --dropout= --label-smoothing=
        --clip= --patience= --seed= --save-every= {LAYOUT} {LOADING}""",
    "view": f"""--input= --output= --model= --task= --to= --from= --written= --attention= --layers=
        --heads= --max-tokens= --alignments --device= --threads= {SEARCHING}""",
    "serve": f"""--port= --host= --api-key= --max-queue= --max-body-bytes= --max-inputs=
        --max-new-tokens= --max-beams= --access-log {LOADING}""",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature_has_only_grown(name):
    signature = inspect.signature(attrgetter(name)(crosshead))
    positional, _, keywords = (part.split() for part in SIGNATURES[name].partition("*"))
    names = [one.rstrip("=") for one in positional]
    assert list(signature.bind(*names).arguments) == names
    signature.bind(*(one for one in positional if not one.endswith("=")))
    # A keyword may be named, or be one of `**options`.
    own = names[:1] if names[:1] == ["self"] else []
    signature.bind(*own, **dict.fromkeys(names[len(own) :] + keywords))


def test_the_names_are_exported():
    called = {name.partition(".")[0] for name in SIGNATURES}
    assert {*called, *FIELDS, "CrossheadError", "Stream"} <= set(crosshead.__all__)
    blocks = {name.split(".")[1] for name in SIGNATURES if name.startswith("nn.")}
    assert blocks <= set(crosshead.nn.__all__)
    for module in (crosshead, crosshead.nn):
        assert all(hasattr(module, name) and name in dir(module) for name in module.__all__)
    assert crosshead.__version__[0].isdigit()
    assert issubclass(crosshead.CrossheadError, Exception)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_takes_its_flags(command, name):
    given = COMMANDS[name].replace("=", " 1").split()
    assert command(name, *given, "--help").lines()
    assert command(name, "--no-such-flag", "-h").status == 2


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_lists_the_commands(command, flag):
    assert set(COMMANDS) <= set(" ".join(command(flag).lines()).split())
