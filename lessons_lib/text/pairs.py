"""An example as ids, with spare ids for the unknown words that a model may copy.

A word that the vocabulary lacks is <unk>, and all such words look alike. A copying model has to
tell them apart, so in its pairs each gets a spare id: the vocabulary's size plus the position
where the word first stands in the article. A spare id means something in that one pair only.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lessons_lib.data.examples import Example
from lessons_lib.text.tokenizers import BOS, EOS, UNK
from lessons_lib.text.vocabulary import Vocabulary

MAX_SOURCE_LENGTH = 256
MAX_TARGET_LENGTH = 96
# No real text averages this many characters a token, so the rest of a huge text is never cut up.
_CHARACTERS_PER_TOKEN = 20


@dataclass(frozen=True)
class Pair:
    source: Sequence[int]  # article <eos>
    target: Sequence[int]  # <bos> summary <eos>


def leading_text(text: str, count: int) -> str:
    """Enough of `text` for `count` tokens, with each run of white space made one space."""
    return " ".join(text.split())[: count * _CHARACTERS_PER_TOKEN]


def leading_tokens(text: str, vocabulary: Vocabulary, count: int) -> list[str]:
    """The first `count` tokens of `text`, with each run of white space made one space."""
    return vocabulary.tokenizer.split(leading_text(text, count))[:count]


def to_ids(tokens: list[str], vocabulary: Vocabulary, copyable: list[str]) -> list[int]:
    """Ids and then <eos>. An unknown token that stands in `copyable` gets its spare id."""
    spare: dict[str, int] = {}
    for position, token in enumerate(copyable):
        spare.setdefault(token, len(vocabulary) + position)
    return [*(vocabulary.ids.get(token, spare.get(token, UNK)) for token in tokens), EOS]


def to_tokens(ids: Iterable[int], vocabulary: Vocabulary, copyable: list[str]) -> list[str]:
    """The token for each id, spare ids included."""
    size = len(vocabulary)
    return [vocabulary.tokens[index] if index < size else copyable[index - size] for index in ids]


def make_pairs(
    examples: Iterable[Example], vocabulary: Vocabulary, *, copy: bool = False
) -> list[Pair]:
    pairs = []
    for example in examples:
        article = leading_tokens(example.article, vocabulary, MAX_SOURCE_LENGTH - 1)
        summary = leading_tokens(example.summary, vocabulary, MAX_TARGET_LENGTH - 2)
        copyable = article if copy else []
        source = to_ids(article, vocabulary, copyable)
        pairs.append(Pair(source, target=[BOS, *to_ids(summary, vocabulary, copyable)]))
    return pairs
