"""Scores as rows of text, for a terminal or a page."""

from collections.abc import Mapping

from lessons_lib.evaluation.intervals import bootstrap
from lessons_lib.evaluation.scores import Comparison
from lessons_lib.language import pad, translate


def score_rows(result: Comparison) -> list[tuple[str, str, str]]:
    """A header, and then (measure, model, baseline) for each measure."""
    model, lead = result.model, result.lead
    rows = [("", translate("model"), translate(f"first {result.lead_length} characters"))]
    for unit, metrics in model.rouge.items():
        for metric, values in metrics.items():
            ours, theirs = bootstrap(values), bootstrap(lead.rouge[unit][metric])
            rows.append((f"ROUGE-{metric[-1].upper()} by {unit[:-1]}", str(ours), str(theirs)))
    for kind in ("names", "numbers"):
        if model.facts[kind].total:
            rows.append((f"{kind} right", str(model.facts[kind]), str(lead.facts[kind])))
    rows.append(("ROUGE-L gain by character", str(result.gain), ""))
    return [(translate(measure), ours, theirs) for measure, ours, theirs in rows]


def score_table(results: Mapping[str, Comparison]) -> str:
    blocks = []
    for name, result in results.items():
        lines = [f"{pad(a, 27)}{pad(b, 25)}{c}".rstrip() for a, b, c in score_rows(result)]
        title = f"{name}: {len(result.examples):,} examples, 95% intervals in brackets"
        blocks.append("\n".join([translate(title), *lines]))
    return "\n\n".join(blocks)
