"""`lessons homework make` and `lessons homework mark`."""

import argparse
import math
from pathlib import Path

from lessons_lib.commands.course import add_course
from lessons_lib.commands.options import Commands
from lessons_lib.errors import InputError
from lessons_lib.language import command_language, set_language


def add_commands(commands: Commands) -> None:
    homework = commands.add_parser("homework", help="set homework for a class, and mark it")
    steps = homework.add_subparsers(required=True, metavar="COMMAND")
    make = steps.add_parser("make", help="write each student their own notebooks")
    mark = steps.add_parser("mark", help="mark what was handed in. This runs students' code")
    make.set_defaults(run=_make)
    mark.set_defaults(run=_mark)

    mark.add_argument("source", type=Path, metavar="SUBMISSIONS", help="a folder or a zip")
    mark.add_argument("--homework", type=Path, metavar="DIR", help="the folder that `make` wrote")
    lessons = {
        make: "the lessons to ask about, such as 03 04 or 13-17 (default: all)",
        mark: "mark the exercises in students' copies of these lessons",
    }
    for parser in (make, mark):
        parser.add_argument("--lessons", nargs="+", default=[], metavar="NN", help=lessons[parser])
        parser.add_argument(
            "--roster",
            type=Path,
            required=parser is make,
            metavar="FILE",
            help="the class list, as .xlsx or .csv",
        )
        parser.add_argument(
            "--out", type=Path, required=True, metavar="DIR", help="a new folder to write"
        )
        parser.add_argument(
            "--secret",
            type=Path,
            metavar="FILE",
            help="the secret that decides the variants (default: one in your settings folder)",
        )
        add_course(parser)
    mark.add_argument(
        "--seconds", type=float, help="for each answer (default: 10, and 30 in a lesson)"
    )
    mark.add_argument(
        "--memory", type=float, default=2.0, metavar="GB", help="for each answer (default: 2)"
    )
    mark.add_argument(
        "--workers", type=int, metavar="N", help="students at a time (default: one for each core)"
    )


def _make(args: argparse.Namespace) -> None:
    from lessons_lib.homework.assignment import RECORD, read_assignment
    from lessons_lib.homework.making import make_homework
    from lessons_lib.homework.secret import default_secret
    from lessons_lib.paths import NOTEBOOKS

    if (args.out / RECORD).exists():
        set_language(command_language(args.lang, of_copy=read_assignment(args.out).lang))
    make_homework(
        args.roster,
        args.out,
        secret=args.secret or default_secret(),
        lessons=args.lessons,
        course=args.course or NOTEBOOKS,
    )


def _mark(args: argparse.Namespace) -> None:
    from lessons_lib.course.copies import own_course
    from lessons_lib.homework.assignment import read_assignment
    from lessons_lib.homework.roster import read_roster
    from lessons_lib.homework.secret import default_secret

    if not (args.homework or args.lessons):
        raise InputError("Say what to mark: --homework DIR, or --lessons for copies of lessons.")
    if args.homework and args.roster:
        raise InputError("Leave out --roster: a homework is marked for those that it was made for.")
    for option in ("seconds", "memory", "workers"):
        if (value := getattr(args, option)) is not None and not 0 < value < math.inf:
            raise InputError(f"--{option} must be more than 0.")
    homework = None
    if args.homework:
        homework = read_assignment(args.homework), args.secret or default_secret()
        set_language(command_language(args.lang, of_copy=homework[0].lang))
    roster = read_roster(args.roster) if args.roster else []
    course = own_course(args.course if args.lessons else None)

    from lessons_lib.homework.marking import Limits, mark_class  # it imports torch

    mark_class(
        args.source,
        args.out,
        homework=homework,
        lessons=args.lessons,
        roster=roster,
        course=course,
        limits=Limits(args.seconds, args.memory, args.workers),
    )
