"""Score attention against the truth: template data knows where each fact of a summary came from."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from lessons_lib.data.examples import Example
from lessons_lib.decoding import Explanation, Summarizer
from lessons_lib.errors import InputError


def covered(tokens: Sequence[str], text: str, spans: Iterable[tuple[int, int]]) -> Tensor:
    """Which of the tokens of `text` overlap one of the spans. The last token is <eos>."""
    characters = {place for start, end in spans for place in range(start, end)}
    found, end = [], 0
    for token in tokens[:-1]:
        start = text.index(token, end)
        end = start + len(token)
        found.append(not characters.isdisjoint(range(start, end)))
    return torch.tensor([*found, False])


def true_sources(example: Example, explanation: Explanation) -> Tensor:
    """(target, source): True where a step writes part of a name or number that stands there."""
    truth = torch.zeros(len(explanation.target), len(explanation.source), dtype=torch.bool)
    for fact in example.facts:
        if fact.kind != "word":
            steps = covered(explanation.target, example.summary, fact.summary_spans)
            places = covered(explanation.source, example.article, fact.article_spans)
            truth |= steps[:, None] & places[None, :]
    return truth


def hits(weights: Tensor, truth: Tensor) -> Tensor:
    """For each step that writes a fact, whether the largest weight is on the fact's true source.

    Takes (..., target, source) and (target, source). Returns (..., fact steps).
    """
    strongest = weights.argmax(dim=-1)
    on_source = truth[torch.arange(len(truth)), strongest]
    return on_source[..., truth.any(dim=-1)]


def score_heads(summarizer: Summarizer, examples: Sequence[Example]) -> tuple[Tensor, float]:
    """Each cross-attention head's percentage of hits, (layers, heads), and that of chance.

    The model reads the reference, so that a model that writes badly can be scored too.
    """
    if not any(example.facts for example in examples):
        raise InputError("These examples have no marked facts. Use template data.")
    found, chance = [], []
    for example in examples:
        explanation = summarizer.explain(example.article, example.summary)
        truth = true_sources(example, explanation)
        found.append(hits(explanation.weights["cross"], truth))
        chance.append(truth[truth.any(dim=-1)].float().mean(dim=-1))
    return 100 * torch.cat(found, dim=-1).float().mean(dim=-1), 100 * torch.cat(
        chance
    ).mean().item()
