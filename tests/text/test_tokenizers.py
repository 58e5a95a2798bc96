import random
import subprocess
import sys

import pytest

from lessons_lib.errors import InputError
from lessons_lib.text import WordTokenizer, load_tokenizer, split_words


def test_words_are_dictionary_words_latin_words_and_whole_numbers():
    assert split_words("iPhone 15 Pro售价5,999元，上涨3.5%") == [
        *["iPhone", "15", "Pro", "售价", "5,999", "元", "，", "上涨", "3.5%"]
    ]


def test_english_needs_no_token_for_the_space_between_words():
    assert split_words("The café opened.") == ["The", "café", "opened", "."]


@pytest.mark.parametrize("unit", ["words", "characters"])
def test_any_text_survives_a_round_trip(unit):
    tokenizer = load_tokenizer(**load_tokenizer(unit).to_json())
    assert tokenizer.unit == unit
    rng = random.Random(0)
    pieces = [*"ab1 9  .,%\n\t，球队😀é<>$", "冠军", "T恤", "<eos>", "\u3000", "𠮷"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(12)))
        assert tokenizer.join(tokenizer.split(text)) == text


def test_a_changed_tokenizer_is_not_saved_as_the_one_it_came_from():
    class Reversed(WordTokenizer):
        split = staticmethod(lambda text: split_words(text)[::-1])

    with pytest.raises(InputError, match="To save a Reversed"):
        Reversed().to_json()


def test_jieba_prints_nothing_and_leaves_no_cache(tmp_path, monkeypatch):
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(tmp_path))
    code = "from lessons_lib.text.tokenizers import *; assert len(split_words('球队夺冠')) == 2"
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())
