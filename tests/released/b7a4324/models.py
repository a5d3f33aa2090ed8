"""Tiny random checkpoints, and transformers' own models to check results against."""

import string

import tokenizers
import torch
import transformers
from tokenizers.processors import TemplateProcessing

T5 = "google-t5/t5-small"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"

TEXTS = ["the cat sat on the mat", "a dog ran home", "birds sing in the old tree"]
TEXT = TEXTS[0]
LONG = " ".join(TEXTS * 12)  # more than any of the tiny models reads at once
QUESTION, CONTEXT = "who ran home", "the cat sat on a mat and birds sing in an old tree"
MASKED = "the [MASK] sat on the mat"

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
WORDS = sorted({*" ".join([*TEXTS, QUESTION, CONTEXT, "this example is about"]).split()})
PIECES = [*string.ascii_lowercase[1:], *(f"##{one}" for one in string.ascii_lowercase), *".,:?"]
VOCABULARY = [*SPECIAL, *WORDS, *PIECES]
LETTERS = ["<|endoftext|>", " ", *string.ascii_lowercase]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
VERDICTS = ["contradiction", "neutral", "entailment"]
WIDTH, LAYERS, HEADS = 32, 2, 4

# The seeds of the two models that write are such that each of these gives another text.
SEARCHES = [
    {"max_new_tokens": 18, "min_new_tokens": 18},
    {"max_new_tokens": 18, "repetition_penalty": 2.0},
    {"max_new_tokens": 18, "no_repeat_ngram_size": 2},
    {"max_new_tokens": 18, "beams": 3, "length_penalty": -1.0},
]
HASTY = {"max_new_tokens": 24, "beams": 3, "length_penalty": 3.0, "early_stopping": True}
CONTROLS = [
    {"max_new_tokens": 18},
    {"max_new_tokens": 18, "beams": 3},
    HASTY | {"early_stopping": False},
]


def by_word(single="[CLS] $A [SEP]", pair="[CLS] $A [SEP] $B:1 [SEP]:1"):
    numbered = {token: index for index, token in enumerate(VOCABULARY)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(numbered, unk_token="[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = tokenizers.decoders.WordPiece()
    tokenizer.add_special_tokens(SPECIAL)
    frame = [("[CLS]", 2), ("[SEP]", 3)]
    tokenizer.post_processor = TemplateProcessing(single=single, pair=pair, special_tokens=frame)
    return tokenizer


def by_letter():
    numbered = {token: index for index, token in enumerate(LETTERS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(numbered, []))
    tokenizer.decoder = tokenizers.decoders.Fuse()
    tokenizer.add_special_tokens(LETTERS[:1])
    return tokenizer


class Tiny:
    """`folder` is the checkpoint. The rest is transformers' account of it."""

    def __init__(self, folder, reference, tokenizer):
        self.folder, self.reference, self.tokenizer = folder, reference, tokenizer
        reference.save_pretrained(folder)
        tokenizer.save(str(folder / "tokenizer.json"))

    def run(self, *texts, **options):
        return run(self.reference, self.tokenizer, *texts, **options)

    def logits(self, *texts):
        return self.run(*texts).logits[0]

    def write(self, text, beams=1, **options):
        ids = torch.tensor([self.tokenizer.encode(text).ids])
        written = self.reference.generate(
            ids, attention_mask=torch.ones_like(ids), num_beams=beams, do_sample=False, **options
        )[0]
        start = 1 if self.reference.config.is_encoder_decoder else ids.shape[1]
        return self.tokenizer.decode(written[start:].tolist())


@torch.no_grad()
def run(model, tokenizer, *texts, **options):
    tokens = tokenizer.encode(*texts)
    if len(texts) == 2:
        options["token_type_ids"] = torch.tensor([tokens.type_ids])
    return model(torch.tensor([tokens.ids]), **options)


@torch.no_grad()
def randomised(model, spread, seed=0):
    """By a generator of its own, so that the weights do not depend on how transformers starts."""
    generator = torch.Generator().manual_seed(seed)
    for name, parameter in sorted(model.named_parameters()):
        centre = parameter.dim() == 1 and name.endswith("weight")
        parameter.normal_(centre, spread if parameter.dim() > 1 else 0.05, generator=generator)
    return model.eval()


def bert(kind, labels=None, **settings):
    if labels:
        settings["id2label"] = dict(enumerate(labels))
    config = transformers.BertConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=HEADS,
        intermediate_size=48,
        max_position_embeddings=128,
        attn_implementation="eager",
        **settings,
    )
    return randomised(getattr(transformers, f"Bert{kind}")(config), 0.2), by_word()


@torch.no_grad()
def decliner():
    """It points at the first token, which means that the context has no answer."""
    model, tokenizer = bert("ForQuestionAnswering")
    states = run(model.bert, tokenizer, QUESTION, CONTEXT).last_hidden_state[0]
    model.qa_outputs.weight[:] = 3 * torch.linalg.pinv(states)[:, 0]
    return model, tokenizer


def gpt2():
    config = transformers.GPT2Config(
        vocab_size=len(LETTERS),
        n_embd=WIDTH,
        n_layer=LAYERS,
        n_head=HEADS,
        n_positions=128,
        bos_token_id=0,
        eos_token_id=0,
        pad_token_id=0,
    )
    return randomised(transformers.GPT2LMHeadModel(config), 0.3, seed=31), by_letter()


def t5():
    config = transformers.T5Config(
        vocab_size=len(VOCABULARY),
        d_model=WIDTH,
        d_kv=8,
        d_ff=48,
        num_layers=LAYERS,
        num_heads=HEADS,
        decoder_start_token_id=0,
        eos_token_id=3,
    )
    model = randomised(transformers.T5ForConditionalGeneration(config), 0.3, seed=11)
    return model, by_word("$A [SEP]", "$A [SEP] $B [SEP]")


def write_all(root):
    classifier, several = "ForSequenceClassification", "multi_label_classification"
    made = {
        "classifier": bert(classifier, ["ham", "spam"]),
        "several": bert(classifier, ["red", "green", "blue"], problem_type=several),
        "scorer": bert(classifier, ["score"]),
        "entailment": bert(classifier, VERDICTS),
        "tagger": bert("ForTokenClassification", TAGS),
        "answerer": bert("ForQuestionAnswering"),
        "decliner": decliner(),
        "filler": bert("ForMaskedLM"),
        "embedder": bert("Model"),
        "generator": gpt2(),
        "writer": t5(),
    }
    return {name: Tiny(root / name, *parts) for name, parts in made.items()}
