"""What an embedder expects before a query, and before a passage."""

import re

from ..checkpoints.checkpoint import Checkpoint

# Models that were trained with prompts, and say so only in their cards.
UNDECLARED = {
    r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?": ("query: ", "passage: "),
    r"bge-(small|base|large)-en(-v1\.5)?": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
}


def retrieval_prompts(checkpoint: Checkpoint) -> tuple[str, str]:
    """The prompts for a query and for a passage. Either may be empty."""
    modules = checkpoint.sentence_modules()
    query = modules.prompts.get("query")
    passage = next(filter(None, map(modules.prompts.get, ("document", "passage", "corpus"))), None)
    name = re.split(r"[/\\]", checkpoint.name.partition("@")[0].rstrip("/\\"))[-1]
    names = name * ("/" in checkpoint.name), checkpoint.folder.name  # and never a server's alias
    known = (UNDECLARED[one] for one in UNDECLARED for name in names if re.fullmatch(one, name))
    if query or passage:
        return query or modules.prompt, passage or modules.prompt
    return next(known, (modules.prompt, modules.prompt))
