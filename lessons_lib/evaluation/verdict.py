"""In plain words: does a model beat the lead baseline, and what can the test set not show?"""

from collections.abc import Mapping
from dataclasses import dataclass

from lessons_lib.data import SEEN, UNSEEN_FACTS, UNSEEN_TEMPLATES
from lessons_lib.evaluation.scores import Comparison
from lessons_lib.evaluation.significance import LEVEL, p_value
from lessons_lib.language import translate

_TEMPLATE_LIMITS = {
    SEEN: "These articles fill in the same sentence patterns as the training data. A high score "
    "shows that training works. It cannot show that the model can summarize anything else.",
    UNSEEN_FACTS: "The names and numbers are new, but the sentence patterns are those of the "
    "training data. This tests copying. It cannot show how the model does on new wording.",
    UNSEEN_TEMPLATES: "These articles have sentence patterns that the model never saw, so this is "
    "the hardest test here. They are still made from templates, and cannot show how the model "
    "does on real news.",
}
_CORPUS_LIMIT = (
    "These articles come from the corpus that you gave. They cannot show how the model does on "
    "news from other sources, of other kinds or from later times."
)


@dataclass(frozen=True)
class Verdict:
    test_set: str
    result: Comparison
    relation: str  # "better than", "level with" or "worse than"

    @property
    def limit(self) -> str:
        return translate(_TEMPLATE_LIMITS.get(self.test_set, _CORPUS_LIMIT))

    def __str__(self) -> str:
        return translate(
            f"On the test set “{self.test_set}”, this model is {self.relation} taking the "
            f"article's first {self.result.lead_length} characters."
        )


def verdicts(results: Mapping[str, Comparison]) -> list[Verdict]:
    """One for each test set, the hardest first: unseen templates, or else the lowest gain."""
    names = sorted(results, key=lambda name: (name != UNSEEN_TEMPLATES, results[name].gain.mean))
    return [Verdict(name, results[name], _relation(results[name])) for name in names]


def _relation(result: Comparison) -> str:
    """The interval alone would not do: on a handful of examples it is far too narrow."""
    gain = result.gain
    if gain.low <= 0 <= gain.high or p_value(result.model.rouge_l - result.lead.rouge_l) >= LEVEL:
        return "level with"
    return "better than" if gain.mean > 0 else "worse than"
