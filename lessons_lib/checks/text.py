"""Checks for lesson 02: tokenizers, the vocabulary and padding."""

import copy
from dataclasses import astuple, dataclass
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor

from lessons_lib.checks.cases import (
    Function,
    Quirks,
    call_on_copy,
    changed_input,
    judge,
    mismatch,
    padded_with,
    plain,
    show,
)
from lessons_lib.checks.crashes import Crash, call
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.errors import InputError
from lessons_lib.text import BOS, EOS, PAD, SPECIAL_TOKENS, UNK

# The commonest words come neither first nor last, in the text or in sorted order.
_CORPUS = [
    ["今天", "下雨", "球队", "夺冠"],
    ["主场", "球队", "夺冠", "比赛"],
    ["球队", "比赛", "夺冠", "球队", "门票", "高兴"],
]
_WORDS = list(dict.fromkeys(chain(*_CORPUS)))
_COMMONEST = ["球队", "夺冠", "比赛"]


def check_tokenizer(split: Function, join: Function, *, lang: str | None = None) -> Report:
    """`join(split(text))` gives the text back."""
    return run_check("text", "tokenizer", _probe_tokenizer(split, join), lang=lang)


def _probe_tokenizer(split: Function, join: Function) -> Findings:
    texts = ("球队主场夺冠", "飞往New York的航班", "新款Mate 60上市", "增长3.5%，达到5,999元。")
    for text in texts:
        tokens = call_on_copy(split, text)
        back = call_on_copy(join, tokens)
        if not isinstance(tokens, list) or (text == texts[0] and len(tokens) < 2):
            key = "not-split"
        elif back == text:
            continue
        elif not isinstance(back, str):
            yield mismatch("unexplained", (text,), back, text)
            return
        elif back.replace(" ", "") == text.replace(" ", ""):
            key = "spaces-lost" if len(back) < len(text) else "spaces-added"
        else:
            key = "characters-lost" if len(back) < len(text) else "characters-changed"
        yield Failed(key, text=show(text), tokens=show(tokens), back=show(back))
        return
    yield Passed("tokenizer")


@dataclass(frozen=True)
class _Special:
    pad: int
    bos: int
    eos: int
    unk: int


def check_vocabulary(
    factory: Function,
    *,
    pad_id: int = PAD,
    bos_id: int = BOS,
    eos_id: int = EOS,
    unk_id: int = UNK,
    lang: str | None = None,
) -> Report:
    """`factory(token_lists, max_size)` has `len`, `encode(tokens, max_length)` and `decode(ids)`.

    Ids 0 to 3 are <pad>, <bos>, <eos> and <unk>, in any declared order, and `max_size` counts them.
    """
    special = _Special(pad_id, bos_id, eos_id, unk_id)
    if sorted(astuple(special)) != [0, 1, 2, 3]:
        raise InputError("pad_id, bos_id, eos_id and unk_id must be 0, 1, 2 and 3, in any order.")
    return run_check("text", "vocabulary", _probe_vocabulary(factory, special), lang=lang)


def _probe_vocabulary(factory: Function, special: _Special) -> Findings:
    vocabulary = call(factory, copy.deepcopy(_CORPUS), 50)
    size, ids = call(len, vocabulary), call_on_copy(vocabulary.encode, _WORDS)
    values: dict[str, Any] = {"tokens": _WORDS, "got": ids, "size": size}
    if len(ids) == len(_WORDS):
        yield Failed("eos-missing", **values)
    elif len(ids) != len(_WORDS) + 1:
        yield Failed("id-count", **values)
    elif ids[-1] != special.eos or min(ids[:-1]) < len(SPECIAL_TOKENS):
        yield Failed("special-ids", special=astuple(special), **values)
    elif len(set(ids)) != len(ids):
        yield Failed("ids-shared", **values)
    elif size != len(_WORDS) + len(SPECIAL_TOKENS) or max(ids) >= size:
        yield Failed("size-miscounted", **values)
    else:
        yield Passed("ids")
        unknown = list(_probe_unknown(vocabulary, ids, special))
        yield from unknown
        yield from _probe_truncation(vocabulary, ids, special)
        yield from _probe_decoding(vocabulary, ids, special)
        if isinstance(unknown[0], Passed):  # the cap shows only through unknown words
            yield from _probe_cap(factory, special)


def _probe_unknown(vocabulary: Any, ids: list[int], special: _Special) -> Findings:
    tokens, size = [_WORDS[0], "火星", _WORDS[1]], len(vocabulary)
    try:
        got = call_on_copy(vocabulary.encode, tokens)
    except Crash as crash:
        yield Failed("unknown-crash", None, **crash.describe())
        return
    expected = [ids[0], special.unk, ids[1], special.eos]
    if len(vocabulary) != size:
        yield Failed("vocabulary-grows", tokens=tokens, before=size, after=len(vocabulary))
    elif got != expected:
        key = "unknown-dropped" if len(got) < len(expected) else "unknown-id"
        yield mismatch(key, (tokens,), got, expected)
    else:
        yield Passed("unknown")


