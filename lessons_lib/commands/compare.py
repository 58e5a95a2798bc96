"""`lessons compare`."""

import argparse
import logging
from pathlib import Path

from lessons_lib.commands.data import add_data_options, test_set_from
from lessons_lib.commands.options import Commands
from lessons_lib.errors import InputError

logger = logging.getLogger(__name__)


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("compare", help="compare runs and other systems on one test set")
    parser.add_argument(
        "systems",
        nargs="+",
        type=Path,
        metavar="SYSTEM",
        help="a run's folder, a file from `evaluate --save`, or a text file with a headline a line",
    )
    parser.add_argument("--names", nargs="+", metavar="NAME", help="what to call each system")
    parser.add_argument("--test-set", metavar="NAME", help="which one, if the runs have several")
    add_data_options(parser, required=False)
    parser.add_argument(
        "--measure",
        default="rouge-l",
        type=str.lower,
        help="of the differences: rouge-1, rouge-2, rouge-l (default), any of these after word-, "
        "names or numbers",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write tables and a figure here")
    parser.add_argument("--overwrite", action="store_true", help="replace a comparison in DIR")
    parser.set_defaults(run=_compare)


def _compare(args: argparse.Namespace) -> None:
    if args.names and not len(args.names) == len(set(args.names)) == len(args.systems):
        raise InputError(f"--names needs {len(args.systems)} different names, one for each system.")

    from lessons_lib.evaluation import best_lead_length
    from lessons_lib.runs import compare_systems

    examples, validation = test_set_from(args) if args.data else (None, None)
    comparison = compare_systems(
        dict(zip(args.names, args.systems, strict=True)) if args.names else args.systems,
        examples=examples,
        test_set=args.test_set or (args.data[0].resolve().name if args.data else None),
        measure=args.measure,
        lead_length=best_lead_length(validation) if validation else None,
    )
    if args.out:
        comparison.save(args.out, overwrite=args.overwrite)
        logger.info(f"The tables and the figure are in {args.out}.")
    print(comparison, end="")
