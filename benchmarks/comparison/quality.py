"""Does speed cost quality? Short training runs on a real corpus, scored on its validation set."""

import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import mean
from typing import Any

import torch
from matplotlib.figure import Figure

from lessons_lib.data.examples import Example
from lessons_lib.decoding import DecodingConfig, Summarizer
from lessons_lib.evaluation.baselines import lead_curve
from lessons_lib.evaluation.rouge import rouge_l, rouge_tokens
from lessons_lib.model import CopyingTransformer
from lessons_lib.plots.style import GREY, new_figure
from lessons_lib.text import Batch, Pair, Vocabulary, make_pairs
from lessons_lib.training import Trainer, learning_rate

from .peers import TorchTransformer
from .training import TUTORIAL, WITH_POINTER
from .workload import PRESET, SIZES, shuffled_batches, without_spare_ids

SECONDS, PAIRED_STEPS = 90, 200
CHECKPOINTS = {WITH_POINTER: (10, 20, 30, 45, 60, 90), TUTORIAL: (30, 60, 90)}
DECODING = DecodingConfig(max_length=24, no_repeat=2)
Curve = list[tuple[float, float]]  # seconds of training, and ROUGE-L


@dataclass(frozen=True)
class Corpus:
    vocabulary: Vocabulary
    train: Sequence[Pair]
    validation: Sequence[Example]

    def score(self, model: torch.nn.Module) -> float:
        """Character ROUGE-L of greedy output on the validation set."""
        summarizer = Summarizer(model, self.vocabulary, DECODING)
        summaries = summarizer.summarize([example.article for example in self.validation])
        references = (example.summary for example in self.validation)
        return mean(map(rouge_l, map(rouge_tokens, summaries), map(rouge_tokens, references)))


def our_run(corpus: Corpus, device: torch.device, *, bf16: bool) -> tuple[Trainer, Iterator[Batch]]:
    """The default preset's trainer, and its batches without end."""
    torch.manual_seed(0)
    config = replace(PRESET.training, mixed_precision=bf16)
    trainer = Trainer(CopyingTransformer(len(corpus.vocabulary), SIZES).to(device), config)
    state = trainer.start(corpus.train)

    def batches() -> Iterator[Batch]:
        while True:
            yield from trainer.batches(corpus.train, state)
            state.history.train_loss.append(0.0)  # the count of epochs seeds the next one's order

    return trainer, batches()


def stock_run(corpus: Corpus, device: torch.device) -> tuple[Trainer, Iterator[Batch]]:
    torch.manual_seed(0)
    model = TorchTransformer(len(corpus.vocabulary), SIZES).to(device)

    def batches(rng: random.Random) -> Iterator[Batch]:
        while True:
            yield from map(without_spare_ids, shuffled_batches(corpus.train, rng))

    return Trainer(model, PRESET.training), batches(random.Random(0))


def curve(corpus: Corpus, trainer: Trainer, batches: Iterator[Batch], at: Sequence[int]) -> Curve:
    """Train through one schedule of SECONDS. The clock stops while the model is scored."""
    points, seconds = [], 0.0
    for checkpoint in at:
        while seconds < checkpoint:
            started = time.perf_counter()
            trainer.step(next(batches), learning_rate(seconds / SECONDS, trainer.config))
            seconds += time.perf_counter() - started
        points.append((seconds, corpus.score(trainer.model)))
    return points


def seconds_to_pass(points: Curve, baseline: float) -> float | None:
    """The first checkpoint from which the score stays above the baseline."""
    passed = None
    for seconds, score in reversed(points):
        if score <= baseline:
            break
        passed = seconds
    return passed


def time_to_quality(corpus: Corpus, device: torch.device) -> dict[str, Any]:
    baseline = float(lead_curve(corpus.validation).max())
    ours = curve(corpus, *our_run(corpus, device, bf16=True), CHECKPOINTS[WITH_POINTER])
    stock = curve(corpus, *stock_run(corpus, device), CHECKPOINTS[TUTORIAL])
    curves = {WITH_POINTER: ours, TUTORIAL: stock}
    passed = {name: seconds_to_pass(points, baseline) for name, points in curves.items()}
    return {"lead": baseline, "curves": curves, "seconds_to_pass": passed}


def paired_precisions(corpus: Corpus, device: torch.device) -> dict[str, dict[str, float]]:
    """The same first weights, batches and dropout in each precision. Scoring is in float32."""
    validation = make_pairs(corpus.validation, corpus.vocabulary, copy=True)
    runs = {name: our_run(corpus, device, bf16=name == "bf16") for name in ("fp32", "bf16")}
    seconds = dict.fromkeys(runs, 0.0)
    for step in range(PAIRED_STEPS):
        for name, (trainer, batches) in runs.items():  # in turns, as the machine's speed drifts
            torch.manual_seed(step)
            started = time.perf_counter()
            trainer.step(next(batches), learning_rate(step / PAIRED_STEPS, trainer.config))
            seconds[name] += time.perf_counter() - started
    return {
        name: {
            "seconds": seconds[name],
            "validation loss": trainer.validate(validation),
            "ROUGE-L": corpus.score(trainer.model),
        }
        for name, (trainer, _) in runs.items()
    }


def plot_time_to_quality(result: dict[str, Any]) -> Figure:
    seconds = result["seconds_to_pass"][WITH_POINTER]
    finding = "does not pass the lead baseline"
    if seconds is not None:
        finding = f"passes the lead baseline within {seconds:.0f} s of training"
    figure, (axes,) = new_figure(f"Our copying model {finding}")
    for (name, points), marker in zip(result["curves"].items(), "os", strict=True):
        axes.plot(*zip(*points, strict=True), marker=marker, label=name)
    axes.axhline(result["lead"], color=GREY, linestyle="--", label="best lead baseline")
    axes.set(xlabel="seconds of training", ylabel="validation ROUGE-L", xlim=0, ylim=0)
    axes.legend()
    return figure
