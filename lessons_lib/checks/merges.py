"""Checks for byte-pair encoding: one merge, learning the merges, and encoding with them."""

from collections import Counter
from itertools import pairwise
from typing import Any

from lessons_lib.checks.cases import Function, Quirks
from lessons_lib.checks.loops import judge_loop
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

Tokens = list[bytes]
Merge = tuple[bytes, bytes]

PAIR_MISTAKES = (
    *("first-place-only", "last-token-lost", "second-token-kept", "second-token-kept/alone"),
    *("text-compared", "either-order", "from-the-right", "nothing-merged"),
)
LEARNING_MISTAKES = (
    *("counted-once", "never-merged", "counts-pile-up", "repeats-ignored/pieces"),
    *("repeats-ignored/pairs", "pieces-joined", "pairs-skipped", "rarest-first", "tokens-returned"),
)
ENCODING_MISTAKES = (
    *("left-to-right", "left-to-right/sweep", "longest-token", "last-rank-first"),
    *("last-rank-first/once", "stops-early/absent", "stops-early/one", "first-place-only"),
)


def check_merge_pair(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(tokens, pair)` joins each place where the pair stands, from the left. All are bytes."""
    rows = ["a b c", "c a b", "a b c a b b a", "a a a", "ab c a bc", "a", "c a"]
    pairs = ["a b", "a b", "a b", "a a", "a bc", "a b", "a b"]
    cases = [(_tokens(row), tuple(_tokens(pair))) for row, pair in zip(rows, pairs, strict=True)]
    return run_check(
        "merges", "pair", judge_loop("pair", fn, _merge, cases, PAIR_MISTAKES), lang=lang
    )


def check_learn_merges(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(pieces, n_merges)` takes lists of single bytes, and returns the pairs in order of rank.

    No input has two commonest pairs, so any way of breaking a tie passes.
    """
    corpora = [
        ("ab bc bc", 1),
        ("bc bc abc abc ab", 3),
        ("ab ab ab ab cd cd cd bcx bcy", 2),
        ("xyxyxy ab ab", 1),
        ("a b a b a b cd cd ef", 2),
        ("球 球 球 理 理", 3),
    ]
    cases = [([_single_bytes(word) for word in text.split()], n) for text, n in corpora]
    edges = [([_single_bytes("ab")], 3)]
    probes = judge_loop("learning", fn, _learn, cases, LEARNING_MISTAKES, edges)
    return run_check("merges", "learning", probes, lang=lang)


def check_apply_merges(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(tokens, merges)` takes single bytes and the pairs in order of rank, and merges them."""
    texts = [
        ("abc", "b c, a b"),
        ("abc", "a b, b c"),
        ("abcd", "x y, c d, a b, ab cd"),
        ("abc", "b c, a b, ab c"),
        ("abcxabc", "b c, a bc, a b"),
        ("xabcd", "a b, ab c, c d"),
        ("cba", "a b"),
        ("a", "a b"),
    ]
    cases = [
        (_single_bytes(text), [tuple(_tokens(pair)) for pair in merges.split(",")])
        for text, merges in texts
    ]
    probes = judge_loop("encoding", fn, _encode, cases, ENCODING_MISTAKES)
    return run_check("merges", "encoding", probes, lang=lang)


def _tokens(spaced: str) -> Tokens:
    return spaced.encode().split()


def _single_bytes(text: str) -> Tokens:
    return [bytes([value]) for value in text.encode()]


def _merge(quirks: Quirks, tokens: Tokens, pair: Merge) -> Tokens:
    places: list[int] = []
    for at, found in list(enumerate(pairwise(tokens)))[:: -1 if "from-the-right" in quirks else 1]:
        same_text = "text-compared" in quirks and b"".join(found) == b"".join(pair)
        swapped = "either-order" in quirks and found[::-1] == pair
        free = "second-token-kept" in quirks or not {at - 1, at + 1} & set(places)
        if (found == pair or same_text or swapped) and free:
            places.append(at)
    places = places[:1] if "first-place-only" in quirks else places
    places = [] if "nothing-merged" in quirks else places
    kept = any(quirk.startswith("second-token-kept") for quirk in quirks)
    end = len(tokens) - ("last-token-lost" in quirks)
    return [
        tokens[at] + tokens[at + 1] if at in places else tokens[at]
        for at in range(end)
        if kept or at - 1 not in places
    ]


def _learn(quirks: Quirks, pieces: list[Tokens], n_merges: int) -> list[Any]:
    if "repeats-ignored/pieces" in quirks:
        pieces = [list(piece) for piece in dict.fromkeys(map(tuple, pieces))]
    if "pieces-joined" in quirks:
        pieces = [[token for piece in pieces for token in piece]]
    merges: list[Merge] = []
    counts = Counter[Merge]()
    for _ in range(n_merges):
        counts = counts if "counts-pile-up" in quirks else Counter()
        for piece in pieces:
            pairs = list(pairwise(piece))[:: 2 if "pairs-skipped" in quirks else 1]
            counts.update(
                list(dict.fromkeys(pairs)) if "repeats-ignored/pairs" in quirks else pairs
            )
        if "counted-once" in quirks:
            merges = [pair for pair, _ in counts.most_common(n_merges)]
        if "counted-once" in quirks or not counts:
            break
        merges.append((min if "rarest-first" in quirks else max)(counts, key=counts.__getitem__))
        if "never-merged" not in quirks:
            pieces = [_merge((), piece, merges[-1]) for piece in pieces]
    return [b"".join(pair) if "tokens-returned" in quirks else pair for pair in merges]


def _encode(quirks: Quirks, tokens: Tokens, merges: list[Merge]) -> Tokens:
    if "longest-token" in quirks:
        return _longest_tokens(b"".join(tokens), [*tokens, *map(b"".join, merges)])
    if "left-to-right/sweep" in quirks:
        swept = tokens[:1]
        for token in tokens[1:]:
            swept[-1:] = [swept[-1] + token] if (swept[-1], token) in merges else [swept[-1], token]
        return swept
    if "left-to-right" in quirks or "last-rank-first" in quirks:
        while found := [pair for pair in pairwise(tokens) if pair in merges]:
            pair = found[0] if "left-to-right" in quirks else max(found, key=merges.index)
            tokens = _merge((), tokens, pair)
        return tokens
    for pair in merges[:: -1 if "last-rank-first/once" in quirks else 1]:
        before, tokens = tokens, _merge(quirks, tokens, pair)
        if ("stops-early/absent" if tokens == before else "stops-early/one") in quirks:
            break
    return tokens


def _longest_tokens(text: bytes, known: Tokens) -> Tokens:
    if not text:
        return []
    first = max(filter(text.startswith, known), key=len)
    return [first, *_longest_tokens(text[len(first) :], known)]
