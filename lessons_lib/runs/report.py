"""What a run leaves beside its model: metrics.json, predictions, figures and report.html."""

import base64
import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import jinja2

from lessons_lib.decoding import Summarizer
from lessons_lib.evaluation.scores import Comparison
from lessons_lib.evaluation.table import score_rows
from lessons_lib.evaluation.verdict import verdicts
from lessons_lib.language import choose_language, translate
from lessons_lib.plots.attention import plot_cross_attention
from lessons_lib.plots.losses import plot_history
from lessons_lib.plots.scores import plot_categories, plot_lengths, plot_rouge_distribution
from lessons_lib.plots.style import figure_files
from lessons_lib.plots.viewer import show_attention
from lessons_lib.runs.folder import FIGURES, METRICS, PREDICTIONS, REPORT
from lessons_lib.runs.predictions import predictions_workbook
from lessons_lib.runs.saved import describe_model
from lessons_lib.training import History, TrainingConfig

N_EXAMPLES = 3  # of the best, and of the worst, in each test set


def result_files(
    summarizer: Summarizer,
    record: Mapping[str, Any],
    history: History,
    results: Mapping[str, Comparison],
    *,
    n_train: int,
) -> dict[str, bytes]:
    """The content of each file, by its name. `record` holds the "settings" and the "outcome"."""
    article = next(iter(results.values())).examples[0].article
    seen = summarizer.explain(article)
    figures = [
        plot_history(history),
        plot_rouge_distribution(results),
        plot_lengths(results),
        plot_categories(results),
        *([plot_cross_attention(seen)] if "cross" in seen.weights else []),
    ]
    files = {PREDICTIONS: predictions_workbook(results)}
    for name, figure in zip(FIGURES, figures, strict=False):
        files |= figure_files(figure, name.removesuffix(".png"))
    metrics = {
        "training examples": n_train,
        "vocabulary size": len(summarizer.vocabulary),
        "weights": sum(parameter.numel() for parameter in summarizer.model.parameters()),
        **record,
        "model": describe_model(summarizer.model),
        "training": {
            field.name: record["settings"][field.name] for field in fields(TrainingConfig)
        },
        "decoding": asdict(summarizer.decoding),
        "history": asdict(history),
        "tests": {name: result.to_json() for name, result in results.items()},
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    templates.globals.update(t=translate, language=choose_language)
    page = templates.get_template("report.html.jinja").render(
        metrics=metrics,
        verdicts=verdicts(results),
        viewer=show_attention(summarizer, article) if seen.weights else None,
        tests={name: _section(result) for name, result in results.items()},
        pictures=[
            (figure.get_suptitle(), base64.b64encode(files[name]).decode())
            for name, figure in zip(FIGURES, figures, strict=False)
        ],
    )
    text = json.dumps(metrics, ensure_ascii=False, indent=2) + "\n"
    return {METRICS: text.encode("utf-8"), **files, REPORT: page.encode("utf-8")}


def _section(result: Comparison) -> dict[str, Any]:
    rows = zip(result.model.rouge_l, result.examples, result.model.summaries, strict=True)
    ranked = sorted(rows, key=lambda row: -row[0])
    return {
        "count": len(ranked),
        "rows": score_rows(result),
        "groups": {"Best": ranked[:N_EXAMPLES], "Worst": ranked[N_EXAMPLES:][-N_EXAMPLES:]},
    }
