"""One interface: any `model(source, written)` is trained, decoded, saved and viewed as itself."""

from functools import partial

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from lessons_lib.decoding import CachedStepper, DecodingConfig, Stepper, Summarizer, beam_search
from lessons_lib.errors import InputError
from lessons_lib.model import Transformer, record_attention
from lessons_lib.plots import show_attention
from lessons_lib.runs import SavedModel, load_model, save_model
from lessons_lib.text import BOS, EOS, PAD, UNK, Batch, Pair, Vocabulary
from lessons_lib.training import Trainer, TrainingConfig, quick_loss
from tests import foreign
from tests.changed import CHANGED, SIZES
from tests.tiny import random_ids

ARTICLES = ["球队昨晚在决赛中获胜，夺得冠军", "球队获胜", "昨晚决赛，球队夺得冠军"]
VOCABULARY = Vocabulary.build(ARTICLES)
SIZE = len(VOCABULARY)
BUILDS = {f"foreign {name}": build for name, build in foreign.FOREIGN.items()} | CHANGED
each_model = pytest.mark.parametrize("name", BUILDS)


def summarizer_of(build, seed=0, **decoding):
    torch.manual_seed(seed)
    config = DecodingConfig(**{"min_length": 4, "max_length": 7} | decoding)
    return Summarizer(build(SIZE).eval(), VOCABULARY, config)


def greedy_by_hand(model, article):
    source, written = torch.tensor([VOCABULARY.encode(article)]), [BOS]
    while written[-1] != EOS and len(written) <= 7:
        scores = model(source, torch.tensor([written]))[0, -1, :SIZE].clone()
        scores[[PAD, BOS, UNK, *[EOS] * (len(written) <= 4)]] = -torch.inf
        written.append(int(scores.argmax()))
    return VOCABULARY.decode(written)


@each_model
@pytest.mark.parametrize("seed", range(3))
def test_it_is_decoded_by_its_own_forward(name, seed):
    summarizer = summarizer_of(BUILDS[name], seed)
    assert summarizer.summarize(ARTICLES) == [greedy_by_hand(summarizer.model, a) for a in ARTICLES]
    beams = summarizer.with_decoding(beam_size=3)
    sources = [torch.tensor([VOCABULARY.encode(article)]) for article in ARTICLES]
    plain = [beam_search(Stepper(beams.model, s, SIZE), beams.decoding)[0] for s in sources]
    assert beams.summarize(ARTICLES) == list(map(VOCABULARY.decode, plain))


@pytest.mark.parametrize("name", ["post-norm", "a window", "learned positions", "foreign bag"])
def test_these_keep_the_cache(name):
    stepper = CachedStepper(summarizer_of(BUILDS[name]).model, random_ids([6, 3], vocab=SIZE))
    beam_search(stepper, DecodingConfig(beam_size=3, min_length=6, max_length=9))
    assert stepper.was_right()


def test_an_error_in_a_model_with_a_cache_is_not_swallowed():
    def fail(module, inputs):
        if inputs[1].size(1) == 4:
            raise ZeroDivisionError

    summarizer = summarizer_of(foreign.Bag)
    summarizer.model.register_forward_pre_hook(fail)
    with pytest.raises(ZeroDivisionError):
        summarizer.summarize(ARTICLES)


@each_model
def test_it_is_trained_on_its_own_forward(name):
    model = summarizer_of(BUILDS[name]).model
    batch = Batch(random_ids([7, 3], vocab=SIZE), random_ids([2, 5], vocab=SIZE, bos=True))
    labels = batch.target[:, 1:]
    log_probs = model(batch.source, batch.target[:, :-1]).log_softmax(dim=-1)
    expected = -log_probs.gather(-1, labels[..., None])[labels != PAD].mean()
    trainer = Trainer(model, TrainingConfig())
    assert_close(trainer.loss(model, batch), expected)
    changes_forward = name.startswith("foreign") or name in ("another forward", "wrong shortcuts")
    assert (trainer.loss is quick_loss) != changes_forward


