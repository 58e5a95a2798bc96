"""Cut text into words, characters or subwords, and put it together again with nothing lost."""

import random
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from types import MappingProxyType
from typing import Any, Literal

from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.text import bpe

Unit = Literal["words", "characters"]  # these need no training, so scores count in them too
TokenizerName = Literal[Unit, "bpe"]
SPECIAL_TOKENS = ("<pad>", "<bos>", "<eos>", "<unk>")
PAD, BOS, EOS, UNK = range(len(SPECIAL_TOKENS))

_LATIN = "0-9A-Za-zÀ-ÖØ-öø-ɏ"
_PIECE = re.compile(
    r"(?P<chinese>[\u3400-\u9fff]+)"
    # A Latin word or a number, such as 5,999 or 3.5%. One space before the next is implied.
    rf"|(?P<latin>[{_LATIN}]+(?:(?<=[0-9])[.,][0-9][{_LATIN}]*)*)"
    rf"(?:(?P<percent>%)| (?=[{_LATIN}]))?"
    r"|(?P<other>.)",
    re.DOTALL,
)
_TWO_LATIN = re.compile(rf"[{_LATIN}]{{2}}")


@cache
def _jieba() -> Any:
    """A jieba tokenizer that logs nothing and keeps no cache file in the shared temp folder."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # newer Pythons warn about jieba's own source
        import jieba

    tokenizer = jieba.Tokenizer()
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    return tokenizer


def dictionary_text() -> str:
    """jieba's dictionary: on each line a word, its frequency and its part of speech."""
    with _jieba().get_dict_file() as file:
        return file.read().decode("utf-8")


def split_words(text: str) -> list[str]:
    """Chinese words as jieba cuts them, Latin words, numbers, and each other character alone."""
    words: list[str] = []
    for piece in _PIECE.finditer(text):
        if piece["chinese"]:
            # With HMM, jieba guesses at words that its dictionary lacks, and cuts one name
            # differently in an article and its summary. Without, it spells such words out.
            words += _jieba().cut(piece["chinese"], HMM=False)
        elif piece["latin"]:
            words.append(piece["latin"] + (piece["percent"] or ""))
        else:
            words.append(piece["other"])
    return words


def join_words(tokens: Iterable[str]) -> str:
    """Undo `split_words`. Chinese needs no spaces, but two Latin words or numbers do."""
    pieces: list[str] = []
    for word in tokens:
        if pieces and _TWO_LATIN.match(pieces[-1][-1] + word[0]):
            pieces.append(" ")
        pieces.append(word)
    return "".join(pieces)


class Tokenizer:
    """Splits text into tokens, and joins them again. This one takes each character."""

    unit: TokenizerName = "characters"
    special_ids = MappingProxyType({token: index for index, token in enumerate(SPECIAL_TOKENS)})

    def split(self, text: str) -> list[str]:
        return list(text)

    def join(self, tokens: Iterable[str]) -> str:
        return "".join(tokens)

    def fitted(self, training_texts: Sequence[str], vocab_size: int) -> "Tokenizer":
        """The tokenizer to use for these texts. Only BPE has something to learn from them."""
        return self

    def choose_tokens(self, counts: Counter[str], room: int) -> list[str]:
        """The tokens that get an id."""
        return [token for token, _ in counts.most_common(room)]

    def to_json(self) -> dict[str, Any]:
        """The arguments with which `load_tokenizer` gives this tokenizer back."""
        if type(self) is not type(load_tokenizer(self.unit)):
            raise InputError(f"To save a {type(self).__name__}, add its own unit to TOKENIZERS.")
        return {"unit": self.unit}


class WordTokenizer(Tokenizer):
    unit = "words"
    split, join = staticmethod(split_words), staticmethod(join_words)


class BPETokenizer(Tokenizer):
    """Byte-level BPE. Its tokens are text as `bpe.show_token` writes it, and so may merges be."""

    unit = "bpe"
    MAX_CHARACTERS = 1_000_000  # of a larger corpus, a sample of this size gives the merges

    def __init__(self, merges: Iterable[Sequence[bytes | str]] = ()) -> None:
        pairs = ([x if isinstance(x, bytes) else bpe.token_bytes(x) for x in m] for m in merges)
        self.merges = [(left, right) for left, right in pairs]
        self.ranks = {merge: rank for rank, merge in enumerate(self.merges)}

    def split(self, text: str) -> list[str]:
        merged = (bpe.apply_merges(piece, self.ranks) for piece in bpe.split_pieces(text))
        return [bpe.show_token(token) for tokens in merged for token in tokens]

    def join(self, tokens: Iterable[str]) -> str:
        """All the bytes are decoded together. Any that make no whole character are left out."""
        return b"".join(map(bpe.token_bytes, tokens)).decode("utf-8", "ignore")

    def fitted(self, training_texts: Sequence[str], vocab_size: int) -> "BPETokenizer":
        fewest = len(SPECIAL_TOKENS) + len(bpe.BYTES)
        if vocab_size < fewest:
            raise InputError(
                f"A vocabulary of {vocab_size} has no room for every byte. Give {fewest} or more."
            )
        sample, room = [], self.MAX_CHARACTERS
        for text in random.Random(0).sample(training_texts, len(training_texts)):
            if room <= 0:
                break
            sample.append(text[:room])
            room -= len(text)
        return type(self)(bpe.learn_merges(sample, vocab_size - fewest))

    def choose_tokens(self, counts: Counter[str], room: int) -> list[str]:
        """Every token that `split` can make, whether or not the training texts have it."""
        tokens = dict.fromkeys([*bpe.BYTES, *(left + right for left, right in self.merges)])
        return [bpe.show_token(token) for token in tokens]

    def to_json(self) -> dict[str, Any]:
        merges = [[bpe.show_token(token) for token in merge] for merge in self.merges]
        return super().to_json() | {"merges": merges}


TOKENIZERS = {kind.unit: kind for kind in (WordTokenizer, Tokenizer, BPETokenizer)}


def load_tokenizer(unit: TokenizerName, **learned: Any) -> Tokenizer:
    if unit not in TOKENIZERS:
        raise InputError(
            f"There is no tokenizer {unit!r}. Choose {translate(' or ').join(TOKENIZERS)}."
        )
    return TOKENIZERS[unit](**learned)
