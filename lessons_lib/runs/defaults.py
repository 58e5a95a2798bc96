"""What a run on a corpus does when no preset is named, or one that suits any data."""

import logging
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from lessons_lib.data import Example, Splits
from lessons_lib.paths import SHIPPED_MODEL
from lessons_lib.pretrained import HeadlineWriter
from lessons_lib.runs.building import Build
from lessons_lib.runs.plan import Plan, make_plan
from lessons_lib.runs.saved import load_model
from lessons_lib.runs.seen import load_seen
from lessons_lib.runs.settings import SIZES, checked
from lessons_lib.runs.stopping import PATIENCE

logger = logging.getLogger(__name__)

FOR_ANY_DATA = ("gpt",)  # these presets name a model, and leave the rest to suit the data
LARGE = 15_000  # pairs; a corpus near the size of the shipped model's own needs no head start
FEWEST_KNOWN = 0.8
OF_THE_MODEL = (*SIZES, "copy", "vocab_size", "tokenizer")


def corpus_plan(
    changes: Mapping[str, Any], *, build: Build | None, init: Path | str | None, name: str = "news"
) -> Plan:
    """The preset with patience, and guided if it reads words."""
    unit = checked("tokenizer", changes.get("tokenizer", "words"))
    if init:
        start = load_model(init, build=build).summarizer
        if isinstance(start.model, HeadlineWriter):  # it needs its own way of training
            return make_plan("pretrained", changes, build=build, init=init, corpus=True)
        unit = start.vocabulary.tokenizer.unit
    usual = {"patience": PATIENCE, "guided": unit == "words"}
    return make_plan(name, usual | dict(changes), build=build, init=init, corpus=True)


def choose_start(plan: Plan, changes: Mapping[str, Any], splits: Splits) -> Plan:
    """`plan`, or else the same from the shipped model's weights."""
    if plan.start:
        return plan
    if reason := _against_shipped(plan, changes, splits):
        logger.info(f"Starting from random weights, because {reason}.")
        return plan
    logger.info(
        "Starting from the shipped model, because the corpus is small and its vocabulary suits "
        "the text. For random weights, pass --preset news."
    )
    tuning = corpus_plan(changes, build=None, init=SHIPPED_MODEL)
    return replace(tuning, may_keep_start=True)


def _against_shipped(plan: Plan, changes: Mapping[str, Any], splits: Splits) -> str:
    if plan.build:
        return "the model is your own"
    if asked := [name for name in changes if name in OF_THE_MODEL]:
        return f"you set {', '.join(asked)}"
    if not plan.preset.guided:
        return "the shipped model is made for guided decoding"
    if len(splits.train) >= LARGE:
        return f"the corpus has {LARGE:,} training pairs or more"
    try:
        tokens = load_model().summarizer.vocabulary.tokens
    except ValueError as error:  # as after an edit of lessons_lib/model
        return f"the shipped model cannot be loaded ({error})"
    if (share := known_share(splits.train, tokens)) < FEWEST_KNOWN:
        return f"the shipped model knows only {share:.0%} of the text's characters"
    if load_seen(SHIPPED_MODEL).holds(chain(*splits.tests.values())).any():
        return "the shipped model has seen articles of this test set"
    return ""


def known_share(examples: Sequence[Example], tokens: Sequence[str]) -> float:
    """Of the characters in a sample of articles. A Latin word counts as one that is unknown."""
    sample = random.Random(0).sample(examples, min(len(examples), 500))
    text = " ".join(example.article[:500] for example in sample)
    units, known = re.findall(r"[A-Za-z]{2,}|[^\W\d_]", text), set("".join(tokens))
    return sum(unit in known for unit in units) / max(1, len(units))
