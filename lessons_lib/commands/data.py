"""`lessons data tainan` and `convert`, and the options that say how to read a corpus."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from lessons_lib.commands.options import Commands
from lessons_lib.errors import InputError
from lessons_lib.language import translate

if TYPE_CHECKING:
    from lessons_lib.data import Example, Splits
    from lessons_lib.data.readers.columns import Columns

PATH_HELP = "a corpus: a file, a folder, or two parallel files"
SPLITS = ("train", "validation", "test")


def add_data_options(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "--data", type=Path, nargs="+", required=required, metavar="PATH", help=PATH_HELP
    )
    _add_column_options(parser)


def add_split_options(parser: argparse.ArgumentParser) -> None:
    for split in SPLITS:
        default = "in place of --data" if split == "train" else "default: drawn from --train"
        parser.add_argument(
            f"--{split}", type=Path, nargs="+", metavar="PATH", help=f"the {split} set ({default})"
        )


def splits_from(args: argparse.Namespace, format_1_seed: int | None = None) -> "Splits":
    from lessons_lib.data.corpus import load_named_splits, load_splits

    named = {split: paths for split in SPLITS if (paths := getattr(args, split))}
    if named and (args.data or not args.train):
        raise InputError(
            "Give either --data, or --train with --validation and --test if you have them."
        )
    if named:
        return load_named_splits(named, columns=_columns(args))
    seed, format_1 = format_1_seed or 0, format_1_seed is not None
    return load_splits(*args.data, seed=seed, columns=_columns(args), format_1=format_1)


def test_set_from(args: argparse.Namespace) -> "tuple[list[Example], list[Example] | None]":
    from lessons_lib.data.corpus import load_test

    return load_test(*args.data, columns=_columns(args))


def add_commands(commands: Commands) -> None:
    data = commands.add_parser("data", help="build the real corpus, or convert your own")
    actions = data.add_subparsers(required=True, metavar="ACTION")

    tainan = actions.add_parser("tainan", help="download and clean Tainan's press releases")
    tainan.add_argument("--archive", type=Path, metavar="FILE", help="use this, do not download")
    tainan.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    tainan.set_defaults(run=_tainan)

    convert = actions.add_parser("convert", help="print a corpus as JSON lines")
    convert.add_argument("data", type=Path, nargs="+", metavar="PATH", help=PATH_HELP)
    _add_column_options(convert)
    convert.set_defaults(run=_convert)


def _add_column_options(parser: argparse.ArgumentParser) -> None:
    for role in ("article", "summary", "category"):
        parser.add_argument(
            f"--{role}-column",
            metavar="COLUMN",
            help=f"the {role}'s column or JSON key, by name or number (default: detected)",
        )


def _columns(args: argparse.Namespace) -> "Columns":
    from lessons_lib.data.readers.columns import Columns

    return Columns(args.article_column, args.summary_column, args.category_column)


def _tainan(args: argparse.Namespace) -> None:
    from lessons_lib.data.tainan import build_corpus

    for name, count in build_corpus(args.out, archive=args.archive).items():
        print(f"{count:>7,}  {translate(name)}")


def _convert(args: argparse.Namespace) -> None:
    from lessons_lib.data.corpus import load_all

    for e in load_all(*args.data, columns=_columns(args)):
        row = {"article": e.article, "summary": e.summary, "category": e.category}
        print(json.dumps(row, ensure_ascii=False))
