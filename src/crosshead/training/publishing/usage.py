"""The lines of a model's card that run it in transformers or sentence-transformers.

Each ends in a `result`. The user's own text enters them only through `repr`.
"""

from ...checkpoints.checkpoint import Checkpoint
from ...nn import EncoderDecoder

SETTINGS = """\
folder = "THIS_FOLDER"
text = "Your text."
"""
LABELS = """\
with open(f"{{folder}}/{file}", encoding="utf-8") as file:
    settings = json.load(file){key}
"""
WHOLE = "model = transformers.{kind}.from_pretrained(folder)"
ADAPTER = """\
adapter = peft.PeftConfig.from_pretrained(folder)
base = transformers.{kind}.from_pretrained(
    adapter.base_model_name_or_path,
    revision=adapter.revision,
    config=transformers.AutoConfig.for_model(**settings),
    ignore_mismatched_sizes=True,
)
model = peft.PeftModel.from_pretrained(base, folder).merge_and_unload()"""
OWN_HEAD = """\
head = safetensors.torch.load_file(f"{{folder}}/head.safetensors")
{shift}hidden = model(**inputs).last_hidden_state[0]{pooled}
logits = hidden @ head["output.weight"].T + head["output.bias"]"""
SHIFT = """\
inputs["decoder_input_ids"] = inputs["input_ids"].roll(1)
inputs["decoder_input_ids"][:, 0] = {start}
"""
POOLED = {"first": "[0]", "last": "[-1]", "mean": ".mean(dim=0)"}
LABEL = 'settings["id2label"][str({})]'
RESULTS = {
    "one_label": LABEL.format("logits.argmax().item()"),
    "multi_label": f"[{LABEL.format('at')} for at, logit in enumerate(logits) if logit > 0]",
    "regression": "logits.item()",
    "tag": f"[{LABEL.format('at')} for at in logits.argmax(dim=-1).tolist()]  # of each token",
    "answer": 'tokenizer.decode(inputs["input_ids"][0, start.argmax() : end.argmax() + 1])',
    "fill": "tokenizer.decode(logits[inputs.input_ids[0] == tokenizer.mask_token_id].argmax(-1))",
}


def usage(checkpoint: Checkpoint, task: str) -> tuple[str, str]:
    """The library's name, and the lines."""
    manifest = checkpoint.manifest
    lines = [SETTINGS.rstrip()]
    if task in ("classify", "tag") or (checkpoint.adapter and task != "embed"):
        place = ("crosshead.json", '["config"]') if checkpoint.adapter else ("config.json", "")
        lines.append(LABELS.format(file=place[0], key=place[1]).rstrip())
    if task == "embed" or manifest.get("head_in_modules"):
        library = "sentence-transformers"
        lines.append("model = sentence_transformers.SentenceTransformer(folder)")
        lines += in_sentence_transformers(checkpoint, task)
    else:
        library = "transformers"
        kind = "AutoModel" if "head_file" in manifest else manifest["architectures"][0]
        lines.append((ADAPTER if checkpoint.adapter else WHOLE).format(kind=kind))
        lines.append("tokenizer = transformers.AutoTokenizer.from_pretrained(folder)")
        reads = task in ("classify", "tag", "answer", "fill")
        lines += reading(checkpoint, task) if reads else writing(checkpoint, task)
    used = {"json": "json.load", "peft": "peft.", "safetensors.torch": "safetensors.torch."}
    used |= {"sentence_transformers": "sentence_transformers.", "transformers": "= transformers."}
    code = "\n".join(lines)
    imports = [f"import {module}" for module, sign in used.items() if sign in code]
    return library + " with PEFT" * bool(checkpoint.adapter), "\n".join([*imports, "", code])


def problem_of(checkpoint: Checkpoint) -> str:
    stated = checkpoint.settings.get("problem_type") or "one_label"
    return stated.removesuffix("_classification")


def in_sentence_transformers(checkpoint: Checkpoint, task: str) -> list[str]:
    if task == "embed":
        return ["result = model.encode(text)  # or encode_query and encode_document, to search"]
    given = '[text, "The second text."]' if checkpoint.manifest["pair_column"] else "text"
    return [f"logits = model.encode([{given}])[0]", f"result = {RESULTS[problem_of(checkpoint)]}"]


def reading(checkpoint: Checkpoint, task: str) -> list[str]:
    """For the tasks that run the model once."""
    manifest = checkpoint.manifest
    given = 'text, "The second text."' if manifest["pair_column"] else "text"
    given = {"answer": '"Your question?", text', "fill": 'f"{text} {tokenizer.mask_token}"'}.get(
        task, given
    )
    lines = [f'inputs = tokenizer({given}, return_tensors="pt")']
    if "head_file" in manifest:
        two_stacks = checkpoint.family.build is EncoderDecoder
        shift = SHIFT.format(start=checkpoint.config.start_token) if two_stacks else ""
        pooled = POOLED.get(manifest["options"].get("pooling"), "")
        lines.append(OWN_HEAD.format(shift=shift, pooled=pooled))
        lines += ["start, end = logits.T"] * (task == "answer")
    elif task == "answer":
        lines.append("start, end = model(**inputs)[:2]")
    else:
        lines.append("logits = model(**inputs).logits[0]")
    return [*lines, f"result = {RESULTS[problem_of(checkpoint) if task == 'classify' else task]}"]


def writing(checkpoint: Checkpoint, task: str) -> list[str]:
    """For the tasks that generate text, greedily."""
    own = next(iter(checkpoint.task_parameters.values()), {}) if task != "chat" else {}
    search = "max_new_tokens=100, do_sample=False, num_beams=1"
    if task == "chat":
        lines = [
            'messages = [{"role": "user", "content": text}]',
            "inputs = tokenizer.apply_chat_template(",
            '    messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"',
            ")",
        ]
    else:
        prefix = f"{own['prefix']!r} + " if own.get("prefix") else ""
        lines = [f'inputs = tokenizer({prefix}text, return_tensors="pt")']
    if languages := checkpoint.manifest.get("language_tokens"):
        lines.append(f'inputs["input_ids"][0, 0] = {languages[0]}  # the source language')
        search += f", forced_bos_token_id={languages[1]}"
    new = "" if checkpoint.family.build is EncoderDecoder else ', inputs["input_ids"].shape[1] :'
    lines.append(f"output = model.generate(**inputs, {search})")
    return [*lines, f"result = tokenizer.decode(output[0{new}], skip_special_tokens=True)"]
