import json
import os
import random
import re
from pathlib import Path

import pytest

from lessons_lib.data.corpus import load_splits
from lessons_lib.data.tainan import build_corpus
from lessons_lib.errors import InputError
from tests.data.archives import BODY, RELEASES, TITLE, pack, release, serve

REAL_ARCHIVE = Path(os.environ.get("TAINAN_ARCHIVE", ""))
KEPT = {"train": 2, "validation": 2, "test": 2}


def build(folder, data):
    folder.mkdir(exist_ok=True)
    (folder / "archive").write_bytes(data)
    return build_corpus(folder / "新闻 语料", archive=folder / "archive")


def contents(folder):
    return {file.name: file.read_bytes() for file in (folder / "新闻 语料").iterdir()}


def test_splits_by_date(tmp_path):
    assert build(tmp_path, pack(RELEASES)) == KEPT
    dates = {
        name: [json.loads(line)["date"] for line in data.splitlines()]
        for name, data in contents(tmp_path).items()
    }
    assert dates == {
        "train.jsonl": ["2019-01-05", "2025-06-30"],
        "validation.jsonl": ["2025-07-01", "2025-10-31"],
        "test.jsonl": ["2025-11-01", "2026-03-31"],
    }
    assert load_splits(tmp_path / "新闻 语料").train[0].category == "文旅"


def test_counts_what_it_drops(tmp_path):
    extras = [
        release("2026-04-01", 7),
        release("2020-01-01", 8, url="https://example.org/?n=133701&s=8"),
        release("2020-01-01", 9, content=None, department=None),
        release("2026-01-01", 10, title=f"{TITLE}1！"),
        release("2026-01-01", 11, content=f"第1期消息：{BODY}"),
        ("site-abc/docs/data/2020/01/2020-01-01_12.json", b"{"),
        ("site-abc/docs/data/2020/2020-01-01.json", b"[]"),
        ("site-abc/README.md", b"Not an item."),
    ]
    assert build(tmp_path, pack(extras + RELEASES)) == KEPT | {
        "dropped: after the last test day": 1,
        "dropped: not news": 1,
        "dropped: body too short": 1,
        "dropped: repeated title or article": 2,
        "dropped: unreadable": 1,
    }


@pytest.mark.parametrize("compression", ["gz", "xz", ""])
def test_same_bytes_whatever_the_order_and_compression(tmp_path, compression):
    members = RELEASES + [release("2019-01-05", n, title=f"{TITLE}1") for n in range(20, 26)]
    build(tmp_path / "a", pack(members))
    random.Random(compression).shuffle(members)
    build(tmp_path / "b", pack(members, compression))
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_full_and_blanked_copies_agree(tmp_path):
    full = "發稿人：林青禾、高遠山 06-1234567#321\n" + BODY * 9
    blanked = ("發稿人：某某某06-0000000#000\n" + BODY * 9)[:400]
    for name, body in [("a", full), ("b", blanked)]:
        counts = build(tmp_path / name, pack([*RELEASES, release("2020-01-01", 7, content=body)]))
        assert counts["train"] == 3
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize("compression", ["gz", "xz"])
def test_archive_cut_anywhere_is_refused(tmp_path, compression):
    data = pack(RELEASES, compression)
    for end in [*range(0, len(data), 37), len(data) - 1]:
        with pytest.raises(InputError, match=r"cut short.*--archive"):
            build(tmp_path, data[:end])
    assert [file.name for file in tmp_path.iterdir()] == ["archive"]


def test_plain_tar_cut_between_members_is_refused(tmp_path):
    data = pack([*RELEASES, release("2020-01-01", 7)], "")
    with pytest.raises(InputError, match="cut short"):
        build(tmp_path, data[: data.rindex(b"site-abc")])


def test_wrong_checksum_is_refused(tmp_path):
    data = bytearray(pack(RELEASES))
    data[-8] ^= 1
    with pytest.raises(InputError, match="damaged"):
        build(tmp_path, data)


def test_foreign_archive(tmp_path):
    with pytest.raises(InputError, match="no Tainan press releases"):
        build(tmp_path, pack([("project/README.md", b"Something else.")]))


def test_missing_archive(tmp_path):
    with pytest.raises(InputError, match=r"absent\.tar\.gz: Cannot read"):
        build_corpus(tmp_path / "out", archive=tmp_path / "absent.tar.gz")


def test_out_is_a_file(tmp_path):
    (tmp_path / "新闻 语料").write_bytes(b"mine")
    with pytest.raises(InputError, match="Cannot write"):
        build(tmp_path, pack(RELEASES))


def test_refuses_to_overwrite_before_downloading(tmp_path, capsys):
    (tmp_path / "test.jsonl").write_bytes(b"mine")
    with serve(pack(RELEASES)) as url, pytest.raises(InputError, match=r"already holds test\."):
        build_corpus(tmp_path, url=url)
    assert (tmp_path / "test.jsonl").read_bytes() == b"mine"
    assert "Downloading" not in capsys.readouterr().err


@pytest.mark.parametrize("framing", ["length", "chunked", "hang-up"])
def test_download(tmp_path, framing):
    with serve(pack(RELEASES), framing=framing) as url:
        assert build_corpus(tmp_path, url=url) == KEPT
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize(
    "fault",
    [{"framing": framing, "send": -5} for framing in ("length", "chunked", "hang-up")]
    + [{"status": 503}],
)
def test_failed_download_names_the_fix_and_leaves_nothing(tmp_path, fault):
    with serve(pack(RELEASES), **fault) as url, pytest.raises(InputError, match="by hand"):
        build_corpus(tmp_path / "out", url=url)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(not REAL_ARCHIVE.is_file(), reason="TAINAN_ARCHIVE names no file")
def test_real_archive(tmp_path, caplog):
    counts = build_corpus(tmp_path, archive=REAL_ARCHIVE)
    assert sum(counts.values()) == 65_849
    assert 19_000 < counts["train"] < 21_000
    assert 900 < counts["validation"] < 1100 and 900 < counts["test"] < 1100
    splits = load_splits(tmp_path)
    assert not caplog.records  # nothing is empty, and no article is in two splits
    examples = splits.train + splits.validation + splits.tests["test"]
    assert len({example.category for example in examples}) == 11
    # This copy marks where contact details stood, which makes it an independent check.
    marks = re.compile(r"某某某|0{6}|000-000|#000|example\.org|://|发稿")
    assert sum(bool(marks.search(e.article + " " + e.summary)) for e in examples) == 0
