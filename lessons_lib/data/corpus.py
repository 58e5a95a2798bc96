"""From a user's file or folder to training, validation and test examples."""

import logging
import random
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from lessons_lib.data.examples import Example, Splits
from lessons_lib.data.readers.columns import AUTOMATIC, Columns
from lessons_lib.data.readers.tally import listed
from lessons_lib.data.reposts import find_stories
from lessons_lib.data.sources import (
    NAME_THEM,
    SPLIT_FILES,
    Parts,
    Sources,
    read_parts,
    read_sources,
)
from lessons_lib.errors import InputError
from lessons_lib.language import translate

logger = logging.getLogger(__name__)

MIN_ARTICLES = 10  # the fewest of which a tenth is still one article
MAX_HELD_OUT = 1000
WITHOUT_REPOSTS = "test without reposts"

Stories = Mapping[str, Sequence[Hashable]]  # by split, a label for each row that reposts share


def load_splits(
    *places: Path | str, seed: int = 0, columns: Columns = AUTOMATIC, format_1: bool = False
) -> Splits:
    """Read a corpus from one or two paths. A split that is not given is drawn from the rest.

    `format_1` draws as the runs of that checkpoint format did, which knew only exact repeats.
    """
    paths = tuple(map(Path, places))
    parts = read_parts(paths, columns, format_1=format_1)
    if isinstance(parts, list):
        parts = {"train": parts}
    if "train" not in parts:
        raise InputError(
            f"{paths[0]} has no training file or sheet, such as train.jsonl. Add one, or name a "
            f"single file and it will be split for you. {NAME_THEM}"
        )
    return _complete(parts, path=paths[0], seed=seed, format_1=format_1)


def load_named_splits(sources: Sources, *, columns: Columns = AUTOMATIC) -> Splits:
    """Read the paths of "train", and of "validation" and "test" if given, whatever their names."""
    return _complete(read_sources(sources, columns), path=sources["train"][0])


def load_test(
    *paths: Path, columns: Columns = AUTOMATIC
) -> tuple[list[Example], list[Example] | None]:
    """The examples to score, and the validation examples if the corpus comes with them."""
    parts = read_parts(paths, columns, wanted=("validation", "test"))
    if isinstance(parts, list):
        return parts, None
    if "test" not in parts:
        raise InputError(
            f"{paths[0]} has no test file or sheet, such as test.jsonl. Add one, or name the file "
            "to score."
        )
    parts.pop("train", None)  # a workbook is read whole
    parts = _without_repeats(parts, path=paths[0])
    return parts["test"], parts.get("validation")


def load_all(*paths: Path, columns: Columns = AUTOMATIC) -> list[Example]:
    """Every example of a corpus. If it has splits, they follow one another, training first."""
    parts = read_parts(paths, columns)
    if isinstance(parts, list):
        return parts
    parts = _without_repeats(parts, path=paths[0])
    return [example for split in SPLIT_FILES for example in parts.get(split, [])]


def _complete(parts: Parts, *, path: Path, seed: int = 0, format_1: bool = False) -> Splits:
    parts = _without_repeats(parts, path=path)
    examples = list(chain(*parts.values()))
    labels = iter(find_stories(examples))
    stories = {split: list(islice(labels, len(part))) for split, part in parts.items()}
    groups: Stories = {s: list(map(_key, parts[s])) for s in parts} if format_1 else stories
    rows = _draw_missing_splits(parts["train"], groups, path=path, seed=seed)
    parts |= {split: [parts["train"][row] for row in rows[split]] for split in rows}
    stories |= {split: [stories["train"][row] for row in rows[split]] for split in rows}

    _new_stories(parts, stories, "validation", seen_in=["train"], path=path)
    new = _new_stories(parts, stories, "test", seen_in=["train", "validation"], path=path)
    tests = {"test": parts["test"]}
    if 0 < len(new) < len(parts["test"]):
        logger.info(f'The other {len(new):,} are also scored alone, as "{WITHOUT_REPOSTS}".')
        tests[WITHOUT_REPOSTS] = new
    return Splits(parts["train"], parts["validation"], tests)


