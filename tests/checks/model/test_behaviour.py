import math
import random

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from lessons_lib.checks import check_model
from lessons_lib.errors import InputError
from lessons_lib.model import CopyingTransformer, ModelConfig, Transformer, sinusoidal_positions
from tests.checks.verdicts import assert_names, assert_pairs_fail, assert_passes, assert_verdict

BUGS = {
    "": None,
    "no mask": "future-leak",
    "transposed": "future-leak",
    "sees next": "future-leak",
    "self only": "past-ignored",
    "encoder unmasked": "padding-leak",
    "memory unmasked": "padding-leak",
    "batch mean": "batch-leak",
    "no source": "source-ignored",
    "no positions": "order-blind",
    "no target positions": "order-blind",
    "batch positions": "positions-on-batch",
    "dropout": "dropout-in-eval",
}


pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")


class Thesis(nn.Module):
    """A model built on nn.Transformer, as a student would write it."""

    def __init__(self, *bugs, style="post-norm", vocab=20, pad=0):
        super().__init__()
        torch.manual_seed(0)
        self.bugs, self.style, self.pad = bugs, style, pad
        self.tokens, self.out = nn.Embedding(vocab, 16), nn.Linear(16, vocab)
        layers = 1 if style == "one layer" else 2
        self.core = nn.Transformer(
            16, 2, layers, layers, 32, batch_first=True, norm_first=style == "weak"
        )
        self.table = nn.Parameter(sinusoidal_positions(32, 16))
        if style == "weak":
            for parameter in self.parameters():
                if parameter.dim() > 1:
                    nn.init.normal_(parameter, std=0.02)
        if style == "saturated":
            self.out.weight.data *= 50

    def embed(self, ids, bare=False):
        x = self.tokens(ids) * (4 if self.style == "saturated" else 1)
        if bare or "no positions" in self.bugs:
            return x
        if "batch positions" in self.bugs:
            return x + self.table[: len(ids), None]
        return x + self.table[: ids.size(1)]

    def forward(self, source, target):
        bugs, n = self.bugs, target.size(1)
        hidden = torch.ones(n, n).triu(2 if "sees next" in bugs else 1).bool()
        hidden = ~torch.eye(n).bool() if "self only" in bugs else hidden
        hidden = hidden.T if "transposed" in bugs else hidden
        x = self.embed(source)
        x = self.core(
            x * 0 if "no source" in bugs else x,
            self.embed(target, bare="no target positions" in bugs),
            tgt_mask=None if "no mask" in bugs else hidden,
            src_key_padding_mask=None if "encoder unmasked" in bugs else source == self.pad,
            memory_key_padding_mask=None if "memory unmasked" in bugs else source == self.pad,
        )
        x = x - 0.1 * x.mean(dim=0) if "batch mean" in bugs else x
        logits = self.out(F.dropout(x, 0.1) if "dropout" in bugs else x)
        return logits.log_softmax(dim=-1) if self.style == "saturated" else logits


class Recurrent(nn.Module):
    def __init__(self, packed=True):
        super().__init__()
        self.packed, self.tokens, self.out = packed, nn.Embedding(9, 8), nn.Linear(8, 9)
        self.encoder, self.decoder = (nn.LSTM(8, 8, batch_first=True) for _ in range(2))

    def forward(self, source, target):
        x = self.tokens(source)
        if self.packed:
            lengths = (source != 0).sum(dim=1)
            x = nn.utils.rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False)
        return self.out(self.decoder(self.tokens(target), self.encoder(x)[1])[0])


class Relative(nn.Module):
    """Knows order only through a penalty on distance."""

    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(12, 8)

    def mix(self, ids, allowed):
        x, places = self.tokens(ids), torch.arange(ids.size(1))
        scores = x @ x.mT / 8 - (places[:, None] - places).abs()
        return x + scores.masked_fill(~allowed, -math.inf).softmax(dim=-1) @ x

    def forward(self, source, target):
        real = (source != 0)[:, None]
        memory = self.mix(source, real)
        x = self.mix(target, torch.ones(target.size(1), target.size(1)).tril().bool())
        x = x + (x @ memory.mT / 8).masked_fill(~real, -1e9).softmax(dim=-1) @ memory
        return x @ self.tokens.weight.T


