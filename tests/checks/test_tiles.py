import math
from functools import partial

import pytest
import torch

from lessons_lib.checks import check_tiled_attention
from lessons_lib.model import attention
from lessons_lib.teaching import tiled_attention
from tests.checks.verdicts import assert_verdict


def tiles(q, k, v, tile):
    for keys, values in zip(k.split(tile, dim=2), v.split(tile, dim=2), strict=True):
        yield q @ keys.mT / math.sqrt(q.size(-1)), values


def running(q, k, v, tile, bug=None):
    if bug == "whole tiles":
        k, v = (x[:, :, : x.size(2) // tile * tile] for x in (k, v))
    if bug == "unscaled":
        q = q * math.sqrt(q.size(-1))
    old, total, mix = None, 0, 0
    for scores, values in tiles(q, k, v, tile):
        new = scores.amax(-1, keepdim=True)
        if old is None:
            old = torch.zeros_like(new) if bug == "from zero" else new
        if bug not in ("own largest", "own largest, no factor"):
            new = torch.maximum(old, new)
        factor = (new - old if bug == "reversed" else old - new).exp()
        factor = {"no factor": 1, "own largest, no factor": 1, "replaced": 0}.get(bug, factor)
        raised, old = (scores - new).exp(), new
        total = total * (1 if bug == "total" else factor) + raised.sum(-1, keepdim=True)
        mix = mix * (1 if bug == "mix" else factor) + raised @ values
    return mix if bug == "undivided" else mix / total


def by_log_totals(q, k, v, tile):
    output, log_total = 0, torch.tensor(-math.inf)
    for scores, values in tiles(q, k, v, tile):
        new = torch.logaddexp(log_total, scores.logsumexp(-1, keepdim=True))
        output, log_total = output * (log_total - new).exp() + (scores - new).exp() @ values, new
    return output


def no_maximum(*case):
    mix = sum(scores.exp() @ values for scores, values in tiles(*case))
    return mix / sum(scores.exp().sum(-1, keepdim=True) for scores, _ in tiles(*case))


def each_alone(*case):
    return torch.stack([scores.softmax(-1) @ values for scores, values in tiles(*case)])


def joined(q, k, v, tile):
    return torch.cat([scores for scores, _ in tiles(q, k, v, tile)], dim=-1).softmax(-1) @ v


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, running),
        (None, by_log_totals),
        (None, lambda q, k, v, tile: tiled_attention(q, k, v, tile=tile)),
        ("total-not-rescaled", partial(running, bug="total")),
        ("total-not-rescaled", partial(running, bug="no factor")),
        ("mix-not-rescaled", partial(running, bug="mix")),
        ("rescale-reversed", partial(running, bug="reversed")),
        ("maximum-per-tile", partial(running, bug="own largest, no factor")),
        ("softmax-per-tile", lambda *case: each_alone(*case).mean(0)),
        ("softmax-per-tile", lambda *case: each_alone(*case).sum(0)),
        ("never-divided", partial(running, bug="undivided")),
        ("last-tile-lost", partial(running, bug="whole tiles")),
        ("earlier-tiles-lost", partial(running, bug="replaced")),
        ("scale", partial(running, bug="unscaled")),
        ("overflow", no_maximum),
        ("overflow", partial(running, bug="from zero")),
        ("overflow", partial(running, bug="own largest")),
        ("all-scores-held", joined),
        ("all-scores-held", lambda q, k, v, tile: attention(q, k, v)[0]),
        ("shape", each_alone),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_tiled_attention, answer)
