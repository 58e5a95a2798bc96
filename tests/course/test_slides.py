"""Which slides a lesson makes, and the real slides in a browser with no network."""

import base64
import io
import json
import re
import shutil
from html import unescape
from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from lessons_lib.cli import main
from lessons_lib.commands.kit import EXTRAS
from lessons_lib.course.editions import lesson_files
from lessons_lib.course.predictions import find_predictions
from lessons_lib.paths import NOTEBOOKS
from tests.course.tiny_course import exercise

if not all(map(find_spec, EXTRAS["slides"])):
    pytest.skip("no slides: install the `slides` extra to run this", allow_module_level=True)

from lessons_lib.course.slides.blocks import markdown_blocks
from lessons_lib.course.slides.outline import outline
from lessons_lib.course.slides.prose import sentences

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
MEASURE = Path(__file__).with_name("measure_slides.js").read_text(encoding="utf-8")
each_deck = pytest.mark.parametrize(
    ("lang", "name"),
    [(lang, path.stem) for lang in ("en", "zh") for path in lesson_files(NOTEBOOKS)],
)


def plain(html):
    return unescape(re.sub(r"<[^>]*>", "", html.replace("</div>", "\n")))


def seen(slide):
    return plain("\n".join([slide.title, *(block.html for block in slide.blocks)]))


def slides_of(*cells):
    return outline(new_notebook(cells=[new_markdown_cell("## Section"), *cells]), lang="en")


def printing(code, text, **options):
    return new_code_cell(code, outputs=[new_output("stream", name="stdout", text=text)], **options)


def png():
    buffer = io.BytesIO()
    Image.new("RGB", (70, 36), "blue").save(buffer, format="png")
    return buffer.getvalue()


def picture(text):
    data = {"image/png": base64.b64encode(png()).decode(), "text/plain": text}
    return new_output("display_data", data=data)


@pytest.mark.parametrize(
    "pieces",
    [
        ["**The answer is b.** ", "torch gives 0.5 for `a. b`. ", 'It says "Go. Now." ', "Why?"],
        ["See Su et al. for $a. b$ (it is short. Read it). ", "**One. Two.**"],
        ["**答案是 b。**", "它说“走。快走。”", "为什么？", "看这里："],
    ],
)
def test_a_sentence_never_ends_inside_code_a_formula_a_quotation_or_bold_words(pieces):
    assert sentences("".join(pieces)) == pieces


def test_the_room_sees_the_point_and_the_introduction_and_the_speaker_has_all():
    aside = "This aside goes " + "on and " * 30 + "on. "
    first, second = slides_of(
        new_markdown_cell(f"{aside}A **mask** hides keys. {aside}Here is one:"),
        printing("import torch\nprint(mask)\nassert mask.any()", "<bos> $x$"),
        new_markdown_cell("That was all of it.\n\nAnother:"),
        printing("print(2)", "2"),
    )
    assert seen(first).split() == (
        "Section A mask hides keys. Here is one: print(mask) <bos> $x$".split()  # noqa: SIM905
    )
    assert aside in first.notes[0] and "That was all" in first.notes[1]
    assert "assert mask" in plain(first.code[0].html)
    assert seen(second).split() == ["Section", "Another:", "print(2)", "2"]


def test_an_exercise_shows_its_task_and_its_blank_and_no_result():
    (slide,) = slides_of(*exercise(1, 7))
    assert all(part in seen(slide) for part in ("返回它", "def f7():", "raise NotImplementedError"))
    assert "return 7" not in plain(str(slide)) and "the answer" not in plain(str(slide))


def test_a_question_shows_its_choices_and_experiment_and_the_next_slide_its_answer():
    asking, answering = slides_of(
        new_markdown_cell("**Predict:** how many?\n\n- **a.** few\n- **b.** lots", id="predict-1"),
        new_code_cell("total = 2 + 3"),
        printing("assert total > 4", "five", id="predict-1-result"),
        new_markdown_cell("**The answer is b.** It adds up.", id="predict-1-why"),
    )
    assert all(part in seen(asking) for part in ("how many?", "few", "lots", "2 + 3"))
    assert not re.search("five|assert|adds up", plain(str(asking)))
    assert seen(answering).split() == ["b.", "lots", "five", "It", "adds", "up."]


def test_the_room_is_not_told_to_use_a_control_that_is_a_picture():
    note = new_output("display_data", data={"text/html": '<i class="controls-note ">Run it</i>'})
    (slide,) = slides_of(
        new_markdown_cell("Move the slider."),
        new_code_cell("controls()", outputs=[note, picture("")]),
    )
    assert slide.remark.startswith("A still picture")
    assert not re.search("slider|Run it", seen(slide))
    assert plain("".join(slide.notes)).strip() == "In the notebook only:Move the slider."


