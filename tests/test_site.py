"""Build the whole site once, and read it in a real browser that may ask no other host."""

import json
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from lessons_lib.errors import InputError
from website.build import own_files, publish

ROOT = Path(__file__).parents[1]
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
LESSONS = [*ROOT.glob("notebooks/[0-9][0-9]_*.ipynb"), *ROOT.glob("notebooks/zh/*.ipynb")]
DESKTOP, PHONE = 1280, 375
ANSWER = r"\**(?:The answer is|答案是) ([a-f])[.。]"


def page_of(source):
    return source.relative_to(ROOT).with_suffix(".html").as_posix()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    for module in ("furo", "latex2mathml", "myst_nb"):
        pytest.importorskip(module, reason="needs the site extra")
    out = tmp_path_factory.mktemp("site") / "课程 网站"
    subprocess.run([sys.executable, ROOT / "website" / "build.py", out], check=True)
    return out


@pytest.fixture(scope="module")
def address(site):
    """Below the root, as on a host that serves several projects."""
    handler = partial(SimpleHTTPRequestHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no browser: install chromium to run this")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, address):
    """An outside request is stopped. It fails the test, as do a missing file and a script error."""
    trouble = []

    def stop(route):
        trouble.append(route.request.url)
        route.abort()

    page = browser.new_page(base_url=address)
    page.route(lambda url: url.startswith("http") and not unquote(url).startswith(address), stop)
    page.on("response", lambda reply: reply.status < 400 or trouble.append(reply.url))
    page.on("pageerror", lambda error: trouble.append(error))
    yield page
    page.close()
    assert [each for each in trouble if not str(each).endswith("favicon.ico")] == []


def test_every_lesson_and_page_is_listed_on_the_front_page(site):
    front = (site / "index.html").read_text(encoding="utf-8")
    assert len(LESSONS) >= 26
    for source in [*LESSONS, *ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")]:
        assert f'href="{page_of(source)}"' in front


def test_links_lead_to_files_and_nothing_is_loaded_from_outside(site):
    class Links(HTMLParser):
        def handle_starttag(self, tag, attributes):
            for name, value in attributes:
                if name in ("href", "src") and tag != "use":
                    url = urlsplit(value)
                    assert tag == "a" or not url.netloc, (path, url)
                    if url.path and not url.scheme:
                        assert (path.parent / unquote(url.path)).is_file(), (path, url)

    for path in site.rglob("*.html"):
        if "_modules" not in path.parts:  # the library's highlighted source: many, and all alike
            Links().feed(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_pages_fit_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    lessons = ["notebooks/03_attention", "notebooks/zh/10_copying", "notebooks/11_real_news"]
    for name in ["index", "README", "docs/contributing", "api/checks", *lessons]:
        page.goto(f"{name}.html")
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name


def test_a_formula_is_typeset(page):
    page.goto("notebooks/03_attention.html")
    fraction = page.locator("mfrac:has(msqrt)").first
    above, below = (part.bounding_box() for part in fraction.locator("> *").all())
    assert above["y"] + above["height"] <= below["y"]
    assert "$$" not in page.locator("article").inner_text()


@pytest.mark.parametrize(("folder", "prompt"), [("", "Show solution"), ("zh/", "显示答案")])
def test_a_solution_is_folded_until_it_is_asked_for(page, folder, prompt):
    page.goto(f"notebooks/{folder}03_attention.html")
    expect(page.locator("pre:visible", has_text="NotImplementedError")).to_have_count(4)
    solutions = page.locator("pre:visible", has_text="BEGIN SOLUTION")
    verdicts = page.locator("article div:visible", has_text=re.compile("^✓ [^\n]*$"))
    expect(solutions).to_have_count(0)
    before = verdicts.count()
    page.get_by_text(prompt).first.click()
    expect(solutions).to_have_count(1)
    assert verdicts.count() > before


# What a reader sees of each exercise, prediction and figure before pressing anything. The lesson
# takes the open page's place for a moment and is never drawn, which is far quicker than a visit.
AT_FIRST_SIGHT = """async (address) => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const lesson = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
  for (const image of all("img", lesson)) image.removeAttribute("src");
  document.querySelector("article").replaceWith(lesson.querySelector("article"));
  const seen = (each) => each.checkVisibility();
  const cellsOf = (text) => all("article .cell").filter((cell) => cell.textContent.includes(text));
  const sight = {
    verdicts: cellsOf("checks.exercise(").flatMap((cell) => all(".cell_output", cell)).length,
    folded: cellsOf("BEGIN SOLUTION").map((cell) => all(".cell_output", cell).map(seen)),
    predictions: all(".prediction").map((each) => ({
      shown: all(".cell_output, .outcome", each).filter(seen).length,
      looks: new Set(all("label", each).map((label) => getComputedStyle(label).background)).size,
      right: all("label.right strong:first-of-type", each).map((letter) => letter.textContent[0]),
    })),
    alts: all("article img:not(.av img)").map((image) => image.alt),
    text: all("article p").filter(seen).map((each) => each.textContent).join(" "),
  };
  document.querySelector("article").replaceChildren();
  return sight;
}"""


def test_no_lesson_gives_anything_away_and_every_figure_says_what_it_shows(page):
    page.goto("index.html")
    for source in LESSONS:
        cells = json.loads(source.read_bytes())["cells"]
        sight = page.evaluate(AT_FIRST_SIGHT, page_of(source))
        checks = [cell for cell in cells if re.fullmatch("exercise-.*-check", cell["id"])]
        assert sight["verdicts"] == 0 and sight["folded"] == [[False]] * len(checks), source
        whys = ["".join(cell["source"]) for cell in cells if cell["id"].endswith("-why")]
        answers = [found[1] for why in whys if (found := re.match(ANSWER, why))]
        expected = [{"shown": 0, "looks": 1, "right": [answer]} for answer in answers]
        assert answers and sight["predictions"] == expected, source
        assert not re.search(ANSWER, sight["text"]), source
        outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
        figures = [data for data in outputs if "image/png" in data and "text/html" not in data]
        assert len(sight["alts"]) == len(figures), source
        for alt in sight["alts"]:
            words = "[\u4e00-\u9fff]{2}" if source.parent.name == "zh" else "[a-z]{2} .*[a-z]{2}"
            assert re.search(words, alt) and not alt.startswith("<"), (source, alt)


@pytest.mark.parametrize("folder", ["", "zh/"])
def test_an_outcome_waits_for_a_choice_and_needs_no_script(browser, address, folder):
    page = browser.new_page(java_script_enabled=False)
    page.goto(f"{address}notebooks/{folder}03_attention.html")
    prediction = page.locator(".prediction", has_text="256").first
    assert "assert" not in prediction.inner_text() and "16.1" not in prediction.inner_text()
    prediction.locator("label.wrong").first.click()
    expect(prediction.locator(".outcome")).to_contain_text("√d_k", use_inner_text=True)
    expect(page.locator(".outcome:visible")).to_have_count(1)
    page.close()


def test_the_viewer_follows_the_pointer(page):
    page.goto("notebooks/09_reading_attention.html")
    view = page.locator(".av-live .av-view:visible").first
    words, keys = view.locator(".av-queries .av-word"), view.locator(".av-words").last
    words.first.hover()
    before = keys.text_content()
    words.last.hover()
    expect(keys).not_to_have_text(before)


def test_a_lesson_leads_to_its_twin(page):
    page.goto("notebooks/04_masks.html")
    page.locator(".other-edition").click()
    expect(page.locator("html")).to_have_attribute("lang", "zh-Hans")
    assert page.url.endswith("notebooks/zh/04_masks.html")
    page.locator(".other-edition").click()
    expect(page.locator("h1")).to_contain_text("Masks")


def test_a_chinese_page_has_a_chinese_menu_that_opens_at_its_lesson(page):
    page.set_viewport_size({"width": PHONE, "height": 600})
    page.goto("notebooks/zh/17_language_model.html")
    page.locator(".nav-overlay-icon").click()
    expect(page.locator(".sidebar-tree [aria-current]")).to_be_in_viewport(ratio=1)
    links = page.locator(".sidebar-tree a").evaluate_all("all => all.map((a) => a.href)")
    lessons = [link for link in links[1:] if "/notebooks/" in link]  # the first is to the twin
    assert len(lessons) == len(LESSONS) / 2 and all("/zh/" in link for link in lessons)
    labels = page.evaluate(
        """() => [
          ...document.querySelectorAll(".caption-text, .brand, .toc-title, .context, .back-to-top"),
        ].map((each) => each.textContent).concat(["aria-label", "title", "placeholder"].flatMap(
          (name) => [...document.querySelectorAll(`body [${name}]:not(.av *)`)]
            .map((each) => each.getAttribute(name))))"""
    )
    assert len(labels) > 10 and [each for each in labels if each.isascii()] == []
    page.get_by_placeholder("搜索").fill("softmax")
    page.keyboard.press("Enter")
    expect(page.locator("#search-status")).to_contain_text("找到")
    expect(page.locator("#search-results a").first).to_have_attribute("href", re.compile("/zh/"))


def test_a_figure_opens_at_its_full_size_on_a_phone(page):
    page.set_viewport_size({"width": PHONE, "height": 600})
    page.goto("notebooks/zh/04_masks.html")
    figure = page.locator(".cell_output img:not(.av img):visible").first
    figure.click()
    large = page.get_by_role("dialog").get_by_alt_text(figure.get_attribute("alt"))
    width = figure.evaluate("image => image.naturalWidth")
    assert figure.bounding_box()["width"] < PHONE < width
    expect(large).to_have_css("width", f"{width}px")
    page.mouse.wheel(2000, 0)
    page.wait_for_function(
        "image => image.getBoundingClientRect().right <= innerWidth", arg=large.element_handle()
    )
    page.get_by_role("button", name="关闭").click()
    expect(large).to_be_hidden()
    expect(figure).to_be_in_viewport()


def test_every_term_in_the_glossary_finds_its_lesson_first(page):
    lessons = {}  # a few terms have a second meaning, in another lesson
    for line in (ROOT / "docs" / "glossary.md").read_text(encoding="utf-8").splitlines():
        if line.startswith("|") and line.strip("| ")[-2:].isdigit():
            *names, number = line.strip("|").split("|")
            for term in filter(str.strip, re.split("[,;()、；（）]", ",".join(names))):
                folder = "notebooks/" if term.isascii() else "notebooks/zh/"
                lessons.setdefault(term.strip(), set()).add(folder + number.strip())
    assert {"束宽", "槽位", "键", "头", "交叉熵", "学习率", "beam size"} < set(lessons)
    page.goto("search.html")
    found = page.evaluate(
        "terms => terms.map((term) => search(term, false).map((hit) => hit.page.name))", [*lessons]
    )
    for (term, expected), pages in zip(lessons.items(), found, strict=True):
        assert expected <= {name.split("_")[0] for name in pages[: len(expected) + 1]}, term
        assert pages[0].split("_")[0] in expected, term


@pytest.mark.parametrize("term", ["交叉熵", "学习率", "束宽", "键", "掩码矩阵里的锅"])
def test_a_search_lists_the_lessons_that_hold_the_term_and_no_others(page, term):
    page.goto(f"search.html?q={term}")
    links = page.locator("#search-results a").evaluate_all("all => all.map((a) => a.pathname)")
    listed = {link.rpartition("/")[2][:2] for link in links if "/zh/" in link}
    in_prose, anywhere = set(), set()
    for source in ROOT.glob("notebooks/zh/*.ipynb"):
        for cell in json.loads(source.read_bytes())["cells"]:
            if term in json.dumps(cell, ensure_ascii=False):
                anywhere.add(source.name[:2])
                if cell["cell_type"] == "markdown" and "<details" not in "".join(cell["source"]):
                    in_prose.add(source.name[:2])
    assert in_prose <= listed <= anywhere


def test_a_search_quotes_no_answer_and_takes_a_query_as_text(page):
    for query, secret in ("The answer is", ANSWER), ("答案是", ANSWER), ("BEGIN SOLUTION", "### B"):
        page.goto(f"search.html?q={query}")
        quoted = page.locator('#search-results li:has(a[href^="notebooks"])').all_inner_texts()
        assert quoted and not re.search(secret, " ".join(quoted))
    page.goto("search.html?q=<img src=x>[(*qqzz")
    expect(page.locator("#search-status")).to_contain_text("Nothing was found")


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("causal masks", "notebooks/04_masks.html"),
        ("因果掩码的形状", "notebooks/zh/04_masks.html"),
        ("split_heads", "api/model.html#lessons_lib.model.attention.split_heads"),
        ("mirror China", "docs/install.html#a-mirror-in-china"),
    ],
)
def test_search_works_without_a_server(page, site, query, found):
    page.goto((site / "index.html").as_uri())
    page.get_by_placeholder("Search").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator("#search-results a").first).to_have_attribute("href", re.compile(found))


def test_a_folder_with_other_files_is_refused(tmp_path):
    (tmp_path / "index.html").write_bytes(b"mine")
    with pytest.raises(InputError, match="not a site that this command built"):
        own_files(tmp_path)


def test_a_rebuild_removes_its_own_old_pages_and_nothing_else(tmp_path):
    out = tmp_path / "out"
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.html").write_bytes(b"page")
    publish(tmp_path / "old", out, own_files(out))
    (out / "CNAME").write_bytes(b"mine")
    publish(tmp_path / "new", out, own_files(out))
    assert {path.name for path in out.glob("[!.]*")} == {"CNAME", "new.html"}
