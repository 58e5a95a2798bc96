"""The table between tokens and the whole numbers, called ids, that a model reads."""

from collections import Counter
from collections.abc import Iterable, Sequence

from lessons_lib.errors import InputError
from lessons_lib.text.tokenizers import BOS, EOS, PAD, UNK, Tokenizer, TokenizerName, load_tokenizer


class Vocabulary:
    """Tokens in the order of their ids. The special tokens come first."""

    def __init__(self, tokens: Sequence[str], tokenizer: Tokenizer) -> None:
        self.tokens = list(tokens)
        self.ids = {token: index for index, token in enumerate(self.tokens)}
        self.tokenizer = tokenizer

    @classmethod
    def build(
        cls,
        training_texts: Iterable[str],
        *,
        unit: TokenizerName | Tokenizer = "words",
        max_size: int = 4000,
    ) -> "Vocabulary":
        """Keep the commonest tokens. `max_size` counts the special tokens too.

        "bpe" learns as many merges as fit. A tokenizer in place of a unit is used as it is.
        """
        texts = list(training_texts)
        tokenizer = load_tokenizer(unit).fitted(texts, max_size) if isinstance(unit, str) else unit
        counts = Counter(token for text in texts for token in tokenizer.split(text))
        return cls.from_counts(counts, tokenizer, max_size=max_size)

    @classmethod
    def from_counts(
        cls, counts: Counter[str], tokenizer: Tokenizer, *, max_size: int
    ) -> "Vocabulary":
        room = max_size - len(tokenizer.special_ids)
        if room < 1:
            raise InputError(f"max_size={max_size} leaves no room for words. Give 5 or more.")
        return cls([*tokenizer.special_ids, *tokenizer.choose_tokens(counts, room)], tokenizer)

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, text: str, *, max_length: int | None = None) -> list[int]:
        """The ids of `text` and then <eos>: at most `max_length` ids in all."""
        ids = [self.ids.get(token, UNK) for token in self.tokenizer.split(text)]
        if max_length is not None:
            ids = ids[: max_length - 1]  # cut first, so that <eos> is never what is lost
        return [*ids, EOS]

    def decode(self, ids: Iterable[int]) -> str:
        """The text up to the first <eos>."""
        tokens = []
        for index in ids:
            if index == EOS:
                break
            if index not in (PAD, BOS):
                tokens.append(self.tokens[index])
        return self.tokenizer.join(tokens)
