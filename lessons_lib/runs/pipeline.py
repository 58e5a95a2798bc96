"""Data → vocabulary → training → a saved model → scores, figures and a report."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from lessons_lib.data import Splits
from lessons_lib.decoding import Summarizer
from lessons_lib.environment import choose_device
from lessons_lib.evaluation import Comparison, best_lead_length, compare
from lessons_lib.guided import GuidedSummarizer, fit_selector
from lessons_lib.model import measure_output
from lessons_lib.runs.building import Build, name_of
from lessons_lib.runs.checkpoint import START_AGAIN, load_checkpoint, restore, save_checkpoint
from lessons_lib.runs.distributed import TeamTrainer
from lessons_lib.runs.folder import CHECKPOINT, RESULT_FILES, reserve, write_files
from lessons_lib.runs.plan import Plan, make_plan
from lessons_lib.runs.recipe import SPLITS_SEED, Recipe, describe, fingerprint, require_same
from lessons_lib.runs.resumable import fit_and_save
from lessons_lib.runs.saved import SavedModel, save_model
from lessons_lib.runs.team import Team, join_team, own_device
from lessons_lib.text import make_pairs, prepare
from lessons_lib.training import History, Trainer

logger = logging.getLogger(__name__)

Data = Splits | Callable[[int | None], Splits] | None


def run(
    out: Path | str,
    data: Data = None,
    *,
    preset: str = "default",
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
    """
    out, settings = Path(out), settings or {}
    plan = make_plan(preset, settings, build=build, init=init, corpus=data is not None)
    with join_team(choose_device(own_device(device))) as team, ExitStack() as held:
        if not team.leads:
            logging.getLogger("lessons_lib").setLevel(logging.ERROR)  # the leader speaks for all
        reservation = reserve(out, overwrite=overwrite, resume=resume)
        team.from_leader(lambda: held.enter_context(reservation))
        splits, summarizer, history = _train(data, plan, out=out, team=team, resume=resume)
        team.leave()
        if not team.leads:
            return {}
        if plan.preset.guided or "max_length" in settings:
            summarizer = replace(summarizer, decoding=plan.preset.decoding)
        if plan.preset.guided:
            summarizer = _guide(summarizer, splits, plan)
        recipe = describe(splits, plan)
        origin = {
            "preset": preset,
            "build": name_of(build) if build else None,
            "init": init and str(init),
            **{name: recipe[f"the {name}"] for name in ("training data", "validation data")},
        }
        used = asdict(plan.preset.training_for(len(splits.train))) | asdict(summarizer.decoding)
        return _finish(summarizer, history, splits, origin | plan.settings | used, out=out)


def _train(
    data: Data, plan: Plan, *, out: Path, team: Team, resume: bool
) -> tuple[Splits, Summarizer, History]:
    # The leader reads the checkpoint for all, so that machines need no shared folder.
    checkpoint = team.from_leader(partial(load_checkpoint, out)) if resume else None
    started = checkpoint.recipe if checkpoint else None
    old_seed = started.get(SPLITS_SEED) if started else None
    data = data or plan.preset.template_data(old_seed or 0)
    splits = data if isinstance(data, Splits) else data(old_seed)
    preset, recipe = plan.preset, describe(splits, plan)
    if old_seed is not None:
        recipe[SPLITS_SEED] = old_seed  # for the next --resume
    _check(recipe, started, team)  # before any time is spent on the data
    known = plan.start.vocabulary if plan.start else None
    _, copy = measure_output(plan.new_model(preset.vocab_size))
    with team.one_goes_first():
        vocabulary, train = prepare(
            splits.train,
            vocab_size=preset.vocab_size,
            copy=copy,
            unit=preset.tokenizer,
            known=known,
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
    summarizer.summarize([splits.train[0].article])  # better to fail now than after training

    size = sum(parameter.numel() for parameter in model.parameters())
    where = f"{team.device}" if team.size == 1 else f"{team.device.type} in {team.size} processes"
    tokens = f"{len(vocabulary):,} {preset.tokenizer}"
    logger.info(f"{len(train):,} pairs, {tokens}, {size:,} weights, on {where}")
    config = preset.training_for(len(train))
    trainer = Trainer(model, config) if team.size == 1 else TeamTrainer(model, config, team)
    state = trainer.start(train)
    if checkpoint:
        restore(checkpoint, trainer, state)
        logger.info(f"Resuming after step {state.budget.steps:,}")
    del checkpoint  # four times the size of the model
    sizes = len(vocabulary), n_source, n_target - 1
    save = partial(save_checkpoint, out, recipe, trainer, state, sizes)
    history = fit_and_save(trainer, train, validation, state=state, save=save, team=team)
    return splits, summarizer, history


def _check(recipe: Recipe, started: Recipe | None, team: Team) -> None:
    require_same(
        team.from_leader(lambda: recipe),
        recipe,
        problem="This machine would train another model than the first machine",
        mend="Give every machine the same command, corpus and release.",
    )
    if started:
        require_same(
            started,
            recipe,
            problem="The run cannot be resumed, because it was started differently",
            mend=f"Give the same arguments as then, or {START_AGAIN}",
        )


def _guide(free: Summarizer, splits: Splits, plan: Plan) -> GuidedSummarizer:
    logger.info("Training the content selector")
    parts = free.model, free.vocabulary, free.decoding, free.max_source_length
    fit = partial(fit_selector, splits.train, free.vocabulary, seed=plan.preset.training.seed)
    if isinstance(plan.start, GuidedSummarizer):
        selector = fit(start=plan.start.selector)
        return GuidedSummarizer(*parts, selector=selector, guidance=plan.start.guidance)
    return GuidedSummarizer(*parts, selector=fit())


def _finish(
    summarizer: Summarizer, history: History, splits: Splits, settings: dict[str, Any], *, out: Path
) -> dict[str, Comparison]:
    from lessons_lib.runs.report import result_files  # matplotlib would slow down `summarize`

    logger.info("Scoring the model and drawing the figures")
    lead_length = best_lead_length(splits.validation)
    results = {name: compare(summarizer, test, lead_length) for name, test in splits.tests.items()}
    files = result_files(summarizer, settings, history, results, n_train=len(splits.train))

    # Only now is an earlier run replaced. Until the last line, --resume can do all this again.
    for name in RESULT_FILES:
        (out / name).unlink(missing_ok=True)
    save_model(SavedModel(summarizer, lead_length), out, overwrite=True)
    write_files(out, files)
    (out / CHECKPOINT).unlink()
    return results
