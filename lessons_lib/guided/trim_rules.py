"""The rules of sense for a model that knows grammar, and may drop words from inside a clause.

Those of `sense.py` also keep a small model's headlines readable, and so forbid most of the cuts
that an editor makes. These keep names, numbers, and the words that govern a claim.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from lessons_lib.guided.clauses import (
    Clause,
    dateline_length,
    find_clauses,
    news_words,
    word_classes,
)
from lessons_lib.guided.features import CLAUSE_ENDS, CLOSING, OPENING, part_of_speech, usual_marks
from lessons_lib.guided.phrases import LEAD_INS, NEGATIONS, NOUNS, find_gaps, is_bound
from lessons_lib.guided.sense import MARKED, as_needs, frames
from lessons_lib.text import MAX_SOURCE_LENGTH, join_words

# The small words that a headline leaves out: particles, and "a" with its measure word.
SMALL = re.compile("[的了着就在里上中]|一[个家名位款只支对部条座种项批场]")
TRAILING, LEADING = set("的了着里上中时个起、及和"), set("的就和及、")
NUMERAL = re.compile(r"[\d一二两三四五六七八九十百千万亿]")
NAME_END = re.compile("(公司|企业|集团|平台|银行|[大中小]学|[医学]院|队|局)$")
# What follows one of these means something else without it: "at most", a verb that undoes, "in the
# past", "compared with" and "some".
LEANED_ON = re.compile(
    "最[高低多少长快]|至[多少]|降低|下调|[削缩]减|减少|[吊注]销|[解拆]除|关闭|失去|错失"
    "|以[前往]|过去|曾经?$|原[本先]|较$|比$|不少|部分|[多少]数|有的|有些"
)
SHARE = re.compile("[%％]$|[一二两三四五六七八九]成$")
MAY, TOTALS = {"可", "可以", "均可"}, {"合计", "分别"}
NAMES, COMMON = {"nr", "ns", "nt", "nz", "j", "other"}, {"n", "ng"}
PLAIN = {"v", "d", "p", "f"}  # a character of these kinds is a word of its own
LOCAL = ("negation", "limit", "hedge")  # these govern what follows them, and not all the clause
Pairs = Iterator[tuple[int, int]]


def _is_bound(left: str, right: str) -> bool:
    """As `is_bound`, but nouns may be parted where a name starts or ends, and small words go."""
    first, second = part_of_speech(left), part_of_speech(right)
    if CLAUSE_ENDS & {left, right}:
        return False
    if left in ("小时", "分钟") and second == "number":
        return True
    if first == "number" or "mark" in (first, second) or NEGATIONS & set(left):
        return is_bound(left, right)
    if not is_bound(left, right) or SMALL.fullmatch(left) or SMALL.fullmatch(right):
        return False
    if first == "m" and (second in ("number", "m", "q") or len(right) == 1):
        return True  # a number and its unit
    if len(left) == 1 or len(right) == 1:  # perhaps part of a name that is spelled out
        own, other = (first, second) if len(left) == 1 else (second, first)
        return len(left) == len(right) or (other in NAMES | COMMON and own not in PLAIN)
    if "附属" in (left, right) or "第" in (left[0], right[0]):
        return True
    return not (NAME_END.search(left) or (first in COMMON and second in NAMES))


def _together(positions: Sequence[int]) -> Pairs:
    for a, b in pairwise(positions):
        yield from ((a, b), (b, a))


def _governed(words: list[str], clause: Clause) -> Pairs:
    """Pairs of positions that keep each claim of a clause with the words that govern it."""
    if clause.kinds & MARKED - set(LOCAL):
        last = clause.span[-1] + ("question" in clause.kinds)
        yield from _together(range(clause.span[0], last + 1))
        return
    # No more of a clause is ever read, and what follows takes time as the square of its length.
    clause = replace(
        clause, span=clause.span[:MAX_SOURCE_LENGTH], words=clause.words[:MAX_SOURCE_LENGTH]
    )
    for i in clause.span:
        if LEANED_ON.match(words[i]) or SHARE.search(words[i]):
            yield from ((later, i) for later in range(i + 1, clause.span.stop))
        those_who_may = words[i] in MAY and {"的", "者"} & set(words[clause.span[0] : i])
        if those_who_may or words[i] in TOTALS:
            yield from ((later, i) for later in range(i + 1, clause.span.stop))
            yield from ((i, earlier) for earlier in range(clause.span[0], i))
    owners = [position for position in clause.span for _ in words[position]]
    text = word_classes()["harmless"].sub(lambda found: "_" * len(found[0]), "".join(clause.words))
    for kind in LOCAL:
        for found in word_classes()[kind].finditer(text):
            first, last = owners[found.start()], owners[found.end() - 1]
            # A cut under a denial widens it: "not open at noon" would become "not open".
            yield from _together(range(first, clause.span.stop if kind == "negation" else last + 1))
            if kind != "limit" or not NUMERAL.search(found[0]):  # "about" governs one number
                claims = (p for p in clause.span if p > last or part_of_speech(words[p]) == "v")
                yield from ((position, first) for position in claims)


def _hanging(words: list[str], clause: Clause) -> Pairs:
    """A particle goes with the word before it, and a preposition with the word after it."""
    for left, right in pairwise(clause.span):
        if words[right] in TRAILING or part_of_speech(words[right]) == "f":
            yield right, left
        if words[left] in LEADING or part_of_speech(words[left]) == "p":
            yield left, right
        if words[left] == "等" and left > clause.span[0]:  # "and other": the list is not all
            yield from ((right, left), (left, left - 1))


def _quotes(words: list[str]) -> Pairs:
    opened = []
    for position, word in enumerate(words):
        if word in OPENING:
            opened.append(position)
        elif word in CLOSING and opened:
            yield from _together([opened.pop(), position])


def trim_needs(words: list[str]) -> list[set[int]]:
    """As `find_needs`, with fewer needs."""
    skip, words = dateline_length(words), news_words(words)
    clauses, gaps = find_clauses(words), find_gaps(words, _is_bound)
    pairs = [
        pair for clause in clauses for rule in (_governed, _hanging) for pair in rule(words, clause)
    ]
    scopes = list(frames(clauses))
    pairs += [(position, clauses[b].span[-1]) for a, b in scopes for position in clauses[a].span]
    for b in {b for _, b in scopes}:
        pairs += _together(clauses[b].span)
    for clause, after in pairwise(clauses):
        waits = clause.words[-1] in LEAD_INS or "unfinished" in clause.kinds  # "said", "after"
        waits = waits or (clause.words[-1] == "的" and "是" not in "".join(clause.words))
        if waits and after.sentence == clause.sentence:
            pairs += [(clause.span[-1], after.span[-1]), *_together(clause.span[-2:])]
        if len(clause.words) == 1 and LEANED_ON.match(clause.words[0]):  # "in the past,"
            pairs += [(position, clause.span[0]) for position in after.span]
    for i in range(skip + 1, len(words)):
        pairs += [] if gaps[i] else _together([i - 1, i])
    return as_needs([*pairs, *_quotes(words)], words, skip)


def _needs_space(words: list[str], before: int, after: int) -> bool:
    """Whether the two sides of a cut would run on, or be read as one name or number."""
    left, right, dropped = words[before], words[after], words[before + 1 : after]
    if dropped[0] in CLAUSE_ENDS or (NUMERAL.match(left[-1]) and NUMERAL.match(right)):
        return True
    if left[-1].isascii() and right[0].isascii():
        return True
    nouns = {part_of_speech(left), part_of_speech(right)} <= NOUNS - {"m", "q"}
    return nouns and not all(map(SMALL.fullmatch, dropped))


def join_trimmed(words: list[str], positions: list[int], added: set[int]) -> str:
    """The words at `positions`. A space stands for a pause, and around the clauses in `added`."""
    marks, chosen = usual_marks(words), []
    for before, position in pairwise([*positions[:1], *positions]):
        is_cut = position > before + 1 and marks[position] not in {*CLAUSE_ENDS, *CLOSING}
        if is_cut and (added & {before, position} or _needs_space(marks, before, position)):
            chosen.append(" ")
        chosen.append(" " if marks[position] in CLAUSE_ENDS - {"？", "："} else words[position])
    return " ".join(join_words(chosen).split()).rstrip("：:、")
