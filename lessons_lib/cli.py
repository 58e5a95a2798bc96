"""The `lessons` command: parse, call, and turn an error into a message."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence

from lessons_lib.commands import check, compare, course, data, evaluate, kit, summarize, train
from lessons_lib.errors import InputError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lessons", description="Build a Transformer that summarizes Chinese news."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (course, check, train, evaluate, compare, summarize, data, kit):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected Windows console may lack Chinese, and a path may hold bytes that are no text.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("lessons_lib").setLevel(logging.INFO)
    args = build_parser().parse_args(arguments)
    try:
        status = args.run(args) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # whoever reads our output, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, OSError) as error:
        print(f"lessons: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("lessons: stopped.", file=sys.stderr)
        return 130
