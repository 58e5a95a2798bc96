import codecs
from functools import partial

import pytest

from lessons_lib.checks import check_decode_bytes, check_text_stream
from tests.checks.verdicts import assert_verdict


def by_table(finish):
    def decode(ids, merges):
        table = [bytes([n]) for n in range(256)] + [left + right for left, right in merges]
        return finish([table[n] for n in ids])

    return decode


@pytest.mark.parametrize(
    ("fault", "finish"),
    [
        (None, lambda tokens: b"".join(tokens).decode(errors="replace")),
        (None, lambda tokens: b"".join(tokens).decode(errors="ignore")),
        ("decoded-apart", lambda tokens: "".join(t.decode() for t in tokens)),
        ("decoded-apart", lambda tokens: "".join(t.decode(errors="replace") for t in tokens)),
        ("decoded-apart", lambda tokens: "".join(t.decode(errors="ignore") for t in tokens)),
        ("bytes-as-characters", lambda tokens: "".join(map(chr, b"".join(tokens)))),
        ("bytes-returned", b"".join),
        ("spaces-added", lambda tokens: b" ".join(tokens).decode(errors="replace")),
        ("broken-character", lambda tokens: b"".join(tokens).decode()),
    ],
)
def test_decoding(fault, finish):
    assert_verdict(fault, check_decode_bytes, by_table(finish))


def test_a_count_of_bytes_in_place_of_a_byte_is_named():
    def answer(ids, merges):
        table = [*map(bytes, range(256)), *map(b"".join, merges)]
        return b"".join(table[n] for n in ids).decode(errors="replace")

    assert_verdict("zero-bytes", check_decode_bytes, answer)


def test_a_broken_character_is_not_also_listed_as_right():
    assert not check_decode_bytes(by_table(lambda tokens: b"".join(tokens).decode())).checked


def by_length(tokens, errors="ignore", repeat=False):
    old = ""
    for end in range(len(tokens)):
        text = b"".join(tokens[: end + 1]).decode(errors=errors)
        yield text if repeat else text[len(old) :]
        old = text


def buffered(tokens, bug=None):
    waiting = b""
    for token in tokens:
        waiting += token
        try:
            end = len(waiting.decode().encode())
        except UnicodeDecodeError as error:
            end = 0 if bug == "waits" else error.start
        end = len(waiting) - len(waiting) % 3 if bug == "threes" else end
        yield waiting[:end].decode(errors="ignore")
        waiting = waiting[end:]


def cleared(tokens):
    waiting = b""
    for token in tokens:
        yield (text := (waiting + token).decode(errors="ignore"))
        waiting = b"" if text else waiting + token


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, by_length),
        (None, buffered),
        (None, lambda tokens: list(map(codecs.getincrementaldecoder("utf-8")().decode, tokens))),
        ("decoded-apart", lambda tokens: [token.decode() for token in tokens]),
        ("decoded-apart", lambda tokens: [token.decode(errors="ignore") for token in tokens]),
        ("decoded-apart", lambda tokens: [token.decode(errors="replace") for token in tokens]),
        ("text-held-back", partial(buffered, bug="waits")),
        ("text-held-back", lambda tokens: [""] * (len(tokens) - 1) + [b"".join(tokens).decode()]),
        ("text-repeated", partial(by_length, repeat=True)),
        ("empty-left-out", lambda tokens: list(codecs.iterdecode(tokens, "utf-8"))),
        ("three-bytes-assumed", partial(buffered, bug="threes")),
        ("unfinished-shown", partial(by_length, errors="replace")),
        ("unfinished-lost", cleared),
    ],
)
def test_the_stream(fault, answer):
    assert_verdict(fault, check_text_stream, answer)
