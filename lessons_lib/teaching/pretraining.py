"""What lesson 18 needs around BERT: its download, reference numbers, data and the last table."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from IPython.display import display
from matplotlib.figure import Figure
from torch import nn

from lessons_lib.data import DATA, Example, Splits, read_examples
from lessons_lib.evaluation import Interval, best_lead_length, bootstrap, lead, rouge
from lessons_lib.guided import GuidedSummarizer
from lessons_lib.language import translate
from lessons_lib.model import GPT, CopyingTransformer, Transformer
from lessons_lib.paths import model_folder
from lessons_lib.plots.style import GREEN, GREY
from lessons_lib.pretrained import BERT, NotDownloadedError, fetch
from lessons_lib.runs import SHIPPED_MODEL, load_model
from lessons_lib.teaching.diagrams import FOCUS, STEP, draw
from lessons_lib.teaching.experiments import SMALL, SMALL_GPT, train_small

# Recorded from transformers' BertForMaskedLM in float32: the five highest logits at [MASK].
# tests/pretrained/test_bert.py holds them to that library.
RECORDED_TEXT = "地铁三号线今天正式开[MASK]。"
RECORDED_LOGITS = {"通": 16.8566, "工": 15.2439, "建": 12.4946, "车": 11.7506, "业": 11.6412}


class _Advice(NotDownloadedError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback, which would bury them."""
        return [str(self), translate("Until then, every exercise still runs.")]


def fetch_bert() -> Path:
    """The model's folder. If it cannot be had, the notebook stops here and says what to do."""
    try:
        return fetch(BERT)
    except NotDownloadedError as error:
        raise _Advice(*error.args) from None


def lora_diagram() -> Figure:
    boxes = {
        "x": (0, 0.5, "x\n768 numbers", GREY),
        "base": (3.3, 1, "W, frozen\n768 × 768", STEP),
        "down": (1.9, 0, "down\n8 × 768", FOCUS),
        "narrow": (3.3, 0, "8 numbers", GREEN),
        "up": (4.7, 0, "up\n768 × 8", FOCUS),
        "add": (6.3, 0.5, "add", STEP),
    }
    title = "LoRA learns a narrow road beside a frozen layer"
    return draw(title, boxes, "x base add, x down narrow up add", ["down", "up"])


@dataclass(frozen=True)
class Entry:
    """One model in the closing table."""

    headlines: Sequence[str]
    weights: int = 0
    pairs: int = 0  # that it was trained on
    seconds: float = 0.0  # of training


def few_pairs() -> tuple[list[Example], list[Example]]:
    """120 items of the model-written news to train on, and 40 others. Its test set stays unused."""
    news = read_examples(DATA / "written-news" / "validation.jsonl")
    return news[:120], news[-40:]


def earlier_models(train: list[Example], held_out: list[Example]) -> dict[str, Entry]:
    """The baseline, the small models of earlier lessons trained on `train`, and the shipped one."""
    articles = [example.article for example in held_out]
    entries = {"Lead baseline (08)": Entry(lead(held_out, best_lead_length(train)))}
    builds: dict[str, Callable[[int], nn.Module]] = {
        "Transformer (05)": partial(Transformer, config=SMALL),
        "Transformer with a pointer (10)": partial(CopyingTransformer, config=SMALL),
        "Decoder only (14 to 16)": partial(GPT, config=SMALL_GPT),
    }
    splits = Splits(train[:-8], train[-8:], {})  # they choose their best epoch, and not on held_out
    for name, build in builds.items():
        small = train_small(splits, build=build, epochs=5, max_length=16)
        headlines = small.summarizer.with_decoding(min_length=8, no_repeat=2).summarize(articles)
        size = count_weights(small.summarizer.model)
        entries[name] = Entry(headlines, size, len(train), small.history.seconds)
    entries["Shipped, with guided decoding (11)"] = shipped_entry(SHIPPED_MODEL, articles)
    return {translate(name): entry for name, entry in entries.items()}


def shipped_entry(name: Path | str, articles: Sequence[str]) -> Entry:
    """A model that comes with the course. Each run that trained it has left its metrics."""
    folder = model_folder(name)
    summarizer = load_model(folder).summarizer
    assert isinstance(summarizer, GuidedSummarizer)
    runs = [json.loads(path.read_bytes()) for path in folder.glob("metrics*.json")]
    return Entry(
        summarizer.summarize(articles),
        sum(count_weights(part) for part in (summarizer.model, summarizer.selector) if part),
        sum(run["training examples"] for run in runs),
        sum(run["history"]["seconds"] for run in runs),
    )


def count_weights(model: nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters())


@dataclass(frozen=True)
class Measured:
    rouge_l: Interval
    inventing: int  # headlines with a letter, a Chinese character or a digit that the article lacks


def measure(entry: Entry, examples: Sequence[Example]) -> Measured:
    pairs = list(zip(examples, entry.headlines, strict=True))
    return Measured(
        bootstrap([rouge(headline, example.summary)["rouge-l"] for example, headline in pairs]),
        sum(any(c.isalnum() and c not in e.article for c in headline) for e, headline in pairs),
    )


def show_models(entries: Mapping[str, Entry], examples: Sequence[Example]) -> None:
    """A row for each model, with its scores on these examples."""
    headings = (
        "Model",
        "Its weights",
        "Pairs trained on",
        "Seconds of training",
        "ROUGE-L (95% interval)",
        "Headlines that invent",
    )
    rows = [[translate(heading) for heading in headings], ["---", *["---:"] * 5]]
    for name, entry in entries.items():
        found = measure(entry, examples)
        sizes = (f"{number:,.0f}" for number in (entry.weights, entry.pairs, entry.seconds))
        rows.append([name, *sizes, str(found.rouge_l), f"{found.inventing} / {len(examples)}"])
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    display({"text/markdown": table, "text/plain": table}, raw=True)
