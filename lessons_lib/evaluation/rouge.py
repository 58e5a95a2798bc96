"""ROUGE (Lin, 2004): how much a summary shares with its reference, as an F1 score from 0 to 100."""

from collections import Counter
from collections.abc import Sequence

from lessons_lib.text import Unit, load_tokenizer

METRICS = ("rouge-1", "rouge-2", "rouge-l")


def rouge_tokens(text: str, unit: Unit = "characters") -> list[str]:
    """The tokens that count: any with a letter or digit of any script, in lower case."""
    tokens = load_tokenizer(unit).split(text)
    return [token.lower() for token in tokens if any(c.isalnum() for c in token)]


def f1(shared: int, candidate_size: int, reference_size: int) -> float:
    """The harmonic mean of precision, shared / candidate, and recall, shared / reference."""
    return 100 * 2 * shared / (candidate_size + reference_size) if shared else 0.0


def ngrams(tokens: Sequence[str], n: int) -> Counter[tuple[str, ...]]:
    return Counter(tuple(tokens[start : start + n]) for start in range(len(tokens) - n + 1))


def rouge_n(candidate: Sequence[str], reference: Sequence[str], n: int) -> float:
    """Shared runs of `n` tokens. A run counts as often as the text with fewer of it has it."""
    ours, theirs = ngrams(candidate, n), ngrams(reference, n)
    return f1((ours & theirs).total(), ours.total(), theirs.total())


def lcs_table(a: Sequence[str], b: Sequence[str]) -> list[list[int]]:
    """table[i][j] is the length of the longest common subsequence of a[:i] and b[:j]."""
    table = [[0] * (len(b) + 1)]
    for token in a:
        above, row = table[-1], [0]
        for j, other in enumerate(b):
            row.append(above[j] + 1 if token == other else max(above[j + 1], row[j]))
        table.append(row)
    return table


def rouge_l(candidate: Sequence[str], reference: Sequence[str]) -> float:
    """The most tokens that both texts have in the same order, gaps allowed."""
    return f1(lcs_table(candidate, reference)[-1][-1], len(candidate), len(reference))


def rouge(candidate: str, reference: str, unit: Unit = "characters") -> dict[str, float]:
    """All three scores. Give the raw reference, never one that went through a vocabulary."""
    ours, theirs = rouge_tokens(candidate, unit), rouge_tokens(reference, unit)
    scores = rouge_n(ours, theirs, 1), rouge_n(ours, theirs, 2), rouge_l(ours, theirs)
    return dict(zip(METRICS, scores, strict=True))
