"""Change one thing in a model or in its input, to find out what causes what."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor, nn

from lessons_lib.data.examples import Example, Fact
from lessons_lib.errors import InputError
from lessons_lib.model import Transformer


def _without_head(head: int, d_k: int, _: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    merged = inputs[0].clone()  # (batch, queries, d_model), with the heads side by side
    merged[..., head * d_k : (head + 1) * d_k] = 0.0
    return merged


@contextmanager
def heads_off(model: Transformer, heads: Iterable[tuple[int, int]]) -> Iterator[None]:
    """Inside this block, each cross-attention head, given as (layer, head), hands on zeros."""
    d_k = model.config.d_model // model.config.n_heads
    with ExitStack() as hooks:
        for layer, head in heads:
            if not 0 <= head < model.config.n_heads:
                raise InputError(f"There is no head {head}: a layer has {model.config.n_heads}.")
            # A pre-hook is a function that torch calls on a module's input, and that may change it.
            last = model.get_submodule(f"decoder.layers.{layer}.cross_attention.to_output")
            hooks.enter_context(last.register_forward_pre_hook(partial(_without_head, head, d_k)))
        yield


def swap_fact(example: Example, slot: str, text: str) -> Example:
    """The same example with another text in one slot, and every span moved to match."""
    (old,) = (fact for fact in example.facts if fact.slot == slot)
    growth = len(text) - len(old.text)

    def rewrite(whole: str, places: tuple[tuple[int, int], ...]) -> str:
        for start, end in reversed(places):
            whole = whole[:start] + text + whole[end:]
        return whole

    def move(spans: Iterable[tuple[int, int]], places: tuple[tuple[int, int], ...]) -> Any:
        return tuple(
            tuple(edge + growth * sum(end <= edge for _, end in places) for edge in span)
            for span in spans
        )

    def update(fact: Fact) -> Fact:
        return replace(
            fact,
            text=text if fact is old else fact.text,
            article_spans=move(fact.article_spans, old.article_spans),
            summary_spans=move(fact.summary_spans, old.summary_spans),
        )

    return replace(
        example,
        article=rewrite(example.article, old.article_spans),
        summary=rewrite(example.summary, old.summary_spans),
        facts=tuple(map(update, example.facts)),
    )
