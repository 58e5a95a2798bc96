"""An argument parser that takes --lang, and gives its help and refusals in the chosen language."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from lessons_lib.language import LANGUAGES, translate


class Parser(argparse.ArgumentParser):
    """The parser of each command is of this class too."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=_Formatter, **options)
        self.add_argument(
            "--lang",
            choices=LANGUAGES,
            default=argparse.SUPPRESS,  # or a command would undo a --lang that stands before it
            help="zh: 中文 (default: LESSONS_LANG, the working copy's language, or the system's)",
        )

    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        self.exit(2, f"{self.prog}: {translate('error:')} {translate(message)}\n")


def split_lang(arguments: Sequence[str] | None) -> tuple[str | None, list[str]]:
    """The value of --lang, and the rest. It is read first, as --help prints once it is met."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--lang", nargs="?")
    known, others = parser.parse_known_args(arguments)
    return known.lang, others


class _Formatter(argparse.HelpFormatter):
    def add_usage(self, usage: Any, actions: Any, groups: Any, prefix: str | None = None) -> None:
        super().add_usage(
            usage, actions, groups, translate("usage: ") if prefix is None else prefix
        )

    def start_section(self, heading: str | None) -> None:
        super().start_section(heading and translate(heading))

    def add_text(self, text: str | None) -> None:
        super().add_text(text and translate(text))

    def _get_help_string(self, action: argparse.Action) -> str:
        return translate(action.help or "")
