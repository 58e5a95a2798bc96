"""Options that several commands share."""

import argparse
from typing import TYPE_CHECKING, TypeAlias

from lessons_lib.paths import SHIPPED_MODEL, model_folder

if TYPE_CHECKING:
    from lessons_lib.runs import SavedModel

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_device(parser: argparse.ArgumentParser, *, default: str = "auto") -> None:
    parser.add_argument(
        "--device", default=default, help="auto, cpu, cuda, cuda:N or mps (default: %(default)s)"
    )


def add_build(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--build", metavar="FILE.py:NAME", help="your own model: NAME(vocab_size) returns it"
    )


def model_from(args: argparse.Namespace) -> "SavedModel":
    from lessons_lib.environment import choose_device
    from lessons_lib.runs import find_build, load_model

    build = find_build(args.build) if args.build else None
    return load_model(args.model, build=build, device=choose_device(args.device))


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        type=model_folder,
        default=SHIPPED_MODEL,
        metavar="DIR",
        help="a run's folder, or `pretrained` for the adapter on BERT (default: the shipped model)",
    )
    add_build(parser)
