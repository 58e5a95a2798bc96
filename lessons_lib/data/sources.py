"""Which of a user's files and sheets hold which split. Whatever goes unread is named."""

import logging
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from lessons_lib.data.examples import Example
from lessons_lib.data.files import holds_pairs, read_corpus, with_twins, without_twins
from lessons_lib.data.readers.columns import Columns
from lessons_lib.data.readers.names import (
    DOCUMENT_SUFFIXES,
    LCSTS_PART,
    is_clutter,
    is_data_file,
    split_of,
)
from lessons_lib.data.readers.tally import listed, warn_unread
from lessons_lib.errors import InputError

logger = logging.getLogger(__name__)

SPLIT_FILES = {"train": "train.jsonl", "validation": "validation.jsonl", "test": "test.jsonl"}
NAME_THEM = "`train` also takes each split by name: --train, --validation and --test."

Parts = dict[str, list[Example]]  # by split
Sources = Mapping[str, Sequence[Path]]  # each split's file, folder or two parallel files


def read_parts(
    paths: Sequence[Path],
    columns: Columns,
    *,
    wanted: Collection[str] = SPLIT_FILES,
    format_1: bool = False,
) -> Parts | list[Example]:
    """The splits that the names of files or sheets give, or else the corpus in one piece.

    Runs of checkpoint `format_1` pooled all sheets, and passed over files of no known split.
    """
    found, unread = _find_splits(paths)
    if not found:
        tally = read_corpus(paths, columns=columns)
        return (not format_1 and _by_sheet(tally.sheets, paths[0])) or tally.examples
    doubtful = [path for path in unread if _may_be_split(path, beside=found.values())]
    if doubtful and any(split not in found for split in wanted) and not format_1:
        raise InputError(
            f"{paths[0]}: cannot tell the split of {listed([path.name for path in doubtful])}. "
            f"Name each file train, validation or test, or move it away. {NAME_THEM}"
        )
    warn_unread(unread, "it is not data that is named for a split")
    warn_unread([found[split] for split in found if split not in wanted], "it is not scored")
    return read_sources({split: [found[split]] for split in found if split in wanted}, columns)


def read_sources(sources: Sources, columns: Columns) -> Parts:
    parts = {}
    for split in filter(sources.__contains__, SPLIT_FILES):
        tally = read_corpus(sources[split], columns=columns, split=split)
        parts[split] = tally.examples
        if sources[split][0].name != SPLIT_FILES[split]:  # say how we understood the name
            logger.info(f"{split}: {len(parts[split]):,} examples from {tally.name}")
        others = [name for name in tally.sheets if split_of(name) not in (None, split)]
        if others and len(tally.sheets) > 1:
            logger.warning(
                f"{tally.name}: every sheet is in the {split} set, even {listed(others)}. To use "
                "its sheets as the splits, give the workbook alone to --data."
            )
    return parts


def _find_splits(paths: Sequence[Path]) -> tuple[dict[str, Path], list[Path]]:
    """The file or folder of each split, and what else lies beside them."""
    found: dict[str, Path] = {}
    unread: list[Path] = []
    if len(paths) == 2:
        named = {split: path for path in paths if (split := split_of(path.name))}
        found = named if len(named) == 2 else {}
    elif len(paths) == 1 and paths[0].is_dir():
        found, unread = _splits_in(paths[0])
    second = found.get("validation")
    if "train" not in found and second and LCSTS_PART.search(second.name):
        found["train"] = found.pop("validation")  # part I is large, and often left out
    return found, unread


def _may_be_split(path: Path, *, beside: Collection[Path]) -> bool:
    if path.is_dir():  # a run's folder may lie here too, and holds no such files
        files = (file for file in path.rglob("*") if is_data_file(file) and file.suffix != ".json")
        return not is_clutter(path.name) and any(map(Path.is_dir, beside)) and any(files)
    return is_data_file(path) and holds_pairs(path)


def _splits_in(folder: Path) -> tuple[dict[str, Path], list[Path]]:
    """The splits in a folder and, if it has any, all else that it holds."""
    everything = sorted(folder.iterdir())
    entries = [path for path in everything if not is_clutter(path.name)]
    named = [p for p in entries if split_of(p.name) and (p.is_dir() or is_data_file(p))]
    if not named and len(entries) == 1 and entries[0].is_dir():  # as in LCSTS/DATA/PART_I.txt
        found, unread = _splits_in(entries[0])
        return found, (unread + [p for p in everything if p != entries[0]] if found else [])
    has_articles = any(p.suffix.lower() in DOCUMENT_SUFFIXES for p in set(entries) - set(named))
    if not named or (has_articles and not any(p.is_dir() or holds_pairs(p) for p in named)):
        return {}, []  # one article to a file, and a title may well say "test"
    found = {}
    for path in without_twins(named):
        split = str(split_of(path.name))
        if split in found:
            raise InputError(
                f"{folder} has two {split} files, {found[split].name} and {path.name}. "
                f"Move one away, or name the file to read. {NAME_THEM}"
            )
        found[split] = path
    used = with_twins(found.values())
    return found, [path for path in everything if path not in used]


def _by_sheet(sheets: Mapping[str, list[Example]], path: Path) -> Parts:
    """The splits of a workbook, or nothing if its sheets are not named for splits."""
    unnamed = [name for name in sheets if not split_of(name)]
    if len(sheets) < 2:
        return {}
    if len(unnamed) == len(sheets):
        logger.info(f"{path}: the sheets are pooled, as none is named train, validation or test.")
        return {}
    if unnamed:
        raise InputError(
            f"{path}: some sheets are named for splits, but not {listed(unnamed)}. Name each "
            "sheet train, validation or test, or name none so and they will be split for you."
        )
    parts: Parts = {}
    for name, examples in sheets.items():
        parts.setdefault(str(split_of(name)), []).extend(examples)
        logger.info(f"{split_of(name)}: {len(examples):,} examples from sheet {name}")
    return parts
