"""What it costs to start a headline at a word, or to jump over words, by what the cut may break.

A Chinese clause often has no subject, and borrows that of the clause before. A headline that jumps
to such a clause gives it whatever subject was written last, which may be somebody else. The grammar
here is guessed from the dictionary, so these are costs, in the units of a log-probability, and not
bans. They were chosen on validation articles, by a model's labels of whole and true headlines.
"""

import re
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from lessons_lib.guided.features import CLAUSE_ENDS, OPENING, SENTENCE_ENDS, part_of_speech
from lessons_lib.guided.phrases import LEAD_INS, PREDICATES, PREPOSITIONS

THINGS = {"n", "nr", "ns", "nt", "nz", "ng", "vn", "j", "l", "s", "r", "other"}
POINTS_BACK = re.compile("[该其此这那他她它]|上述|以上|[对因为]此|旗下|[境区]内|当地|自己|[前后]者")
COMPARES = re.compile("[同环]比|较|比$")
SHORTEST_NAME = 4  # in characters: a shorter subject, such as "the firm", was named before


def _role(word: str) -> str:
    """One of "thing", "deed" and "pointer", or "" for a time, a number and the like."""
    tag = part_of_speech(word)
    if POINTS_BACK.match(word):
        return "pointer"
    if tag in PREDICATES or word in PREPOSITIONS or COMPARES.match(word):
        return "deed"
    return "thing" if (tag in THINGS or word in OPENING) and word not in ("小时", "分钟") else ""


def _places(clause: list[str]) -> list[tuple[bool, bool, bool, bool]]:
    """For each word of a clause, the last four fields of `Grammar`."""
    roles, places = [_role(word) for word in clause], []
    for i, role in enumerate(roles):
        since = max((k + 1 for k in range(i) if clause[k] in LEAD_INS), default=0)
        next_deed = [*roles, "deed"].index("deed", i)
        name = "".join(clause[k] for k in range(i, next_deed) if roles[k] == "thing")
        subject = role == "thing" and "deed" not in roles[:i]
        borrows = next(filter(None, roles[i:]), "") != "thing"
        inside = "deed" in roles[since:i] and "的" not in clause[since:i]
        places.append((subject, borrows, inside, len(name) < SHORTEST_NAME))
    return places


@dataclass(frozen=True)
class Grammar:
    """Each field has one value for each word."""

    clause: Tensor  # the number of its clause, which includes the mark that ends it
    sentence: Tensor
    thing: Tensor
    deed: Tensor
    subject: Tensor  # it is a thing, before any deed of its clause
    borrows: Tensor  # read from here on, the clause has no subject of its own
    inside: Tensor  # it comes after a deed, so it is part of what was done
    vague: Tensor  # read from here on, the subject is too short to be a name


def guess_grammar(words: list[str]) -> Grammar:
    ends = torch.tensor([[word in CLAUSE_ENDS, word in SENTENCE_ENDS] for word in words]).long()
    roles = torch.tensor([[role == "thing", role == "deed"] for role in map(_role, words)])
    clauses = (list(group) for _, group in groupby(words, key=CLAUSE_ENDS.__contains__))
    places = torch.tensor([place for clause in clauses for place in _places(clause)])
    return Grammar(*(ends.cumsum(dim=0) - ends).T, *roles.T, *places.T)


def _passes(flags: Tensor) -> Tensor:
    """(n, n): whether a jump from one word (row) to another (column) skips a flagged word."""
    count = flags.cumsum(dim=0)
    return count - flags.long() > count[:, None]


def start_costs(grammar: Grammar) -> Tensor:
    """(n): a headline should start with its subject, where the article first names it."""
    in_clause = (grammar.clause[:, None] == grammar.clause).tril(diagonal=-1)  # the earlier words
    in_sentence = (grammar.sentence[:, None] == grammar.sentence).tril(diagonal=-1)
    return (
        15.0 * grammar.borrows
        + 8 * grammar.inside
        + 6 * (grammar.vague & (grammar.clause > 0))
        + 5 * grammar.sentence.clamp(max=3)
        + 5 * (in_sentence & ~in_clause & grammar.subject).any(dim=1)
        + 3 * (in_clause & grammar.thing).any(dim=1)
    )


def jump_costs(words: list[str], grammar: Grammar) -> Tensor:
    """(n, n): from one word (row) to a later one (column)."""
    tags = [part_of_speech(word) for word in words]
    clauses_on = grammar.clause - grammar.clause[:, None]
    new_sentence = grammar.sentence != grammar.sentence[:, None]
    clause_end = torch.searchsorted(grammar.clause.contiguous(), grammar.clause + 1) - 1
    other_subject = _passes(grammar.subject)[clause_end] | (new_sentence & (clauses_on > 1))
    to_another_clause = (
        30.0 * (grammar.borrows & other_subject)  # one party would get another's deed
        + 6 * new_sentence
        + 5 * grammar.inside
        + 3 * (clauses_on > 1)
    )

    act = grammar.deed & torch.tensor([tag not in ("d", "ad") for tag in tags])  # not an adverb
    described = torch.tensor([word == "的" for word in ["", *words[:-1]]])
    within_a_clause = (
        12.0 * (_passes(act) & ~grammar.deed & ~described)  # an object would lose its verb
        + 3 * _passes(torch.tensor([tag == "v" for tag in tags]))
        + 2 * _passes(grammar.thing)
    )
    is_word = torch.tensor([word not in CLAUSE_ENDS for word in words])  # a pause costs nothing
    return torch.where(clauses_on > 0, to_another_clause, within_a_clause * is_word)
