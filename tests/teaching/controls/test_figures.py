import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from lessons_lib.errors import InputError
from lessons_lib.runs.saved import load_model
from lessons_lib.teaching.controls import beam_controls, summary_box
from lessons_lib.teaching.controls.beam_trace import trace_beams
from lessons_lib.teaching.controls.masks import measured_influence, plot_mask
from lessons_lib.teaching.controls.scale import N_KEYS, mean_largest
from lessons_lib.teaching.mistakes import MASKS
from lessons_lib.text import BOS
from lessons_lib.text.pairs import to_ids
from tests.plots.viewer.samples import ARTICLE, tiny_summarizer


@pytest.mark.parametrize(("divisor", "scale"), [("none", 1.0), ("√d_k", None), ("d_k", 1 / 64)])
def test_the_largest_weight_is_what_torch_gives_on_other_random_vectors(divisor, scale):
    torch.manual_seed(1)
    query, key = torch.randn(2000, 1, 64), torch.randn(2000, N_KEYS, 64)
    weights = scaled_dot_product_attention(query, key, torch.eye(N_KEYS)[None], scale=scale)
    assert mean_largest(64, divisor) == pytest.approx(weights.amax(-1).mean().item(), abs=0.03)


@pytest.mark.parametrize("name", MASKS)
def test_influence_follows_the_mask_and_leaves_the_seed_alone(name):
    mask, state = MASKS[name](6), torch.get_rng_state()
    assert torch.equal(measured_influence(mask) > 0, mask)
    assert torch.equal(torch.get_rng_state(), state)
    assert ("no position sees" in plot_mask(name).get_suptitle()) == (name == "causal")


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("decoding", [{}, {"no_repeat": 1, "length_penalty": 0.5}])
def test_the_trace_holds_the_models_own_scores_and_the_searchs_choice(seed, decoding):
    summarizer = tiny_summarizer(seed=seed, copy=seed % 2 == 0, beam_size=3, **decoding)
    steps, summary = trace_beams(summarizer, ARTICLE)
    copyable = list(ARTICLE) if summarizer.copies else []
    source = torch.tensor([to_ids(list(ARTICLE), summarizer.vocabulary, copyable)])
    for step in steps:
        assert [each.fate == "dropped" for each in step[:4]] == [False] * 3 + [True] * (
            len(step) > 3
        )
        assert [each.score for each in step] == sorted((each.score for each in step), reverse=True)
        for each in step:
            log_probs = summarizer.model(source, torch.tensor([[BOS, *each.ids[:-1]]]))[0]
            total = log_probs[range(len(each.ids)), each.ids].sum()
            assert each.score == pytest.approx(total.item(), abs=1e-3)
    assert [each.fate for each in steps[-1][:3]] == ["ended"] * 3
    penalty = summarizer.decoding.length_penalty
    best = max(steps[-1][:3], key=lambda each: each.score / len(each.ids) ** penalty)
    assert "".join(best.tokens[:-1]) == summary == summarizer.summarize([ARTICLE])[0]


def test_the_tree_is_drawn_at_every_step():
    controls = beam_controls(tiny_summarizer(max_length=4), ARTICLE)
    last = controls.inputs["step"].keywords["max"]
    titles = [controls.draw(step=step).get_suptitle() for step in range(1, last + 1)]
    assert titles[0].startswith(f"Step 1 of {last}")
    assert titles[-1].startswith("Every beam has ended")


@pytest.mark.parametrize(("article", "beam_size"), [(" ", 3), (ARTICLE, 1), (ARTICLE, 7)])
def test_a_tree_that_cannot_be_drawn_is_refused(article, beam_size):
    with pytest.raises(InputError):
        beam_controls(tiny_summarizer(), article, beam_size)


def test_the_box_takes_any_text():
    summarizer = tiny_summarizer()
    draw = summary_box(summarizer, ARTICLE).draw
    assert draw(article=ARTICLE).title == f"Summary: {summarizer.summarize([ARTICLE])[0]}"
    assert "empty" in draw(article=" ").data
    assert "first 255 tokens" in draw(article=ARTICLE * 10_000).note


def test_the_shipped_models_guided_search_is_refused():
    with pytest.raises(InputError, match="writes freely"):
        beam_controls(load_model().summarizer, ARTICLE)
