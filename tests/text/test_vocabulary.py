import pytest

from lessons_lib.data.examples import Example
from lessons_lib.errors import InputError
from lessons_lib.text import (
    BOS,
    EOS,
    MAX_SOURCE_LENGTH,
    MAX_TARGET_LENGTH,
    PAD,
    UNK,
    Vocabulary,
    make_pairs,
)
from lessons_lib.text.pairs import to_tokens


@pytest.mark.parametrize("unit", ["words", "characters"])
def test_mixed_text_survives_a_round_trip(unit):
    text = "iPhone 15 Pro售价5,999元"
    vocabulary = Vocabulary.build([text], unit=unit)
    assert vocabulary.decode(vocabulary.encode(text)) == text


def test_the_cap_counts_special_tokens_and_keeps_the_commonest():
    vocabulary = Vocabulary.build(["丙乙甲甲甲乙"], unit="characters", max_size=6)
    assert vocabulary.tokens == ["<pad>", "<bos>", "<eos>", "<unk>", "甲", "乙"]
    assert vocabulary.encode("乙丙") == [5, UNK, EOS]


def test_a_cap_with_no_room_is_refused():
    with pytest.raises(InputError, match="no room"):
        Vocabulary.build(["甲"], max_size=4)


def test_truncation_keeps_eos():
    vocabulary = Vocabulary.build(["甲乙丙"], unit="characters")
    assert vocabulary.encode("甲乙丙", max_length=3) == [4, 5, EOS]
    (pair,) = make_pairs([Example("甲" * 10**6, "乙" * 500)], vocabulary)
    assert (len(pair.source), len(pair.target)) == (MAX_SOURCE_LENGTH, MAX_TARGET_LENGTH)
    assert pair.source[-1] == pair.target[-1] == EOS


def test_decoding_stops_at_eos():
    vocabulary = Vocabulary.build(["甲乙"], unit="characters")
    assert vocabulary.decode([BOS, 4, UNK, EOS, 5, PAD]) == "甲<unk>"


def test_a_special_token_typed_in_text_is_only_text():
    ids = Vocabulary.build(["<eos><pad>"]).encode("<eos><pad>")
    assert min(ids[:-1]) > UNK


def test_spare_ids_point_at_the_first_place_of_an_unknown_word():
    vocabulary = Vocabulary.build(["甲"], unit="characters")
    example = Example("甲乙丙乙", "丙乙丁甲")
    (pair,) = make_pairs([example], vocabulary, copy=True)
    assert pair.source == [4, 6, 7, 6, EOS]
    assert pair.target == [BOS, 7, 6, UNK, 4, EOS]
    assert to_tokens(pair.target[1:-1], vocabulary, list(example.article)) == [
        *"丙乙",
        "<unk>",
        "甲",
    ]
    assert make_pairs([example], vocabulary)[0].source == [4, UNK, UNK, UNK, EOS]
