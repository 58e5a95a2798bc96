"""Byte-pair encoding: start from bytes, and make the commonest pair of neighbours one token.

Every text is made of the 256 bytes, so no token is ever unknown.
"""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise

Merge = tuple[bytes, bytes]
BYTES = [bytes([value]) for value in range(256)]
_GAP = -1  # between two pieces, and where a merge has taken a token away

# Letters or marks, with the space before them; one digit; white space. A run has a longest length,
# because the time to encode it grows with its square.
PIECE = re.compile(r" ?[^\W\d_]{1,64}| ?(?:[^\w\s]|_){1,64}|\d|\s{1,64}(?!\S)|\s")
_SHOWN_BYTE = re.compile(rb"\\x([89a-f][0-9a-f])")


def split_pieces(text: str) -> list[bytes]:
    """The stretches of `text` that no token may cross, in UTF-8."""
    return [piece.encode("utf-8", "replace") for piece in PIECE.findall(text)]


def learn_merges(texts: Iterable[str], n_merges: int) -> list[Merge]:
    """The merges in the order of their rank. There are fewer if no pair is left to merge.

    Of pairs that are equally common, the one made of the earlier tokens wins.
    """
    pairs = _Pairs(Counter(piece for text in texts for piece in split_pieces(text)))
    tokens, merges = list(BYTES), list[Merge]()
    while len(merges) < n_merges and (pair := pairs.commonest()):
        pairs.merge(pair, new_id=len(tokens))
        left, right = tokens[pair[0]], tokens[pair[1]]
        tokens.append(left + right)
        merges.append((left, right))
    return merges


def apply_merges(piece: bytes, ranks: Mapping[Merge, int]) -> list[bytes]:
    """Merge the pair that was learned first, wherever it stands, until none is left."""
    tokens = [BYTES[value] for value in piece]
    found = [ranks.get(pair, math.inf) for pair in pairwise(tokens)]
    while found and (best := min(found)) < math.inf:
        at = found.index(best)
        tokens[at : at + 2] = [tokens[at] + tokens[at + 1]]
        around = slice(max(at - 1, 0), at + 2)  # only these pairs have changed
        found[around] = [ranks.get(pair, math.inf) for pair in pairwise(tokens[around])]
    return tokens


def show_token(token: bytes) -> str:
    r"""A token as text. A byte that is only part of a character is shown like \xe7."""
    return token.decode("utf-8", "backslashreplace")


def token_bytes(shown: str) -> bytes:
    """Undo `show_token`. No piece holds both a backslash and a letter, so there is no doubt."""
    return _SHOWN_BYTE.sub(lambda byte: bytes.fromhex(byte[1].decode()), shown.encode("utf-8"))


class _Pairs:
    """Counts of neighbouring ids. A merge corrects them where it acts, and never counts anew."""

    def __init__(self, pieces: Counter[bytes]) -> None:
        self.ids, self.weights = [_GAP], [0]  # each different piece once, and how often it occurs
        for piece, count in pieces.items():
            self.ids += [*piece, _GAP]
            self.weights += [count] * (len(piece) + 1)
        self.spans = [1] * len(self.ids)  # the bytes in a token, noted at its first and its last
        self.counts: dict[tuple[int, int], int] = defaultdict(int)
        self.places: dict[tuple[int, int], list[int]] = defaultdict(list)
        self.queue: list[tuple[int, tuple[int, int]]] = []  # (−count, pair), the commonest first
        self.new: set[tuple[int, int]] = set()  # not yet in the queue
        for at in range(len(self.ids) - 1):
            self._count(at, +1)

    def commonest(self) -> tuple[int, int] | None:
        while self.new:
            pair = self.new.pop()
            heapq.heappush(self.queue, (-self.counts[pair], pair))
        while self.queue:
            queued, pair = heapq.heappop(self.queue)
            if (count := self.counts[pair]) > 0:
                if count == -queued:
                    return pair
                heapq.heappush(self.queue, (-count, pair))  # it has fallen since it was queued
        return None

    def merge(self, pair: tuple[int, int], new_id: int) -> None:
        for at in sorted(self.places.pop(pair)):
            before, second = at - self.spans[at - 1], at + self.spans[at]
            if self.ids[at] != pair[0] or self.ids[second] != pair[1]:
                continue  # another merge has taken one of the two
            for place in (before, at, second):
                self._count(place, -1)
            end = second + self.spans[second]
            self.ids[at], self.ids[second] = new_id, _GAP
            self.spans[at] = self.spans[end - 1] = end - at
            for place in (before, at):
                self._count(place, +1)

    def _count(self, at: int, change: int) -> None:
        pair = self.ids[at], self.ids[at + self.spans[at]]
        if _GAP not in pair:
            self.counts[pair] += change * self.weights[at]
            if change > 0:
                self.places[pair].append(at)
                self.new.add(pair)
