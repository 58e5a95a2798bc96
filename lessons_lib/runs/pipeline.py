"""Data → vocabulary → training → a saved model → scores, figures and a report."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from lessons_lib.checks import check_model
from lessons_lib.data import Splits
from lessons_lib.decoding import Summarizer
from lessons_lib.environment import choose_device
from lessons_lib.evaluation import Comparison
from lessons_lib.language import translate
from lessons_lib.model import measure_output, try_lengths
from lessons_lib.paths import MODEL_NAMES, model_folder
from lessons_lib.pretrained import SelectingWriter
from lessons_lib.runs.building import Build, name_of
from lessons_lib.runs.checkpoint import (
    START_AGAIN,
    Checkpoint,
    load_checkpoint,
    restore,
    save_checkpoint,
)
from lessons_lib.runs.defaults import FOR_ANY_DATA, choose_start, corpus_plan
from lessons_lib.runs.distributed import TeamTrainer
from lessons_lib.runs.folder import reserve
from lessons_lib.runs.outcome import finish, guide, keep_better
from lessons_lib.runs.plan import Plan, make_plan
from lessons_lib.runs.recipe import SPLITS_SEED, Recipe, describe, fingerprint, require_same
from lessons_lib.runs.resumable import fit_and_save
from lessons_lib.runs.stopping import PatientState
from lessons_lib.runs.team import Team, join_team, own_device
from lessons_lib.text import PAD, make_pairs, prepare
from lessons_lib.training import Trainer

logger = logging.getLogger(__name__)

Data = Splits | Callable[[int | None], Splits] | None


def run(
    out: Path | str,
    data: Data = None,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    build: Build | None = None,
    init: Path | str | None = None,
    device: str = "auto",
    resume: bool = False,
    overwrite: bool = False,
) -> dict[str, Comparison]:
    """What `lessons train` does. Returns each test set's scores; under torchrun, to the leader.

    `data` is the splits, or a function that loads them. Without it, it is template data.
    The function is passed None, or the seed that drew the splits of a run begun in format 1.
    Without a `preset`, template data gets "default", and a corpus what defaults.py chooses.
    """
    out, settings = Path(out), settings or {}
    corpus, init = data is not None, model_folder(init) if init else None
    named = partial(make_plan, changes=settings, build=build, init=init, corpus=corpus)
    choose = corpus and preset is None
    if choose or (corpus and str(preset).lower() in FOR_ANY_DATA):
        plan = corpus_plan(settings, build=build, init=init, name=preset or "news")
    else:
        plan = named(preset or "default")
    with join_team(choose_device(own_device(device))) as team, ExitStack() as held:
        if not team.leads:
            logging.getLogger("lessons_lib").setLevel(logging.ERROR)  # the leader speaks for all
        reservation = reserve(out, overwrite=overwrite, resume=resume)
        team.from_leader(lambda: held.enter_context(reservation))
        # The leader reads the checkpoint for all, so that machines need no shared folder.
        checkpoint = team.from_leader(partial(load_checkpoint, out)) if resume else None
        old_seed = checkpoint.recipe.get(SPLITS_SEED) if checkpoint else None
        data = data or plan.preset.template_data(old_seed or 0)
        splits = data if isinstance(data, Splits) else data(old_seed)
        if choose:  # in format 1, no preset meant "default" on a corpus too
            plan = choose_start(plan, settings, splits) if old_seed is None else named("default")
        plan = plan.on(team.device, settings)
        if corpus and not plan.preset.guided:
            logger.warning(
                "This model will write freely, so it may invent names and numbers. Guided "
                "decoding (guided=true, with tokenizer=words) writes only the article's own."
            )
        summarizer, state = _train(splits, plan, checkpoint, out=out, team=team)
        team.leave()
        if not team.leads:
            return {}
        if plan.preset.guided or "max_length" in settings:
            summarizer = replace(summarizer, decoding=plan.preset.decoding)
        if plan.preset.guided:
            summarizer = guide(summarizer, splits, plan)
        outcome = {"stopped early": state.stopped_early}
        if plan.start and plan.may_keep_start:
            summarizer, choice = keep_better(summarizer, plan.start, splits.validation)
            outcome |= choice
        record = {"settings": _settings(splits, plan, summarizer), "outcome": outcome}
        return finish(summarizer, state.history, splits, plan, record, out=out)


def _settings(splits: Splits, plan: Plan, summarizer: Summarizer) -> dict[str, Any]:
    """Nothing here may depend on how training went, or `compare` would not group the seeds."""
    recipe = describe(splits, plan)
    init = next((name for name, folder in MODEL_NAMES.items() if folder == plan.init), plan.init)
    origin = {
        "preset": plan.name,
        "build": name_of(plan.build) if plan.build else None,
        "init": init and str(init),
        **{name: recipe[f"the {name}"] for name in ("training data", "validation data")},
    }
    used = asdict(plan.preset.training_for(len(splits.train))) | asdict(summarizer.decoding)
    return origin | plan.settings | used


def _train(
    splits: Splits, plan: Plan, checkpoint: Checkpoint | None, *, out: Path, team: Team
) -> tuple[Summarizer, PatientState]:
    started = checkpoint.recipe if checkpoint else None
    preset, recipe = plan.preset, describe(splits, plan)
    if started and SPLITS_SEED in started:
        recipe[SPLITS_SEED] = started[SPLITS_SEED]  # for the next --resume
    _check(recipe, started, team)  # before any time is spent on the data
    _, copy = measure_output(plan.new_model(preset.vocab_size))
    with team.one_goes_first():
        vocabulary, train = prepare(
            splits.train,
            vocab_size=preset.vocab_size,
            copy=copy,
            unit=preset.tokenizer,
            known=plan.known_vocabulary(),
            progress=team.leads,
        )
    validation = make_pairs(splits.validation, vocabulary, copy=copy)
    recipe["the vocabulary"] = fingerprint(vocabulary.tokens)  # changes with the tokenizer
    _check(recipe, started, team)

    # A model has learned nothing about positions beyond those that it was trained on.
    n_source, n_target = max(len(p.source) for p in train), max(len(p.target) for p in train)
    if plan.start:
        n_source = max(n_source, plan.start.max_source_length)
    decoding = replace(preset.decoding, max_length=max(preset.decoding.min_length, n_target))
    model = plan.new_model(len(vocabulary)).to(team.device)
    summarizer = Summarizer(model, vocabulary, decoding, n_source)
    _try_out(summarizer, plan, splits.train[0].article)

    size = sum(parameter.numel() for parameter in model.parameters())
    where = f"{team.device}" if team.size == 1 else f"{team.device.type} in {team.size} processes"
    unit = "subwords" if preset.tokenizer == "bpe" else preset.tokenizer
    tokens = f"{len(vocabulary):,} {translate(unit, context='count')}"
    logger.info(f"{len(train):,} pairs, {tokens}, {size:,} weights, on {where}")
    config = preset.training_for(len(train))
    loss = model.loss if isinstance(model, SelectingWriter) else None
    kind = Trainer if team.size == 1 else partial(TeamTrainer, team=team)
    trainer = kind(model, config, loss=loss)
    state = PatientState(config, len(train), preset.patience)
    if checkpoint:
        restore(checkpoint, trainer, state)
        checkpoint.tensors.clear()  # four times the size of the model
        logger.info(f"Resuming after step {state.budget.steps:,}")
    sizes = len(vocabulary), n_source, n_target - 1
    save = partial(save_checkpoint, out, recipe, trainer, state, sizes)
    history = fit_and_save(trainer, train, validation, state=state, save=save, team=team)
    if state.stopped_early:
        logger.info(
            f"Stopped after epoch {len(history.train_loss)}, because more training did harm: the "
            f"validation loss had not fallen for {preset.patience} epochs. The weights are those "
            f"of epoch {history.best_epoch}. To train on regardless, pass --set patience=0."
        )
    return summarizer, state


def _try_out(summarizer: Summarizer, plan: Plan, article: str) -> None:
    """Better to fail now than after training."""
    summarizer.summarize([article])
    longest = max(summarizer.decoding.max_length, plan.preset.decoding.max_length) + 1
    try_lengths(summarizer.model, summarizer.max_source_length, longest)
    if plan.build:
        with torch.random.fork_rng(devices=[]):
            report = check_model(plan.new_model(len(summarizer.vocabulary)).eval(), pad_id=PAD)
        if report.faults:
            logger.warning(f"{report}\nTraining goes on, since the mistake may be your experiment.")


def _check(recipe: Recipe, started: Recipe | None, team: Team) -> None:
    require_same(
        team.from_leader(lambda: recipe),
        recipe,
        problem="This machine would train another model than the first machine",
        fix="Give every machine the same command, corpus and release.",
    )
    if started:
        require_same(
            started,
            recipe,
            problem="The run cannot be resumed, because it was started differently",
            fix=f"Give the same arguments as then, or {START_AGAIN}",
        )
