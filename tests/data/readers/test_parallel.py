import pytest

from lessons_lib.data.files import read_examples
from lessons_lib.errors import InputError
from tests.data.readers.samples import PAIRS, save

ARTICLES = "\n".join(example.article for example in PAIRS)
SUMMARIES = "\n".join(example.summary for example in PAIRS)


@pytest.mark.parametrize(
    "names", ["x.src x.tgt", "x.src.txt x.tgt.txt", "x.source x.target", "正文.txt 标题.txt"]
)
def test_one_file_finds_its_twin(tmp_path, names):
    first, second = (tmp_path / name for name in names.split())
    save(first, ARTICLES)
    save(second, SUMMARIES + "\n\n\n", "gbk")
    for paths in ([first], [second], [first, second], [second, first], [tmp_path]):
        assert read_examples(*paths) == PAIRS


def test_without_telling_names_the_longer_lines_are_articles(tmp_path):
    short, long = save(tmp_path / "a", SUMMARIES), save(tmp_path / "b", ARTICLES)
    assert read_examples(short, long) == PAIRS
    with pytest.raises(InputError, match="about equally long"):
        read_examples(long, long)


def test_an_empty_line_does_not_shift_the_pairs(tmp_path, caplog):
    save(tmp_path / "x.tgt", SUMMARIES.replace(PAIRS[1].summary, ""))
    assert read_examples(save(tmp_path / "x.src", ARTICLES)) == PAIRS[::2]
    assert "line 2" in caplog.text


def test_unequal_lengths_are_refused(tmp_path):
    save(tmp_path / "x.tgt", SUMMARIES + "\n多一行")
    with pytest.raises(InputError, match=r"x\.src has 3 lines, but .*x\.tgt has 4"):
        read_examples(save(tmp_path / "x.src", ARTICLES))


def test_two_whole_corpora_are_not_paired(tmp_path):
    paths = [save(tmp_path / name, '{"text": "a", "title": "b"}') for name in "ab"]
    with pytest.raises(InputError, match="Two paths must be parallel files"):
        read_examples(*paths)


def test_swapped_files_are_named(tmp_path, caplog):
    save(tmp_path / "x.tgt", ARTICLES)
    read_examples(save(tmp_path / "x.src", SUMMARIES))
    assert "in 3 of 3 rows the summary is far longer than the article (line 1," in caplog.text
