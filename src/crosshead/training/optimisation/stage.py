"""A run that takes steps: a fine-tune, or a model from scratch."""

import shutil
import time
from dataclasses import asdict

import torch

from ...checkpoints.adapter_saving import make_adapter
from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.manifest import MANIFEST
from ...checkpoints.saving import write
from ...errors import OptionError, logger
from ...nn import LanguageModel
from ...nn.heads import Head
from ...runtime.training_kernels import use_training_kernels
from ...runtime.unfused_dropout import unfuse_dropout
from ..initial_model.heads import new_head, pools_by_mean, trained_head
from ..initial_model.lora import RANK, add_adapters, check_adaptable, factors_of
from ..initial_model.presets import follows_published
from ..initial_model.scratch import scratch_body
from ..linear_probe.known_texts import read_known
from ..linear_probe.stage import sample, warm_start
from ..objectives.classify import Classifying
from ..objectives.embed import Embedding
from ..publishing.result import Training
from ..run.job import Job
from .batches import Batches
from .loop import Loop
from .recipe import Planner, overridden
from .state import State, copied, copy_weights, point_at, restored
from .time_budget import plan
from .trainer import Trainer

FINISHING_SECONDS, FINISHING_SHARE = 3, 0.01  # kept back from --minutes, for saving and scoring
NOVELTY_SHARE, MINING_SHARE = 0.03, 0.1  # of it, for a classifier's known texts and hard negatives


def write_start(job: Job) -> None:
    """Save the initial model, which a new run and a resumed run both load from the run's folder."""
    objective, kept, mean = job.objective, None, False
    if job.settings["scratch"]:
        body, tokenizer = scratch_body(objective, job.corpus, job.settings)
        model = new_head(body, objective, mean)
    else:
        checkpoint, tokenizer = job.base
        kept, mean = trained_head(checkpoint, objective), pools_by_mean(checkpoint)
        model = kept or new_head(checkpoint.body(), objective, mean)
        if job.settings["lora"]:
            check_adaptable(
                checkpoint,
                job.folder.out,
                new_vocabulary=not kept and objective.head is LanguageModel,
            )
        if not kept and isinstance(objective, Classifying):
            warm_start(job, model)
    contents, draft = objective.contents(model, tokenizer), job.folder.path / "starting"
    entries = {"start": job.start_name, "new_head": not kept, "body_pools_by_mean": mean}
    contents.objects[MANIFEST] |= entries
    if isinstance(objective, Embedding) and not job.settings["scratch"]:
        deadline = time.monotonic() + MINING_SHARE * job.seconds
        contents.weights |= objective.mine(
            checkpoint.body(job.runtime.convert), job.units, deadline
        )
    if job.settings["lora"]:  # an adapter that changes nothing yet, and not a copy of the base
        make_adapter(contents, model, checkpoint, {})
    with job.folder.writing():
        shutil.rmtree(draft, ignore_errors=True)
        write(contents, draft)
        draft.replace(job.folder.start)


def train_in_steps(job: Job) -> Training:
    """Train by gradient steps, from the initial model or from the last checkpoint."""
    objective, processes = job.objective, job.processes
    processes.on_main(lambda: None if job.folder.has_start else write_start(job))
    start = Checkpoint(job.folder.start)
    tokenizer = start.tokenizer()
    objective.attach(start, tokenizer, processes.device)
    loop = ready_loop(job, start)
    loop.run()
    validation, weights = loop.finish()

    def publish() -> Training:
        model, state, trained = objective.load(start), loop.state, loop.trainer.weights
        copy_weights(
            trained, {name: one for name, one in model.named_parameters() if name in trained}
        )
        if writing := objective.generation_settings(start):
            model.body.config.origin["config.json"]["task_specific_params"] = writing
        job.save_final(
            model,
            tokenizer,
            start.manifest["body_pools_by_mean"],
            factors=factors_of(loop.trainer.model),
        )
        if isinstance(objective, Classifying):
            deadline = job.began + job.seconds * (1 - FINISHING_SHARE) - FINISHING_SECONDS
            units = sample(job, len(job.units))
            job.save_known(read_known(job, Checkpoint(job.folder.final), units, deadline))
        used = {**asdict(state.recipe), "processes": processes.count, "best_step": state.best_step}
        return job.publish(
            used | {"passes": state.step / loop.batches.count},
            len({one.example for one in job.units}),
            start=start.manifest["start"],
            weights=weights,
            steps=state.step,
            scores={"loss": validation.loss, **job.predicted_scores(loop.valid, validation.loss)},
            history=state.history,
        )

    return processes.on_main(publish)


def ready_loop(job: Job, start: Checkpoint) -> Loop:
    objective, settings = job.objective, job.settings
    bfloat16 = job.runtime.precision == "bfloat16"
    trainer = Trainer(trainable(job, start), objective, job.processes, bfloat16)
    published = follows_published(objective.name, settings, job.corpus)
    new = start.manifest["new_head"]
    planner = Planner(settings, start, job.units, published, new, objective.compares_units)
    deadline = None
    if job.folder.has_state:
        state = restored(*job.folder.load(), trainer)
        trainer.recipe = state.recipe = overridden(state.recipe, settings)
        job.began -= state.seconds
        logger.info("Going on after step %d of %d.", state.step, state.recipe.steps)
    else:
        if settings["minutes"]:
            kept_back = FINISHING_SHARE + NOVELTY_SHARE * isinstance(objective, Classifying)
            deadline = job.began + job.seconds * (1 - kept_back) - FINISHING_SECONDS
        recipe, validation = plan(trainer, planner, job.units, job.valid_units, deadline)
        state = State(recipe, history=[point_at(0, None, validation)], best=copied(trainer.weights))
        trainer.set_recipe(recipe)
    recipe = state.recipe
    batches = Batches(objective, job.units, planner.batches(recipe.batch_tokens), settings["seed"])
    logger.info(
        f"Steps: {recipe.steps:,}, of {recipe.batch_tokens:,} tokens each. Passes over the "
        f"examples: {round(recipe.steps / batches.count, 2):g}."
    )
    subset = job.valid_units[: recipe.checked_units]
    return Loop(trainer, state, batches, subset, job.folder, settings, job.began, deadline)


def trainable(job: Job, start: Checkpoint) -> Head:
    model = job.objective.load(start)
    if job.settings["lora"]:
        torch.manual_seed(job.settings["seed"])
        engine = job.objective.engine if job.runtime.quantised else None
        add_adapters(model, start.family, job.settings["lora_rank"] or RANK, engine)
    # As read, tensors begin at any address, on which the last bits of PyTorch's products depend.
    for weight in model.parameters():
        weight.data = weight.data.to(job.processes.device, copy=True)
    model.to(job.processes.device)
    unfuse_dropout(model, job.processes.device)
    if job.settings["freeze"]:
        model.body.requires_grad_(False)
        if not any(weight.requires_grad for weight in model.parameters()):
            raise OptionError("This head has no weights of its own. Leave out {freeze}.")
    if job.objective.engine and job.runtime.precision != "bfloat16":
        use_training_kernels(model, job.objective.engine)
    return model
