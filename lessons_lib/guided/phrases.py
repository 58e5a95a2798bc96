"""Where a headline may leave its article's text and where it may come back in.

A headline made of the article's own phrases reads well only if it cuts at sensible places, and
invents nothing only if it never splices two names or takes a number from its unit.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from lessons_lib.guided.features import (
    CLAUSE_ENDS,
    CLOSING,
    OPENING,
    bracket_depths,
    part_of_speech,
    usual_marks,
)
from lessons_lib.text import join_words

JOINERS = set("-−~～—/．％℃°¥$")  # marks that are part of a number
NEVER_FIRST = {"uj", "ul", "u", "y", "k", "q", "f", "c", "mark"}
FUNCTION_WORDS = {"uj", "ul", "p", "c", "d", "ad", "b"}
NOUNS = {"n", "nr", "ns", "nt", "nz", "ng", "vn", "j", "l", "i", "k", "m", "q", "other"}
NAME_PARTS = NOUNS - {"i", "l", "q"} | {"a", "b", "s"}
BEFORE_A_NAME = ("政府", "市府", "长", "主任", "教练", "记者")
PREDICATES = {"v", "d", "ad", "p"}
PREPOSITIONS = {"将", "连", "让", "定于", "已于", "将于"}  # those that jieba files elsewhere
LEAD_INS = {"是", "为", "说", "称", "表示", "指出", "介绍", "直言", "认为", "获悉", "报道", "显示"}
LEAD_INS |= {"表明", "强调", "回应", "提醒"}
NEGATIONS = set("不没未无非别勿莫")
MAX_UNBROKEN = 12  # a quotation of more words than this may be cut like any other text


def is_bound(left: str, right: str) -> bool:
    """Whether two neighbouring words must stay together."""
    first, second = part_of_speech(left), part_of_speech(right)
    if "mark" in (first, second):
        joins_number = "number" in (first, second) and not JOINERS.isdisjoint((left, right))
        return joins_number or left in OPENING or right in CLOSING
    if first == "number" or (first == "m" and (second in ("number", "m", "q") or len(right) == 1)):
        return True  # a number and its unit
    if len(left) <= 2 and NEGATIONS & set(left):
        return True
    if first in NAME_PARTS and second in NAME_PARTS:
        return not left.endswith(BEFORE_A_NAME)  # nouns in a row may be one long name
    if left == "的":
        return True  # what stands before it says which one is meant
    # A name that the dictionary lacks is spelled out, and any of its characters may be a word.
    spelled = [len(w) == 1 and part_of_speech(w) not in FUNCTION_WORDS for w in (left, right)]
    if len(left) == len(right) == 1:
        return any(spelled) and "的" not in (left, right)
    return (spelled[0] and first != "v") or (spelled[1] and second != "v")


def find_gaps(words: list[str], is_bound: Callable[[str, str], bool] = is_bound) -> list[bool]:
    """Whether the text may be cut before each word, and after the last."""
    depths, gaps = bracket_depths(words), [True]
    for i in range(1, len(words)):
        before, after = depths[max(0, i - MAX_UNBROKEN) : i], depths[i : i + MAX_UNBROKEN]
        quoted = depths[i - 1] > 0 and 0 in after and (0 in before or i <= MAX_UNBROKEN)
        # The second half of a score or a date, such as 3比1 or 5月8日.
        linked = i > 1 and words[i - 2][0].isdigit() and words[i][0].isdigit()
        linked = linked and len(words[i - 1]) == 1 and words[i - 1] not in CLAUSE_ENDS
        gaps.append(not (quoted or linked or is_bound(words[i - 1], words[i])))
    return [*gaps, True]


def cut_points(words: list[str]) -> tuple[Tensor, Tensor]:
    """Whether a phrase may start with each word, and whether one may end with it."""
    words = usual_marks(words)
    gaps, (clause_starts, clause_ends) = find_gaps(words), at_clause_edges(words)
    starts, ends = [], []
    hanging = False  # whether a preposition in this clause still waits for its verb
    for i, word in enumerate(words):
        tag = part_of_speech(word)
        opens = word in OPENING or (bool(clause_starts[i]) and tag not in ("mark", "c"))
        starts.append(gaps[i] and (opens or tag not in NEVER_FIRST))
        hanging = tag == "p" or word in PREPOSITIONS or (hanging and tag != "v")
        hanging = hanging and word not in CLAUSE_ENDS
        if clause_ends[i]:
            finished = word in CLOSING or (tag != "mark" and word not in LEAD_INS)
        else:  # inside a clause, only a whole noun phrase will do
            finished = (tag in NOUNS or word in CLOSING) and words[i + 1] != "的" and not hanging
        ends.append(gaps[i + 1] and finished)
    return torch.tensor(starts), torch.tensor(ends)


def at_clause_edges(words: list[str]) -> tuple[Tensor, Tensor]:
    """Whether each word is the first of its clause, and whether it is the last."""
    marks = [True, *(word in CLAUSE_ENDS for word in usual_marks(words)), True]
    return torch.tensor(marks[:-2]), torch.tensor(marks[2:])


def join_phrases(words: list[str], positions: list[int]) -> str:
    """The words at `positions`. Where text is left out, a space keeps the two sides apart.

    The space is left out only before a verb, adverb or preposition of the same clause. That joins
    a subject to its own predicate, and cannot make a name or a number.
    """
    _, clause_ends = at_clause_edges(words)
    chosen = []
    for before, position in pairwise([*positions[:1], *positions]):  # no gap before the first
        if position > before + 1:
            predicate = part_of_speech(words[position]) in PREDICATES and len(words[position]) > 1
            if clause_ends[before:position].any() or not predicate:
                chosen.append(" ")
        chosen.append(words[position])
    return " ".join(join_words(chosen).split()).rstrip("，。；：、,;:")
