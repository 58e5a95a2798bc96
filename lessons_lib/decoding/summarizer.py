"""Text in, text out: a model together with its vocabulary and its decoding settings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from torch import Tensor, nn

from lessons_lib.decoding.explanation import Explanation, explain_pass
from lessons_lib.decoding.rules import DecodingConfig
from lessons_lib.decoding.sampling import SamplingConfig, sampled_search
from lessons_lib.decoding.search import beam_search, greedy_search
from lessons_lib.decoding.steppers import CachedStepper, Stepper, search_safely
from lessons_lib.errors import InputError
from lessons_lib.model import measure_output
from lessons_lib.text import BOS, MAX_SOURCE_LENGTH, MAX_TARGET_LENGTH, Vocabulary, pad
from lessons_lib.text.pairs import leading_tokens, to_ids, to_tokens

BATCH_SIZE = 64
# A model of bytes can write these, and a headline is one line of text.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


@dataclass(frozen=True)
class Summarizer:
    model: nn.Module
    vocabulary: Vocabulary
    decoding: DecodingConfig = field(default_factory=DecodingConfig)
    max_source_length: int = MAX_SOURCE_LENGTH  # with <eos>; the rest of an article is not read
    stepper: type[Stepper] = CachedStepper

    @cached_property
    def copies(self) -> bool:
        """Whether the model reads and writes spare ids."""
        size, copies = measure_output(self.model)
        if size < len(self.vocabulary) or (copies and size > len(self.vocabulary)):
            raise InputError(
                f"The model scores {size:,} tokens, and the vocabulary has "
                f"{len(self.vocabulary):,}. Build the model for this vocabulary's size."
            )
        return copies

    def with_decoding(self, **changes: Any) -> "Summarizer":
        """The same model, with some fields of its DecodingConfig changed."""
        return replace(self, decoding=replace(self.decoding, **changes))

    def with_sampling(self, **settings: Any) -> "SampledSummarizer":
        """The same model, writing freely and by chance. Takes the fields of SamplingConfig."""
        parts = self.model, self.vocabulary, self.decoding, self.max_source_length, self.stepper
        return SampledSummarizer(*parts, sampling=SamplingConfig(**settings))

    def summarize(self, articles: Sequence[str]) -> list[str]:
        """One summary for each article. An empty article gets an empty summary."""
        if isinstance(articles, str):
            raise TypeError("summarize takes a list of articles: write summarize([text]).")
        tokens = [self._read(article) for article in articles]
        summaries = [""] * len(tokens)
        order = sorted((i for i, t in enumerate(tokens) if t), key=lambda i: len(tokens[i]))
        for start in range(0, len(order), BATCH_SIZE):
            group = order[start : start + BATCH_SIZE]
            found = self._for_batch(start)._write([tokens[i] for i in group])
            for i, (_, text) in zip(group, found, strict=True):
                summaries[i] = text
        return summaries

    def explain(self, article: str, summary: str | None = None) -> Explanation:
        """The weights of every layer and head, as the model writes its own summary or this one."""
        tokens = self._read(article)
        if not tokens:
            raise InputError("The article is empty, so there is no attention to show.")
        if summary is None:
            ((words, _),) = self._write([tokens])
        else:
            words = leading_tokens(summary, self.vocabulary, MAX_TARGET_LENGTH - 2)
        source = self._source([tokens])
        written = source.new_tensor([[BOS, *self._ids(words, tokens)[:-1]]])
        labels = [*tokens, "<eos>"], [*words, "<eos>"]
        return explain_pass(self.model, source, written, labels)

    def is_too_long(self, article: str) -> bool:
        """Whether the end of `article` goes unread."""
        limit = self.max_source_length
        return len(leading_tokens(article, self.vocabulary, limit)) == limit

    def _read(self, article: str) -> list[str]:
        return leading_tokens(article, self.vocabulary, self.max_source_length - 1)

    def _ids(self, tokens: list[str], article: list[str]) -> list[int]:
        return to_ids(tokens, self.vocabulary, article if self.copies else [])

    def _source(self, articles: list[list[str]]) -> Tensor:
        source = pad([self._ids(tokens, tokens) for tokens in articles])
        return source.to(next(self.model.parameters()).device)

    def _stepper(self, articles: list[list[str]]) -> Stepper:
        n_ids = None if self.copies else len(self.vocabulary)
        return self.stepper(self.model.eval(), self._source(articles), n_ids)

    def _for_batch(self, start: int) -> "Summarizer":
        return self

    def _search(self) -> Callable[[Stepper], list[list[int]]]:
        search = greedy_search if self.decoding.beam_size == 1 else beam_search
        return partial(search, config=self.decoding)

    def _write(self, articles: list[list[str]]) -> list[tuple[list[str], str]]:
        """Each summary as tokens, and as text."""
        found = search_safely(self._search(), self._stepper(articles))
        pairs = zip(found, articles, strict=True)
        summaries = [to_tokens(ids, self.vocabulary, article) for ids, article in pairs]
        join = self.vocabulary.tokenizer.join
        return [(words, _CONTROL.sub(" ", join(words)).strip()) for words in summaries]


@dataclass(frozen=True, kw_only=True)
class SampledSummarizer(Summarizer):
    """Draws one summary for each article, with no beams. The same call gives the same summaries."""

    sampling: SamplingConfig

    def _for_batch(self, start: int) -> Summarizer:
        """With one seed, every batch would repeat the luck of the first."""
        seed = (self.sampling.seed + start * 1_000_003) % 2**63
        return replace(self, sampling=replace(self.sampling, seed=seed))

    def _search(self) -> Callable[[Stepper], list[list[int]]]:
        return partial(sampled_search, config=self.decoding, sampling=self.sampling)
