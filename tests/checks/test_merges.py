import sys
from collections import Counter
from functools import partial
from itertools import pairwise

import pytest

from lessons_lib.checks import check_apply_merges, check_learn_merges, check_merge_pair
from lessons_lib.text import apply_merges, learn_merges
from tests.checks.verdicts import assert_verdict


def merge(tokens, pair, bug=None):
    merged, at = [], 0
    while at < len(tokens) - (bug == "short"):
        two = tuple(tokens[at : at + 2])
        fits = {"text": b"".join(two) == b"".join(pair), "set": sorted(two) == sorted(pair)}
        if fits.get(bug, two == pair):
            merged.append(b"".join(two))
            if bug == "once":
                return merged + tokens[at + 2 :]
            at += 1 if bug == "one step" else 2
        else:
            merged.append(tokens[at])
            at += bug != "stuck"
    return merged


def merge_in_place(tokens, pair, backwards=False):
    for at in range(len(tokens))[:: -1 if backwards else 1]:
        if tuple(tokens[at : at + 2]) == pair:
            tokens[at : at + 2] = [b"".join(pair)]
    return tokens


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, merge),
        (None, merge_in_place),
        ("first-place-only", partial(merge, bug="once")),
        ("last-token-lost", partial(merge, bug="short")),
        ("second-token-kept", partial(merge, bug="one step")),
        ("text-compared", partial(merge, bug="text")),
        ("nothing-merged", lambda tokens, pair: merge(tokens, (b"?", b"?"))),
        ("either-order", partial(merge, bug="set")),
        ("from-the-right", partial(merge_in_place, backwards=True)),
        ("never-stops", partial(merge, bug="stuck")),
    ],
)
def test_one_merge(fault, answer):
    tracer = sys.gettrace()
    assert_verdict(fault, check_merge_pair, answer)
    assert sys.gettrace() is tracer


def learn(pieces, n, pairs=pairwise, choose=max, order=list, bug=None):
    merges, counts = [], Counter()
    for _ in range(n):
        if bug != "kept counts":
            counts.clear()
        counts.update(pair for piece in pieces for pair in pairs(piece))
        if not counts and bug != "no stop":
            break
        merges.append(choose(order(counts), key=counts.get))
        if bug != "not kept":
            pieces = [merge(piece, merges[-1]) for piece in pieces]
    return merges


def top_pairs(pieces, n):
    return [pair for pair, _ in Counter(p for x in pieces for p in pairwise(x)).most_common(n)]


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, learn),
        (None, partial(learn, order=lambda counts: list(counts)[::-1])),
        (None, lambda pieces, n: learn_merges([b"".join(x).decode() for x in pieces], n)),
        ("counted-once", top_pairs),
        ("never-merged", partial(learn, bug="not kept")),
        ("counts-pile-up", partial(learn, bug="kept counts")),
        ("repeats-ignored", lambda ps, n: learn(list(map(list, dict.fromkeys(map(tuple, ps)))), n)),
        ("repeats-ignored", partial(learn, pairs=lambda piece: dict.fromkeys(pairwise(piece)))),
        ("pieces-joined", lambda pieces, n: learn([[t for x in pieces for t in x]], n)),
        ("pairs-skipped", partial(learn, pairs=lambda x: zip(x[::2], x[1::2], strict=False))),
        ("rarest-first", partial(learn, choose=min)),
        ("tokens-returned", lambda pieces, n: [a + b for a, b in learn(pieces, n)]),
        ("empty-crash", partial(learn, bug="no stop")),
    ],
)
def test_learning(fault, answer):
    assert_verdict(fault, check_learn_merges, answer)


def in_order(tokens, merges, bug=None):
    for pair in merges:
        if bug == "break" and pair not in pairwise(tokens):
            break
        tokens = merge(tokens, pair, bug)
    return tokens


def by_choice(tokens, merges, choose, rounds=99):
    for _ in range(rounds):
        if found := [pair for pair in pairwise(tokens) if pair in merges]:
            tokens = merge(tokens, choose(found, key=merges.index))
    return tokens


def one_sweep(tokens, merges):
    at = 0
    while at < len(tokens):
        if tuple(tokens[at : at + 2]) in merges:
            tokens[at : at + 2] = [tokens[at] + tokens[at + 1]]
        else:
            at += 1
    return tokens


def longest(tokens, merges):
    known, found = {a + b for a, b in merges}, []
    while tokens:
        n = max(n for n in range(1, len(tokens) + 1) if n == 1 or b"".join(tokens[:n]) in known)
        found, tokens = [*found, b"".join(tokens[:n])], tokens[n:]
    return found


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, in_order),
        (None, partial(by_choice, choose=min)),
        (None, lambda ts, ms: apply_merges(b"".join(ts), {m: n for n, m in enumerate(ms)})),
        ("left-to-right", partial(by_choice, choose=lambda found, key: found[0])),
        ("left-to-right", one_sweep),
        ("longest-token", longest),
        ("last-rank-first", partial(by_choice, choose=max)),
        ("last-rank-first", lambda tokens, merges: in_order(tokens, merges[::-1])),
        ("stops-early", partial(in_order, bug="break")),
        ("stops-early", partial(by_choice, choose=min, rounds=1)),
        ("first-place-only", partial(in_order, bug="once")),
    ],
)
def test_encoding(fault, answer):
    assert_verdict(fault, check_apply_merges, answer)
