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
    sampling = parser.add_argument_group("sampling", "any of these draws each token by chance")
    sampling.add_argument("--temperature", type=float, metavar="T", help="default: 1")
    sampling.add_argument("--top-k", type=int, metavar="K", help="from the K likeliest tokens")
    sampling.add_argument("--top-p", type=float, metavar="P", help="from the likeliest P of all")
    sampling.add_argument("--seed", type=int, help="default: 0")
    add_device(parser, default="cpu")  # starting a GPU takes longer than a headline does
    parser.set_defaults(run=_summarize)


def _summarize(args: argparse.Namespace) -> None:
    text = " ".join(args.text)
    if args.text and not text.strip():
        raise InputError("The article is empty. Give its text, or pipe in one article a line.")

    summarizer = model_from(args).summarizer
    names = "temperature", "top_k", "top_p", "seed"
    if settings := {n: getattr(args, n) for n in names if getattr(args, n) is not None}:
        summarizer = summarizer.with_sampling(**settings)
        logger.warning("A sampled headline is written freely, so it may invent names and numbers.")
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
