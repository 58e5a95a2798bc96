"""One handle for every pipeline, so that only its behaviour tells what is wrong with it."""

import copy
import random
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from operator import ne
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from lessons_lib.data.examples import Example
from lessons_lib.decoding import DecodingConfig, Stepper, greedy_search
from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.teaching.buglab.gpt_mistakes import GPT_PIPELINES
from lessons_lib.teaching.buglab.mistakes import DEMONSTRATION, PIPELINES
from lessons_lib.teaching.buglab.pipeline import (
    ATTENTION_USAGE,
    LabModel,
    Pipeline,
    Recipe,
    lab_data,
    train,
    untrained,
)
from lessons_lib.teaching.buglab.sealed import Sealed
from lessons_lib.teaching.buglab.suspects import suspects_of
from lessons_lib.teaching.buglab.symptoms import Symptoms, side_by_side
from lessons_lib.text import MAX_SOURCE_LENGTH, PAD, Batch, collate, pad
from lessons_lib.text.pairs import to_ids
from lessons_lib.training import count_labels

DECODING = DecodingConfig(max_length=20)
TOP_P = 0.9


class SamplingStepper(Stepper):
    """Scores 1 for a token that it draws from what `top_p` keeps, and 0 for all the others."""

    def __init__(self, model: LabModel, source: Tensor, top_p: Sealed) -> None:
        super().__init__(model, source)
        self.top_p = top_p

    def next_log_probs(self, written: Tensor) -> Tensor:
        probabilities = self.top_p(super().next_log_probs(written), TOP_P).softmax(dim=-1)
        return one_hot(probabilities.multinomial(1)[:, 0], probabilities.size(1)).float()