@pytest.mark.parametrize(
    ("text", "alt"),
    [('"Loss" falls; step', "&quot;Loss&quot; falls; step"), ("<Figure size 7>", "")],
)
def test_a_stored_picture_is_described_by_its_stored_text(text, alt):
    (slide,) = slides_of(new_code_cell("figure", outputs=[picture(text)]))
    assert f'<img alt="{alt}"' in slide.blocks[0].html


def test_formulas_become_mathml_and_a_hint_stays_whole():
    inline, displayed, hint = markdown_blocks(
        "Take $d_k$, not `$x$`.\n\n$$\\frac{a}{b}$$\n\n"
        "<details><summary>Hint</summary>\n\nOne.\n\nTwo.\n\n</details>"
    )
    assert "<msub>" in inline.html and "<code>$x$</code>" in inline.html
    assert 'display="block"' in displayed.html and "<mfrac>" in displayed.html
    assert re.fullmatch(r"<details>.*One.*Two.*</details>\s*", hint.html, re.DOTALL)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("slides") / "幻灯 片"


@pytest.fixture(scope="module")
def outlines(folder):
    """Runs the command for both editions, and keeps each lesson beside the slides that it made."""
    made = {}

    def keep(lesson, lang):
        slides = outline(lesson, lang=lang)
        made[lang, slides[0].title[:2]] = lesson, slides
        return slides

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lessons_lib.course.slides.deck.outline", keep)
        for lang in ("zh", "en"):
            assert main(["slides", str(folder / lang), "--lang", lang]) == 0
    return made


@each_deck
def test_each_question_comes_before_its_answer_and_no_prose_is_lost(outlines, lang, name):
    lesson, slides = outlines[lang, name[:2]]
    order = "".join(slide.kind[0] for slide in slides if slide.kind in ("question", "answer"))
    assert re.fullmatch(f"(qa+){{{len(find_predictions(lesson))}}}", order)
    notes = "".join(note for slide in slides for note in slide.notes)
    for cell in (cell for cell in lesson.cells if cell.cell_type == "markdown"):
        assert all(b.html in notes for b in markdown_blocks(cell.source) if b.kind == "prose")
    said = (b.html for slide in slides for b in slide.blocks if b.kind in ("point", "caption"))
    assert not re.search(
        r"\$|\\[a-z]{3}|\*\*|`", plain(re.sub("<code>.*?</code>", "", "".join(said)))
    )
    assert "SOLUTION" not in str(slides)


