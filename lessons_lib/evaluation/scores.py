"""Every measure of one system on one test set, and a model beside its baseline."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from lessons_lib.data.examples import Example
from lessons_lib.decoding import Summarizer
from lessons_lib.evaluation.baselines import lead
from lessons_lib.evaluation.facts import Tally, fact_accuracy
from lessons_lib.evaluation.intervals import Interval, bootstrap
from lessons_lib.evaluation.rouge import METRICS, rouge
from lessons_lib.text import Unit


@dataclass(frozen=True)
class Scores:
    summaries: list[str]
    rouge: dict[str, dict[str, NDArray[np.float64]]]  # by unit and metric, one score an example
    facts: dict[str, Tally]

    @property
    def rouge_l(self) -> NDArray[np.float64]:
        """The course's main measure: ROUGE-L by character."""
        return self.rouge["characters"]["rouge-l"]

    def to_json(self) -> dict[str, Any]:
        intervals = {
            unit: {metric: asdict(bootstrap(values)) for metric, values in metrics.items()}
            for unit, metrics in self.rouge.items()
        }
        facts = {kind: {**asdict(t), "percent": t.percent} for kind, t in self.facts.items()}
        return {**intervals, "facts": facts}


def score(examples: Sequence[Example], summaries: Sequence[str]) -> Scores:
    by_unit = {}
    for unit in reversed(get_args(Unit)):
        rows = [rouge(s, e.summary, unit) for e, s in zip(examples, summaries, strict=True)]
        by_unit[unit] = {metric: np.array([row[metric] for row in rows]) for metric in METRICS}
    return Scores(list(summaries), by_unit, fact_accuracy(examples, summaries))


@dataclass(frozen=True)
class Comparison:
    """A model and the lead baseline on the same examples."""

    examples: list[Example]
    model: Scores
    lead: Scores
    lead_length: int

    @property
    def gain(self) -> Interval:
        """The model's ROUGE-L minus the baseline's."""
        return bootstrap(self.model.rouge_l - self.lead.rouge_l)

    def by_category(self) -> dict[str, tuple[Interval, int]]:
        """The model's ROUGE-L in each category, and the number of examples behind it."""
        categories = np.array([example.category for example in self.examples])
        groups = {str(c): self.model.rouge_l[categories == c] for c in np.unique(categories)}
        return {name: (bootstrap(values), len(values)) for name, values in groups.items()}

    def to_json(self) -> dict[str, Any]:
        return {
            "examples": len(self.examples),
            "model": self.model.to_json(),
            "lead length": self.lead_length,
            "lead": self.lead.to_json(),
            "rouge-l gain": asdict(self.gain),
            "rouge-l by category": {
                name: {**asdict(interval), "examples": count}
                for name, (interval, count) in self.by_category().items()
            },
        }


def compare(summarizer: Summarizer, examples: Sequence[Example], lead_length: int) -> Comparison:
    summaries = summarizer.summarize([example.article for example in examples])
    return beside_lead(examples, summaries, lead_length)


def beside_lead(
    examples: Sequence[Example], summaries: Sequence[str], lead_length: int
) -> Comparison:
    """As `compare`, for summaries that are already written."""
    model, baseline = score(examples, summaries), score(examples, lead(examples, lead_length))
    return Comparison(list(examples), model, baseline, lead_length)
