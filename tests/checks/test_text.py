from collections import Counter
from itertools import chain

import pytest
import torch
from torch.nn.utils.rnn import pad_sequence

from lessons_lib.checks import (
    check_padding,
    check_tokenizer,
    check_vocabulary,
    check_vocabulary_source,
)
from lessons_lib.text import SPECIAL_TOKENS, Vocabulary, join_words, pad, split_words
from tests.checks.verdicts import assert_pairs_fail, assert_passes, assert_verdict

BUGS = [
    *("", "eos-missing", "eos-lost", "length-limit", "special-ids", "cap-ignores-specials"),
    *("cap-missed", "rare-words-kept", "unknown-crash", "unknown-dropped", "unknown-id"),
    *("vocabulary-grows", "decoded-past-eos", "specials-decoded", "size-miscounted"),
]


def vocabulary(*bugs, container=list):
    class Table:
        def __init__(self, texts, max_size):
            counts = Counter(chain(*texts))
            words = list(counts) if "rare-words-kept" in bugs else [*dict(counts.most_common())]
            room = max_size if "cap-ignores-specials" in bugs else max_size - 4
            words = sorted(words if "cap-missed" in bugs else words[:room])
            first = "special-ids" in bugs
            self.words = [*words, *SPECIAL_TOKENS] if first else [*SPECIAL_TOKENS, *words]

        def __len__(self):
            return len(self.words) - 4 * ("size-miscounted" in bugs)

        def encode(self, tokens, max_length=None):
            if "vocabulary-grows" in bugs:
                self.words += [token for token in tokens if token not in self.words]
            if "unknown-dropped" in bugs:
                tokens = [token for token in tokens if token in self.words]
            if "unknown-crash" not in bugs:
                unknown = "<pad>" if "unknown-id" in bugs else "<unk>"
                tokens = [token if token in self.words else unknown for token in tokens]
            if max_length and "eos-lost" not in bugs:
                tokens = tokens[: max_length - ("length-limit" not in bugs)]
            ids = [*map(self.words.index, tokens), *([] if "eos-missing" in bugs else [2])]
            return container(ids[:max_length] if "eos-lost" in bugs else ids)

        def decode(self, ids):
            if 2 in ids and "decoded-past-eos" not in bugs:
                ids = ids[: ids.index(2)]
            return [self.words[i] for i in ids if i > 2 or "specials-decoded" in bugs]

    return Table


@pytest.mark.parametrize("container", [list, tuple, torch.tensor])
@pytest.mark.parametrize("bug", BUGS)
def test_vocabulary(container, bug):
    assert_verdict(bug or None, check_vocabulary, vocabulary(bug, container=container))


def test_vocabulary_pairs_never_pass():
    assert_pairs_fail(check_vocabulary, vocabulary, BUGS)


def test_the_librarys_vocabulary_passes():
    class Adapted:
        """Each word stands as one private character, so that the library cuts where we do."""

        def __init__(self, texts, max_size):
            self.words = []
            texts = [self.spell(text) for text in texts]
            self.inner = Vocabulary.build(texts, unit="characters", max_size=max_size)

        def spell(self, tokens):
            self.words += tokens
            return "".join(chr(0xE000 + self.words.index(token)) for token in tokens)

        def __len__(self):
            return len(self.inner)

        def encode(self, tokens, max_length=None):
            return self.inner.encode(self.spell(tokens), max_length=max_length)

        def decode(self, ids):
            return [self.words[ord(character) - 0xE000] for character in self.inner.decode(ids)]

    assert_passes(check_vocabulary, Adapted)


@pytest.mark.parametrize(
    ("fault", "split", "join"),
    [
        (None, split_words, join_words),
        (None, iter, "".join),
        ("spaces-lost", split_words, "".join),
        ("spaces-added", list, " ".join),
        ("not-split", str.split, " ".join),
        ("characters-lost", lambda text: [c for c in text if c not in "，。"], "".join),
        ("characters-changed", lambda text: list(text.lower()), "".join),
    ],
)
def test_tokenizer(fault, split, join):
    assert_verdict(fault, check_tokenizer, split, join)


def pad_in_place(rows):
    longest = max(map(len, rows))
    for row in rows:
        row += [0] * (longest - len(row))
    return torch.tensor(rows)


def torch_pad(batch_first=True, **options):
    return lambda rows: pad_sequence([*map(torch.tensor, rows)], batch_first, **options)


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, pad),
        (None, torch_pad()),
        ("length-first", torch_pad(batch_first=False)),
        ("padded-left", torch_pad(padding_side="left")),
        ("pad-id", torch_pad(padding_value=-1)),
        ("not-long", lambda rows: pad(rows).float()),
        ("rows-cut", lambda rows: pad(rows)[:, : min(map(len, rows))]),
        ("rows-sorted", lambda rows: pad(sorted(rows, key=len)[::-1])),
        ("input-changed", pad_in_place),
    ],
)
def test_padding(fault, fn):
    assert_verdict(fault, check_padding, fn)


def share(known, tokens):
    return 1 - sum(map(set(chain(*known)).__contains__, tokens)) / len(tokens)


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, lambda train, test: share(train, [*chain(*test)])),
        ("built-before-split", lambda train, test: share(train + test, [*chain(*test)])),
        ("types-counted", lambda train, test: share(train, {*chain(*test)})),
        ("percent", lambda train, test: 100 * share(train, [*chain(*test)])),
        ("known-counted", lambda train, test: 1 - share(train, [*chain(*test)])),
        ("sets-swapped", lambda train, test: share(test, [*chain(*train)])),
        ("mean-of-texts", lambda train, test: sum(share(train, t) for t in test) / len(test)),
    ],
)
def test_vocabulary_source(fault, fn):
    assert_verdict(fault, check_vocabulary_source, fn)


@pytest.mark.parametrize(
    ("fault", "change"),
    [("id-count", lambda ids: [1, *ids]), ("ids-shared", lambda ids: [ids[1], *ids[1:]])],
)
def test_one_id_of_its_own_for_each_word(fault, change):
    assert_verdict(fault, check_vocabulary, vocabulary(container=change))
