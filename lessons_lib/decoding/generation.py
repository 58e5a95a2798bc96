"""Continue prompts with a language model. It assumes no special ids, so any vocabulary will do."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn

from lessons_lib.decoding.sampling import SamplingConfig, draw
from lessons_lib.errors import InputError
from lessons_lib.model import Cache, evaluating, offers


def pad_left(rows: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
    """Rows that all end in the last column, and which of their ids are real: (batch, length)."""
    longest = max(map(len, rows))
    ids = torch.tensor([[*[0] * (longest - len(row)), *row] for row in rows])
    real = torch.tensor([[False] * (longest - len(row)) + [True] * len(row) for row in rows])
    return ids, real


def generate(
    model: nn.Module,
    prompts: Sequence[Sequence[int]],
    *,
    max_new_tokens: int = 40,
    stop_ids: Collection[int] = (),
    sampling: SamplingConfig | None = None,
    use_cache: bool = True,
) -> list[list[int]]:
    """The ids that follow each prompt, up to but without a stop id. Greedy, unless `sampling`.

    `model(ids)` scores each next token. It gets `cache=` if it takes that, and needs to take
    `real=` only for prompts of different lengths.
    """
    if not len(prompts):
        return []
    if any(isinstance(prompt, str | int) or not len(prompt) for prompt in prompts):
        raise InputError("generate takes a list of prompts, each a list of at least one id.")
    ids, real = (x.to(next(model.parameters()).device) for x in pad_left(prompts))
    padded = not real.all()
    if padded and not offers(model, "real"):
        raise InputError("This model cannot be told of padding (real=). Give one prompt at a time.")
    cache: Cache = {}
    cached = {"cache": cache} if use_cache and offers(model, "cache") else {}
    generator = torch.Generator().manual_seed(sampling.seed if sampling else 0)
    written: list[list[int]] = [[] for _ in prompts]
    going = list(written)  # of the rows that are still in the batch
    with evaluating(model):
        for _ in range(max_new_tokens):
            logits = model(ids, **cached, **({"real": real} if padded else {}))[:, -1]
            new = draw(logits, sampling, generator) if sampling else logits.argmax(-1, keepdim=True)
            ids = torch.cat([ids, new], dim=1)  # (rows, length)
            real = torch.cat([real, real.new_ones(new.shape)], dim=1)
            tokens = new[:, 0].tolist()
            rows = [row for row, token in enumerate(tokens) if token not in stop_ids]
            for row in rows:
                going[row].append(tokens[row])
            if not rows:
                break
            if len(rows) < len(going):  # a row that has stopped leaves the batch
                ids, real, going = ids[rows], real[rows], [going[row] for row in rows]
                cache.update({name: kept[rows] for name, kept in cache.items()})
    return written