@pytest.mark.trains
@pytest.mark.parametrize("name", foreign.FOREIGN)
def test_a_foreign_model_learns(name):
    summarizer = summarizer_of(foreign.FOREIGN[name], min_length=1)
    headlines = ["冠军", "球队获胜", "昨晚决赛"]
    texts = zip(ARTICLES, headlines, strict=True)
    pairs = [Pair(VOCABULARY.encode(a), [BOS, *VOCABULARY.encode(h)]) for a, h in texts]
    Trainer(summarizer.model, TrainingConfig(epochs=4, batch_size=9, learning_rate=1e-2)).fit(
        pairs * 150, pairs
    )
    assert summarizer.summarize(ARTICLES) == headlines


@each_model
def test_it_comes_back_with_its_code_and_is_refused_without(name, tmp_path):
    summarizer = summarizer_of(BUILDS[name])
    save_model(SavedModel(summarizer, 9), tmp_path)
    loaded = load_model(tmp_path, build=BUILDS[name]).summarizer
    assert_close(loaded.model.state_dict(), summarizer.model.state_dict(), rtol=0, atol=0)
    assert loaded.summarize(ARTICLES) == summarizer.summarize(ARTICLES)
    with pytest.raises(InputError, match="Pass the code that made it") as refusal:
        load_model(tmp_path)
    assert "damaged" not in str(refusal.value)


@pytest.mark.parametrize("other", [{"norm_first": True}, {"n_heads": 4}, {"activation": "gelu"}])
def test_other_code_with_the_same_weights_is_refused(other, tmp_path):
    save_model(SavedModel(summarizer_of(foreign.Stock), 9), tmp_path)
    with pytest.raises(InputError, match=r"made by other code .* log-probabilities are up to"):
        load_model(tmp_path, build=lambda size: foreign.Stock(size, **other))
    with pytest.raises(InputError, match="has other weights than Bag"):
        load_model(tmp_path, build=foreign.Bag)


@pytest.mark.parametrize("persistent", [False, True])
def test_a_growing_table_and_a_mask_of_floats_neither_spoil_nor_weaken_the_proof(
    persistent, tmp_path, monkeypatch
):
    monkeypatch.setattr("lessons_lib.training.precision.has_fast_bfloat16", lambda device: True)
    build = partial(foreign.Growing, persistent=persistent)
    summarizer = summarizer_of(build)
    pairs = [Pair([5] * 90 + [EOS], [BOS, 5, 6, EOS])]
    Trainer(summarizer.model, TrainingConfig(epochs=2)).fit(pairs, pairs)
    save_model(SavedModel(summarizer, 9), tmp_path / "trained")
    save_model(SavedModel(summarizer_of(build), 9), tmp_path / "new")
    for name in ("trained", "new"):
        load_model(tmp_path / name, build=build)
        with pytest.raises(InputError, match="made by other code"):
            load_model(tmp_path / name, build=partial(build, bend=torch.nn.functional.gelu))


class WithTable(foreign.Stock):
    """Its positions are not saved, so a change of precision rounds them on one side only."""

    def __init__(self, vocab_size):
        super().__init__(vocab_size)
        self.register_buffer(
            "waves", torch.arange(256 * 16.0).sin().view(256, 16), persistent=False
        )

    def embed(self, ids):
        return self.tokens(ids) + self.waves[: ids.size(1)]


