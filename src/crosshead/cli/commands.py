"""The commands and their own options."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from .options import Files, Layout, Loading, Schedule, Searching, Texts, spread
from .predict import predict, stream_text
from .serve import serve
from .view import view

app = typer.Typer(
    help="Put Transformers to work on your text: published ones, or ones that you train.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Labels = Annotated[str | None, Option(help="Labels of your own, such as sport,politics.")]
Template = Annotated[str | None, Option(help='The claim about each, as in "This is about {}."')]
Several = Annotated[bool | None, Option("--multi-label", help="Several labels may apply.")]
Target = Annotated[str | None, Option("--to", help="A language, such as de.")]
Source = Annotated[str | None, Option("--from", help="By default, English.")]
Prefix = Annotated[str | None, Option(help="The prompt that a fine-tuned T5 was trained with.")]
Split = Annotated[bool, Option("--split/--no-split", help="Go sentence by sentence.")]
LabelColumn = Annotated[
    list[str] | None,
    Option(help="The column of the right answers. Repeat it for a 0/1 column per label."),
]
Decline = Annotated[
    bool,
    Option(
        "--allow-no-answer/--always-answer",
        help="Let the model say that the context does not tell.",
    ),
]


@app.command()
@spread
def classify(
    texts: Texts = None,
    labels: Labels = None,
    template: Template = None,
    multi_label: Several = None,
    *,
    files: Files,
    layout: Layout,
    loading: Loading,
) -> None:
    """Label each text: by default, as positive or negative."""
    predict(
        "classify",
        texts,
        files,
        layout,
        loading,
        labels=labels,
        template=template,
        multi_label=multi_label,
    )


@app.command()
@spread
def tag(texts: Texts = None, *, files: Files, layout: Layout, loading: Loading) -> None:
    """Find names and other entities, or tag each word."""
    predict("tag", texts, files, layout, loading)


@app.command()
@spread
def answer(
    texts: Texts = None,
    context: Annotated[str | None, Option(help="The text that holds the answer.")] = None,
    context_file: Annotated[Path | None, Option(help="The same, from a file.")] = None,
    top_k: Annotated[int | None, Option(help="How many candidates --json lists.")] = None,
    allow_no_answer: Decline = True,
    *,
    files: Files,
    layout: Layout,
    loading: Loading,
) -> None:
    """Answer each question with a passage of a context."""
    options: dict[str, Any] = {"top_k": top_k, "allow_no_answer": allow_no_answer}
    predict("answer", texts, files, layout, loading, (context, context_file), **options)


@app.command()
@spread
def fill(
    texts: Texts = None,
    top_k: Annotated[int | None, Option(help="Candidates for each mask.")] = None,
    *,
    files: Files,
    layout: Layout,
    loading: Loading,
) -> None:
    """Suggest words for each [MASK]."""
    predict("fill", texts, files, layout, loading, top_k=top_k)


@app.command()
@spread
def translate(
    texts: Texts = None,
    target: Target = None,
    source: Source = None,
    keep: Annotated[
        list[str] | None, Option(metavar="REGEX", help="Leave its matches as they are.")
    ] = None,
    split: Split = True,
    prefix: Prefix = None,
    *,
    searching: Searching,
    files: Files,
    layout: Layout,
    loading: Loading,
) -> None:
    """Translate, keeping lines, placeholders, tags, code and URLs."""
    options: dict[str, Any] = {
        "source": source,
        "target": target,
        "keep": keep,
        "prefix": prefix,
        **vars(searching),
    }
    predict("translate", texts, files, layout, loading, split_sentences=split, **options)


@app.command()
@spread
def summarize(
    texts: Texts = None,
    prefix: Prefix = None,
    *,
    searching: Searching,
    files: Files,
    layout: Layout,
    loading: Loading,
) -> None:
    """Summarise a document, or each row of a table."""
    predict("summarize", texts, files, layout, loading, prefix=prefix, **vars(searching))


@app.command()
@spread
def generate(
    texts: Texts = None,
    temperature: Annotated[float | None, Option(help="0 is greedy; higher is more random.")] = None,
    top_k: Annotated[int | None, Option(help="Draw from this many tokens; 0 for all.")] = None,
    top_p: Annotated[float | None, Option(help="And of those, from this much probability.")] = None,
    seed: Annotated[int | None, Option(help="Makes the draws repeatable.")] = None,
    stop: Annotated[list[str] | None, Option(help="End before this text. May be repeated.")] = None,
    *,
    searching: Searching,
    files: Files,
    layout: Layout,
    loading: Loading,
) -> None:
    """Continue each prompt. A single one is shown as it is written."""
    options: dict[str, Any] = {
        "temperature": temperature,
        "top_k": top_k,
        "top_p": top_p,
        "seed": seed,
        "stop": stop,
    }
    if texts and len(texts) == 1 and files == Files() and layout == Layout():
        stream_text(texts[0], loading, **options, **vars(searching))
    else:
        predict("generate", texts, files, layout, loading, **options, **vars(searching))


@app.command()
@spread
def embed(
    texts: Texts = None,
    normalize: Annotated[
        bool | None,
        Option(
            "--normalize/--no-normalize",
            help="Scale to length 1. By default, as the model declares.",
        ),
    ] = None,
    *,
    files: Files,
    layout: Layout,
    loading: Loading,
) -> None:
    """Turn each text into a vector."""
    predict("embed", texts, files, layout, loading, normalize=normalize)


@app.command()
@spread
def train(
    task: Annotated[str, Argument(metavar="TASK", help="The command that will run the model.")],
    data: Annotated[Path, Argument(metavar="DATA", help="Inputs, with the right answers.")],
    out: Annotated[Path, Option(help="The folder to write the model to.", readable=False)],
    scratch: Annotated[str | None, Option(help="tiny or base: start from nothing.")] = None,
    vocabulary: Annotated[int | None, Option(help="How many tokens --scratch learns.")] = None,
    freeze: Annotated[
        bool | None,
        Option("--freeze/--no-freeze", help="Train the head alone, as classify does on a CPU."),
    ] = None,
    target_file: Annotated[Path | None, Option(help="The right outputs, line for line.")] = None,
    valid: Annotated[Path | None, Option(help="Examples to validate on.")] = None,
    valid_target_file: Annotated[Path | None, Option(help="Their right outputs.")] = None,
    valid_fraction: Annotated[float | None, Option(help="Or the share of DATA to use.")] = None,
    label_column: LabelColumn = None,
    problem: Annotated[str | None, Option(help="one_label, multi_label or regression.")] = None,
    whole: Annotated[
        bool | None,
        Option("--whole/--lines", help="Read plain text as one text, or as one a line."),
    ] = None,
    target: Target = None,
    source: Source = None,
    prefix: Annotated[str | None, Option(help="A prompt to put before every input.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in --out.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the model in --out.")] = False,
    as_json: Annotated[bool, Option("--json", help="Write the result as one JSON object.")] = False,
    *,
    schedule: Schedule,
    layout: Layout,
    loading: Loading,
) -> None:
    """Train a model on a file: a new head, a fine-tune, or a whole Transformer."""
    from ..data.writers import to_json
    from ..training.train import train as run
    from .report import readable

    training = run(
        task,
        data,
        out,
        scratch=scratch,
        vocabulary=vocabulary,
        freeze=freeze,
        target_file=target_file,
        valid=valid,
        valid_target_file=valid_target_file,
        valid_fraction=valid_fraction,
        label_column=label_column,
        problem=problem,
        whole=whole,
        target=target,
        source=source,
        prefix=prefix,
        resume=resume,
        overwrite=overwrite,
        **vars(schedule) | vars(layout) | vars(loading),
    )
    if int(os.environ.get("RANK", 0)) == 0:  # under torchrun, one process speaks for all
        scores = {
            f"validation {name}": value
            for name, value in training.scores.items()
            if isinstance(value, int | float)
        }
        print(to_json(vars(training)) if as_json else readable({"model": out, **scores}))


@app.command()
@spread
def evaluate(
    task: Annotated[str, Argument(metavar="TASK", help="The command to score, such as classify.")],
    data: Annotated[Path, Argument(metavar="DATA", help="Inputs, with the right answers.")],
    target_file: Annotated[Path | None, Option(help="The right outputs, line for line.")] = None,
    label_column: LabelColumn = None,
    as_json: Annotated[bool, Option("--json", help="Write the report as one JSON object.")] = False,
    labels: Labels = None,
    template: Template = None,
    multi_label: Several = None,
    allow_no_answer: Decline = True,
    target: Target = None,
    source: Source = None,
    split: Split = True,
    prefix: Prefix = None,
    *,
    searching: Searching,
    layout: Layout,
    loading: Loading,
) -> None:
    """Score a model on a file, with the task's standard metric."""
    from ..data.writers import to_json
    from ..evaluation.evaluate import evaluate as score
    from .report import readable

    options: dict[str, Any] = {
        "labels": labels,
        "template": template,
        "multi_label": multi_label,
        "prefix": prefix,
    }
    report = score(
        task,
        data,
        target_file=target_file,
        label_column=label_column,
        source=source,
        target=target,
        split_sentences=None if split else False,
        allow_no_answer=None if allow_no_answer else False,
        **options | vars(searching) | vars(layout) | vars(loading),
    )
    print(to_json(report) if as_json else readable(report))


app.command()(view)
app.command()(serve)
