"""Make this process train as another machine might. The sweep says how, in the environment."""

import os
import random
from dataclasses import replace
from types import SimpleNamespace


def vary():
    """Shift every seed of weights, dropout and batch order, and fix the precision."""
    if "SWEEP_SEED" not in os.environ:
        return
    import torch

    from lessons_lib.teaching.buglab import pipeline
    from lessons_lib.training import loop, precision

    shift, bfloat16 = 1000 * int(os.environ["SWEEP_SEED"]), os.environ["SWEEP_DTYPE"] == "bfloat16"
    manual_seed = torch.manual_seed
    torch.manual_seed = lambda seed: manual_seed(seed + shift)
    loop.random = SimpleNamespace(Random=lambda seed: random.Random(seed + shift))
    precision.has_fast_bfloat16 = lambda device: bfloat16
    pipeline.BRIEF = replace(pipeline.BRIEF, mixed_precision=bfloat16)


def pytest_configure():
    vary()
