"""Checks for turning tokens of bytes back into text: all at once, and as they are written."""

from itertools import accumulate, pairwise

from lessons_lib.checks.cases import Function, Quirks, call_on_copy, judge, show
from lessons_lib.checks.crashes import Crash
from lessons_lib.checks.findings import Failed, Findings
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

DECODING_MISTAKES = (
    *("decoded-apart", "bytes-as-characters", "bytes-returned", "spaces-added"),
    "zero-bytes",
)
STREAM_MISTAKES = (
    *("decoded-apart/replace", "decoded-apart/ignore", "text-held-back/unfinished"),
    *("text-held-back/all", "text-repeated", "empty-left-out", "three-bytes-assumed"),
    *("unfinished-shown", "unfinished-lost"),
)
_MERGES = [(b"\xe7", b"\x90"), (b"\xe7\x90", b"\x83"), (b"o", b"k")]  # 257 is 球
_STREAMS = (
    [b"\xe7\x90", b"\x83"],  # 球
    [b"\xe7\x90\x83\xe9", b"\x98", b"\x9f\xe8\xb5", b"\x9b"],  # 球队赛
    [b"o", b"k \xc3", b"\xa9", b"!"],  # ok é!
    [b"\xf0\x9f", b"\x8f", b"\x86", b"\xe7\x90\x83"],  # a cup of four bytes, and 球
)


def check_decode_bytes(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(ids, merges)` returns text. Ids below 256 are bytes, and 256 + n is merge n.

    Bytes that make no whole character may be replaced or left out.
    """
    return run_check("byte_text", "decoding", _probe_decoding(fn), lang=lang)


def check_text_stream(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(tokens)` returns, for each token of bytes, the characters that it finishes."""
    return run_check("byte_text", "stream", _probe_stream(fn), lang=lang)


def _probe_decoding(fn: Function) -> Findings:
    rows = [[111, 107], [256, 0x86], [258, 32, 257], [0xE9, 0x98, 0x9F, 257]]
    cases = [(ids, _MERGES) for ids in rows]
    try:
        findings = list(judge("decoding", fn, _decode, cases, DECODING_MISTAKES, styles=["ignore"]))
    except Crash as crash:
        yield _decoded_apart(crash)
        return
    if not any(isinstance(finding, Failed) for finding in findings):
        try:
            got = call_on_copy(fn, [257, 256, 258], _MERGES)
        except Crash as crash:
            got = crash.describe()["error"]
        if got not in ("球ok", "球\ufffdok"):
            yield Failed("broken-character", ids=[257, 256, 258], got=show(got))
            return
    yield from findings


def _probe_stream(fn: Function) -> Findings:
    try:
        yield from judge("stream", fn, _stream, [(row,) for row in _STREAMS], STREAM_MISTAKES)
    except Crash as crash:
        yield _decoded_apart(crash)


def _decoded_apart(crash: Crash) -> Failed:
    """All the bytes of these cases are text, so only a part of them can fail to decode."""
    if not isinstance(crash.error, UnicodeDecodeError):
        raise crash
    return Failed("decoded-apart.crash", part=crash.error.object)


def _decode(quirks: Quirks, ids: list[int], merges: list[tuple[bytes, bytes]]) -> str | bytes:
    tokens = [bytes([n]) if n < 256 else b"".join(merges[n - 256]) for n in ids]
    if "zero-bytes" in quirks:
        tokens = [bytes(n) if n < 256 else token for n, token in zip(ids, tokens, strict=True)]
    gap, errors = " " * ("spaces-added" in quirks), "ignore" if "ignore" in quirks else "replace"
    if "decoded-apart" in quirks:
        return gap.join(token.decode("utf-8", errors) for token in tokens)
    whole = gap.encode().join(tokens)
    if "bytes-returned" in quirks:
        return whole
    return whole.decode("latin-1" if "bytes-as-characters" in quirks else "utf-8", errors)


def _stream(quirks: Quirks, tokens: list[bytes]) -> list[str]:
    if "unfinished-shown" in quirks:
        texts = [start.decode("utf-8", "replace") for start in accumulate(tokens)]
        return [new[len(old) :] for old, new in pairwise(["", *texts])]
    shown, waiting = [], b""
    for count, token in enumerate(tokens, start=1):
        waiting += token
        text = waiting.decode("utf-8", "ignore")
        if "text-held-back/unfinished" in quirks and text.encode() != waiting:
            text = ""
        if "text-held-back/all" in quirks and count < len(tokens):
            text = ""
        used = len(text.encode())
        if "three-bytes-assumed" in quirks:
            used = len(waiting) // 3 * 3
            text = waiting[:used].decode("utf-8", "ignore")
        if apart := [quirk for quirk in quirks if quirk.startswith("decoded-apart")]:
            text = token.decode("utf-8", apart[0].partition("/")[2])
        waiting = b"" if text and "unfinished-lost" in quirks else waiting[used:]
        shown.append(text)
    shown = list(accumulate(shown)) if "text-repeated" in quirks else shown
    return [text for text in shown if text or "empty-left-out" not in quirks]
