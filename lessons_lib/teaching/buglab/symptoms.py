"""What one would notice about a run before looking inside it."""

from dataclasses import dataclass

from lessons_lib.language import pad, translate


@dataclass(frozen=True)
class Symptoms:
    """A figure that only Part II measures is None in Part I, and gets no row."""

    first_loss: float
    last_loss: float
    validation_loss: float
    validation_loss_alone: float
    validation_score: float
    sampled_score: float | None
    test_score: float
    lead_score: float
    n_tokens: float | None
    length: float
    different: int
    changed: int
    changed_by_neighbour: int
    changed_by_cache: int
    references: tuple[str, ...]  # one for each template
    headlines: tuple[str, ...]


_ROWS = (
    ("training loss, first epoch", "first_loss", ".3f"),
    ("training loss, last epoch", "last_loss", ".3f"),
    ("validation loss, in one batch", "validation_loss", ".3f"),
    ("validation loss, one at a time", "validation_loss_alone", ".3f"),
    ("ROUGE-L, validation", "validation_score", ".0f"),
    ("ROUGE-L, validation, top-p 0.9", "sampled_score", ".0f"),
    ("ROUGE-L, test", "test_score", ".0f"),
    ("ROUGE-L, first 20 characters", "lead_score", ".0f"),
    ("tokens in an article", "n_tokens", ".1f"),
    ("characters in a headline", "length", ".1f"),
    ("different headlines", "different", "d"),
    ("changed when written again", "changed", "d"),
    ("changed beside a long article", "changed_by_neighbour", "d"),
    ("changed without the cache", "changed_by_cache", "d"),
)


def side_by_side(name: str, symptoms: Symptoms, healthy: Symptoms) -> str:
    """A table of both runs' figures, and then their headlines under each reference."""
    lines = [f"{'':<32}{_column('healthy', '>', 8)}{_column(name, '>', 15)}"]
    for label, field, form in _ROWS:
        if getattr(symptoms, field) is None:
            continue
        usual, seen = (format(getattr(run, field), form) for run in (healthy, symptoms))
        lines.append(f"{_column(label, '<', 32)}{usual:>8}{seen:>15}")
    for texts in zip(symptoms.references, healthy.headlines, symptoms.headlines, strict=True):
        lines.append("")
        for label, text in zip(("reference", "healthy", name), texts, strict=True):
            lines.append(f"{_column(label, '<', 15)}{text or translate('(nothing)')}")
    return "\n".join(lines)


def _column(label: str, align: str, width: int) -> str:
    return pad(translate(label), width, align)
