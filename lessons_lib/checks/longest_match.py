"""The check for cutting a text into the longest words of a dictionary."""

from lessons_lib.checks.cases import Function, Quirks
from lessons_lib.checks.loops import judge_loop
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

MISTAKES = (
    *("shortest-word", "stops-at-gap", "unknown-dropped", "unknown-joined", "from-the-right"),
    *("words-overlap", "end-missed", "end-missed/unread"),
    *(f"length-capped/{cap}" for cap in range(2, 7)),
)
_CASES = (
    ("球队夺冠", {"球队", "夺冠"}),
    ("大学生夺冠了", {"大学", "大学生", "夺冠"}),
    ("曹亦榕夺冠", {"夺冠", "球队"}),
    ("研究生命起源", {"研究", "研究生", "生命", "起源"}),
    ("人工智能课", {"人工", "人工智能", "智能", "课"}),
    ("在中华人民共和国", {"中华", "人民", "共和国", "中华人民共和国"}),
)


def check_longest_match(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(text, dictionary)` takes a string and a set of words, and returns a list of tokens.

    From the left, each token is the longest word that starts there, or else one character.
    """
    cases = [(text, sorted(words)) for text, words in _CASES]
    probes = judge_loop(
        "longest-match", lambda text, words: fn(text, set(words)), _cut, cases, MISTAKES
    )
    return run_check("longest_match", "longest-match", probes, lang=lang)


def _cut(quirks: Quirks, text: str, words: list[str]) -> list[str]:
    if "from-the-right" in quirks:
        rest = tuple(quirk for quirk in quirks if quirk != "from-the-right")
        return [token[::-1] for token in _cut(rest, text[::-1], [w[::-1] for w in words])][::-1]
    tokens: list[str] = []
    start, after_unknown = 0, False
    while start < len(text) - ("end-missed/unread" in quirks):
        word = _match(quirks, text[start:], words)
        if not word and after_unknown and tokens and "unknown-joined" in quirks:
            tokens[-1] += text[start]
        elif word or "unknown-dropped" not in quirks:
            tokens.append(word or text[start])
        after_unknown = not word
        start += len(word) if word and "words-overlap" not in quirks else 1
    return tokens


def _match(quirks: Quirks, rest: str, words: list[str]) -> str:
    """The word that `rest` starts with, or "" if there is none."""
    caps = [int(quirk[-1]) for quirk in quirks if quirk.startswith("length-capped")]
    found = ""
    for length in range(1, min([*caps, len(rest) - ("end-missed" in quirks)]) + 1):
        if rest[:length] in words:
            found = rest[:length]
            if "shortest-word" in quirks:
                break
        elif length > 1 and "stops-at-gap" in quirks:
            break
    return found
