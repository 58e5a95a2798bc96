"""After training: the selector, the choice of model, the scores and the files."""

import logging
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from lessons_lib.data import Example, Splits
from lessons_lib.decoding import Summarizer
from lessons_lib.evaluation import Comparison, best_lead_length, compare
from lessons_lib.evaluation.scores import beside_lead, score
from lessons_lib.guided import GuidedSummarizer, TrimmingSummarizer, commonest_words, fit_selector
from lessons_lib.guided.trimming import TRIMMING
from lessons_lib.pretrained import SelectingWriter
from lessons_lib.runs.folder import CHECKPOINT, RESULT_FILES, SEEN, write_files
from lessons_lib.runs.plan import Plan
from lessons_lib.runs.saved import SavedModel, save_model
from lessons_lib.training import History

logger = logging.getLogger(__name__)

UNSEEN = "{} without rows seen before"


def guide(free: Summarizer, splits: Splits, plan: Plan) -> GuidedSummarizer:
    parts = free.model, free.vocabulary, free.decoding, free.max_source_length
    if isinstance(free.model, SelectingWriter):
        guidance = plan.start.guidance if isinstance(plan.start, GuidedSummarizer) else TRIMMING
        return TrimmingSummarizer(*parts, guidance=guidance)
    logger.info("Training the content selector")
    fit = partial(fit_selector, splits.train, seed=plan.preset.training.seed)
    if isinstance(start := plan.start, GuidedSummarizer):
        selector = fit(start.words or free.vocabulary, start=deepcopy(start.selector))
        return GuidedSummarizer(
            *parts, selector=selector, guidance=start.guidance, words=start.words
        )
    words = None if free.vocabulary.tokenizer.unit == "words" else commonest_words(splits.train)
    return GuidedSummarizer(*parts, selector=fit(words or free.vocabulary), words=words)


def keep_better(
    tuned: Summarizer, shipped: Summarizer, validation: list[Example]
) -> tuple[Summarizer, dict[str, Any]]:
    """The one with the higher ROUGE-L on validation data, and the record of that choice."""
    shipped.model.to(next(tuned.model.parameters()).device)
    models = {"shipped": replace(shipped, decoding=tuned.decoding), "tuned": tuned}
    articles = [example.article for example in validation]
    scores = {
        name: float(score(validation, model.summarize(articles)).rouge_l.mean())
        for name, model in models.items()
    }
    kept = max(scores, key=scores.__getitem__)
    logger.info(
        f"ROUGE-L on validation data is {scores['tuned']:.1f} for the tuned model and "
        f"{scores['shipped']:.1f} for the shipped one. Keeping the {kept} model."
    )
    return models[kept], {"kept": kept, "validation rouge-l": scores}


def finish(
    summarizer: Summarizer,
    history: History,
    splits: Splits,
    plan: Plan,
    record: dict[str, Any],
    *,
    out: Path,
) -> dict[str, Comparison]:
    """`record` holds the "settings" and the "outcome" for metrics.json."""
    from lessons_lib.runs.report import result_files  # matplotlib would slow down `summarize`

    logger.info("Scoring the model and drawing the figures")
    lead_length = best_lead_length(splits.validation)
    results = _score(summarizer, _tests(splits, plan), lead_length)
    files = result_files(summarizer, record, history, results, n_train=len(splits.train))
    files[SEEN] = plan.seen.plus(chain(splits.train, splits.validation)).to_bytes()

    # Only now is an earlier run replaced. Until the last line, --resume can do all this again.
    for name in RESULT_FILES:
        (out / name).unlink(missing_ok=True)
    save_model(SavedModel(summarizer, lead_length), out, overwrite=True)
    write_files(out, files)
    (out / CHECKPOINT).unlink()
    return results


def _score(
    summarizer: Summarizer, tests: dict[str, list[Example]], lead_length: int
) -> dict[str, Comparison]:
    """A set that is part of an earlier one, such as the test without reposts, is not decoded."""
    results, written = {}, dict[str, str]()
    for name, test in tests.items():
        articles = [example.article for example in test]
        if written.keys() >= set(articles):
            results[name] = beside_lead(test, [written[a] for a in articles], lead_length)
        else:
            results[name] = compare(summarizer, test, lead_length)
            written.update(zip(articles, results[name].model.summaries, strict=True))
    return results


def _tests(splits: Splits, plan: Plan) -> dict[str, list[Example]]:
    """Each stays whole. If the model of --init has seen some of one, the rest is a set too."""
    tests = dict(splits.tests)
    for name, test in splits.tests.items():
        new = [e for e, seen in zip(test, plan.seen.holds(test), strict=True) if not seen]
        if len(new) < len(test):
            logger.warning(
                f"The model of --init has seen {len(test) - len(new):,} of the {len(test):,} "
                f'articles of "{name}", which flatters that score.'
            )
            tests |= {UNSEEN.format(name): new} if new else {}
    return tests
