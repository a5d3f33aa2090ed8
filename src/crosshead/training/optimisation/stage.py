"""A run that takes steps: a fine-tune, or a model from scratch."""

import shutil
from dataclasses import asdict

from ...checkpoints.checkpoint import Checkpoint
from ...checkpoints.saving import save
from ...errors import OptionError, logger
from ...nn.heads import Head
from ...runtime.training_kernels import use_training_kernels
from ..initial_model.heads import new_head, pools_by_mean, trained_head
from ..initial_model.presets import follows_published
from ..initial_model.scratch import scratch_body
from ..linear_probe.stage import warm_start
from ..objectives.classify import Classifying
from ..publishing.export import add_to_manifest
from ..publishing.result import Training
from ..run.job import Job
from .batches import Batches
from .loop import Loop
from .recipe import Planner, overridden
from .state import State, copied, copy_weights, point_at, restored
from .time_budget import plan
from .trainer import Trainer

FINISHING_SECONDS, FINISHING_SHARE = 3, 0.01  # kept back from --minutes, for saving and scoring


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
        if not kept and isinstance(objective, Classifying):
            warm_start(job, model)
    draft = job.folder.path / "starting"
    with job.folder.writing():
        shutil.rmtree(draft, ignore_errors=True)
        save(model, tokenizer, draft)
        entries = {"start": job.start_name, "new_head": not kept, "body_pools_by_mean": mean}
        add_to_manifest(draft, entries)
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
        model, state = start.model(objective.head), loop.state
        copy_weights(dict(loop.trainer.model.named_parameters()), dict(model.named_parameters()))
        if writing := objective.generation_settings(start):
            model.body.config.origin["config.json"]["task_specific_params"] = writing
        job.save_final(model, tokenizer, start.manifest["body_pools_by_mean"])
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
    planner = Planner(settings, start, job.units, published, start.manifest["new_head"])
    deadline = None
    if job.folder.has_state:
        state = restored(*job.folder.load(), trainer)
        trainer.recipe = state.recipe = overridden(state.recipe, settings)
        job.began -= state.seconds
        logger.info("Going on after step %d of %d.", state.step, state.recipe.steps)
    else:
        if settings["minutes"]:
            deadline = job.began + job.seconds * (1 - FINISHING_SHARE) - FINISHING_SECONDS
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
    model = start.model(job.objective.head).to(job.processes.device)
    if job.settings["freeze"]:
        model.body.requires_grad_(False)
        if not any(weight.requires_grad for weight in model.parameters()):
            raise OptionError("This head has no weights of its own. Leave out {freeze}.")
    if job.objective.engine and job.runtime.precision != "bfloat16":
        use_training_kernels(model, job.objective.engine)
    return model
