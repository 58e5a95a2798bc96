"""Milliseconds to write summaries of one fixed length, in float32, with the encoder and, for
our cache, the pass that checks it.
"""

import statistics
from collections.abc import Callable
from functools import partial

from torch import Tensor

from lessons_lib.decoding import (
    CachedStepper,
    DecodingConfig,
    Stepper,
    beam_search,
    greedy_search,
    search_safely,
)
from lessons_lib.model import CopyingTransformer, Transformer
from lessons_lib.text import Batch, collate

from .peers import bart_generate, make_bart
from .timing import race
from .training import BARTS, OURS, WITH_POINTER
from .workload import SIZES, VOCAB_SIZE, Workload, without_spare_ids

LENGTH = 16  # about a real headline's
SEARCHES, BATCH_SIZES = {"greedy": 1, "beam": 4}, (1, 32)
UNCACHED = "ours with pointer, no cache"


def our_generate(
    model: Transformer, source: Tensor, *, beam_size: int, stepper: type[Stepper] = CachedStepper
) -> list[list[int]]:
    config = DecodingConfig(beam_size=beam_size, min_length=LENGTH, max_length=LENGTH)
    search = greedy_search if beam_size == 1 else beam_search
    return search_safely(partial(search, config=config), stepper(model, source))


def typical_batch(work: Workload, size: int) -> Batch:
    """The articles whose lengths are nearest to the mean, as `Summarizer` would group them."""
    mean = statistics.mean(len(pair.source) for pair in work.pairs)
    return collate(sorted(work.pairs[:1000], key=lambda p: abs(len(p.source) - mean))[:size])


def require_full_length(generate: Callable[[], list[list[int]]]) -> None:
    """A model that stopped early would look fast."""
    if any(len(ids) != LENGTH for ids in generate()):
        raise RuntimeError(f"A model did not write {LENGTH} tokens, so the timing would be unfair.")


def milliseconds(work: Workload) -> dict[str, dict[str, float]]:
    """By case, such as "beam, batch 32", and then by model."""
    plain, copying = (
        kind(VOCAB_SIZE, SIZES).to(work.device).eval() for kind in (Transformer, CopyingTransformer)
    )
    sdpa, eager = (
        make_bart(VOCAB_SIZE, SIZES, kernel=kernel).to(work.device).eval()
        for kernel in ("sdpa", "eager")
    )
    results = {}
    for search, beam_size in SEARCHES.items():
        for size in BATCH_SIZES:
            batch = typical_batch(work, size).to(work.device)
            known = without_spare_ids(batch).source
            ours = partial(our_generate, beam_size=beam_size)
            bart = partial(bart_generate, source=known, beam_size=beam_size, length=LENGTH)
            jobs = {
                OURS: partial(ours, plain, known),
                WITH_POINTER: partial(ours, copying, batch.source),
                BARTS[0]: partial(bart, sdpa),
                BARTS[1]: partial(bart, eager),
            }
            checked = {name: partial(require_full_length, job) for name, job in jobs.items()}
            seconds = race(checked, rounds=work.rounds * (5 if size == 1 else 2))
            uncached = partial(ours, copying, batch.source, stepper=Stepper)
            seconds |= race({UNCACHED: uncached}, rounds=1)  # it is far too slow for more
            results[f"{search}, batch {size}"] = {name: 1000 * s for name, s in seconds.items()}
    return results
