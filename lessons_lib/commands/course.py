"""`lessons start`, `progress`, `doctor` and `translate`."""

import argparse
from pathlib import Path

from lessons_lib.commands.options import Commands
from lessons_lib.language import asked_language, command_language, set_language


def add_commands(commands: Commands) -> None:
    start = commands.add_parser("start", help="lay out a working copy and open JupyterLab")
    start.add_argument("--no-open", action="store_true", help="only lay the lessons out")
    start.add_argument("--solutions", action="store_true", help="the worked edition, with outputs")
    start.add_argument(
        "--upgrade", action="store_true", help="bring in new lessons, and carry your work over"
    )
    start.set_defaults(run=_start)

    progress = commands.add_parser("progress", help="show which exercises your notebooks pass")
    progress.set_defaults(run=_progress)

    for parser in (start, progress):
        parser.add_argument(
            "folder",
            nargs="?",
            type=Path,
            metavar="DIR",
            help="your working copy (default: my-course, or the copy in the language of --lang)",
        )
        add_course(parser)

    doctor = commands.add_parser("doctor", help="say whether this machine is ready")
    doctor.set_defaults(run=_doctor)

    translate = commands.add_parser("translate", help="for authors: update the Chinese edition")
    translate.add_argument("numbers", nargs="*", metavar="NN", help="lessons (default: all)")
    translate.add_argument("--no-run", action="store_true", help="copy the code, but run nothing")
    translate.add_argument(
        "--accept", nargs="+", default=[], metavar="ID", help="mark these cells as up to date"
    )
    translate.set_defaults(run=_translate)


def add_course(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--course", type=Path, metavar="DIR", help="a folder of your own lessons, in place of ours"
    )


def _start(args: argparse.Namespace) -> int:
    from lessons_lib.course.copies import own_course
    from lessons_lib.course.folders import default_folder
    from lessons_lib.course.start import start_course

    folder = args.folder or default_folder(asked_language(args.lang))
    _speak_for(folder, args)
    return start_course(
        folder,
        solutions=args.solutions,
        open_lab=not args.no_open,
        lang=args.lang,
        upgrade=args.upgrade,
        course=own_course(args.course),
    )


def _progress(args: argparse.Namespace) -> int:
    from lessons_lib.course.copies import own_course
    from lessons_lib.course.folders import FIRST, find_copy
    from lessons_lib.course.progress import show_progress

    folder = args.folder or find_copy(asked_language(args.lang)) or find_copy(None) or FIRST
    _speak_for(folder, args)
    return show_progress(folder, course=own_course(args.course))


def _speak_for(folder: Path, args: argparse.Namespace) -> None:
    from lessons_lib.course.folders import copy_language

    set_language(command_language(args.lang, of_copy=copy_language(folder)))


def _doctor(_: argparse.Namespace) -> int:
    from lessons_lib.environment.doctor import run_doctor

    return run_doctor()


def _translate(args: argparse.Namespace) -> int:
    from lessons_lib.course.translation import translate_course

    return translate_course(args.numbers, run=not args.no_run, accept=args.accept)
