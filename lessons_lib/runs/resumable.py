"""Training that can be stopped after any step: `Trainer.fit`, with a hook that saves."""

import logging
import random
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch

from lessons_lib.runs.team import Team
from lessons_lib.text import Pair
from lessons_lib.training import History, Trainer
from lessons_lib.training.state import State

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_SAVES = 60.0
MAX_SHARE_OF_TIME = 0.05  # where writing is slow, checkpoints come more rarely


def fit_and_save(
    trainer: Trainer,
    train: Sequence[Pair],
    validation: Sequence[Pair],
    *,
    state: State,
    save: Callable[[], None],
    team: Team,
) -> History:
    """The leader calls `save` after the first step, now and then, when stopped, and at the end."""
    next_save = 0.0

    def checkpoint() -> None:
        nonlocal next_save
        started = time.monotonic()
        team.from_leader(save)
        took = time.monotonic() - started
        next_save = started + max(SECONDS_BETWEEN_SAVES, took / MAX_SHARE_OF_TIME)

    def stop_if(asked: float) -> None:
        if asked:
            steps = state.budget.steps
            logger.info(f"\nSaved at step {steps:,}. To go on, add --resume to the same command.")
            raise KeyboardInterrupt

    def after_step(state: State) -> None:
        # Clocks differ, so all go by the leader's. A signal to any process stops them all.
        clock = (state.budget.seconds, time.monotonic() >= next_save) if team.leads else (0, 0)
        state.budget.seconds, due, asked = team.sum(*clock, len(signals))
        if due or asked:
            checkpoint()
        stop_if(asked)
        _seed_next_step(trainer.config.seed, state.budget.steps, team.rank)

    with _deferred_signals() as signals:
        _seed_next_step(trainer.config.seed, state.budget.steps, team.rank)
        history = trainer.fit(
            train, validation, progress=team.leads, after_step=after_step, state=state
        )
        checkpoint()
        stop_if(team.sum(len(signals))[0])
    return history


def _seed_next_step(seed: int, steps: int, rank: int) -> None:
    """Dropout then depends on these three alone, so no device's random state needs saving."""
    torch.manual_seed(random.Random(f"{seed} {steps} {rank}").getrandbits(63))


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """In this block, Ctrl-C and SIGTERM are only noted in the list. A second Ctrl-C acts."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