@pytest.fixture(scope="module")
def page(folder, outlines):
    """A request beyond the slides' folder or a script error is a failure."""
    if not CHROMIUM:
        pytest.skip("no browser: install chromium to run this")
    allowed, trouble = (folder.as_uri(), "data:", "blob:"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(offline=True, viewport={"width": 1280, "height": 720})
        page.on("request", lambda r: r.url.startswith(allowed) or trouble.append(r.url))
        page.on("requestfailed", lambda request: trouble.append(request.url))
        page.on("pageerror", lambda error: trouble.append(error))
        yield page
    assert not trouble


@pytest.fixture
def visit(page, folder):
    def visit(name):
        page.goto((folder / f"{name}.html").as_uri())
        page.wait_for_function("window.Reveal?.isReady()")
        return page

    return visit


def go_to(page, selector):
    number = page.evaluate("s => Reveal.getSlides().findIndex(e => e.querySelector(s))", selector)
    page.evaluate(f"Reveal.slide({number})")
    return number


@each_deck
def test_every_slide_fits_and_nothing_is_under_22_pixels(page, folder, lang, name):
    # Written over the index, a deck finds its fonts loaded, and takes a third of the time.
    if not page.url.endswith(f"{lang}/index.html"):
        page.goto((folder / lang / "index.html").as_uri())
    page.evaluate("window.Reveal = undefined")
    page.set_content((folder / lang / f"{name}.html").read_text(encoding="utf-8"))
    page.wait_for_function("window.Reveal?.isReady()")
    assert page.evaluate(MEASURE)["faults"] == []


def test_the_arrows_turn_the_slides_after_a_click_in_the_viewer(visit):
    page = visit("en/04_masks")
    number, words = go_to(page, ".av"), page.locator(".present .av-queries .av-word")
    words.nth(0).click()
    page.keyboard.press("ArrowDown")
    expect(words.nth(1)).to_have_attribute("aria-pressed", "true")
    for key, step in [("ArrowRight", 1), ("ArrowRight", 2), ("ArrowLeft", 1), ("ArrowLeft", 0)]:
        page.keyboard.press(key)
        assert page.evaluate("Reveal.getIndices().h") == number + step
    words.nth(2).click()
    page.keyboard.press("ArrowLeft")
    assert page.evaluate("Reveal.getIndices().h") == number - 1


OWN = """# 01 · Mine

**Why?**

## Pictures

![A blue box](<图 1.png>)

| a | b |
| --- | --- |
"""
FIGURE = """%matplotlib inline
from lessons_lib.plots.style import new_figure
figure, (axes,) = new_figure("<i>It</i> rises", size=(13, 6))
axes.plot([1, 2], label="height")
axes.legend(fontsize=5)
figure"""


@pytest.fixture(scope="module")
def own(folder, tmp_path_factory):
    """An instructor's lesson that was never run, in the format before cells had ids."""
    course = tmp_path_factory.mktemp("我的 课")
    (course / "图 1.png").write_bytes(png())
    rows = "".join(f"| row {n} | {n} |\n" for n in range(30))
    cells = [
        new_markdown_cell(OWN + rows + "\nWatch it:"),
        new_code_cell(FIGURE),
        new_markdown_cell("All the lines:"),
        new_code_cell("\n".join(f"x{n} = {n}" for n in range(50))),
    ]
    lesson = json.loads(nbformat.writes(new_notebook(cells=cells))) | {"nbformat_minor": 4}
    for cell in lesson["cells"]:
        del cell["id"]
    (course / "01_mine.ipynb").write_text(json.dumps(lesson), encoding="utf-8")
    assert main(["slides", str(folder / "own"), "--course", str(course), "--run"]) == 0
    assert json.loads((course / "01_mine.ipynb").read_bytes()) == lesson
    return "own/01_mine"


def test_an_own_lesson_gets_large_labels_and_loses_no_row_or_line(visit, own):
    page = visit(own)
    assert page.locator(".finding").text_content() == "<i>It</i> rises"
    assert page.locator("svg").get_attribute("aria-label") == "<i>It</i> rises; height"
    assert "height" in page.locator("svg text").all_text_contents()
    assert page.get_by_alt_text("A blue box").evaluate("image => image.naturalWidth") == 70
    assert page.locator("td:first-child").all_text_contents() == [f"row {n}" for n in range(30)]
    assert page.locator(".page pre > div").all_text_contents() == [f"x{n} = {n}" for n in range(50)]
    assert (
        page.locator(".page:has-text('All the lines') pre > div").first.text_content() == "x0 = 0"
    )
    assert page.evaluate(MEASURE)["faults"] == []
    page.add_style_tag(content=".figure svg { width: 600px }")
    assert "px" in page.evaluate(MEASURE)["faults"][0]


def test_code_opens_on_the_slide_and_the_speaker_sees_the_notes(visit, own):
    page = visit(own)
    go_to(page, ".figure")
    with page.expect_popup() as popup:
        page.keyboard.press("s")
    expect(popup.value.locator(".speaker-controls-notes")).to_contain_text(
        "Watch it", timeout=60000
    )
    popup.value.close()
    page.locator(".present summary").click()
    expect(page.locator(".present .opened")).to_be_in_viewport(ratio=1)
    page.keyboard.press("ArrowRight")
    expect(page.locator("footer [open]")).to_have_count(0)


def lesson_text(*cells):
    return nbformat.writes(new_notebook(cells=list(cells)))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("notes.ipynb", lesson_text(), "01_first.ipynb"),
        ("01_a.ipynb", "{", "cannot be read"),
        ("01_a.ipynb", "[]", "cannot be read"),
        ("01_a.ipynb", lesson_text(new_markdown_cell("![](gone.png)")), "gone.png"),
        ("01_a.ipynb", lesson_text(new_markdown_cell("Why?", id="predict-1")), "needs choices"),
        ("01_a.ipynb", lesson_text(new_code_cell("### BEGIN SOLUTION")), "END SOLUTION"),
    ],
    ids=["name", "cut off", "other JSON", "picture", "prediction", "solution"],
)
def test_a_lesson_that_cannot_be_used_is_named_with_the_cause(name, text, cause, tmp_path, capsys):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert main(["slides", str(tmp_path / "new"), "--course", str(tmp_path)]) == 1
    error = capsys.readouterr().err
    assert cause in error and str(tmp_path) in error and not (tmp_path / "new").exists()
