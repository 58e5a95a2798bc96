"""Point at words in a real browser, and compare the numbers on the page with the tensors."""

import io
import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from lessons_lib.plots.viewer import show_attention, show_weights
from tests.plots.viewer.samples import ARTICLE, MARKUP, SUMMARY, tiny_summarizer

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no browser: install chromium to run this")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(browser):
    """Opens HTML offline. A request or a script error fails the test."""
    trouble = []

    def visit(html, *, script=True):
        page = browser.new_page(java_script_enabled=script, offline=True)
        page.on("request", lambda r: r.url.startswith(("data:", "blob:")) or trouble.append(r.url))
        page.on("pageerror", lambda error: trouble.append(error))
        page.set_content("<!doctype html>" + html)
        if script:
            expect(page.locator(".av:not(.av-live)")).to_have_count(0)
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert not trouble


@pytest.fixture(scope="module")
def html():
    return show_attention(tiny_summarizer(), ARTICLE, SUMMARY).html


@pytest.fixture(scope="module")
def seen():
    return tiny_summarizer().explain(ARTICLE, SUMMARY)


def digits(weights):
    return [f"{weight:.2f}" for weight in weights.tolist()]


def words(scope, side):
    return scope.locator(f".av-view:visible .av-{side} .av-word")


def expect_numbers(scope, side, numbers):
    expect(words(scope, side).locator("b")).to_have_text(numbers)


@pytest.mark.parametrize(
    ("tab", "kind"), [("Cross-attention", "cross"), ("Encoder", "encoder"), ("Decoder", "decoder")]
)
def test_pointing_shows_the_weights_of_every_layer_and_head(visit, html, seen, tab, kind):
    page = visit(html)
    page.get_by_role("button", name=tab, exact=True).click()
    words(page, "queries").nth(3).hover()
    for layer, heads in enumerate(seen.weights[kind].double()):
        named = {f"head {h}": weights for h, weights in enumerate(heads)} | {"mean": heads.mean(0)}
        for name, weights in named.items():
            page.locator(".av-tile:visible", has_text=f"layer {layer}, {name}").focus()
            numbers = digits(weights[3])
            if kind == "decoder":
                numbers[4:] = ["masked"] * 2
            expect_numbers(page, "sources", numbers)


def test_a_click_chooses_a_head(visit, html, seen):
    page = visit(html)
    page.get_by_role("button", name="Encoder", exact=True).click()
    words(page, "queries").nth(2).click()
    page.locator(".av-tile:visible", has_text="layer 0, head 3").click()
    expect_numbers(page, "sources", digits(seen.weights["encoder"][0, 3, 2]))


@pytest.mark.parametrize("side", ["queries", "sources"])
def test_a_click_holds_a_word_until_esc(visit, html, side):
    page = visit(html)
    page.clock.install()
    own, chosen = words(page, side), page.locator(".av-view:visible .av-word[aria-pressed=true]")

    def rest_on(word):
        word.hover()
        page.clock.run_for(1000)

    own.nth(1).click()
    rest_on(words(page, "sources").nth(4))
    rest_on(words(page, "queries").nth(4))
    expect(chosen.and_(own.nth(1))).to_have_count(1)
    page.keyboard.press("ArrowRight")
    expect(chosen.and_(own.nth(2))).to_have_count(1)
    page.keyboard.press("Escape")
    rest_on(own.nth(0))
    expect(chosen.and_(own.nth(0))).to_have_count(1)


@pytest.mark.parametrize(("layers", "heads"), [(30, 9), (3, 12)])
def test_a_head_is_picked_where_the_overview_draws_it(visit, layers, heads):
    weights = torch.zeros(layers, heads, 60, 60)
    weights[2, 7, :, 31] = 1  # one thin line, in the only head that has any weight
    html = show_weights(weights, queries=list(map(str, range(60)))).html
    sheet = visit(html, script=False).locator(".av-sheet")
    dark = np.argwhere(np.array(Image.open(io.BytesIO(sheet.screenshot())).convert("L")) < 128)
    y, x = dark.mean(axis=0).tolist()

    page = visit(html)
    page.locator(".av-sheet").click(position={"x": x, "y": y})
    expect(page.locator(".av-chosen")).to_have_text("layer 2, head 7")
    expect_numbers(page, "sources", ["1.00" if key == 31 else "" for key in range(60)])
    large = np.array(Image.open(io.BytesIO(page.locator("canvas").screenshot())).convert("L"))
    assert int(large[20:].mean(axis=0)[3:-3].argmin() + 3) * 60 // large.shape[1] == 31
    page.keyboard.press("ArrowRight")
    beside = "layer 3, head 7" if layers > heads else "layer 2, head 8"
    expect(page.locator(".av-chosen")).to_have_text(beside)


