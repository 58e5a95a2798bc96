import pytest

from lessons_lib.data.examples import Example
from lessons_lib.data.files import read_examples
from lessons_lib.errors import InputError
from tests.data.readers.samples import lcsts, save


def test_nothing_is_unescaped_or_taken_for_a_tag(tmp_path):
    article, summary = "<青禾>的R&D投入<3%，&amp; <doc>", "A&B<C"
    path = save(tmp_path / "PART_I.txt", lcsts([(article, summary, None)] * 2))
    assert read_examples(path) == [Example(article, summary)] * 2


@pytest.mark.parametrize(("name", "kept"), [("PART_II.txt", "12345"), ("PART_III.txt", "345")])
def test_only_the_test_set_is_filtered_by_label(tmp_path, caplog, name, kept):
    path = save(tmp_path / name, lcsts([("文", label, label) for label in "12345"]))
    assert "".join(example.summary for example in read_examples(path)) == kept
    assert ("skipped 2 of 5 rows because the standard test set" in caplog.text) == (kept == "345")


def test_a_copy_with_a_root_and_no_line_breaks(tmp_path):
    text = "<root>\n<doc><summary>题</summary><short_text>文</short_text></doc>\n</root>"
    assert read_examples(save(tmp_path / "a.xml", text)) == [Example("文", "题")]


@pytest.mark.parametrize(
    ("tag", "cause"),
    [("</doc>", "has no </doc>"), ("</summary>", "needs a whole"), ("4", "needs a <human_label>")],
)
def test_broken_doc_names_its_line(tmp_path, tag, cause):
    doc = lcsts([("文", "题", 4)])
    with pytest.raises(InputError, match=f"a.txt, line 10: this <doc> {cause}"):
        read_examples(save(tmp_path / "a.txt", doc + doc.replace(tag, "") + doc))


def test_docs_on_one_line_are_not_fused(tmp_path):
    text = "<doc><summary>题</summary><short_text>文</short_text></doc>" * 2
    with pytest.raises(InputError, match="line 1: several pairs run together"):
        read_examples(save(tmp_path / "a.xml", text))
