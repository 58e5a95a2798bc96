import importlib

import pytest

from lessons_lib.course.editions import lesson_files, read_lesson
from lessons_lib.course.upgrade.imports import ImportFixer
from lessons_lib.course.upgrade.library import Library
from lessons_lib.paths import NOTEBOOKS

FILES = {
    "__init__": "",
    "model/__init__": "from .attention import attention, causal_mask\nfrom .net import Layer",
    "model/attention": "def attention(): ...\ndef causal_mask(): ...\ndef helper(): ...",
    "model/net": "class Layer: ...\nclass Config: ...",
    "runs/__init__": "from .team import Team",
    "runs/team": "class Team: ...\nclass Config: ...",
}
# In these cases L stands for lessons_lib.
MOVES = {
    "from L.model.masks import causal_mask": "from L.model import causal_mask",
    "from L.model.masks import Layer as X  # 注": "from L.model import Layer as X  # 注",
    "from L.model.config import Config": "from L.model.net import Config",
    "from L.training.team import Config, Team": (
        "from L.runs.team import Config\nfrom L.runs import Team"
    ),
    "from L.model.old import (\n    Layer,  # one (1)\n    causal_mask,\n)\nx = (1)": (
        "# one (1)\nfrom L.model import Layer, causal_mask\nx = (1)"
    ),
    "from L.model.old import Layer, \\\n    attention": "from L.model import Layer, attention",
    "def f():\n\tfrom L.model.old import Layer, helper": (
        "def f():\n\tfrom L.model import Layer\n\tfrom L.model.attention import helper"
    ),
    "if x: from L.model.old import Layer, helper; y": (
        "if x: from L.model import Layer; from L.model.attention import helper; y"
    ),
    "%%time\n!ls\nfrom L.model.old import Layer\ndef f(:": (
        "%%time\n!ls\nfrom L.model import Layer\ndef f(:"
    ),
    "from L.model import layers\nlayers.Layer()": "from L import model as layers\nlayers.Layer()",
    "import L.model.masks as m\nm.causal_mask": "from L import model as m\nm.causal_mask",
    "from L.model import attention\nattention.causal_mask": (
        "from L import model as attention\nattention.causal_mask"
    ),
    "import os, L.training.team\nL.training.team.Team.size": (
        "import os\nimport L.runs\nL.runs.Team.size"
    ),
    "import L.model.attention\nL.model.attention.causal_mask": (
        "import L.model.attention\nimport L.model\nL.model.causal_mask"
    ),
    "from L.model.attention import *\nLayer(helper)": (
        "from L.model.attention import *\nfrom L.model import Layer\nLayer(helper)"
    ),
}
NOTED = {
    "from L.training import team": ("from L.runs import team", "a guess"),
    "from L.model.old import fused, Layer": (
        "# No longer in the library: from L.model.old import fused\nfrom L.model import Layer",
        "model.old.fused no longer exists",
    ),
    "try:\n  from L.model.old import fused": (
        "try:\n  # No longer in the library: from L.model.old import fused\n  pass",
        "fused no longer exists",
    ),
    "from L.old import Config": (
        "# No longer in the library: from L.old import Config",
        "lessons_lib.model.net or lessons_lib.runs.team",
    ),
    "from L.model.linear import Linear": ("from torch.nn import Linear", "comes from torch.nn"),
    "from L.model.masks import *\nLayer = causal_mask(len)": (
        "from L.model import causal_mask\nLayer = causal_mask(len)",
        "model.masks is gone",
    ),
    "from L.model import old\nold.Layer, old.causal_mask, old.helper": (
        "from L import model as old\nold.Layer, old.causal_mask, old.helper",
        "import helper from lessons_lib.model.attention",
    ),
    "from L.model import allocator\nallocator.keep()": (
        "# No longer in the library: from L.model import allocator\nallocator.keep()",
        "allocator no longer exists",
    ),
    "import L.model.allocator as a\na.keep()": (
        "from L import model as a\na.keep()",
        "allocator.keep no longer exists",
    ),
}
WORKING = [
    "from  L.model.attention import (helper,\n  causal_mask)  # as I like it",
    "from L.model import attention\nattention(1).shape",
    "from L.model import net\nnet.Layer, net.__file__",
    "import L, L.runs.team as t\nL.__file__, t.Team",
    "# from L.model.old import Layer",
    "from L.model.old import",
    "from L_extras import Layer",
]


@pytest.fixture(scope="module")
def fix(tmp_path_factory):
    root = tmp_path_factory.mktemp("library")
    for name, source in FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / f"{name}.py").write_text(source, encoding="utf-8")
    library = Library(root)
    return lambda source: ImportFixer(library, [source]).fix(source)


def spelt(case):
    for after in (".", " ", ",", "_"):
        case = case.replace(f"L{after}", f"lessons_lib{after}")
    return case


@pytest.mark.parametrize("old", MOVES)
def test_an_import_follows_its_name(fix, old):
    new = spelt(MOVES[old])
    assert fix(spelt(old)) == fix(new) == (new, [])


@pytest.mark.parametrize("old", NOTED)
def test_what_is_gone_or_unsure_is_noted_and_breaks_no_other_name(fix, old):
    new, notes = fix(spelt(old))
    assert new == spelt(NOTED[old][0]) == fix(new)[0]
    assert len(notes) == 1 and NOTED[old][1] in notes[0]


@pytest.mark.parametrize("source", [spelt(case) for case in WORKING])
def test_anything_else_is_left_as_it_is(fix, source):
    assert fix(source) == (source, [])


def test_the_lessons_need_no_fixing():
    library = Library()
    for path in lesson_files(NOTEBOOKS):
        sources = [cell.source for cell in read_lesson(path).cells if cell.cell_type == "code"]
        fixer = ImportFixer(library, sources)
        assert [fixer.fix(source) for source in sources] == [(source, []) for source in sources]


def test_reading_the_source_finds_what_each_package_exports():
    library = Library()
    for package in (path.parent.name for path in library.root.glob("*/__init__.py")):
        module = importlib.import_module(f"lessons_lib.{package}")
        assert all(library.has(module.__name__, name) for name in getattr(module, "__all__", []))
