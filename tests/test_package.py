"""The wheel, built from the sdist and used far from the checkout, in awkward surroundings."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
STRAYS = [
    "data/corpus/train.jsonl",
    "data/model/checkpoint.safetensors",
    "lessons_lib/__pycache__/cli.pyc",
    "notebooks/Untitled.ipynb",
    "notebooks/.ipynb_checkpoints/03_attention-checkpoint.ipynb",
    "notebooks/runs/first/model.safetensors",
    ".venv/lib/module.py",
    "notes.txt",
]
# Files default to ASCII on Linux and macOS, and to the ANSI code page on Windows.
NOT_UTF8 = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def built(builder, source, folder, version="standard"):
    (path,) = builder(str(source)).build(directory=str(folder), versions=[version])
    return Path(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("package") / "我的 课程"


@pytest.fixture(scope="module")
def checkout(folder):
    """A copy of the course, littered as a used one is."""
    copy = folder / "checkout"
    for name in ("data", "lessons_lib", "notebooks"):
        shutil.copytree(ROOT / name, copy / name)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    for name in STRAYS:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(b"stray")
    return copy


@pytest.fixture(scope="module")
def sdist(folder, checkout):
    return built(SdistBuilder, checkout, folder)


@pytest.fixture(scope="module")
def wheel(folder, sdist):
    with tarfile.open(sdist) as archive:
        archive.extractall(folder / "unpacked", filter="data")
    return built(WheelBuilder, next((folder / "unpacked").iterdir()), folder)


@pytest.fixture(scope="module")
def python(folder, wheel):
    """Runs Python with the installed wheel ahead of the checkout, and returns what it prints."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-index"]
    subprocess.run([*pip, "--no-compile", "--target", folder / "installed", wheel], check=True)
    (folder / "work").mkdir()
    environment = os.environ | NOT_UTF8
    environment |= {"PYTHONPATH": str(folder / "installed"), "LESSONS_CACHE": str(folder / "cache")}

    def python(*arguments, stdin=""):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=folder / "work",
            env=environment,
            input=stdin.encode(),
            capture_output=True,
        )
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout.decode()

    code = "import os, sys, lessons_lib.paths as p; print(os.path.samefile(p.DATA, sys.argv[1]))"
    assert python("-c", code, folder / "installed/lessons_lib/bundled/data").strip() == "True"
    return python


def test_no_stray_file_ships(folder, checkout, sdist):
    with tarfile.open(sdist) as archive:
        assert not [item.name for item in archive if archive.extractfile(item).read() == b"stray"]
    with zipfile.ZipFile(built(WheelBuilder, checkout, folder / "direct")) as archive:
        assert not [name for name in archive.namelist() if archive.read(name) == b"stray"]


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs git's list of the course's files")
def test_every_committed_file_of_the_course_ships(wheel):
    listing = ["git", "ls-files", "-z", "data", "lessons_lib", "notebooks"]
    committed = subprocess.check_output(listing, cwd=ROOT).decode().split("\0")[:-1]
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name.removeprefix("lessons_lib/bundled/") for name in archive.namelist()}
    assert committed
    missing = set(committed) - shipped - {"notebooks/conftest.py"}  # which belongs to the tests
    assert not missing, "add these to [tool.hatch.build] in pyproject.toml"


def test_an_editable_install_copies_nothing_that_could_go_stale(folder, checkout):
    with zipfile.ZipFile(built(WheelBuilder, checkout, folder / "editable", "editable")) as archive:
        (link,) = (name for name in archive.namelist() if ".dist-info/" not in name)
        assert Path(archive.read(link).decode().strip()).samefile(checkout)


@pytest.mark.parametrize(("lang", "source"), [("en", "notebooks"), ("zh", "notebooks/zh")])
def test_start_lays_out_each_edition(folder, python, lang, source):
    python("-m", "lessons_lib", "start", f"课 {lang}", "--no-open", "--lang", lang)
    lessons = sorted((ROOT / source).glob("[0-9][0-9]_*.ipynb"))
    assert len(lessons) >= 13
    for lesson in lessons:
        copy = json.loads((folder / "work" / f"课 {lang}" / lesson.name).read_bytes())
        assert copy["cells"][0]["source"] == json.loads(lesson.read_bytes())["cells"][0]["source"]


def test_the_shipped_model_summarizes(python):
    news = (ROOT / "data/written-news/validation.jsonl").read_bytes().splitlines()[0]
    article = json.loads(news)["article"]
    (headline,) = python("-m", "lessons_lib", "summarize", stdin=article).splitlines()
    assert len(set(headline) & set(article)) >= 4


def test_train_on_a_file_made_from_the_shipped_templates(folder, python):
    code = """
import pathlib, sys
from lessons_lib.data.files import write_rows
from lessons_lib.data.templates import generate, load_templates
made = generate(load_templates(), 40)
write_rows(pathlib.Path(sys.argv[1]), [{"article": e.article, "summary": e.summary} for e in made])
"""
    python("-c", code, "新 闻.jsonl")
    train = ["train", "--data", "新 闻.jsonl", "--epochs", "1", "--device", "cpu", "--out", "模 型"]
    assert "ROUGE" in python("-m", "lessons_lib", *train)
    assert (folder / "work" / "模 型" / "report.html").is_file()
    assert (folder / "work" / "模 型" / "model.safetensors").is_file()
