import pytest
import torch
from torch import nn

from lessons_lib.checks import check_model
from lessons_lib.errors import InputError
from lessons_lib.model import ModelConfig, Transformer
from tests.checks.model.specimens import VOCAB, Assignment, D, blocks, past, waves
from tests.checks.verdicts import assert_names, assert_passes, assert_verdict


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Stack(nn.Module):
    def __init__(self, bug=""):
        super().__init__()
        self.bug, self.words, self.layers = bug, nn.Embedding(VOCAB, D), blocks("")

    def states(self, ids, allowed):
        x = self.words(ids) + waves(ids.size(1), self.bug)
        for layer in self.layers:
            x = layer(x, allowed)
        return x


def assert_unchecked(advice, model, **options):
    report = check_model(model, **options)
    assert report.status == "unchecked" and advice in "".join(report.notes), report


def test_an_inverted_mask_is_not_guessed_to_be_meant():
    class Hides(Stack):
        def forward(self, ids, mask):
            return self.states(ids, ~mask)

    assert_unchecked('mask="hide"', Hides())
    assert_passes(check_model, Hides(), mask="hide")
    assert_names("future-leak", check_model, Hides(), mask="keep")


@pytest.mark.parametrize("own", ["", "sees next", "nothing"])
def test_a_mask_that_the_model_makes_itself_is_the_one_checked(own):
    class Optional(Stack):
        def forward(self, ids, mask=None):
            made = past(ids.size(1), own) | (own == "nothing")
            return self.states(ids, made if mask is None else mask)

    assert check_model(Optional()).status == ("failed" if own == "sees next" else "passed")


def test_calls_that_need_showing():
    class Unusual(Stack):
        def forward(self, ids, mask, gain):
            return gain * self.states(ids, mask)

    assert_unchecked("no `forward`", Stack())
    assert_passes(check_model, Stack(), call=lambda m, ids: m.states(ids, past(ids.size(1))))
    assert_passes(check_model, Unusual(), call=lambda model, ids, mask: model(ids, mask, 2))
    assert_unchecked("`gain`", Unusual())
    with pytest.raises(InputError, match="built"):
        check_model(Unusual)


def test_an_encoder_is_declared_and_its_padding_judged_by_the_evidence():
    class Encoder(Stack):
        def forward(self, ids):
            return self.states(ids, (ids != 1)[:, None, None] if self.bug else torch.tensor(True))

    assert "causal=False" in check_model(Encoder()).faults[0].hint
    assert_unchecked("padding-leak", Encoder(), causal=False)
    assert_passes(check_model, Encoder(), causal=False, allow=["padding-leak"])
    assert_names("padding-leak", check_model, Encoder(), causal=False, pad_id=0)
    masked = Encoder("masks id 1")
    assert_names("padding-leak", check_model, masked, causal=False)
    masked.pad_idx = 1
    assert_passes(check_model, masked, causal=False)
    assert_names("one-way", check_model, Assignment(""), causal=False)


def test_a_function_is_looked_into_and_probabilities_are_refused():
    model = Assignment("d_k").eval()
    scale, probabilities = sorted(
        check_model(lambda ids: model(ids).softmax(-1)).faults, key=lambda f: f.id, reverse=True
    )
    assert (scale.layers, probabilities.id) == (("layers.1.own",), "probabilities")


@pytest.mark.parametrize("post", [False, True])
def test_a_last_norm_is_needed_after_pre_norm_layers_only(post):
    model = Assignment("")
    model.layers, model.last = blocks("", post=post, rope="halves"), nn.LayerNorm(D)
    assert [fault.layers for fault in check_model(model).faults] == ([] if post else [("last",)])


def test_experts_that_no_token_chose_are_no_fault():
    class Routed(nn.Module):
        def __init__(self):
            super().__init__()
            self.choices = nn.ModuleList(nn.Linear(D, D) for _ in range(3))

        def forward(self, x):
            return self.choices[int(torch.tensor([1.0, 0, 0]).argmax())](x)

    model = Assignment("")
    model.layers[1].own.o = Routed()
    assert_passes(check_model, model)


def test_reports_in_chinese():
    report = check_model(Assignment("no feed residual"), lang="zh")
    assert "残差" in report.summary and "位置：`layers.1.down`" in report.faults[0].evidence


def test_a_model_with_room_for_few_examples():
    class Small(Stack):
        def forward(self, ids):
            assert len(ids) <= 4
            return self.states(ids, past(ids.size(1)))

    assert_passes(check_model, Small())


@pytest.mark.parametrize(
    ("bug", "fault"), [("", None), ("no positions", "order-blind"), ("one speed", "speeds")]
)
def test_a_decoder_that_joins_its_two_texts(bug, fault):
    class Joined(Stack):
        def forward(self, source, written):
            ids = torch.cat([source, written], dim=1)
            real, allowed = ids != 0, past(ids.size(1))
            x = self.words(ids) + waves(ids.size(1), self.bug)[real.cumsum(dim=1) - 1]
            for layer in self.layers:
                x = layer(x, allowed & real[:, None, None])
            return x[:, source.size(1) :]

    assert_verdict(fault, check_model, Joined(bug))


def test_an_encoder_with_no_sign_of_text_is_a_model_of_sets():
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model = nn.Sequential(nn.Embedding(30, 16), layer)
    report = check_model(model, causal=False)
    assert report.ok and "sets" in "".join(report.notes)
    faults = check_model(model, causal=False, pad_id=0).faults
    assert {fault.id for fault in faults} == {"padding-leak", "order-blind"}


def test_a_query_with_every_key_hidden_gets_a_note():
    class Hidden(Transformer):
        def forward(self, source, written):
            starts_padded = written[:, :1, None] == 0
            return super().forward(source, written).masked_fill(starts_padded, torch.nan)

    config = ModelConfig(d_model=16, d_ff=16, n_layers=1)
    assert "every key hidden" in "".join(check_model(Hidden(20, config)).notes)
    assert "every key hidden" not in "".join(check_model(Transformer(20, config)).notes)