def ours(vocab=30, copy=False, **options):
    torch.manual_seed(1)
    return (CopyingTransformer if copy else Transformer)(
        vocab, ModelConfig(16, 2, 2, 32), **options
    )


@pytest.mark.parametrize("style", ["post-norm", "one layer", "weak", "saturated"])
@pytest.mark.parametrize("bug", BUGS)
def test_styles_crossed_with_mistakes(style, bug):
    report = check_model(Thesis(bug, style=style))
    assert (report.faults[0].id if report.faults else None) == BUGS[bug], report
    assert report.ok == (not bug)


def test_pairs_never_pass():
    bugs = ["sees next", "memory unmasked", "no source", "no target positions"]
    assert_pairs_fail(check_model, lambda *pair: Thesis(*pair, style="one layer"), bugs)


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("vocab", [6, 300])
def test_the_librarys_model_passes(vocab, copy):
    assert check_model(ours(vocab, copy)).ok


@pytest.mark.parametrize("leaks", [False, True])
def test_a_trained_model(leaks):
    model = ours(12, target_mask=lambda n: torch.ones(n, n).tril(int(leaks)).bool())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    ids = torch.randint(4, 12, (2, 6))
    for _ in range(40):
        optimizer.zero_grad()
        F.nll_loss(model(ids, ids[:, :-1]).mT, ids[:, 1:]).backward()
        optimizer.step()
    assert_verdict("future-leak" if leaks else None, check_model, model)


def test_other_architectures():
    torch.manual_seed(0)
    assert_passes(check_model, Recurrent())
    assert_passes(check_model, Relative())
    assert_names("padding-leak", check_model, Recurrent(packed=False))


def test_learned_positions_that_start_at_zero_pass_and_stay_at_zero():
    model = Thesis(style="one layer")
    nn.init.zeros_(model.table)
    assert_passes(check_model, model)
    assert not model.table.any()


@pytest.mark.parametrize("bug", ["", "sees next", "encoder unmasked"])
def test_tiny_weights_hide_no_leak_and_raise_no_false_alarm(bug):
    model = Thesis(bug, style="one layer").eval()
    for name, parameter in model.named_parameters():
        if parameter.dim() > 1 and name != "table":
            nn.init.normal_(parameter, std=0.005)
    assert_verdict(BUGS[bug], check_model, model)
    wrapped = check_model(lambda source, target: model(source, target))
    assert wrapped.status == ("failed" if bug == "sees next" else "unchecked"), wrapped


def test_another_pad_id():
    assert_passes(check_model, Thesis(pad=1, style="one layer"), pad_id=1)
    assert_names("padding-leak", check_model, Thesis(pad=1, style="one layer"))


def test_a_wrapped_model_keeps_its_mode_and_a_module_gets_its_own_back():
    model = ours()
    assert_names("dropout-in-eval", check_model, lambda source, target: model(source, target))
    states = torch.get_rng_state(), random.getstate()
    assert check_model(model).ok
    assert all(part.training for part in model.modules())
    assert torch.get_rng_state().equal(states[0]) and random.getstate() == states[1]


def test_outputs_that_cannot_be_probed():
    model = ours().eval()
    assert_names("shape", check_model, lambda s, t: model(s, t)[:, -1])
    assert_names("not-finite", check_model, lambda s, t: model(s, t) + 0 / t[..., None])
    assert_names("crash", check_model, lambda s, t: model(s, t) + s)
    assert check_model(lambda s, t: model(s, t).half()).status == "unchecked"
    with pytest.raises(InputError, match="vocab_size"):
        check_model(model, vocab_size=3)


def test_a_leak_of_the_length_alone():
    model = ours().eval()
    assert_names("future-leak", check_model, lambda s, t: model(s, t) / t.size(1))


def test_forbidden_tokens_are_harmless():
    model = ours().eval()
    assert_passes(check_model, lambda s, t: model(s, t).index_fill(-1, torch.tensor(0), -math.inf))
