"""Build the whole site once, and read it in a real browser that may ask no other host."""

import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup, SoupStrainer
from playwright.sync_api import expect, sync_playwright

from lessons_lib.errors import InputError
from website.build import own_files, publish

ROOT = Path(__file__).parents[1]
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
LESSONS = [*ROOT.glob("notebooks/[0-9][0-9]_*.ipynb"), *ROOT.glob("notebooks/zh/*.ipynb")]
DESKTOP, PHONE = 1280, 375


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
    tags = SoupStrainer(["a", "img", "link", "script"])
    for path in site.rglob("*.html"):
        if "_modules" in path.parts:  # the library's highlighted source: many, and all alike
            continue
        for tag in BeautifulSoup(path.read_bytes(), "html.parser", parse_only=tags).find_all(True):
            url = urlsplit(tag.get("href") or tag.get("src") or "")
            assert tag.name == "a" or not url.netloc, (path, url)
            if url.path and not url.scheme:
                assert (path.parent / unquote(url.path)).is_file(), (path, url)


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
    expect(solutions).to_have_count(0)
    page.get_by_text(prompt).first.click()
    expect(solutions).to_have_count(1)


@pytest.mark.parametrize("folder", ["", "zh/"])
def test_an_outcome_waits_for_a_choice(page, folder):
    page.goto(f"notebooks/{folder}03_attention.html")
    prediction = page.locator(".prediction", has_text="256").first
    assert "assert" not in prediction.inner_text() and "16.1" not in prediction.inner_text()
    prediction.locator("label.wrong").first.click()
    expect(prediction.locator(".outcome")).to_contain_text("√d_k", use_inner_text=True)
    expect(page.locator(".outcome:visible")).to_have_count(1)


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


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("causal masks", "notebooks/04_masks.html"),
        ("因果掩码的形状", "notebooks/zh/04_masks.html"),
        ("split_heads", "api/model.html"),
    ],
)
def test_search(page, query, found):
    page.goto("index.html")
    page.get_by_placeholder("Search").fill(query)
    page.keyboard.press("Enter")
    expect(page.locator(f'#search-results a[href^="{found}"]').first).to_be_visible(timeout=30_000)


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
