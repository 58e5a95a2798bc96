"""Time and peak memory of turning a corpus the shape of LCSTS into a vocabulary and pairs."""

import argparse
import multiprocessing
import os
import random
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil  # installed with ipykernel

from lessons_lib.data.examples import Example
from lessons_lib.data.files import read_examples
from lessons_lib.paths import DATA
from lessons_lib.text import Vocabulary, make_pairs, prepare
from lessons_lib.text.preparing import count_cores

ARTICLE_LENGTH, SUMMARY_LENGTH, VOCAB_SIZE = 110, 18, 32000
PLAIN = "`Vocabulary.build`, `make_pairs`"
METHODS = (PLAIN, "`prepare`", "`prepare`, cached")  # the second fills the cache for the third


def recombine(source: Path, count: int) -> list[Example]:
    """New articles and summaries, made of clauses drawn at random from those of `source`."""
    articles = (example.article for example in read_examples(source))
    clauses = [clause for text in articles for clause in re.findall(r"[^，。]+[，。]", text)]
    rng = random.Random(0)

    def text(length: int) -> str:
        drawn = ""
        while len(drawn) < length:
            drawn += rng.choice(clauses)
        return " ".join(drawn[:length].split())

    return [Example(text(ARTICLE_LENGTH), text(SUMMARY_LENGTH)) for _ in range(count)]


def time_method(method: str, source: Path, count: int) -> tuple[float, float]:
    """Seconds to prepare, and seconds to group one epoch into batches."""
    from lessons_lib.text.batches import group_by_length  # here, to keep torch out of the workers

    examples = recombine(source, count)
    started = time.perf_counter()
    if method == PLAIN:
        texts = (text for example in examples for text in (example.article, example.summary))
        pairs = make_pairs(examples, Vocabulary.build(texts, max_size=VOCAB_SIZE), copy=True)
    else:
        _, pairs = prepare(examples, vocab_size=VOCAB_SIZE, copy=True)
    prepared = time.perf_counter()
    group_by_length(pairs, 128, random.Random(0))
    return prepared - started, time.perf_counter() - prepared


def measure(method: str, source: Path, count: int) -> str:
    """One row. The work runs in a new process, whose memory is added to that of its workers."""
    peak = 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        job = pool.submit(time_method, method, source, count)
        while wait([job], timeout=0.05).not_done:
            with suppress(psutil.NoSuchProcess):
                processes = psutil.Process().children(recursive=True)
                peak = max(peak, sum(process.memory_info().rss for process in processes))
    preparing, grouping = job.result()
    return f"| {count:,} | {method} | {preparing:.1f} | {peak / 1e6:,.0f} | {grouping:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="+", help="the sizes of corpus to try")
    parser.add_argument("--source", type=Path, default=DATA / "written-news" / "validation.jsonl")
    parser.add_argument("--skip-plain", action="store_true", help="it is slow on millions of pairs")
    args = parser.parse_args()
    print(f"{count_cores()} cores\n")
    print("| Pairs | Method | Seconds | Peak MB | Seconds to group an epoch |")
    print("| --- | --- | --- | --- | --- |")
    for count in args.pairs:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["LESSONS_CACHE"] = cache
            for method in METHODS[1:] if args.skip_plain else METHODS:
                print(measure(method, args.source, count), flush=True)


if __name__ == "__main__":
    main()
