"""The rules of sense: which other words a headline must keep if it keeps this one.

Every rule has that one form. A claim needs the negation, doubt or condition that governs it, an
object needs its verb, and half a name needs the other half. A headline that meets all its words'
needs has left out only what it could do without. The rules read words alone. What a later
clause takes back is for `governors.py` to say, once the search has chosen a claim.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from lessons_lib.guided.clauses import (
    Clause,
    dateline_length,
    find_clauses,
    news_words,
    word_classes,
)
from lessons_lib.guided.features import part_of_speech
from lessons_lib.guided.governors import find_governors
from lessons_lib.guided.phrases import cut_points

MARKED = {"negation", "limit", "hedge", "condition", "proviso", "hearsay", "verdict", "question"}
# These follow a condition, even one that has no "if".
THEN = {
    "就",
    "才",
    "便",
    "则",
    "即可",
    "方可",
    "才能",
    "就要",
    "就会",
    "否则",
}
SHORT_CLAUSE = 9  # a clause of at most this many words may lose only its start
LONGEST = 64  # the characters beyond which a headline gives up what it can


def frames(clauses: list[Clause]) -> Iterator[tuple[int, int]]:
    """Pairs (a, b) of clauses where a needs b, because one of them opens a frame for the other."""
    frame = None  # the latest is enough, since it needs the one before it
    for i, clause in enumerate(clauses):
        goes_on = i > 0 and clauses[i - 1].sentence == clause.sentence
        if not goes_on and "consequence" not in clause.kinds:
            frame = None
        if frame is not None:
            yield i, frame
        if clause.kinds & (MARKED if clause.open else {"hedge", "condition", "hearsay"}):
            frame = i
        if goes_on and not THEN.isdisjoint(clause.words):
            yield i, i - 1
        if goes_on and (
            clauses[i - 1].kinds & {"condition", "proviso", "topic"} or "question" in clause.kinds
        ):
            yield i - 1, i


def _verb_needs(words: list[str], clause: Clause) -> Iterator[tuple[int, int]]:
    """Pairs of positions: whatever follows a verb in its clause needs that verb."""
    verb = None
    for i in clause.span:
        light = word_classes()["light_verbs"].fullmatch(words[i])
        if light and verb is not None and i > verb + 2:
            verb = None  # the last verb has had its object, and a new predicate starts
        if verb is not None:
            yield i, verb
        if part_of_speech(words[i]) == "v" and not light:
            verb = i


def _whole_thoughts(clauses: list[Clause]) -> Iterator[tuple[int, int]]:
    """Pairs of positions that leave no fragment stranded. A clause's point comes at its end."""
    for clause in clauses:
        if len(clause.span) <= SHORT_CLAUSE:
            yield from pairwise(clause.span)
    for clause, after in pairwise(clauses):
        if "unfinished" in clause.kinds and after.sentence == clause.sentence:
            yield clause.span[-1], after.span[-1]


def find_needs(words: list[str]) -> list[set[int]]:
    """For each word of a whole article, the positions that it needs directly."""
    skip = dateline_length(words)
    words = news_words(words)
    starts, ends = (allowed.tolist() for allowed in cut_points(words))
    clauses = find_clauses(words)
    scopes = list(frames(clauses))
    in_scope = {i for pair in scopes for i in pair}
    pairs = [(clauses[a].span[0], clauses[b].span[0]) for a, b in scopes]
    for i, clause in enumerate(clauses):
        first, last = clause.span[0], clause.span[-1]
        if i in in_scope or clause.kinds & MARKED:  # all of the clause, or none of it
            starts[first] = True
            if "question" in clause.kinds:
                last += 1
                ends[last] = True
            for a, b in pairwise(range(first, last + 1)):
                pairs += [(a, b), (b, a)]
        else:
            pairs += _verb_needs(words, clause)
    pairs += _whole_thoughts(clauses)
    pairs += [(i, i - 1) for i in range(skip + 1, len(words)) if not starts[i]]
    pairs += [(i, i + 1) for i in range(len(words) - 1) if not ends[i]]
    return as_needs(pairs, words, skip)


def as_needs(pairs: list[tuple[int, int]], words: list[str], skip: int) -> list[set[int]]:
    """From pairs (word, what it needs). The first `skip` words get a need that nothing can meet."""
    needs: list[set[int]] = [set() for _ in words]
    for word, needed in pairs + [(i, len(words)) for i in range(skip)]:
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


def _first_that_fits(drafts: Iterable[set[int]], words: list[str]) -> set[int]:
    """The first of at most LONGEST characters, or else the shortest."""
    tried = []
    for draft in drafts:
        tried.append((sum(len(words[p]) for p in draft), draft))
        if tried[-1][0] <= LONGEST:
            break
    return min(tried, key=lambda pair: pair[0])[1] if tried else set()


def with_governors(
    positions: list[int], words: list[str], needs: list[set[int]], margin: float = 0.0
) -> list[int]:
    """`positions`, and the clauses that may take back what they say, with all that those need."""
    clauses, written = find_clauses(news_words(words)), set(positions)
    kept = [i for i, clause in enumerate(clauses) if not written.isdisjoint(clause.span)]
    if not kept:
        return positions
    added = {p for i in find_governors(clauses, kept[0], margin) for p in clauses[i].span}
    if added <= written:
        return positions
    # To make room, first the details from other sentences go, and then the claim itself.
    end = max(c.span[-1] for c in clauses if c.sentence == clauses[kept[0]].sentence)
    drafts = (added | written, added | {p for p in written if p <= end}, added)
    found = _first_that_fits((complete(draft, needs) for draft in drafts), words)
    marks = {p + 1 for p in found if p + 2 in found and not words[p + 1].isalnum()}
    return sorted(found | marks)


def plain_headline(words: list[str], needs: list[set[int]]) -> list[int]:
    """The first clause that fits with all that it needs: dull, but safe."""
    starts = (clause.span[:SHORT_CLAUSE] for clause in find_clauses(news_words(words)))
    return sorted(_first_that_fits((complete(start, needs) for start in starts), words))
