"""Published models of the newer families, against transformers and against plain sense."""

import subprocess
import sys

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer

import crosshead
from crosshead.tasks.instructions import chat_template

from .. import published
from ..published import SENTENCES

pytestmark = pytest.mark.large


def turns(*texts, first="user"):
    roles = [first] * (first != "user") + ["user", "assistant"] * len(texts)
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


CONVERSATIONS = [
    *(turns(f"Say this in other words: {sentence}") for sentence in SENTENCES[:12]),
    turns("What is 1234 + 56?"),
    turns("  Spaces,\ttabs and\n\nlines.  \n"),
    turns("\nÜbersetze: 東京 🙂"),
    turns("def add(a, b):\n    return a + b\n# Explain <b>this</b>."),
    turns("Answer in French.", "Good morning.", first="system"),
    turns("Be brief.", "Name a river.", "The Nile.", "Another?", first="system"),
    turns("My name is Ada.", "Hello, Ada!", "What is my name?"),
    turns("Count to 3.", " 1, 2, 3\n", "Go on.", "4", "2 more"),
]


def test_smollm2_prompts_and_replies():
    chat = crosshead.load(published.SMOL, "chat", precision="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(published.SMOL)
    model = transformers.AutoModelForCausalLM.from_pretrained(published.SMOL, dtype=torch.float32)
    replies = chat(CONVERSATIONS, max_new_tokens=24, temperature=0)
    for messages, reply in zip(CONVERSATIONS, replies, strict=True):
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        assert chat_template(chat).prompt(messages) == prompt
        expected = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=24)
        assert reply.text == tokenizer.decode(expected[0, len(prompt) :], skip_special_tokens=True)


@pytest.mark.parametrize(
    ("name", "task", "options"),
    [(published.SMOL_360M, "chat", {"max_new_tokens": 12}), (published.MODERNBERT, "fill", {})],
)
def test_int8_is_the_same_alone_and_in_a_batch(name, task, options):
    run = crosshead.load(name, task, precision="int8", **options)
    texts = [f"[MASK] {text}" for text in [*SENTENCES[:4], " ".join(SENTENCES)]]
    assert run(texts) == [run(text) for text in texts] == run(texts[::-1])[::-1]


def test_modernbert_logits():
    ours, tokenizer = crosshead.load_model(published.MODERNBERT)
    theirs = transformers.AutoModelForMaskedLM.from_pretrained(published.MODERNBERT)
    ids, mask, _ = tokenizer([" ".join(SENTENCES), SENTENCES[0]])
    with torch.no_grad():
        actual, expected = ours(ids, mask), theirs(ids, mask).logits
    torch.testing.assert_close(actual[mask.bool()], expected[mask.bool()], atol=2e-3, rtol=0)


def test_modernbert_reads_8192_tokens_in_under_2_gigabytes():
    program = f"""
import crosshead, pathlib, re
embed = crosshead.load("{published.MODERNBERT}", "embed", precision="int8")
assert not embed("word" + " word" * 8189).truncated and embed.max_tokens == 8192
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", program]))
    print(kilobytes)
    assert kilobytes * 1024 < 2e9


@pytest.mark.parametrize("name", [published.MPNET, published.E5])
def test_vectors(name):
    texts = [*SENTENCES, " ".join(SENTENCES * 4)]
    ours = crosshead.load(name, "embed", precision="float32")(texts)
    theirs = SentenceTransformer(name).encode(texts, convert_to_tensor=True)
    vectors = torch.stack([torch.as_tensor(one.vector) for one in ours])
    assert torch.cosine_similarity(vectors, theirs).min() >= 0.9999
