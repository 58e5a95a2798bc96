"""How a lesson is cut into slides, and the real slides in a browser with no network."""

import re
import shutil
from html import unescape
from importlib.util import find_spec

import pytest
import torch
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from playwright.sync_api import expect, sync_playwright

from lessons_lib.cli import main
from lessons_lib.commands.kit import EXTRAS
from lessons_lib.course.editions import lesson_files, read_lesson
from lessons_lib.paths import NOTEBOOKS
from lessons_lib.plots import show_weights
from tests.course.tiny_course import exercise

if not all(map(find_spec, EXTRAS["slides"])):
    pytest.skip("no slides: install the `slides` extra to run this", allow_module_level=True)

from lessons_lib.course.slides.blocks import MAX_LINES, code_blocks, markdown_blocks
from lessons_lib.course.slides.deck import split_lesson

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")


def text_of(blocks):
    return unescape(re.sub(r"<[^>]*>", "", "\n".join(block.html for block in blocks)))


def slides_of(*cells):
    lesson = new_notebook(cells=[new_markdown_cell("## Section"), *cells])
    return [text_of(slide) for slide in split_lesson(lesson, lang="en")]


def test_an_exercise_shows_its_blank_and_no_result():
    _, shown = slides_of(*exercise(1, 7))
    assert "def f7():" in shown and "raise NotImplementedError" in shown
    assert "return 7" not in shown and "the answer" not in shown


def test_printed_text_stays_text_and_progress_is_left_out():
    outputs = [
        new_output("stream", name="stdout", text="<bos> $x$"),
        new_output("stream", name="stderr", text="50%"),
    ]
    (shown,) = slides_of(new_code_cell("go('<eos>')", outputs=outputs))
    assert shown.split() == ["Section", "go('<eos>')", "<bos>", "$x$"]


def test_a_question_shows_its_choices_and_experiment_but_never_its_answer():
    result = [new_output("stream", name="stdout", text="five")]
    asking, answering = slides_of(
        new_markdown_cell("**Predict:** how many?\n\n- **a.** few", id="predict-1-sum"),
        new_code_cell("total = 2 + 3"),
        new_code_cell("assert total > 4", outputs=result, id="predict-1-sum-result"),
    )
    assert all(part in asking for part in ("how many?", "few", "2 + 3"))
    assert "five" not in asking and "assert" not in asking and "five" in answering


def test_long_code_is_cut_with_nothing_lost():
    lines = ['"""A string', *(f"line {n}" for n in range(50)), '"""', "", "x = 1"]
    blocks = code_blocks("\n".join(lines))
    assert text_of(blocks).split("\n") == lines
    for block in blocks:
        assert block.html.count("\n") < MAX_LINES
        assert block.html.count("<span") == block.html.count("</span>")


def test_formulas_become_mathml_and_a_hint_stays_folded():
    inline, displayed, hint = markdown_blocks(
        "Take $d_k$, not `$x$`.\n\n$$\\frac{a}{b}$$\n\n"
        "<details><summary>Hint</summary>\n\nOne.\n\nTwo.\n\n</details>"
    )
    assert "<msub>" in inline.html and "<code>$x$</code>" in inline.html
    assert 'display="block"' in displayed.html and "<mfrac>" in displayed.html
    assert re.fullmatch(r"<details>.*One.*Two.*</details>\s*", hint.html, re.DOTALL)


@pytest.mark.parametrize("path", lesson_files(NOTEBOOKS), ids=lambda path: path.stem)
@pytest.mark.parametrize(("lang", "folder"), [("en", NOTEBOOKS), ("zh", NOTEBOOKS / "zh")])
def test_every_question_ends_its_slide_and_every_formula_is_set(path, lang, folder):
    slides = split_lesson(read_lesson(folder / path.name), lang=lang)
    asked = sum(cell.source.count("**Predict") for cell in read_lesson(path).cells)
    kinds = " | ".join(" ".join(block.kind for block in slide) for slide in slides)
    assert len(re.findall(r"question( prose| code)* \|", kinds)) == asked
    prose = text_of(block for slide in slides for block in slide if block.kind == "prose")
    assert not re.search(r"\$|\\[a-z]{3}", prose)
    assert "SOLUTION" not in text_of(block for slide in slides for block in slide)


@pytest.fixture(scope="module")
def visit(tmp_path_factory):
    """Opens a page of the slides. A request beyond their folder or a script error is a failure."""
    if not CHROMIUM:
        pytest.skip("no browser: install chromium to run this")
    folder = tmp_path_factory.mktemp("slides") / "幻灯 片"
    assert main(["slides", str(folder)]) == 0
    allowed, trouble = (folder.as_uri(), "data:", "blob:"), []

    def visit(name):
        page.goto((folder / name).as_uri())
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(offline=True, viewport={"width": 1280, "height": 720})
        page.on("request", lambda r: r.url.startswith(allowed) or trouble.append(r.url))
        page.on("requestfailed", lambda request: trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        yield visit
    assert not trouble


def test_each_slide_fits_and_no_block_is_lost(visit):
    page = visit("index.html")
    page.get_by_role("link", name="03").click()
    page.wait_for_selector(".reveal.ready")
    spare = page.evaluate("""[...document.querySelectorAll(".page")].map((page, n) => {
        Reveal.slide(n);
        return Math.min(page.clientHeight - page.scrollHeight, page.clientWidth - page.scrollWidth);
    })""")
    slides = split_lesson(read_lesson(NOTEBOOKS / "03_attention.ipynb"), lang="en")
    assert len(spare) > len(slides) and set(spare) == {0}
    kinds = page.locator(".page > div").evaluate_all("all => all.map(one => one.classList[0])")
    assert kinds == [block.kind for slide in slides for block in slide]


def test_the_viewer_keeps_its_arrow_keys_and_the_slides_keep_the_rest(visit):
    page = visit("03_attention.html")
    page.wait_for_selector(".reveal.ready")
    page.evaluate(
        'Reveal.slide(Reveal.getIndices(document.querySelector(".av").closest("section")).h)'
    )
    queries, number = page.locator(".av-queries .av-word"), page.evaluate("Reveal.getIndices().h")
    queries.nth(0).click()
    page.keyboard.press("ArrowRight")
    expect(queries.nth(1)).to_have_attribute("aria-pressed", "true")
    assert page.evaluate("Reveal.getIndices().h") == number
    page.keyboard.press("PageDown")
    assert page.evaluate("Reveal.getIndices().h") == number + 1


@pytest.mark.parametrize("keys", [["Escape"], ["End"], ["PageUp", "PageDown"]])
def test_the_viewer_gives_the_arrow_keys_back(visit, keys):
    page = visit("03_attention.html")
    page.wait_for_selector(".reveal.ready")
    number = page.evaluate('Reveal.getIndices(document.querySelector(".av").closest("section")).h')
    page.evaluate(f"Reveal.slide({number})")
    page.locator(".av").first.evaluate(  # today's viewer, whichever the lesson has stored
        "(old, html) => old.replaceWith(document.createRange().createContextualFragment(html))",
        show_weights(torch.eye(3), queries=["a", "b", "c"]).html,
    )
    page.locator(".av-queries .av-word").first.click()
    for key in [*keys, "ArrowRight"]:
        page.keyboard.press(key)
    assert page.evaluate("[Reveal.getIndices().h, Reveal.isOverview()]") == [number + 1, False]
