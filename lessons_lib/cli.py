"""The `lessons` command: parse, call, and turn an error into a message."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence

from lessons_lib.commands import (
    check,
    compare,
    course,
    data,
    download,
    evaluate,
    homework,
    kit,
    summarize,
    train,
)
from lessons_lib.commands.parser import Parser, split_lang
from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.language import choose_language, command_language, say, set_language, translate


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog=command(with_lang=False),
        description="Build a Transformer that summarizes Chinese news.",
    )
    parser.set_defaults(lang=None)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    modules = course, check, train, evaluate, compare, summarize, data, download, kit, homework
    for module in modules:
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected Windows console may lack Chinese, and a path may hold bytes that are no text.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lessons_lib").setLevel(logging.INFO)
    before = choose_language()
    set_language(command_language(split_lang(arguments)[0]))
    try:
        return _run(build_parser().parse_args(arguments))
    finally:
        set_language(before)


def _run(args: argparse.Namespace) -> int:
    try:
        status = args.run(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # whoever reads our output, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except InputError as error:
        print(f"lessons: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"lessons: {translate(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        say("lessons: stopped.", file=sys.stderr)
        return 130
