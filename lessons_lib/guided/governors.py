"""Which clauses may take back what the article has said? A logistic regression decides.

No list of words can: "the blood test read zero" denies drunk driving without one word of denial.
The regression is poor at telling whether an article takes anything back, and good at telling which
clause would do it. So its bar is low: a clause is dropped only if it is clearly mere detail.
"""

import math
import re
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

from lessons_lib.guided.clauses import Clause
from lessons_lib.guided.features import part_of_speech

WEIGHTS = Path(__file__).with_suffix(".toml")
# The log-odds that the likeliest clause must pass, and the next: in a claim's sentence, and later.
NEAR_BARS, FAR_BARS = (-1.5, -0.5), (-1.25, 0.5)
CERTAIN = {"verdict", "proviso"}
MAX_WORDS = 12  # a longer clause is seldom a governor, and costs much room
WARNING = 1.5  # added for a listed verdict or proviso, and for all that follows hearsay
LISTED = -1.0  # the least that a listed verdict or proviso gets


@cache
def _weights() -> dict[str, float]:
    return tomllib.loads(WEIGHTS.read_text(encoding="utf-8"))


def _text(clause: Clause) -> str:
    return re.sub(r"[\d二两三四五六七八九十百千万亿]+", "0", "".join(clause.words))


def _own_features(clauses: list[Clause], i: int) -> set[str]:
    """The names of all that is true of clause `i`: its characters, grammar, classes and place."""
    clause, to_come, text = clauses[i], len(clauses) - 1 - i, _text(clauses[i])
    tags = [part_of_speech(word).replace("number", "m") for word in clause.words]
    return {
        "always",
        *(f"has {character}" for character in text if character.isalpha()),
        *(f"tag {tag}" for tag in tags),
        *(f"after class {kind}" for before in clauses[max(0, i - 2) : i] for kind in before.kinds),
        *(f"first {x}" for x in (text[0], tags[0])),
        *(f"last {x}" for x in (text[-1], tags[-1])),
        f"length {min(len(text) // 5, 5)}",
        f"clauses before {min(i, 3)}",
        f"clauses after {min(to_come, 2)}",
        f"sentence {min(clause.sentence - clauses[0].sentence, 2)}",
        f"starts sentence {i == 0 or clauses[i - 1].sentence < clause.sentence}",
        f"ends sentence {to_come == 0 or clauses[i + 1].sentence > clause.sentence}",
    }


def clause_features(clauses: list[Clause]) -> list[dict[str, float]]:
    """For each clause, its own features and the article's style, which tells a tale from a report.

    A feature with a larger value needs a smaller weight, so training trusts it sooner.
    """
    tags = [part_of_speech(word).replace("number", "m") for c in clauses for word in c.words]
    style = {f"share of {tag}": 10 * n / len(tags) for tag, n in Counter(tags).items()}
    return [
        dict.fromkeys(_own_features(clauses, i), 1.0)
        | {f"class {kind}": 3.0 for kind in clause.kinds}
        | {"clause length": min(len(tags) / len(clauses), 16) / 4}
        | style
        for i, clause in enumerate(clauses)
    ]


def log_odds(clauses: list[Clause]) -> list[float]:
    """How likely each clause is to govern a claim in another."""
    odds, rumour = [], False
    for clause, features in zip(clauses, clause_features(clauses), strict=True):
        rumour = rumour or "hearsay" in clause.kinds
        learned = math.fsum(value * _weights().get(name, 0) for name, value in features.items())
        if clause.kinds & CERTAIN:
            odds.append(max(learned + WARNING, LISTED))
        else:
            odds.append(learned + WARNING * rumour)
    return odds


def find_governors(clauses: list[Clause], claim: int, margin: float = 0.0) -> list[int]:
    """The clauses that a headline must keep if it starts in the clause `claim`.

    `margin` raises the bars, except for a listed verdict or proviso.
    """
    odds, sentence = log_odds(clauses), clauses[claim].sentence
    ranked = sorted((i for i in range(len(clauses)) if i != claim), key=lambda i: -odds[i])
    near = [i for i in ranked if clauses[i].sentence == sentence]
    far = [i for i in ranked if clauses[i].sentence > sentence]
    tried = [*zip(near, NEAR_BARS, strict=False), *zip(far, FAR_BARS, strict=False)]
    passed = [i for i, bar in tried if odds[i] > bar + margin * (not clauses[i].kinds & CERTAIN)]
    return [i for i in passed if len(clauses[i].words) <= MAX_WORDS or clauses[i].kinds & CERTAIN]
