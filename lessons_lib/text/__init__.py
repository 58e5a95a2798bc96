"""From text to tensors: tokenizers, the vocabulary and batches."""

from lessons_lib.text.batches import Batch, collate, group_by_length, pad
from lessons_lib.text.bpe import apply_merges, learn_merges, show_token, split_pieces, token_bytes
from lessons_lib.text.pairs import MAX_SOURCE_LENGTH, MAX_TARGET_LENGTH, Pair, make_pairs
from lessons_lib.text.preparing import prepare
from lessons_lib.text.tokenizers import (
    BOS,
    EOS,
    PAD,
    SPECIAL_TOKENS,
    UNK,
    BPETokenizer,
    Tokenizer,
    TokenizerName,
    Unit,
    WordTokenizer,
    join_words,
    load_tokenizer,
    split_words,
)
from lessons_lib.text.vocabulary import Vocabulary
