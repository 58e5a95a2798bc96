"""`Vocabulary.build` and `make_pairs` for millions of examples: cut once, on every core."""

import logging
import multiprocessing
import os
import signal
import threading
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice, repeat

from tqdm import tqdm

from lessons_lib.data.examples import Example
from lessons_lib.language import translate
from lessons_lib.text.chunks import cache_folder, counts_in, cut, cut_or_load, pack_texts, tokens_in
from lessons_lib.text.pairs import MAX_SOURCE_LENGTH, Pair, to_ids
from lessons_lib.text.tokenizers import BOS, Tokenizer, TokenizerName, load_tokenizer
from lessons_lib.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

CHUNK_SIZE = 4000
LARGE_CORPUS = 10_000  # fewer examples take seconds, and need neither workers nor a cache
MAX_WORKERS = 61  # the most that Windows allows


def prepare(
    examples: Sequence[Example],
    *,
    vocab_size: int,
    copy: bool,
    unit: TokenizerName = "words",
    known: Vocabulary | None = None,
    progress: bool = False,
) -> tuple[Vocabulary, list[Pair]]:
    """The vocabulary of the training examples, and their pairs, with the ids in arrays.

    A `known` vocabulary is kept as it is. A large corpus starts processes that import the main
    script, so a script calls this under `if __name__ == "__main__":`.
    """
    if known:
        tokenizer = known.tokenizer
    else:
        whole = [text for example in examples for text in (example.article, example.summary)]
        tokenizer = load_tokenizer(unit).fitted(whole, vocab_size)
    starts = range(0, len(examples), CHUNK_SIZE)
    texts = (pack_texts(examples[start : start + CHUNK_SIZE]) for start in starts)
    large = len(examples) >= LARGE_CORPUS
    bar = partial(
        tqdm, total=len(starts), unit=translate("chunk"), disable=not (large and progress)
    )
    cuts = _cut_on_all_cores(texts, tokenizer) if large else map(cut, texts, repeat(tokenizer))
    chunks = list(bar(cuts, desc=translate("tokens")))

    counts: Counter[str] = Counter()
    for chunk in chunks:
        counts.update(counts_in(chunk))
    vocabulary = known or Vocabulary.from_counts(counts, tokenizer, max_size=vocab_size)
    pairs = [
        pair
        for chunk in bar(chunks, desc=translate("ids"))
        for pair in _pairs(chunk, vocabulary, copy)
    ]
    return vocabulary, pairs


def _pairs(chunk: bytes, vocabulary: Vocabulary, copy: bool) -> Iterator[Pair]:
    # An id takes 2 bytes in an array, or 4 if it must. In a list it takes 8 or more.
    size = "H" if len(vocabulary) + MAX_SOURCE_LENGTH <= 2**16 else "I"
    for article, summary in tokens_in(chunk):
        copyable = article if copy else []
        source = array(size, to_ids(article, vocabulary, copyable))
        yield Pair(source, target=array(size, [BOS, *to_ids(summary, vocabulary, copyable)]))


def count_cores() -> int:
    """The cores that this process may use: on a cluster, often fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cut_on_all_cores(texts: Iterator[bytes], tokenizer: Tokenizer) -> Iterator[bytes]:
    workers, folder = min(count_cores(), MAX_WORKERS), cache_folder()
    logger.info(f"Cutting the text into tokens on {workers} cores, with a cache in {folder}")
    # Spawned workers start empty on every system: they hold neither the corpus nor torch.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context, initializer=_start_worker) as pool:
        while some := list(islice(texts, 4 * workers)):  # all at once would double the corpus
            yield from pool.map(partial(cut_or_load, tokenizer=tokenizer, folder=folder), some)


def _start_worker() -> None:
    """Leave Ctrl-C to the parent process, and do not outlive it if it is killed."""

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
