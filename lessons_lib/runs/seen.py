"""Which articles a model was trained or validated on, as hashes that hold none of their text."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lessons_lib.data import Example
from lessons_lib.data.reposts import find_stories, plain
from lessons_lib.errors import InputError
from lessons_lib.runs.folder import SEEN

MAGIC = b"seen v1"  # then a byte for `complete`, the keys, and the SHA-256 of all that


@dataclass(frozen=True)
class Seen:
    keys: NDArray[np.uint64]  # sorted; 8 bytes an article
    complete: bool = True  # False if the model, or one that it started from, kept no record

    def plus(self, examples: Iterable[Example]) -> "Seen":
        return Seen(np.union1d(self.keys, _keys(examples)), self.complete)

    def holds(self, examples: Iterable[Example]) -> NDArray[np.bool_]:
        return np.isin(_keys(examples), self.keys, kind="sort")  # a table overflows in NumPy 2.0

    def new_rows(self, examples: Sequence[Example]) -> list[int]:
        """The rows that are not seen, and repost none that is.

        A file with seen rows is one that a run split. As in that run's test, a story counts once.
        """
        held = self.holds(examples)
        if not held.any():
            return list(range(len(examples)))
        stories = find_stories(examples)
        old = {story for story, seen in zip(stories, held, strict=True) if seen}
        return sorted({s: row for row, s in enumerate(stories) if s not in old}.values())

    def to_bytes(self) -> bytes:
        content = MAGIC + bytes([self.complete]) + self.keys.astype("<u8").tobytes()
        return content + hashlib.sha256(content).digest()


NOTHING = Seen(np.empty(0, dtype=np.uint64))


def load_seen(folder: Path) -> Seen:
    if not (path := folder / SEEN).exists():
        return Seen(NOTHING.keys, complete=False)
    data = path.read_bytes()
    content, checksum = data[:-32], data[-32:]
    if not content.startswith(MAGIC) or hashlib.sha256(content).digest() != checksum:
        raise InputError(
            f"{path} is damaged. Put back a copy, or delete it: the rows that the model was "
            "trained on are then not known."
        )
    return Seen(np.frombuffer(content, "<u8", offset=len(MAGIC) + 1), bool(content[len(MAGIC)]))


def _keys(examples: Iterable[Example]) -> NDArray[np.uint64]:
    texts = (plain(example.article).encode("utf-8", "surrogatepass") for example in examples)
    return np.fromiter((int.from_bytes(hashlib.sha256(t).digest()[:8]) for t in texts), np.uint64)
