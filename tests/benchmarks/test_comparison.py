"""The benchmark's logic. Nothing here is timed, and nothing needs transformers."""

from collections import Counter
from statistics import mean

import pytest
import torch
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.comparison import decoding, training
from benchmarks.comparison.peers import TorchTransformer
from benchmarks.comparison.quality import seconds_to_pass
from benchmarks.comparison.report import ratios
from benchmarks.comparison.timing import race
from benchmarks.comparison.training import BARTS, OURS, TUTORIAL
from benchmarks.comparison.workload import Workload, random_pairs, unpadded
from lessons_lib.teaching.reference import torch_names
from lessons_lib.text import Batch
from lessons_lib.training import batch_loss
from tests.tiny import VOCAB, random_ids, tiny_model


def test_jobs_take_turns_and_the_median_leaves_out_the_warm_up():
    costs, calls = iter([100, 100, 1, 5, 2, 6, 9, 40]), []
    jobs = {name: lambda name=name: calls.append((name, next(costs))) for name in "ab"}
    seconds = race(jobs, rounds=3, clock=lambda: sum(cost for _, cost in calls))
    assert seconds == {"a": 2, "b": 6}
    assert "".join(name for name, _ in calls) == "abababab"


def test_ratios_are_in_float32_against_the_faster_bart_at_the_worse_batch_size():
    def row(ours, *others):
        return dict(zip((OURS, *BARTS, TUTORIAL), (ours, *others), strict=False))

    rates = {"fp32": row(60, 30, 20, 10), "bf16": row(120, 40, 80, 10)}
    times = {
        "greedy, batch 1": row(1, 5, 4),
        "greedy, batch 32": row(10, 30, 90),
        "beam, batch 1": row(2, 9, 5),
        "beam, batch 32": row(10, 70, 80),
    }
    assert ratios(rates, times) == {
        "train_vs_nn_transformer": 6,
        "train_vs_bart": 2,
        "greedy_vs_bart": 3,
        "beam_vs_bart": 2.5,
    }


def test_both_kinds_of_batch_hold_the_same_pairs_of_the_corpus_lengths():
    work = Workload(random_pairs(1280), torch.device("cpu"), rounds=1, n_batches=5)
    like, shuffled = (
        Counter((*p.source, *p.target) for batch in batches for p in unpadded(batch))
        for batches in (work.like_batches(), work.random_batches())
    )
    assert like == shuffled
    assert like.total() == 5 * 32
    assert mean(map(len, like)) == pytest.approx(92 + 17, abs=2)


def test_the_torch_peer_is_our_model_without_its_pointer():
    ours = tiny_model()
    peer = TorchTransformer(VOCAB, ours.config).eval()
    peer.stacks.load_state_dict(torch_names(ours.state_dict()))
    peer.tokens.load_state_dict(ours.embedding.tokens.state_dict())
    batch = Batch(random_ids([9, 3]), random_ids([2, 5], bos=True))
    assert_close(batch_loss(peer, batch), batch_loss(ours, batch))


@pytest.mark.parametrize("beam_size", [1, 4])
def test_a_model_that_stops_early_is_refused(beam_size):
    written = decoding.our_generate(tiny_model(), random_ids([9, 3]), beam_size=beam_size)
    decoding.require_full_length(lambda: written)
    with pytest.raises(RuntimeError, match="unfair"):
        decoding.require_full_length(lambda: [written[0], written[1][:-1]])


def test_the_count_of_operations_is_that_of_torch():
    model = tiny_model()
    batch = Batch(random_ids([9]), random_ids([4], bos=True))
    with FlopCounterMode(display=False) as counter:
        training.loss_with_plain_attention(model, batch).backward()
    assert training.useful_flop(unpadded(batch), model.config, VOCAB) == counter.get_total_flops()


@pytest.mark.parametrize(
    ("scores", "expected"), [([1, 6, 7], 20), ([6, 4, 7], 30), ([6, 7, 5], None)]
)
def test_the_baseline_is_passed_when_the_score_stays_above_it(scores, expected):
    assert seconds_to_pass(list(zip((10, 20, 30), scores, strict=True)), baseline=5) == expected
