import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image

from lessons_lib.errors import InputError
from lessons_lib.plots.viewer import show_attention, show_weights
from tests.plots.viewer.samples import ARTICLE, MARKUP, tiny_summarizer

EVEN = torch.full((2, 3), 1 / 3)
WORDS = {"queries": ["a", "b"], "keys": ["x", "y", "z"]}


@pytest.mark.parametrize(
    ("weights", "names"),
    [
        (EVEN.tolist(), [""]),
        (EVEN.bfloat16().requires_grad_().expand(2, 2, 3), ["head 0", "head 1", "mean"]),
        (EVEN.expand(2, 1, 2, 3).numpy(), ["layer 0", "layer 1"]),
    ],
)
def test_each_shape_and_kind_of_array(weights, names):
    (view,) = show_weights(weights, **WORDS).views
    assert [each.name for each in view.maps] == names
    assert (view.opening.hundredths == 33).all()


@pytest.mark.parametrize(
    ("weights", "mask", "message"),
    [
        (EVEN.T, None, "2 queries and 3 keys"),
        (EVEN[0], None, r"shape \(3,\)"),
        (EVEN.expand(0, 2, 3), None, "no empty axis"),
        (EVEN.expand(1025, 2, 3), None, "1024 heads"),
        (None, None, "eager"),
        ((), None, "eager"),
        ({"logits": EVEN}, None, "output_attentions=True"),
        ((EVEN.expand(2, 4, 2, 3),), None, "batch of 2.*example="),
        ((EVEN.expand(1, 4, 2, 3), EVEN.expand(1, 3, 2, 3)), None, "one shape"),
        (((EVEN[None, None],), (EVEN[None, None, :1],)), None, "generate"),
        (EVEN * torch.nan, None, "NaN"),
        (EVEN * 9, None, "softmax"),
        ([[1.0], [0.5, 0.5]], None, "one tensor"),
        ([["a"] * 3] * 2, None, "real numbers"),
        (EVEN, torch.ones(2, 3), "booleans"),
        (EVEN, np.ones((3, 2), bool), "does not broadcast"),
        (EVEN, [True, True, False], "masked cell has weight 0.333"),
    ],
)
def test_bad_weights_are_named(weights, mask, message):
    with pytest.raises(InputError, match=message):
        show_weights(weights, mask=mask, **WORDS)


def test_an_empty_article_and_a_ruined_model_are_refused():
    summarizer = tiny_summarizer()
    with pytest.raises(InputError, match="empty"):
        show_attention(summarizer, " \n")
    for parameter in summarizer.model.parameters():
        parameter.data.fill_(torch.nan)
    with pytest.raises(InputError, match="NaN"):
        show_attention(summarizer, ARTICLE, "开诊")


def test_only_a_copying_model_has_a_pointer_and_a_gate():
    viewer = show_attention(tiny_summarizer(copy=False), ARTICLE)
    assert [view.name for view in viewer.views] == ["Cross-attention", "Encoder", "Decoder"]
    assert all(view.gate is None for view in viewer.views)


@pytest.mark.parametrize("summary_length", [15, 40])
def test_150_tokens_take_under_500_kb(summary_length):
    article = ARTICLE * 10
    bundle = show_attention(
        tiny_summarizer(), article, article[:summary_length]
    )._repr_mimebundle_()
    assert len(article) == 150
    assert sum(len(part.encode()) for part in bundle.values()) < 500_000


@pytest.mark.parametrize(("shape", "megabytes"), [((30, 9, 129), 2), ((512, 2, 66), 4)])
def test_the_largest_inputs_stay_small_and_one_token_more_is_refused(shape, megabytes):
    layers, heads, length = shape
    noise = torch.randn(
        layers, 1, heads, length, length, generator=torch.Generator().manual_seed(0)
    )
    viewer = show_weights(tuple(noise.softmax(dim=-1)), queries=["word"] * length)
    assert sum(len(part.encode()) for part in viewer._repr_mimebundle_().values()) < megabytes * 1e6
    longer = torch.zeros(()).expand(layers, 1, heads, length + 1, length + 1)
    with pytest.raises(InputError, match="4,500,000 weights"):
        show_weights(tuple(longer), queries=["word"] * (length + 1))


def weights_of(view):
    return torch.tensor(np.array([[each.weights for each in layer[:-1]] for layer in view.layers]))


def test_a_transformers_output_as_it_comes():
    transformers = pytest.importorskip("transformers")
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 2, "num_heads": 4}
    config = transformers.T5Config(vocab_size=9, attn_implementation="eager", **sizes)
    model = transformers.T5Model(config).bfloat16().eval()
    source, written = torch.arange(8).view(2, 4), torch.arange(6).view(2, 3)
    output = model(source, decoder_input_ids=written, output_attentions=True)
    words = {"queries": list("abc"), "keys": list("wxyz")}

    views = show_weights(output, example=1, **words).views
    assert [view.name for view in views] == ["Cross-attention", "Encoder", "Decoder"]
    for view, kind in zip(views, ["cross", "encoder", "decoder"], strict=True):
        layers = output[f"{kind}_attentions"]
        assert layers[0].requires_grad and layers[0].dtype == torch.bfloat16
        assert weights_of(view).equal(torch.stack(layers)[:, 1].double())
        assert view.opening.mask.all() == (kind != "decoder")
    (last,) = show_weights(output.cross_attentions[-1], example=1, **words).views
    assert weights_of(last).equal(weights_of(views[0])[-1:])

    alone = model.encoder(source[:1], output_attentions=True)
    for given in (alone, alone.attentions, torch.stack(alone.attentions)):
        (view,) = show_weights(given, queries=words["keys"]).views
        assert weights_of(view).equal(torch.cat(alone.attentions).double())


def test_the_bundle_has_a_small_picture():
    bundle = show_weights(
        torch.eye(5), queries=MARKUP, keys=MARKUP, title="$_$"
    )._repr_mimebundle_()
    png = base64.b64decode(bundle["image/png"])
    assert Image.open(io.BytesIO(png)).width > 400
    assert len(png) < 30_000
    assert bundle["text/plain"] == "<attention viewer: $_$>"


def test_saving_never_overwrites(tmp_path):
    path = show_weights(EVEN, title="第一", **WORDS).save(tmp_path / "注意 力.html")
    with pytest.raises(InputError, match="never overwritten"):
        show_weights(EVEN, title="第二", **WORDS).save(path)
    assert "第一" in path.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="Cannot write"):
        show_weights(EVEN, **WORDS).save(tmp_path / "absent" / "page.html")
