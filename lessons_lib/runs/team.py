"""The processes that train one model together under torchrun. Without it, a team of one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from lessons_lib.errors import InputError

T = TypeVar("T")
PATIENCE = timedelta(hours=2)  # one machine may have a corpus to cut that another has cached


@dataclass(frozen=True)
class Team:
    """Every process must call the same methods in the same order, since each waits for all."""

    device: torch.device
    size: int = 1
    rank: int = 0
    local_rank: int = 0  # among the processes of this machine

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def sum(self, *values: float) -> list[float]:
        """Each value added up over the processes."""
        if self.size == 1:
            return list(values)
        totals = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(totals)
        return totals.tolist()

    def from_leader(self, function: Callable[[], T]) -> T:
        """Only the leader calls `function`. All get its result, or its refusal."""
        if self.size == 1:
            return function()
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome[0] = function()
            except InputError as error:
                outcome[0] = error
        distributed.broadcast_object_list(outcome, src=0, device=self.device)
        if isinstance(outcome[0], InputError):
            raise outcome[0]
        return outcome[0]

    @contextmanager
    def one_goes_first(self) -> Iterator[None]:
        """One process on each machine runs the block before the others, to fill a cache."""
        if self.local_rank > 0:
            self.sum(0)  # waits
        yield
        if self.local_rank == 0:
            self.sum(0)

    def leave(self) -> None:
        if self.size > 1 and distributed.is_initialized():
            distributed.destroy_process_group()


def own_device(name: str) -> str:
    """Under torchrun, `auto` and `cuda` mean the GPU that has this process's number."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or name == "cpu":
        return name
    if name not in ("auto", "cuda"):
        raise InputError(
            f"Under torchrun the device is auto, cpu or cuda, not {name}. "
            "Choose among GPUs with CUDA_VISIBLE_DEVICES."
        )
    if name == "auto" and not torch.cuda.is_available():
        return "cpu"
    return f"cuda:{os.environ.get('LOCAL_RANK', 0)}"


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    team = Team(device)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        backend = "nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"
        distributed.init_process_group(backend, timeout=PATIENCE)
        local_rank = int(os.environ.get("LOCAL_RANK", 0))
        team = Team(device, distributed.get_world_size(), distributed.get_rank(), local_rank)
    try:
        yield team
    finally:
        team.leave()
