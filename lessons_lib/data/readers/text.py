"""Bytes to lines of text."""

from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from lessons_lib.errors import InputError

MAX_BYTES = 4 * 10**9  # LCSTS part I is about 1 GB, and all of THUCNews about 2 GB
SAMPLE_BYTES = 2**20
# Windows-1252 is here to be refused, since much of it is valid GBK too: "cafés" would be "caf閟".
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def recognize(data: bytes, *, name: str) -> charset_normalizer.CharsetMatch:
    """Find the encoding of `data`. `str()` of the result is the text."""
    # The default threshold for "messy" text refuses some short files of ordinary GBK.
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False
    )
    # UTF-8 first: the bytes of "Zoë" are valid GBK too, and can score better as that.
    match = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if match is None or match.encoding == "cp1252" or "\0" in str(match):
        raise InputError(
            f"{name} is not text in UTF-8, UTF-16 or GBK, or holds NUL characters. "
            "Save it as UTF-8 text."
        )
    return match


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a file, one at a time, so that a large corpus is never in memory twice."""
    check_size(path.stat().st_size, path)
    with path.open("rb") as file:
        sample = file.read(SAMPLE_BYTES) + file.readline()
    if sample.endswith(b"\n") and len(sample) % 2:
        sample = sample[:-1]  # in UTF-16 this would be half of a character
    encoding = recognize(sample, name=str(path)).encoding
    del sample
    # A bad byte becomes a lone surrogate, which `Tally.add` reports with its line.
    with path.open(encoding=encoding, errors="surrogateescape") as text:
        for line in text:
            yield line.lstrip("\ufeff")  # files joined end to end keep their BOMs


def check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES / 1e9:g} GB. Use part of it.")
