"""Which examples tell the same story in nearly the same words, without comparing every pair.

MinHash signatures propose a few pairs for each example, and `is_repost` decides on those.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from hashlib import shake_128

import numpy as np
from numpy.typing import NDArray

from lessons_lib.data.examples import Example

RUN = 4  # articles are compared by their runs of this many characters
OF_SHORTER, OF_LONGER = 0.75, 1 / 3  # the share of each article's runs that a repost has in common
N_HASHES = 64
CHUNK = 1024  # examples at a time, so that the working arrays stay small
MARKS = re.compile(r"[\W_]+")
# Odd multipliers that are the same on every machine, since the splits depend on them.
MIXERS = np.frombuffer(shake_128().digest(4 * N_HASHES), dtype="<u4") | np.uint32(1)


def is_repost(first: Example, second: Example) -> bool:
    """Whether the articles are nearly the same, and their headlines are not about what differs.

    Two fillings of one template share most of their wording too. But there, each headline takes
    from its article a name or a number that the other example lacks.
    """
    shorter, longer = sorted((_runs(first.article), _runs(second.article)), key=len)
    if len(shorter & longer) < max(OF_SHORTER * len(shorter), OF_LONGER * len(longer)):
        return False
    return not (_has_own_fact(first, second) and _has_own_fact(second, first))


def find_stories(examples: Sequence[Example]) -> list[int]:
    """For each example, the first row of its story: of its reposts, their reposts, and so on."""
    earlier = list(range(len(examples)))

    def first(row: int) -> int:
        while earlier[row] != row:
            earlier[row] = earlier[earlier[row]]
            row = earlier[row]
        return row

    for one, other in _likely_pairs(examples):
        low, high = sorted((first(one), first(other)))
        if low != high and is_repost(examples[one], examples[other]):
            earlier[high] = low
    return [first(row) for row in range(len(examples))]


def plain(text: str) -> str:
    """Without spaces, punctuation, letter case and full-width forms, and at least one run long."""
    letters = unicodedata.normalize("NFKC", MARKS.sub("", text)).casefold()
    return (letters or text).ljust(RUN)


def _runs(text: str, length: int = RUN) -> set[str]:
    text = plain(text)
    return {text[start : start + length] for start in range(len(text) - length + 1)}


def _has_own_fact(example: Example, other: Example) -> bool:
    def pieces(text: str) -> set[str]:
        return _runs(text, 2) | set(re.findall(r"\d+", plain(text)))

    own = pieces(example.summary) - pieces(other.summary)
    return bool(own and own & pieces(example.article) - pieces(other.article))


def _likely_pairs(examples: Sequence[Example]) -> Iterator[tuple[int, int]]:
    """Neighbours in 32 orders of the signatures. A phrase that all share adds no more pairs."""
    signatures = np.empty((len(examples), N_HASHES), dtype="<u2")
    lengths = np.empty(len(examples), dtype=np.int64)
    for start in range(0, len(examples), CHUNK):
        chunk = slice(start, start + CHUNK)
        signatures[chunk], lengths[chunk] = _sign([plain(e.article) for e in examples[chunk]])
    bands = signatures.view("<u4")  # (examples, 32), two hashes each
    for band in range(bands.shape[1]):
        keys = bands[:, band].astype(np.uint64) << np.uint64(32) | bands[:, band - 1]
        order = np.argsort(keys, kind="stable")
        (at,) = np.nonzero(np.diff(bands[order, band]) == 0)
        for start in range(0, len(at), CHUNK):
            left, right = order[at[start : start + CHUNK]], order[at[start : start + CHUNK] + 1]
            jaccard = (signatures[left] == signatures[right]).mean(axis=1)
            shared = jaccard / (1 + jaccard) * (lengths[left] + lengths[right])
            # The estimate is rough, so it rules out only what falls well short.
            likely = shared >= (OF_SHORTER - 0.15) * np.minimum(lengths[left], lengths[right])
            yield from zip(left[likely].tolist(), right[likely].tolist(), strict=True)


def _sign(texts: list[str]) -> tuple[NDArray[np.uint16], NDArray[np.int64]]:
    """Each text's least run under each hash (texts, hashes), and its number of runs (texts,).

    Two texts agree in a hash as often as a run of either is a run of both.
    """
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), dtype="<u4")
    runs = np.zeros(len(codes) - RUN + 1, dtype=np.uint32)
    for offset in range(RUN):
        runs = (runs ^ codes[offset : offset + len(runs)]) * MIXERS[offset]
        runs ^= runs >> 15
    counts = np.array([len(text) - RUN + 1 for text in texts])
    # The runs that reach from one text into the next are stepped over.
    runs = runs[np.arange(counts.sum()) + np.repeat(np.arange(len(texts)) * (RUN - 1), counts)]
    starts = np.cumsum(counts) - counts
    least = [np.minimum.reduceat(runs * mixer, starts) for mixer in MIXERS]
    return np.stack(least, axis=1).astype(np.uint16), counts
