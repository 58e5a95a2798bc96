"""A few thousand examples cut into tokens, and packed into bytes for another process or a file.

The vocabulary is not known until every chunk is cut, so each chunk numbers its own tokens.
On disk, a chunk is kept under a hash of its text and of the code that cut it.
"""

import hashlib
import inspect
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata
from itertools import pairwise
from pathlib import Path

import numpy as np
import platformdirs
import safetensors.numpy

from lessons_lib.data.examples import Example
from lessons_lib.text.bpe import apply_merges
from lessons_lib.text.pairs import MAX_SOURCE_LENGTH, MAX_TARGET_LENGTH, leading_text
from lessons_lib.text.tokenizers import Tokenizer

_DIGEST_SIZE = hashlib.sha256().digest_size


def pack_texts(examples: Sequence[Example]) -> bytes:
    """Bytes, since a string that is sent to another process keeps a UTF-8 copy of itself."""
    return json.dumps([(example.article, example.summary) for example in examples]).encode()


def cut(texts: bytes, tokenizer: Tokenizer) -> bytes:
    """The chunk for what `pack_texts` packed: token counts, and the tokens that a model reads."""
    counts: Counter[str] = Counter()
    numbers: dict[str, int] = {}
    kept: list[int] = []
    ends = [0]
    for pair in json.loads(texts):
        for text, limit in zip(pair, (MAX_SOURCE_LENGTH - 1, MAX_TARGET_LENGTH - 2), strict=True):
            tokens = tokenizer.split(text)
            counts.update(tokens)  # a vocabulary counts the whole text, as it stands
            if (leading := leading_text(text, limit)) != text:
                tokens = tokenizer.split(leading)
            kept += [numbers.setdefault(token, len(numbers)) for token in tokens[:limit]]
            ends.append(len(kept))
    return safetensors.numpy.save(
        {
            "counts": np.frombuffer(json.dumps(counts).encode(), np.uint8),
            "tokens": np.frombuffer(json.dumps(list(numbers)).encode(), np.uint8),
            "kept": np.array(kept, np.min_scalar_type(len(numbers))),
            "ends": np.array(ends),
        }
    )


def counts_in(chunk: bytes) -> dict[str, int]:
    """In the order in which the tokens first appear, which settles ties in a vocabulary."""
    return json.loads(safetensors.numpy.load(chunk)["counts"].tobytes())


def tokens_in(chunk: bytes) -> Iterator[tuple[list[str], list[str]]]:
    """The tokens of each article and of its summary."""
    arrays = safetensors.numpy.load(chunk)
    tokens = json.loads(arrays["tokens"].tobytes())
    kept = [tokens[number] for number in arrays["kept"].tolist()]
    texts = [kept[start:end] for start, end in pairwise(arrays["ends"].tolist())]
    return zip(texts[0::2], texts[1::2], strict=True)


def cache_folder() -> Path:
    default = platformdirs.user_cache_path("transformer-lessons", appauthor=False)
    return Path(os.environ.get("LESSONS_CACHE") or default) / "tokens"


def cut_or_load(texts: bytes, tokenizer: Tokenizer, folder: Path) -> bytes:
    """What `cut` returns. A file that is missing or damaged is made again."""
    settings = json.dumps(tokenizer.to_json()).encode()
    path = folder / hashlib.sha256(_tokenizer_version() + settings + texts).hexdigest()
    with suppress(OSError):
        stored = path.read_bytes()
        digest, chunk = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
        if hashlib.sha256(chunk).digest() == digest:
            return chunk
    chunk = cut(texts, tokenizer)
    with suppress(OSError):  # a full or read-only disk costs only time, on the next run
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(chunk).digest() + chunk)
    return chunk


@cache
def _tokenizer_version() -> bytes:
    """The source itself, so that whoever edits the tokenizer never gets the old one's tokens."""
    files = (Path(inspect.getfile(x)) for x in (Tokenizer, apply_merges, leading_text, cut))
    return b"".join([metadata.version("jieba").encode(), *map(Path.read_bytes, files)])