def test_the_pointer_from_both_sides_and_the_gate(visit, html, seen):
    page = visit(html)
    for step in (0, 4):
        words(page, "queries").nth(step).hover()
        expect_numbers(page, "sources", digits(seen.pointer[step]))
    words(page, "sources").nth(2).hover()
    expect_numbers(page, "queries", digits(seen.pointer[:, 2]))
    gates = words(page, "queries").locator("small")
    expect(gates).to_have_text([f"gate {gate}" for gate in digits(seen.gate)])


def test_the_keyboard_reaches_everything(visit, html, seen):
    page = visit(html)
    for key in ["Tab", "ArrowRight", "Tab", "Home", "ArrowRight"]:  # cross-attention, second word
        page.keyboard.press(key)
    expect_numbers(page, "sources", digits(seen.weights["cross"][1].double().mean(0)[1]))
    for key in ["Tab", "Tab", "Home", "ArrowRight"]:  # past the article, to the second head
        page.keyboard.press(key)
    expect_numbers(page, "sources", digits(seen.weights["cross"][0, 1, 1]))


def expect_lit(row, weights, keys):
    strongest = [key for key in sorted(weights.topk(10).indices.tolist()) if weights[key] > 0.005]
    expect(row.locator(".av-keys")).to_be_visible()
    expect(row.locator(".av-keys > span")).to_have_text(
        [f"{keys[key]} {weights[key]:.2f}" for key in strongest]
    )


def test_mouse_and_keyboard_without_a_script(visit, html, seen):
    page = visit(html, script=False)
    expect(page.get_by_text("No script runs here")).to_be_visible()
    rows = page.locator(".av-row")
    for _ in range(3):  # the view's name, then two words
        page.keyboard.press("Tab")
    expect_lit(rows.nth(1), seen.pointer[1], seen.source)
    rows.nth(4).locator("summary").hover()
    expect_lit(rows.nth(4), seen.pointer[4], seen.source)
    expect(page.locator(".av-keys:visible")).to_have_count(1)


def test_without_scripts_or_style_sheets_as_in_an_untrusted_notebook(visit, html, seen):
    page = visit(re.sub(r"<(script|style)>.*?</\1>", "", html, flags=re.S), script=False)
    page.locator("summary", has_text="Cross-attention").click()
    view = page.locator(".av-view").nth(1)
    step = next(n for n in range(2) if view.locator(".av-keys").nth(n).is_hidden())
    view.locator(".av-row summary").nth(step).click()
    mean = seen.weights["cross"][1].double().mean(0)
    expect_lit(view.locator(".av-row").nth(step), mean[step], seen.source)
    expect(view.locator("img:visible")).to_have_count(10)


def test_masked_cells_differ_from_zeros_in_words_and_pictures(visit):
    weights, mask = [[1.0, 0.0, 0.0]], [True, True, False]
    html = show_weights(weights, queries=["q"], keys=["a", "b", "c"], mask=mask).html
    expect_numbers(visit(html), "sources", ["1.00", "0.00", "masked"])
    page = visit(html, script=False)
    expect(page.locator(".av-keys s")).to_have_text("c")
    pixels = np.array(Image.open(io.BytesIO(page.locator("img").screenshot())).convert("L"))
    full, zero, masked = (third[5:-5, 5:-5] for third in np.array_split(pixels, 3, axis=1))
    assert full.max() < 128 and zero.min() == 255
    assert masked.min() < 200 and masked.max() == 255  # stripes


def test_the_same_viewer_twice_on_a_page(visit, html, seen):
    first, second = visit(html + html).locator(".av").all()
    words(first, "queries").nth(1).hover()
    words(second, "queries").nth(2).hover()
    expect_numbers(second, "sources", digits(seen.pointer[2]))
    expect_numbers(first, "sources", digits(seen.pointer[1]))


def test_markup_stays_text(visit):
    page = visit(show_weights(torch.eye(5), queries=MARKUP, keys=MARKUP, title=MARKUP[0]).html)
    expect(words(page, "sources").locator("span")).to_have_text(MARKUP)
    expect(page.locator(".av-row > summary > b")).to_have_text(MARKUP)
    assert page.locator("script").count() == 1
    assert page.title() == ""
