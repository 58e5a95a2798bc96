"""Preparing at scale must give what `Vocabulary.build` and `make_pairs` give."""

import random
import subprocess
import sys

import pytest

from lessons_lib.data.examples import Example
from lessons_lib.text import (
    Tokenizer,
    Vocabulary,
    WordTokenizer,
    chunks,
    make_pairs,
    prepare,
    preparing,
)

PIECES = ["球队", "夺冠", "地铁", "开通", "张", "玥", "，", "3.5%", "AI", "x" * 90, "<unk>", "😀"]
PIECES += [" ", "  ", "\n", "\u3000"]


def random_examples(count):
    rng = random.Random(0)

    def text():
        return "".join(rng.choices(PIECES, k=rng.choice([0, 1, 5, 20, 900])))

    return [Example(text(), text()) for _ in range(count)]


def assert_as_the_plain_way(examples, vocab_size=12, copy=True):
    vocabulary, pairs = prepare(examples, vocab_size=vocab_size, copy=copy)
    texts = [text for example in examples for text in (example.article, example.summary)]
    expected = Vocabulary.build(texts, max_size=vocab_size)
    assert vocabulary.tokens == expected.tokens
    assert [(list(pair.source), list(pair.target)) for pair in pairs] == [
        (pair.source, pair.target) for pair in make_pairs(examples, expected, copy=copy)
    ]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(preparing, "CHUNK_SIZE", 7)
    monkeypatch.setenv("LESSONS_CACHE", str(tmp_path / "缓 存"))
    return tmp_path / "缓 存" / "tokens"


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("vocab_size", [5, 12, 4000])
def test_a_small_corpus_needs_no_cache(folder, vocab_size, copy):
    assert_as_the_plain_way(random_examples(30), vocab_size, copy)
    assert not folder.exists()


@pytest.mark.parametrize("vocab_size", [2**16 - 256, 2**16 - 100])
def test_spare_ids_at_the_edge_of_two_bytes(vocab_size):
    articles = [" ".join(map(str, range(start, start + 255))) for start in range(0, 66000, 255)]
    assert_as_the_plain_way([Example(article, "1") for article in articles], vocab_size)


def test_workers_fill_a_cache_and_fix_it(folder, monkeypatch):
    monkeypatch.setattr(preparing, "LARGE_CORPUS", 10)
    monkeypatch.setattr(preparing, "MAX_WORKERS", 2)
    examples = random_examples(66)
    assert_as_the_plain_way(examples)
    stored = {path: path.read_bytes() for path in folder.iterdir()}
    assert len(stored) == 10
    empty, short, flipped, *_ = stored
    empty.write_bytes(b"")
    short.write_bytes(stored[short][:-5])
    flipped.write_bytes(stored[flipped][:-1] + bytes([stored[flipped][-1] ^ 1]))
    assert_as_the_plain_way(examples)
    assert {path: path.read_bytes() for path in folder.iterdir()} == stored


def test_text_is_cut_again_only_if_it_or_the_tokenizer_has_changed(folder, monkeypatch):
    cut = []
    monkeypatch.setattr(WordTokenizer, "split", lambda _, text: cut.append(text) or [text])
    first, second = (chunks.pack_texts([Example("球队", word)]) for word in ("夺冠", "获胜"))
    assert chunks.cut_or_load(first, WordTokenizer(), folder) == chunks.cut_or_load(
        first, WordTokenizer(), folder
    )
    assert cut == ["球队", "夺冠"]
    chunks.cut_or_load(second, WordTokenizer(), folder)
    assert chunks.cut_or_load(first, Tokenizer(), folder) == chunks.cut(first, Tokenizer())
    monkeypatch.setattr(chunks, "_tokenizer_version", lambda: b"edited")
    chunks.cut_or_load(first, WordTokenizer(), folder)
    assert cut == ["球队", "夺冠", "球队", "获胜", "球队", "夺冠"]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "a file").touch()
    texts = chunks.pack_texts(random_examples(2))
    assert chunks.cut_or_load(texts, Tokenizer(), tmp_path / "a file" / "tokens") == chunks.cut(
        texts, Tokenizer()
    )


def test_what_a_worker_imports_does_not_import_torch():
    code = "import sys, lessons_lib.cli, lessons_lib.text.preparing; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
