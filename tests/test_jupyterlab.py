"""What a student does in JupyterLab, done there."""

# ruff: noqa: F401, F811 (the fixture `lab` is imported, and then named as an argument)

import ast

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

from lessons_lib.text import SPECIAL_TOKENS
from tests.lab import PATIENCE, lab, run_all, save, wait_until_idle

CONTROLS = """
from lessons_lib.plots import show_weights
from lessons_lib.teaching import beam_controls, mask_controls, scale_controls
from tests.plots.viewer.samples import ARTICLE, tiny_summarizer
---
scale_controls()
---
mask_controls()
---
beam_controls(tiny_summarizer(), ARTICLE)
---
show_weights([[1, 0], [0, 1]], queries=["a", "b"])
"""


@pytest.fixture(scope="module")
def page(lab):
    page = lab.open("controls.ipynb", [new_code_cell(s.strip()) for s in CONTROLS.split("---")])
    run_all(page)
    return page


def test_fresh_settings_bring_no_pop_up_and_stay_fresh(lab, page):
    assert page.get_by_text("Jupyter news").count() == 0
    assert not [path for path in lab.settings.rglob("*") if "notification" in path.name]


def test_jupyterlabs_keys_work_after_a_click_in_the_viewer(page):
    cell = page.locator(".jp-CodeCell").nth(4)
    words, prompt = cell.locator(".av-queries .av-word"), cell.locator(".jp-InputPrompt")
    words.first.click()
    page.keyboard.press("ArrowDown")  # which would otherwise go to the next cell
    expect(words.last).to_have_attribute("aria-pressed", "true")
    save(page)
    page.keyboard.press("Shift+Enter")
    expect(prompt).to_have_text("[6]:", timeout=PATIENCE)
    words.first.click()
    page.keyboard.press("Escape")
    page.keyboard.press("Shift+Enter")
    expect(prompt).to_have_text("[7]:", timeout=PATIENCE)


def test_pictures_follow_their_controls_after_a_reload_and_outlast_the_kernel(page):
    cells = [page.locator(".jp-CodeCell").nth(n) for n in (1, 2, 3)]
    pictures = [cell.locator(".jp-OutputArea img:visible") for cell in cells]

    def move(divisor, mask, step):
        """The pictures once all three have changed. Each cell shows exactly one."""
        before = [picture.get_attribute("src") for picture in pictures]
        cells[0].get_by_role("button", name=divisor, exact=True).click()
        cells[1].get_by_role("button", name=mask, exact=True).click()
        cells[2].get_by_role("slider").press(step)
        for picture, old in zip(pictures, before, strict=True):
            expect(picture).not_to_have_attribute("src", old, timeout=PATIENCE)
        return [picture.get_attribute("src") for picture in pictures]

    first = [picture.get_attribute("src") for picture in pictures]
    moved = move("√d_k", "missing", "ArrowLeft")
    wait_until_idle(page)
    save(page)
    page.reload()
    cells[2].get_by_role("slider").wait_for()
    assert [picture.get_attribute("src") for picture in pictures] == moved
    assert move("none", "causal", "ArrowRight") == first

    page.get_by_role("menuitem", name="Kernel", exact=True).click()
    page.get_by_text("Restart Kernel…", exact=True).click()
    page.locator(".jp-Dialog .jp-mod-accept").click()
    expect(page.locator(".controls-note:visible")).to_have_count(3, timeout=PATIENCE)
    expect(page.locator(".lesson-controls:visible")).to_have_count(0)
    assert [picture.get_attribute("src") for picture in pictures] == moved


def only_what_is_needed(cells, names):
    """The cells' statements that these names depend on, so that nothing is trained or checked."""
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    needed, kept = set(names), []
    for statement in reversed(ast.parse(TransformerManager().transform_cell("\n".join(code))).body):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            kept.append(statement)
        elif isinstance(statement, ast.Assign) and needed & set(names_in(*statement.targets)):
            needed -= set(names_in(*statement.targets))
            needed |= set(names_in(statement.value))
            kept.append(statement)
    return new_code_cell("\n".join(map(ast.unparse, reversed(kept))))


def names_in(*trees):
    return (node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name))


def test_a_probe_in_lesson_12_shows_its_result(lab):
    cells = nbformat.read(lab.folder / "12_bug_lab.ipynb", as_version=4).cells
    place = next((n for n, cell in enumerate(cells) if cell.id.endswith("-probes")), None)
    assert place, "lesson 12 has no cell for probes"
    page = lab.open(
        "probes.ipynb", [only_what_is_needed(cells[:place], ["buglab", "SEED"]), cells[place]]
    )
    cell = page.locator(".jp-CodeCell").last
    cell.get_by_text("# Your probes go here").click()
    page.keyboard.press("End")
    page.keyboard.insert_text("\ncase.vocabulary.tokens[:2]")
    run_all(page)
    expect(cell.locator(".jp-OutputArea-output")).to_have_text(repr(list(SPECIAL_TOKENS[:2])))


def test_a_result_shows_only_once_the_student_has_chosen(lab):
    cells = nbformat.read(lab.folder / "03_attention.ipynb", as_version=4).cells
    place = [cell.id for cell in cells].index("predict-3-view-guess")
    above = only_what_is_needed(cells[:place], ["predict", "numbered"])
    page = lab.open(
        "predict.ipynb",
        [nbformat.v4.new_code_cell("%matplotlib inline"), above, cells[place - 1], cells[place]],
    )
    cell = page.locator(".jp-CodeCell").last
    run_all(page)
    expect(cell).to_contain_text("Choose first")
    expect(cell.locator("img")).to_have_count(0)
    cell.locator(".cm-content").fill('predict("3-view", answer="b")')
    page.keyboard.press("Control+Enter")
    expect(cell).to_contain_text("✗ You chose b. The answer is a.")
    expect(cell.locator("img")).to_have_count(1)
