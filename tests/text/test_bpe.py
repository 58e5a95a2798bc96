import json
import random

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from lessons_lib.data import Example
from lessons_lib.errors import InputError
from lessons_lib.text import (
    UNK,
    BPETokenizer,
    Vocabulary,
    apply_merges,
    learn_merges,
    load_tokenizer,
    make_pairs,
    prepare,
    split_pieces,
)
from lessons_lib.text.chunks import cut, cut_or_load, pack_texts

PARTS = [*"aaab 球队夺冠求，。12\n_é🙂\\", "  ", "the ", "\\xe7", "<eos>", "<unk>", "a" * 70]


def texts(seed, count=40):
    rng = random.Random(seed)
    return ["".join(rng.choices(PARTS, k=rng.randrange(30))) for _ in range(count)]


def as_letters(text):
    """For the oracle: one letter a byte, in the bytes' own order, and a space between pieces."""
    return " ".join("".join(chr(0x4E00 + byte) for byte in piece) for piece in split_pieces(text))


def as_bytes(letters):
    return bytes(ord(letter) - 0x4E00 for letter in letters)


@pytest.mark.parametrize(("seed", "n_merges"), [(0, 30), (1, 200), (2, 200), (3, 5000)])
def test_the_same_merges_and_tokens_as_the_tokenizers_library(seed, n_merges):
    oracle = Tokenizer(models.BPE())
    oracle.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    alphabet = [chr(0x4E00 + byte) for byte in range(256)]
    trainer = trainers.BpeTrainer(
        vocab_size=256 + n_merges, initial_alphabet=alphabet, show_progress=False
    )
    oracle.train_from_iterator(map(as_letters, texts(seed)), trainer)
    merges = learn_merges(texts(seed), n_merges)
    assert merges == [
        tuple(map(as_bytes, m)) for m in json.loads(oracle.to_str())["model"]["merges"]
    ]
    ranks = BPETokenizer(merges).ranks
    for text in texts(seed + 100):
        ours = [token for piece in split_pieces(text) for token in apply_merges(piece, ranks)]
        assert ours == [as_bytes(token) for token in oracle.encode(as_letters(text)).tokens]


def test_merges_go_by_rank_and_not_from_the_left():
    assert BPETokenizer([("b", "c"), ("a", "b")]).split("abc") == ["a", "bc"]


@pytest.mark.parametrize("size", [260, 280, 400])
def test_any_text_comes_back_and_nothing_is_unknown(size):
    vocabulary = Vocabulary.build(iter(texts(0)), unit="bpe", max_size=size)
    assert len(vocabulary) == len(vocabulary.ids) == size
    again = load_tokenizer(**json.loads(json.dumps(vocabulary.tokenizer.to_json())))
    for text in [*texts(1), "Ελληνικά\0\t\r\n龘\\，\ufffd", " " * 200 + "a"]:
        ids = vocabulary.encode(text)
        assert min(ids[:-1], default=UNK + 1) > UNK and vocabulary.decode(ids) == text
        assert again.split(text) == vocabulary.tokenizer.split(text)


def test_part_of_a_character_is_shown_as_bytes_and_never_written():
    tokenizer = BPETokenizer([(b"\xe7", b"\x90")])
    tokens = tokenizer.split("a球球")
    assert tokens == ["a", r"\xe7\x90", r"\x83", r"\xe7\x90", r"\x83"]
    assert (tokenizer.join(tokens[:-1]), tokenizer.join(tokens[2:])) == ("a球", "球")


def test_a_vocabulary_without_room_for_the_bytes_is_refused():
    with pytest.raises(InputError, match="260 or more"):
        Vocabulary.build(["球"], unit="bpe", max_size=259)


def test_a_large_corpus_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(BPETokenizer, "MAX_CHARACTERS", 60)
    merges = BPETokenizer().fitted(["ab"] * 100 + ["cd"] * 100, 300).merges
    assert sorted(merges) == [(b"a", b"b"), (b"c", b"d")]


def test_preparing_a_corpus_agrees_and_other_merges_get_their_own_cache(tmp_path):
    examples = [Example(f"a{x}", f"b{y}") for x, y in zip(texts(0), texts(1), strict=True)]
    vocabulary, pairs = prepare(examples, vocab_size=300, copy=False, unit="bpe")
    whole = [text for e in examples for text in (e.article, e.summary)]
    assert vocabulary.tokens == Vocabulary.build(whole, unit="bpe", max_size=300).tokens
    assert [list(p.source) for p in pairs] == [p.source for p in make_pairs(examples, vocabulary)]
    packed = pack_texts(examples)
    for tokenizer in (vocabulary.tokenizer, BPETokenizer()):
        assert cut_or_load(packed, tokenizer, tmp_path) == cut(packed, tokenizer)
