"""`lessons summarize`."""

import argparse
import io
import logging
import sys
from collections.abc import Iterator

from lessons_lib.commands.options import Commands, add_device, add_model, model_from
from lessons_lib.errors import InputError
from lessons_lib.language import translate

logger = logging.getLogger(__name__)


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser("summarize", help="write a headline for an article")
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help="the article (default: one on each line of input)"
    )
    add_model(parser)
    add_device(parser, default="cpu")  # starting a GPU takes longer than a headline does
    parser.set_defaults(run=_summarize)


def _summarize(args: argparse.Namespace) -> None:
    text = " ".join(args.text)
    if args.text and not text.strip():
        raise InputError("The article is empty. Give its text, or pipe in one article a line.")

    summarizer = model_from(args).summarizer
    for articles in [[text]] if text else _input_articles():
        if cut := sum(map(summarizer.is_too_long, articles)):
            limit = summarizer.max_source_length - 1
            logger.warning(f"The model reads {limit} tokens of an article; {cut} went on further.")
        for summary in summarizer.summarize(articles):
            print(summary, flush=True)


def _input_articles() -> Iterator[list[str]]:
    """Typed lines one at a time, and piped lines all at once, which is much faster."""
    from lessons_lib.data.files import decode

    if sys.stdin.isatty():
        logger.info("Type an article and press Enter. Ctrl-C ends.")
        yield from ([line] for line in sys.stdin)
    elif data := sys.stdin.buffer.read():
        text = decode(data, name=translate("The input"))
        lines = io.StringIO(text, newline=None)  # any line endings
        yield [line.removesuffix("\n") for line in lines]