def _draw_missing_splits(
    train: list[Example], stories: Stories, *, path: Path, seed: int
) -> dict[str, Sequence[int]]:
    """The rows of `train` that stay, and a random tenth of its stories for each missing split."""
    missing = [split for split in ("test", "validation") if split not in stories]
    if not missing:
        return {}
    taken = {story for split in stories if split != "train" for story in stories[split]}
    row_of_story = {story: row for row, story in enumerate(stories["train"]) if story not in taken}
    if len(row_of_story) < MIN_ARTICLES:
        raise InputError(
            f"{path} has too few different articles to split: {len(row_of_story)}, where at least "
            f"{MIN_ARTICLES} are needed and reposts count as one. Add more; a useful model takes "
            "thousands."
        )
    size = min(len(row_of_story) // 10, MAX_HELD_OUT)
    drawn = random.Random(seed).sample(list(row_of_story.values()), size * len(missing))
    # A story is scored once: its reposts would weigh it double, and narrow the intervals.
    held_out = {stories["train"][row]: row for row in drawn}
    labels = stories["train"]
    copies = [train[row] for row, story in enumerate(labels) if held_out.get(story, row) != row]
    if copies:
        logger.warning(
            f"{path}: left out {len(copies):,} of {len(train):,} examples because they repeat or "
            f"repost an article drawn for validation or testing ({_headlines(copies)})."
        )
    rows = {split: drawn[index * size : (index + 1) * size] for index, split in enumerate(missing)}
    return {"train": [row for row, story in enumerate(labels) if story not in held_out], **rows}


def _new_stories(
    parts: Parts, stories: Stories, split: str, *, seen_in: list[str], path: Path
) -> list[Example]:
    """The examples of `split` that repost nothing in the splits `seen_in`. The rest are counted."""
    seen = set(stories[split]).intersection(chain(*(stories[other] for other in seen_in)))
    labelled = list(zip(parts[split], stories[split], strict=True))
    if reposts := [example for example, story in labelled if story in seen]:
        others = translate(" or ").join(map(translate, seen_in))
        logger.warning(
            f"{path}: {len(reposts):,} of {len(labelled):,} {split} examples are reposts of "
            f"articles in {others}, and may flatter a model ({_headlines(reposts)})."
        )
    return [example for example, story in labelled if story not in seen]


def _without_repeats(parts: Parts, *, path: Path) -> Parts:
    """The test set is left whole, so that its scores can be compared with other people's."""
    kept: Parts = {}
    for split, name in (("test", "test"), ("validation", "validation"), ("train", "training")):
        if split in parts:
            held_out = list(chain(*kept.values()))
            kept[split] = _without(parts[split], held_out, name=name, path=path)
    return kept


def _without(
    examples: list[Example], held_out: list[Example], *, name: str, path: Path
) -> list[Example]:
    """Remove articles that are also held out: a model would be scored on what it has seen."""
    articles = {_key(example) for example in held_out}
    kept: list[Example] = []
    repeats: list[Example] = []
    for example in examples:
        (repeats if articles and _key(example) in articles else kept).append(example)
    if not kept:
        raise InputError(
            f"{path}: every {name} article is also in another split. Give each split its own "
            "articles, or name one file and it will be split for you."
        )
    if repeats:
        logger.warning(
            f"{path}: removed {len(repeats)} of {len(examples)} {name} examples "
            f"because their article is also in another split ({_headlines(repeats)})."
        )
    return kept


def _key(example: Example) -> str:
    """Copies of an article often differ only in their spaces."""
    return "".join(example.article.split())


def _headlines(examples: list[Example]) -> str:
    return listed([repr(example.summary[:30]) for example in examples], most=3)
