"""The real corpus: press releases of the Tainan City Government, with their titles as summaries.

Finjon Kiang archives the city's website at https://github.com/kiang/www.tainan.gov.tw.
"""

import json
import lzma
import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterator
from gzip import BadGzipFile
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from lessons_lib.data.cleaning import UnusableError, clean_release, letters
from lessons_lib.data.download import download
from lessons_lib.data.examples import Example
from lessons_lib.data.files import write_rows
from lessons_lib.data.sources import SPLIT_FILES
from lessons_lib.errors import InputError
from lessons_lib.language import translate

COMMIT = "b98fae157d895512abdea52368c1e002e22fa75b"
ARCHIVE_URL = f"https://github.com/kiang/www.tainan.gov.tw/archive/{COMMIT}.tar.gz"

# Split by date, not at random: releases about one event come within days, and would leak.
LAST_DAY = {"train": "2025-06-30", "validation": "2025-10-31", "test": "2026-03-31"}

_ITEM = re.compile(r"(?:^|/)docs/data/\d{4}/\d\d/(?P<date>\d{4}-\d\d-\d\d)_[^/]*\.json$")
_NEWS_URL = re.compile(r"[?&]n=1337[01]\b")  # the site's other sections hold tenders and notices

Corpus = dict[str, list[dict[str, str]]]  # the rows of each split


def build_corpus(
    out: Path, *, archive: Path | None = None, url: str = ARCHIVE_URL
) -> dict[str, int]:
    """Write the three splits into `out`, from `archive` or else from a download of `url`.

    Returns the pairs kept under each split's name, then the items under "dropped: REASON".
    """
    try:
        if existing := [name for name in SPLIT_FILES.values() if (out / name).exists()]:
            raise InputError(
                f"{out} already holds {', '.join(existing)}. "
                "Choose another --out, or remove what is there."
            )
        # On the same disk as `out`, so that a finished file appears there in one step.
        nearest = next((folder for folder in (out, *out.parents) if folder.exists()), out)
        with TemporaryDirectory(prefix=".tainan-", dir=nearest) as scratch:
            corpus, dropped = _obtain(archive=archive, url=url, scratch=Path(scratch))
            for split, name in SPLIT_FILES.items():
                write_rows(Path(scratch, name), corpus[split])
            out.mkdir(parents=True, exist_ok=True)
            for name in reversed(SPLIT_FILES.values()):  # without train.jsonl it is no corpus yet
                Path(scratch, name).rename(out / name)
    except OSError as error:
        raise InputError(
            f"Cannot write to {out}: {error.strerror}. Choose another folder for --out."
        ) from error
    kept = {split: len(rows) for split, rows in corpus.items()}
    return kept | {f"dropped: {reason}": dropped[reason] for reason in sorted(dropped)}


def _obtain(*, archive: Path | None, url: str, scratch: Path) -> tuple[Corpus, Counter[str]]:
    """Apply the recipe, and add the fix to whatever went wrong."""
    if archive is not None:
        try:
            return _apply_recipe(archive)
        except InputError as error:
            raise InputError(f"{archive}: {error} Pass --archive a whole copy of {url}") from error
    try:
        download(url, scratch / "archive")
        return _apply_recipe(scratch / "archive")
    except InputError as error:
        raise InputError(
            f"The download failed. {error} Try again, or download {url} by hand "
            "and pass it with --archive."
        ) from error


def _apply_recipe(archive: Path) -> tuple[Corpus, Counter[str]]:
    dropped: Counter[str] = Counter()
    pairs = []
    for date, data in tqdm(_items(archive), desc=translate("Cleaning"), unit=translate(" items")):
        try:
            pairs.append((date, _clean_item(date, data)))
        except UnusableError as reason:
            dropped[str(reason)] += 1

    # The earliest of each repeat is kept, whatever the order of the files in the archive.
    pairs.sort(key=lambda pair: (pair[0], pair[1].summary, pair[1].article, pair[1].category))
    corpus: Corpus = {split: [] for split in LAST_DAY}
    seen: set[str] = set()
    for date, example in pairs:
        texts = {letters(example.summary), letters(example.article)}
        if texts & seen:
            dropped["repeated title or article"] += 1
        else:
            split = next(split for split, last_day in LAST_DAY.items() if date <= last_day)
            row = {key: getattr(example, key) for key in ("article", "summary", "category")}
            corpus[split].append(row | {"date": date})
        seen |= texts

    if empty := [split for split, rows in corpus.items() if not rows]:
        raise InputError(f"The archive holds no Tainan press releases for {', '.join(empty)}.")
    return corpus, dropped


def _clean_item(date: str, data: bytes) -> Example:
    if date > LAST_DAY["test"]:
        raise UnusableError("after the last test day")
    try:
        item = json.loads(data)
        url, title, body, department = (
            str(item.get(key) or "") for key in ("url", "title", "content", "department")
        )
    except (ValueError, AttributeError) as error:
        raise UnusableError("unreadable") from error
    if not _NEWS_URL.search(url):
        raise UnusableError("not news")
    return clean_release(title=title, body=body, department=department)


def _items(archive: Path) -> Iterator[tuple[str, bytes]]:
    """The date and bytes of each item, in one pass and with nothing unpacked to disk."""
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                item = _ITEM.search(member.name)
                if item and member.isfile() and (file := tar.extractfile(member)):
                    yield item["date"], file.read()
            # tarfile stops quietly at a missing or damaged header, whereas a whole archive ends
            # in zeros. Reading to the end also makes gzip and xz verify their checksums.
            if set(tar.fileobj.read(1 << 20)) != {0}:
                raise EOFError
    except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, BadGzipFile) as error:
        raise InputError("The file is cut short, damaged, or not a .tar.gz or .tar.xz.") from error
    except OSError as error:
        raise InputError(f"Cannot read the file ({error.strerror or error}).") from error