class Case:
    """A pipeline with one mistake, or with None. It trains when its model is first needed."""

    def __init__(self, name: str, mistake: str | None, part: int = 1) -> None:
        self.name, self.part, self._mistake = name, part, mistake
        self._suspects = suspects_of(part)
        pipeline = (PIPELINES | GPT_PIPELINES)[mistake] if mistake else Pipeline(Recipe(part))
        self._pipeline = pipeline
        splits, self.vocabulary = lab_data(part)
        self.train, self.validation = list(splits.train), list(splits.validation)
        self.test = list(splits.tests[pipeline.test_set])
        # The shortest and the longest headline are among the three, so the batch has padding.
        pairs = pipeline.recipe.pairs(self.train[:16], self.vocabulary)
        pairs.sort(key=lambda pair: len(pair.target))
        self.batch = collate([pairs[0], pairs[len(pairs) // 2], pairs[-1]])
        self.attention = Sealed(pipeline.recipe.kernel, ATTENTION_USAGE)
        self.loss = Sealed(pipeline.recipe.loss, "loss(model, batch), with a Batch of ids")
        self.metric = Sealed(pipeline.metric, "metric(candidate, reference), with two strings")
        self.cached = Sealed(self._cached, "cached(source, written), with ids (batch, length)")
        self.summarize = Sealed(self._summarize, "summarize(articles), with a list of strings")
        self.split = Sealed(self._split, "split(article), with one string")
        self.top_p = Sealed(pipeline.top_p, "top_p(logits, p), with (rows, vocab) and a number")

    def __repr__(self) -> str:
        return f"<{self.name}>"

    @cached_property
    def model(self) -> LabModel:
        """The trained model, in eval mode. It is this case's own copy."""
        return copy.deepcopy(train(self._pipeline.recipe)[0])

    def new_model(self) -> LabModel:
        """The model as it was before training, in eval mode."""
        return untrained(self._pipeline.recipe)

    @cached_property
    def symptoms(self) -> Symptoms:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.manual_seed(0)
            return self._measure()

    def show_symptoms(self) -> None:
        print(side_by_side(self.name, self.symptoms, healthy(self.part).symptoms))

    def diagnose(self, suspect: str | None) -> None:
        """Say whether `suspect` is the cause. What a wrong guess is told depends on it alone."""
        if not suspect:
            print(translate(f"No diagnosis yet for {self.name}. Probe it, then name a suspect."))
            return
        if not isinstance(suspect, str) or suspect not in self._suspects:
            names = ", ".join(self._suspects)
            raise InputError(f"{suspect!r} is not a suspect. Name one of: {names}.")
        named = self._suspects[suspect]
        if suspect == self._mistake:
            print(translate(f"Right. {named.cause} See lesson {named.lesson:02}."))
        else:
            print(translate(f"Not {suspect}. {named.probe}"))
            print(translate(f"With that mistake, {named.sign}."))

    @torch.no_grad()
    def _cached(self, source: Tensor, written: Tensor) -> Tensor:
        """What `model(source, written)` should give, computed a token at a time as in decoding."""
        stepper = self._pipeline.stepper(self.model.eval(), source)
        stepper.start()
        steps = [stepper.next_log_probs(written[:, : n + 1]) for n in range(written.size(1))]
        return torch.stack(steps, dim=1)

    def _split(self, article: str) -> list[str]:
        """The tokens that the model is given when it writes a headline for `article`."""
        return self._pipeline.split(article, self.vocabulary)[: MAX_SOURCE_LENGTH - 1]

    def _summarize(self, articles: Sequence[str], *, use_cache: bool = True) -> list[str]:
        if isinstance(articles, str):
            raise TypeError
        return self._write(articles, self._pipeline.stepper if use_cache else Stepper)

    def _write(self, articles: Sequence[str], stepper: Callable[..., Stepper]) -> list[str]:
        """A `Summarizer` would notice a wrong cache and do without it, so the search is called."""
        source = pad([to_ids(self.split(text), self.vocabulary, []) for text in articles])
        found = greedy_search(stepper(self.model.eval(), source), DECODING)
        return [self.vocabulary.decode(ids) for ids in found]

    def _score(self, examples: Sequence[Example], headlines: Sequence[str]) -> float:
        return fmean(map(self.metric, headlines, (example.summary for example in examples)))

    def _sampled_score(self, examples: Sequence[Example]) -> float:
        stepper = partial(SamplingStepper, top_p=self.top_p)
        return self._score(examples, self._write([one.article for one in examples], stepper))

    def _measure(self) -> Symptoms:
        recipe = self._pipeline.recipe
        losses = train(recipe)[1].train_loss
        pairs = recipe.pairs(self.validation, self.vocabulary)
        alone = [collate([pair]) for pair in pairs]
        whole = collate(pairs)  # these articles are of like length, so we add plenty of padding
        padded = Batch(torch.nn.functional.pad(whole.source, (0, 150), value=PAD), whole.target)
        articles = [example.article for example in self.validation]
        headlines = self.summarize(articles)
        new = [example.article for example in self.test]
        tested = self.summarize(new)
        # On new wording the Transformer is in doubt, so any disturbance changes what it writes.
        # The GPT may hardly react to anything there, but is in doubt about names and numbers.
        watched, before = (articles, headlines) if self.part == 2 else (new, tested)
        beside = self.summarize([*watched, "".join(articles[:4])])[:-1]
        shown = {example.template: row for row, example in enumerate(self.validation)}.values()
        return Symptoms(
            first_loss=losses[0],
            last_loss=losses[-1],
            validation_loss=self.loss(self.model, padded).item(),
            validation_loss_alone=fmean(
                [self.loss(self.model, batch).item() for batch in alone],
                weights=[count_labels(batch) for batch in alone],
            ),
            validation_score=self._score(self.validation, headlines),
            sampled_score=self._sampled_score(self.validation) if self.part == 2 else None,
            test_score=self._score(self.test, tested),
            lead_score=self._score(self.validation, [article[:20] for article in articles]),
            n_tokens=fmean(map(len, map(self.split, articles))) if self.part == 2 else None,
            length=fmean(map(len, headlines)),
            different=len(set(headlines)),
            changed=sum(map(ne, before, self.summarize(watched))),
            changed_by_neighbour=sum(map(ne, before, beside)),
            changed_by_cache=sum(map(ne, before, self.summarize(watched, use_cache=False))),
            references=tuple(self.validation[row].summary for row in shown),
            headlines=tuple(headlines[row] for row in shown),
        )


def healthy(part: int = 1) -> Case:
    return _healthy(part)  # so that `healthy(2)` and `healthy(part=2)` are one case


@cache
def _healthy(part: int) -> Case:
    return Case("healthy", None, part)


def demonstration() -> Case:
    """The case that the lesson solves. It is never a mystery."""
    return Case("demonstration", DEMONSTRATION)


def mystery(number: int, seed: int, part: int = 1) -> Case:
    """Case `number`, counted from 1. The seed orders the part's pool, so no mistake comes twice."""
    pool = [name for name in suspects_of(part) if name != DEMONSTRATION]
    if not isinstance(number, int) or not 1 <= number <= len(pool):
        raise InputError(f"There is no case {number!r}. Choose from 1 to {len(pool)}.")
    if not isinstance(seed, int):
        raise InputError(f"The seed is {seed!r}. Give a whole number.")
    rng = random.Random(seed)
    order = sorted(pool, key=lambda _: rng.random())  # `shuffle` may change between Pythons
    return Case(f"case {number}", order[number - 1], part)
