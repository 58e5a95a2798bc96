"""What can be said of a word without knowing it: its part of speech, its rarity, its place.

These carry over from one kind of news to another far better than the words themselves do.
"""

import math
from collections import Counter
from functools import cache
from itertools import cycle, groupby

from lessons_lib.text import UNK, Vocabulary
from lessons_lib.text.tokenizers import dictionary_text

# jieba's parts of speech: n… nouns (nr people, ns places, nt bodies), v… verbs, m numerals,
# q units, d adverbs, p prepositions, c conjunctions, u… particles, t times, r pronouns and so on.
TAGS = (
    *("n", "nr", "ns", "nt", "nz", "ng", "v", "vn", "a", "ad", "b", "c", "d", "f", "i", "j", "k"),
    *("l", "m", "p", "q", "r", "s", "t", "u", "uj", "ul", "y", "z", "number", "mark", "other"),
)
CLAUSE_ENDS, SENTENCE_ENDS = set("，。；：！？"), set("。！？")
OPENING, CLOSING = "「《（【『", "」》）】』"
_USUAL_MARKS = dict(zip(",.;:!?()[]“”‘’", "，。；：！？（）【】「」『』", strict=True))
N_FEATURES, N_VALUES = 11, 40  # each feature is a whole number below N_VALUES


@cache
def _dictionary() -> dict[str, str]:
    """From each word to its frequency and part of speech, as in "1024 n"."""
    return dict(line.split(" ", 1) for line in dictionary_text().splitlines())


@cache
def _look_up(word: str) -> tuple[str, int]:
    if word not in _dictionary():
        return "number" if word[0].isdigit() else "other" if word[0].isalnum() else "mark", 0
    frequency, tag = _dictionary()[word].split()
    return next(t for t in (tag, tag[:2], tag[:1], "other") if t in TAGS), int(frequency)


def part_of_speech(word: str) -> str:
    return _look_up(word)[0]


def usual_marks(words: list[str]) -> list[str]:
    """One form for each punctuation mark, since writers differ in that and in little else."""
    quotes = cycle("「」")  # the same straight quote opens and closes
    return [next(quotes) if word == '"' else _USUAL_MARKS.get(word, word) for word in words]


def bracket_depths(words: list[str]) -> list[int]:
    """How many quotes and brackets are open after each word. Takes `usual_marks`."""
    depths, depth = [], 0
    for word in words:
        depth = max(0, depth + (word in OPENING) - (word in CLOSING))
        depths.append(depth)
    return depths


def word_features(words: list[str], vocabulary: Vocabulary) -> list[list[int]]:
    """For each word: its id, and then N_FEATURES small numbers."""
    words = usual_marks(words)
    text, depths, so_far = "".join(words), bracket_depths(words), Counter[str]()
    rows: list[list[int]] = []
    sentence = 0
    for run, (_, group) in enumerate(groupby(words, key=CLAUSE_ENDS.__contains__)):
        clause = list(group)
        for place, word in enumerate(clause):
            tag, frequency = _look_up(word)
            features = [
                TAGS.index(tag),
                min(len(word), 5),
                int(math.log(frequency + 1)),
                min(text.count(word), 4),
                min(so_far[word], 2),
                min(depths[len(rows)], 1),
                min(len(rows) // 3, 30),
                min(run // 2, 9),
                min(sentence, 4),
                min(place, 8),
                min(len(clause) - place, 8),
            ]
            rows.append([vocabulary.ids.get(word, UNK), *features])
            so_far[word] += 1
            sentence += word in SENTENCE_ENDS
    return rows
