"""`lessons check`."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict

from lessons_lib.commands.options import Commands

_EXIT_STATUS = {"passed": 0, "failed": 1, "unsolved": 1, "unchecked": 3}
_OPTIONS = ("causal", "mask", "batch_first", "pad_id", "allow")


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser(
        "check",
        help="find the mistake in your own model, attention or function",
        epilog="Exit status: 0 if it passes, 1 if not, and 3 if the check is incomplete.",
        argument_default=argparse.SUPPRESS,  # so that each check keeps its own defaults
    )
    add, switch = parser.add_argument, argparse.BooleanOptionalAction
    add("places", nargs="+", metavar="FILE.py:NAME", help="a class, a function or a built model")
    add("--as", dest="check", default=None, help="the check, such as model, attention or loss")
    add("--causal", action=switch, help="whether it must hide the future by itself")
    add("--mask", choices=("keep", "hide", "additive", "none"), help="what its masks mean")
    add("--batch-first", action=switch, help="whether the batch is its first axis (default: it is)")
    add("--pad-id", type=_id_or_none, metavar="N", help="the id of padding, or none (default: 0)")
    add("--allow", action="append", metavar="ID", help="a fault of a model that is meant")
    add("--vocab-size", type=int, default=50, metavar="N", help="for building a model")
    add("--json", action="store_true", default=False, help="print the report as JSON")
    parser.set_defaults(run=_check)


def _id_or_none(text: str) -> int | None:
    return None if text == "none" else int(text)


def _check(args: argparse.Namespace) -> int:
    from lessons_lib.runs.checking import check_places

    options = {name: getattr(args, name) for name in _OPTIONS if name in args}
    if options.get("mask") == "none":
        options["mask"] = None
    with redirect_stdout(sys.stderr):  # what the file prints is no part of the report
        name, report = check_places(args.places, args.check, vocab_size=args.vocab_size, **options)
    fields = {"check": name, "ok": report.ok, "summary": report.summary, **asdict(report)}
    print(json.dumps(fields, ensure_ascii=False) if args.json else report)
    return _EXIT_STATUS[report.status]