@pytest.mark.parametrize("build", [WithTable, foreign.Recurrent, CHANGED["post-norm"]])
@pytest.mark.parametrize("saved", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("loaded", [torch.float32, torch.bfloat16, torch.float64])
def test_another_precision_is_never_refused(build, saved, loaded, tmp_path):
    summarizer = summarizer_of(lambda size: build(size).to(saved))
    save_model(SavedModel(summarizer, 9), tmp_path)
    with torch.autocast("cpu", torch.bfloat16):
        again = load_model(tmp_path, build=lambda size: build(size).to(loaded)).summarizer
    assert next(again.model.parameters()).dtype == loaded


def explained(build):
    summarizer = summarizer_of(build)
    article, summary = (
        "球队昨晚获胜",
        "球队夺得冠军",
    )  # of one length, which must not confuse the kinds
    seen = summarizer.explain(article, summary)
    assert len(seen.source) == len(seen.target) == 4
    ids = [VOCABULARY.encode(article)], [[BOS, *VOCABULARY.encode(summary)[:-1]]]
    return summarizer.model, seen.weights, tuple(map(torch.tensor, ids))


@pytest.mark.parametrize("build", [foreign.Stock, foreign.pre_norm])
def test_the_weights_seen_in_torchs_transformer_are_those_that_it_reports(build):
    model, weights, inputs = explained(build)
    reported = {}

    def ask(module, arguments, named):
        each_head = {"need_weights": True, "average_attn_weights": False}
        reported[module] = module.forward(*arguments, **named | each_head)[1][0]

    for module in model.modules():
        if isinstance(module, nn.MultiheadAttention):
            module.register_forward_pre_hook(ask, with_kwargs=True)
    model(*inputs)
    encoder, decoder = model.body.encoder.layers, model.body.decoder.layers
    expected = {
        "encoder": [layer.self_attn for layer in encoder],
        "decoder": [layer.self_attn for layer in decoder],
        "cross": [layer.multihead_attn for layer in decoder],
    }
    assert_close(
        weights, {kind: torch.stack([reported[m] for m in ms]) for kind, ms in expected.items()}
    )


def test_a_joined_sequence_is_shown_in_three_parts():
    model, weights, inputs = explained(foreign.Joined)
    model(*inputs)
    own = torch.cat([head.weights for head in model.heads])[None]
    assert_close(
        weights,
        {"encoder": own[..., :4, :4], "decoder": own[..., 4:, 4:], "cross": own[..., 4:, :4]},
    )


def test_attention_a_step_at_a_time_is_one_map_and_the_vocabulary_is_none():
    model, weights, inputs = explained(foreign.Recurrent)
    model(*inputs)
    assert_close(weights, {"cross": torch.cat(model.weights)[None, None]})


@each_model
def test_it_is_viewed(name):
    summarizer = summarizer_of(BUILDS[name])
    if name == "foreign bag":
        with pytest.raises(InputError, match="No attention was seen"):
            show_attention(summarizer, ARTICLES[0])
        return
    tabs = [view.name for view in show_attention(summarizer, ARTICLES[0]).views]
    usual = ["Cross-attention", "Encoder", "Decoder"]
    unusual = {
        "foreign GRU": usual[:1],
        "post-norm": ["Pointer", *usual],
        "uneven heads": [usual[0], "Cross-attention (4)", *usual[1:]],
    }
    assert tabs == unusual.get(name, usual)


def test_watching_changes_no_output_and_leaves_no_hook():
    model, inputs = Transformer(SIZE, SIZES), (random_ids([5], vocab=SIZE),) * 2
    with pytest.raises(ZeroDivisionError), record_attention(model) as recorded:
        watched = model(*inputs)
        raise ZeroDivisionError
    recorded.clear()
    assert_close(model(*inputs), watched, rtol=0, atol=0)
    assert not recorded
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda scores: (scores, None), "returns a tuple"),
        (lambda scores: scores.transpose(0, 1), r"returns \(3, 1, "),
        (lambda scores: scores[:, -1], "must return one tensor"),
        (lambda scores: scores.squeeze(1), "must return one tensor"),
        (lambda scores: scores[:, 2:3][:, [0, 0, 0]], "raises IndexError"),
        (lambda scores: scores.softmax(dim=-1), "returns probabilities"),
        (lambda scores: scores[..., :-1], "Build the model for this vocabulary"),
    ],
)
def test_a_model_that_breaks_the_interface_is_told_how(spoil, message):
    summarizer = summarizer_of(foreign.Stock)
    summarizer.model.register_forward_hook(lambda module, inputs, scores: spoil(scores))
    with pytest.raises(InputError, match=message):
        summarizer.summarize(ARTICLES)
