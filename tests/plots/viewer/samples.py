"""A small summarizer with random weights, and text that tries to be more than text."""

from lessons_lib.decoding import DecodingConfig, Summarizer
from lessons_lib.text import SPECIAL_TOKENS, Tokenizer, Vocabulary
from tests.tiny import tiny_model

ARTICLE = "新医院今天开诊，设床位八百张。"
SUMMARY = "新医院开诊"
MARKUP = ["</script><script>document.title='ran'</script>", "<eos>", "$x$", "<!--", '"&amp;']


def tiny_summarizer(*, copy=True, seed=0, **decoding):
    """It reads characters, and does not know the article's last five."""
    vocabulary = Vocabulary([*SPECIAL_TOKENS, *ARTICLE[:-5]], Tokenizer())
    model = tiny_model(seed=seed, vocab=len(vocabulary), copy=copy)
    return Summarizer(model, vocabulary, DecodingConfig(**{"max_length": 8, **decoding}))