def _probe_truncation(vocabulary: Any, ids: list[int], special: _Special) -> Findings:
    for count, limit in ((5, 3), (3, 3), (2, 3), (2, 6), (2, 1)):
        got = plain(call(vocabulary.encode, _WORDS[:count], max_length=limit))
        expected = [*ids[: min(count, limit - 1)], special.eos]
        if got != expected:
            key = "length-limit" if got[-1:] == [special.eos] else "unexplained"
            key = key if special.eos in got else "eos-lost"
            yield mismatch(key, (_WORDS[:count], limit), got, expected)
            return
    yield Passed("truncation")


def _probe_decoding(vocabulary: Any, ids: list[int], special: _Special) -> Findings:
    a, b, c = ids[:3]
    for key, given in (
        ("unexplained", [a, b]),
        ("specials-decoded", [special.bos, a, b, special.eos]),
        ("specials-decoded", [a, b, special.pad, special.pad]),
        ("decoded-past-eos", [a, b, special.eos, c]),
    ):
        got = call_on_copy(vocabulary.decode, given)
        if got != _WORDS[:2]:
            yield mismatch(key, (given,), got, _WORDS[:2])
            return
    yield Passed("decoding")


def _probe_cap(factory: Function, special: _Special) -> Findings:
    cap = len(SPECIAL_TOKENS) + len(_COMMONEST)
    vocabulary = call(factory, copy.deepcopy(_CORPUS), cap)
    size, ids = call(len, vocabulary), call_on_copy(vocabulary.encode, _WORDS)
    kept = [word for word, index in zip(_WORDS, ids, strict=False) if index != special.unk]
    if size != cap or len(kept) != len(_COMMONEST):
        key = "cap-ignores-specials" if len(kept) == cap else "cap-missed"
        yield Failed(key, cap=cap, size=size, kept=kept)
    elif set(kept) != set(_COMMONEST):
        yield Failed("rare-words-kept", corpus=_CORPUS, kept=kept, expected=_COMMONEST)
    else:
        yield Passed("cap")


def check_padding(fn: Function, *, pad_id: int = PAD, lang: str | None = None) -> Report:
    """`fn(rows)` returns a (batch, length) tensor of whole numbers, padded on the right."""
    return run_check("text", "padding", _probe_padding(fn, pad_id), lang=lang)


def _probe_padding(fn: Function, pad_id: int) -> Findings:
    batches = [[[5, 6, 2], [7, 2]], [[2], [8, 9, 4, 2], [6, 2]], [[4, 2]]]
    cases = [([padded_with(pad_id, [row])[0].tolist() for row in rows],) for rows in batches]
    mistakes = ("padded-left", "rows-cut", "rows-sorted", "length-first")
    more = tuple(f"pad-id/{other}" for other in range(-1, 4) if other != pad_id)
    yield from judge("padding", fn, partial(_padding, pad_id), cases, mistakes + more)
    yield from changed_input(fn, *cases[0])
    got = call(fn, *copy.deepcopy(cases[0]))
    if isinstance(got, Tensor) and got.dtype != torch.long:
        yield Failed("not-long", dtype=got.dtype)


def _padding(pad_id: int, quirks: Quirks, rows: list[list[int]]) -> Tensor:
    length = (min if "rows-cut" in quirks else max)(map(len, rows))
    filler = next((int(q[7:]) for q in quirks if q.startswith("pad-id")), pad_id)
    if "rows-sorted" in quirks:
        rows = sorted(rows, key=len, reverse=True)
    gaps = [(row[:length], [filler] * (length - len(row))) for row in rows]
    batch = torch.tensor([gap + row if "padded-left" in quirks else row + gap for row, gap in gaps])
    return batch.T if "length-first" in quirks else batch


def check_vocabulary_source(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(train_token_lists, test_token_lists)` returns the share of unknown test tokens, 0-1."""
    cases = [
        ([["球队", "夺冠"]], [["球队", "球队", "球队", "失利"]]),
        ([["股价"], ["上涨", "今天"]], [["下跌", "下跌"], ["股价", "今天", "上涨", "下跌", "了"]]),
        ([["球队", "夺冠"]], [["夺冠"]]),
    ]
    mistakes = ("built-before-split", "types-counted", "types-counted/unknown", "known-counted")
    more = ("percent", "sets-swapped", "mean-of-texts")
    probes = judge("vocabulary-source", fn, _unknown_share, cases, mistakes + more)
    return run_check("text", "vocabulary-source", probes, lang=lang)


def _unknown_share(quirks: Quirks, train: list[list[str]], test: list[list[str]]) -> float:
    if "sets-swapped" in quirks:
        train, test = test, train
    known = set(chain(*train, *(test if "built-before-split" in quirks else [])))
    shares = []
    for text in test if "mean-of-texts" in quirks else [list(chain(*test))]:
        tokens = set(text) if "types-counted" in quirks else text
        unknown = [token for token in tokens if (token in known) == ("known-counted" in quirks)]
        count = len(set(unknown)) if "types-counted/unknown" in quirks else len(unknown)
        shares.append(count / len(tokens))
    return sum(shares) / len(shares) * (100 if "percent" in quirks else 1)
