"""The rules of sense: which other words a headline must keep if it keeps this one.

Every rule has that one form. A claim needs the negation, doubt or condition that governs it, an
object needs its verb, and half a name needs the other half. A headline that meets all its words'
needs has left out only what it could do without. The rules read words alone, and know no model.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path

from lessons_lib.guided.features import (
    CLAUSE_ENDS,
    CLOSING,
    SENTENCE_ENDS,
    bracket_depths,
    part_of_speech,
    usual_marks,
)
from lessons_lib.guided.phrases import LEAD_INS, cut_points

GOVERNORS = {"negation", "limit", "hedge", "condition", "proviso", "hearsay", "verdict", "question"}
LINKS = {"但", "但是", "并", "并且", "而", "而且", "且", "然而", "不过", "因此", "所以"}


@cache
def _classes() -> dict[str, re.Pattern[str]]:
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: re.compile("|".join(patterns)) for name, patterns in lists.items()}


@dataclass(frozen=True)
class Clause:
    span: range  # its positions, without the mark that ends it
    sentence: int
    kinds: set[str]  # the classes in sense.toml that it has a word of
    open: bool  # whether what it says runs on: after "said", a colon, or inside a quotation


def dateline_length(words: list[str]) -> int:
    """How many words at the start only say who reports, such as 本报讯（记者 林舟）."""
    text, length = "".join(usual_marks(words)), 0
    while found := _classes()["dateline"].match(text[length : length + 80]):
        length += found.end()
    count = 0
    while length > 0:
        length, count = length - len(words[count]), count + 1
    return count


def _clauses(words: list[str]) -> list[Clause]:
    clauses, sentence, depths = [], 0, bracket_depths(words)
    for is_mark, group in groupby(range(len(words)), key=lambda i: words[i] in CLAUSE_ENDS):
        places = list(group)
        first, last = places[0], places[-1]
        if is_mark:
            sentence += not SENTENCE_ENDS.isdisjoint(words[first : last + 1])
            continue
        text = _classes()["harmless"].sub("_", "".join(words[first : last + 1]).lstrip("「」"))
        kinds = {name for name, pattern in _classes().items() if pattern.search(text)}
        mark = words[last + 1 : last + 2]
        if mark == ["？"]:
            kinds.add("question")
        runs_on = mark == ["："] or words[last] in LEAD_INS or depths[last] > 0
        while first < last and (words[first] in LINKS or words[first] in CLOSING):
            first += 1
        clauses.append(Clause(range(first, last + 1), sentence, kinds, runs_on))
    return clauses


def _forward_scopes(clauses: list[Clause]) -> Iterator[tuple[int, int]]:
    """Pairs (a, b) of clauses where a needs b, because of a frame that an earlier clause opens."""
    frame = None  # the latest is enough, since it needs the one before it
    for i, clause in enumerate(clauses):
        goes_on = i > 0 and clauses[i - 1].sentence == clause.sentence
        if not goes_on and "consequence" not in clause.kinds:
            frame = None
        if frame is not None:
            yield i, frame
        if clause.kinds & (GOVERNORS if clause.open else {"hedge", "condition", "hearsay"}):
            frame = i
        if goes_on and (
            clauses[i - 1].kinds & {"condition", "proviso", "topic"} or "question" in clause.kinds
        ):
            yield i - 1, i


def _backward_scopes(clauses: list[Clause]) -> Iterator[tuple[int, int]]:
    """Pairs (a, b) of clauses where a needs b, because a later clause takes a claim back."""
    rumour = None  # the clause that opened hearsay which still waits for its answer
    settled = 0  # the clauses before this one already need an earlier verdict
    turned = False  # whether this sentence has had a "but", or pointed back
    for i, clause in enumerate(clauses):
        kinds, goes_on = clause.kinds, i > 0 and clauses[i - 1].sentence == clause.sentence
        turned = bool(kinds & {"turn", "pointer"}) or (turned and goes_on)
        doubts = bool(kinds & {"negation", "hedge", "condition", "question"})
        last = i + 1 == len(clauses)
        ends_sentence = last or clauses[i + 1].sentence > clause.sentence
        answers = rumour is not None and (
            "verdict" in kinds or last or (turned and (doubts or ends_sentence))
        )
        turned = turned or (rumour is not None and "answer" in kinds)
        if rumour is not None and answers and (last or not clause.open):
            reach = "pointer" in clauses[rumour].kinds
            start = min(j for j in range(rumour + 1) if _near(clauses, j, rumour, reach))
            if "verdict" in kinds:  # the claim may come long before the word that marks it hearsay
                start = min(start, settled)
            yield from ((j, i) for j in range(start, i))
            if kinds & {"verdict", "pointer"}:
                yield i, rumour  # "this is false" must not seem to deny something else
            rumour, settled = None, i if start <= settled else settled
        elif kinds & {"verdict", "proviso"} or (turned and doubts):
            far = "verdict" in kinds or turned
            reach = not goes_on  # from the start of a sentence, into the one before
            scope = [j for j in range(settled, i) if far or _near(clauses, j, i, reach)]
            yield from ((j, i) for j in scope)
            if scope and "pointer" in kinds:
                yield i, scope[0]
            settled = i if far else settled
        elif "condition" in kinds and goes_on and ends_sentence:  # "..., if the weather allows"
            yield from ((j, i) for j in range(i) if _near(clauses, j, i, 0))
        if goes_on and turned and doubts and clauses[i - 1].kinds & {"turn", "pointer"}:
            yield i, i - 1  # the doubt is about what that clause names
        if rumour is None and "hearsay" in kinds and "verdict" not in kinds:
            rumour = i


def _near(clauses: list[Clause], a: int, b: int, sentences: int) -> bool:
    return clauses[b].sentence - clauses[a].sentence <= sentences


def _verb_needs(words: list[str], clause: Clause) -> Iterator[tuple[int, int]]:
    """Pairs of positions: whatever follows a verb in its clause needs that verb."""
    verb = None
    for i in clause.span:
        light = _classes()["light_verbs"].fullmatch(words[i])
        if light and verb is not None and i > verb + 2:
            verb = None  # the last verb has had its object, and a new predicate starts
        if verb is not None:
            yield i, verb
        if part_of_speech(words[i]) == "v" and not light:
            verb = i


def _with_commas(words: list[str]) -> list[str]:
    """`usual_marks`, with a comma for each space that parts two clauses of Chinese."""
    marked = usual_marks(words)
    for i in range(1, len(words) - 1):
        if words[i] == " " and all(
            w.isalpha() and not w.isascii() for w in words[i - 1 : i + 2 : 2]
        ):
            marked[i] = "，"
    return marked


def find_needs(words: list[str]) -> list[set[int]]:
    """For each word of a whole article, the positions that it needs directly."""
    skip = dateline_length(words)
    words = ["。"] * skip + _with_commas(words[skip:])  # the news starts as a sentence does
    starts, ends = (allowed.tolist() for allowed in cut_points(words))
    clauses = _clauses(words)
    scopes = [*_forward_scopes(clauses), *_backward_scopes(clauses)]
    in_scope = {i for pair in scopes for i in pair}
    pairs = [(clauses[a].span[0], clauses[b].span[0]) for a, b in scopes]
    for i, clause in enumerate(clauses):
        first, last = clause.span[0], clause.span[-1]
        if i in in_scope or clause.kinds & GOVERNORS:  # all of the clause, or none of it
            starts[first] = True
            if "question" in clause.kinds:
                last += 1
                ends[last] = True
            for a, b in pairwise(range(first, last + 1)):
                pairs += [(a, b), (b, a)]
        else:
            pairs += _verb_needs(words, clause)
    pairs += [(i, i - 1) for i in range(skip + 1, len(words)) if not starts[i]]
    pairs += [(i, i + 1) for i in range(len(words) - 1) if not ends[i]]
    pairs += [(i, len(words)) for i in range(skip)]  # a need that nothing can meet
    needs: list[set[int]] = [set() for _ in words]
    for word, needed in pairs:
        needs[word].add(needed)
    return needs


def complete(positions: Iterable[int], needs: list[set[int]], most: int | None = None) -> set[int]:
    """`positions`, with all that they need, and all that this needs. Gives up beyond `most`."""
    found = set(positions)
    waiting = list(found)
    while waiting and (most is None or len(found) <= most):
        position = waiting.pop()
        new = needs[position] - found if position < len(needs) else set()
        found |= new
        waiting += new
    return found


def plain_headline(words: list[str], needs: list[set[int]]) -> list[int]:
    """The news's first words and all that they need, however long: dull, but safe."""
    news = range(dateline_length(words), len(words))
    first = [i for i in news if words[i].isalnum()][:1]
    return sorted(complete(first, needs))
