"""`lessons train`."""

import argparse
from functools import partial
from pathlib import Path

from lessons_lib.commands.data import SPLITS, add_data_options, add_split_options, splits_from
from lessons_lib.commands.options import Commands, add_build, add_device
from lessons_lib.errors import InputError
from lessons_lib.language import say

# Listed again here because the presets import torch, which would make --help slow.
PRESET_NAMES = "default, classic, news, gpt, pretrained, small, medium or base"


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("train", help="train a model, score it and write a report")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    add_data_options(parser, required=False)
    add_split_options(parser)
    parser.add_argument(
        "--preset", metavar="NAME", help=f"{PRESET_NAMES} (on a corpus, chosen to suit it)"
    )
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="change settings of the preset, such as d_model=64 or learning_rate=1e-3",
    )
    add_build(parser)
    parser.add_argument(
        "--init",
        metavar="DIR",
        help="start from this saved model, `shipped` or `pretrained`",
    )
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--minutes", metavar="M", help="train for this long")
    length.add_argument("--epochs", metavar="N", help="train for this many epochs")
    parser.add_argument("--seed", help="default: 0")
    parser.add_argument("--resume", action="store_true", help="carry on with the run in DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace a run that is in DIR")
    add_device(parser)
    parser.set_defaults(run=_train)


def _train(args: argparse.Namespace) -> None:
    settings = _settings(args)

    from lessons_lib.evaluation import score_table
    from lessons_lib.runs import find_build, run

    has_corpus = any(getattr(args, name) for name in ("data", *SPLITS))
    results = run(
        args.out,
        partial(splits_from, args) if has_corpus else None,
        preset=args.preset,
        settings=settings,
        build=find_build(args.build) if args.build else None,
        init=args.init,
        device=args.device,
        resume=args.resume,
        overwrite=args.overwrite,
    )
    if results:  # under torchrun, only the leader has them
        print(score_table(results))
        say(f"\nThe model, its scores and its figures are in {args.out}. Open report.html there.")


def _settings(args: argparse.Namespace) -> dict[str, str]:
    """--seed 1 is short for --set seed=1, and so are --epochs and --minutes."""
    settings = {
        n: getattr(args, n) for n in ("seed", "epochs", "minutes") if getattr(args, n) is not None
    }
    for text in args.set:
        name, equals, value = text.partition("=")
        name = name.strip().lower().replace("-", "_")
        if not (name and equals):
            raise InputError(
                f"--set takes NAME=VALUE with no spaces, such as d_model=64, not {text}."
            )
        if settings.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice, as {settings[name]} and as {value}.")
    return settings
