import pytest
import torch
from torch.nn import functional as F

from lessons_lib.checks import check_copy_mix, check_spare_ids
from lessons_lib.model import mix
from lessons_lib.text import Tokenizer, Vocabulary
from lessons_lib.text.pairs import to_ids
from tests.checks.verdicts import assert_pairs_fail, assert_passes, assert_verdict

BUGS = ["", "repeats-overwritten", "gate-reversed", "gate-missing", "spare-ids-dropped"]


def mixer(*bugs):
    def fn(generated, weights, gate, source):
        vocab, length = generated.size(-1), source.size(1)
        copied = weights @ F.one_hot(source, vocab + length).float()
        if "repeats-overwritten" in bugs:
            copied = torch.zeros_like(copied).scatter(
                2, source[:, None].expand_as(weights), weights
            )
        if "spare-ids-dropped" in bugs:
            copied[..., vocab:] = 0
        gate = 1 - gate if "gate-reversed" in bugs else gate
        written = F.pad(generated, (0, length))
        return written + copied if "gate-missing" in bugs else torch.lerp(copied, written, gate)

    return fn


@pytest.mark.parametrize("bug", BUGS)
def test_copy_mix(bug):
    assert_verdict(bug or None, check_copy_mix, mixer(bug))


def test_pairs_never_pass():
    assert_pairs_fail(check_copy_mix, mixer, BUGS)


def test_the_librarys_pieces_pass():
    assert_passes(check_copy_mix, mix)
    assert_passes(
        check_spare_ids,
        lambda tokens, ids: to_ids(tokens, Vocabulary(ids, Tokenizer()), tokens)[:-1],
    )


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        ("repeat-renumbered", lambda ts, ids: [ids.get(t, len(ids) + i) for i, t in enumerate(ts)]),
        ("numbered-in-turn", lambda ts, ids: [ids.setdefault(t, len(ids)) for t in ts]),
        ("no-spare-id", lambda ts, ids: [ids.get(t, 3) for t in ts]),
        ("offset", lambda ts, ids: [ids.get(t, ts.index(t)) for t in ts]),
    ],
)
def test_spare_ids(fault, fn):
    assert_verdict(fault, check_spare_ids, fn)


def test_weights_placed_by_position():
    def fn(generated, weights, gate, source):
        return torch.cat([gate * generated, (1 - gate) * weights], dim=-1)

    assert_verdict("by-position", check_copy_mix, fn)


def test_an_index_that_is_not_expanded_is_named():
    def answer(generated, weights, gate, source):
        written = F.pad(gate * generated, (0, source.size(1)))
        return written.scatter_add(-1, source[:, None], (1 - gate) * weights)

    assert_verdict("first-step-only", check_copy_mix, answer)
