"""Makes `governors.toml`: python -m lessons_lib.guided.fit_governors corpora/tainan/train.jsonl"""

import json
import random
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from lessons_lib.data import fill, load_templates, read_examples
from lessons_lib.guided.clauses import find_clauses, news_words
from lessons_lib.guided.governors import WEIGHTS, clause_features
from lessons_lib.paths import DATA
from lessons_lib.text import split_words

PLAIN_ARTICLES, PENALTY, SMALLEST_WEIGHT = 300, 4.0, 0.05
SENTENCE = re.compile("[^。]+。?")

Marked = tuple[str, list[str]]  # an article, and a piece of each clause in it that governs


def hard_articles() -> list[Marked]:
    files = sorted((DATA / "hard-news").glob("*.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return [(row["article"], row["governors"]) for row in rows if "governors" in row]


def padded(articles: list[Marked]) -> list[Marked]:
    """Each article with plain sentences put in, so that a clause's place does not give it away."""
    rng = random.Random(0)
    fillers = [s for text, marks in articles if not marks for s in SENTENCE.findall(text)[1:]]
    longer = []
    for text, marks in articles:
        sentences = SENTENCE.findall(text)
        for filler in rng.sample(fillers, rng.choice([1, 1, 2, 5])):
            sentences.insert(rng.randint(1, len(sentences)), filler)
        longer.append(("".join(sentences), marks))
    return longer


def labelled_clauses(article: str, governors: list[str]) -> list[tuple[dict[str, float], bool]]:
    words = split_words(article)
    clauses = find_clauses(news_words(words))
    rows = []
    for clause, features in zip(clauses, clause_features(clauses), strict=True):
        text = "".join(words[p] for p in clause.span)
        governs = any(piece in text or piece.endswith(text) for piece in governors)
        rows.append((features, governs))
    return rows


def fit_weights(articles: Iterable[Marked]) -> dict[str, float]:
    """The log-odds that each feature adds. The loss is convex, so no seed matters."""
    rows = [row for article in articles for row in labelled_clauses(*article)]
    counts = Counter(name for features, _ in rows for name in features)
    names = sorted(name for name, count in counts.items() if count > 1)
    column = {name: i for i, name in enumerate(names)}
    x = torch.zeros(len(rows), len(names), dtype=torch.double)
    for row, (features, _) in zip(x, rows, strict=True):
        known = [name for name in features if name in column]
        row[[column[name] for name in known]] = row.new_tensor([features[name] for name in known])
    x = x.to_sparse()  # (clauses, features)
    y = torch.tensor([governs for _, governs in rows]).double()  # (clauses)
    weights = torch.zeros(len(names), dtype=torch.double, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = binary_cross_entropy_with_logits((x @ weights[:, None])[:, 0], y, reduction="sum")
        value = value + PENALTY * weights.square().sum()
        value.backward()
        return value

    optimizer.step(loss)
    pairs = zip(names, weights.tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in pairs if abs(weight) >= SMALLEST_WEIGHT}


def main(plain_news: Path) -> None:
    rng = random.Random(0)
    plain = rng.sample(read_examples(plain_news), PLAIN_ARTICLES)
    plain += [fill(template, rng) for template in load_templates()]
    hard = hard_articles()
    weights = fit_weights([*hard, *padded(hard), *((example.article, []) for example in plain)])
    lines = [f"{json.dumps(name, ensure_ascii=False)} = {x}\n" for name, x in weights.items()]
    WEIGHTS.write_text("# Written by fit_governors.py.\n" + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
