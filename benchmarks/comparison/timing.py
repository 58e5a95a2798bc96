"""Time several jobs against one another."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

Job = Callable[[], object]


def race(
    jobs: Mapping[str, Job], *, rounds: int, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    """Each job's median seconds, after one round that warms up and is not counted.

    The jobs take turns, so that a slow spell of the machine falls on all of them.
    """
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(1 + rounds):
        for name, job in jobs.items():
            started = clock()
            job()
            if torch.accelerator.is_available():
                torch.accelerator.synchronize()  # a GPU is still working when the call returns
            seconds[name].append(clock() - started)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def product_rate(device: torch.device, dtype: torch.dtype, *, rounds: int) -> float:
    """GFLOP/s of one large matrix product."""
    size = 2048 if device.type == "cpu" else 8192
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    return 2 * size**3 / race({"product": lambda: matrix @ matrix}, rounds=rounds)["product"] / 1e9
