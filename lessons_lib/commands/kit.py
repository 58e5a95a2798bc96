"""`lessons slides`."""

import argparse
from importlib.util import find_spec
from pathlib import Path

from lessons_lib.commands.options import Commands
from lessons_lib.errors import InputError
from lessons_lib.invocation import pip_install
from lessons_lib.language import choose_language, say

EXTRAS = {
    "slides": ("latex2mathml", "markdown_it", "mdit_py_plugins", "sphinx_revealjs"),
}


def add_commands(commands: Commands) -> None:
    slides = commands.add_parser("slides", help="make slides of the lessons, to show offline")
    slides.add_argument(
        "--course", type=Path, metavar="DIR", help="a folder of your own lessons to make slides of"
    )
    slides.add_argument(
        "--run",
        action="store_true",
        dest="run_lessons",
        help="run the lessons for fresh outputs, and leave their files as they are",
    )
    slides.set_defaults(run=_slides)
    slides.add_argument("folder", type=Path, metavar="DIR", help="a new folder to write")


def _slides(args: argparse.Namespace) -> None:
    _require("slides")
    from lessons_lib.course.slides import slide_files
    from lessons_lib.paths import NOTEBOOKS

    _refuse_existing(args.folder, ["index.html"])  # before any lesson is run
    files = slide_files(choose_language(), args.course or NOTEBOOKS, run=args.run_lessons)
    _write_new(args.folder, files)
    say(f"Open {(args.folder / 'index.html').resolve()} in a browser.")


def _require(extra: str) -> None:
    if not all(map(find_spec, EXTRAS[extra])):
        raise InputError(
            f"This command needs the `{extra}` extra. In the project's folder, run: "
            f"{pip_install('--editable', f'.[{extra}]')}"
        )


def _refuse_existing(folder: Path, names: list[str]) -> None:
    for name in names:
        if (folder / name).exists():
            raise InputError(
                f"{folder / name} exists, and is never overwritten. Name a new folder."
            )


def _write_new(folder: Path, files: dict[str, bytes]) -> None:
    """Write the files, by their paths within `folder`, unless any of them is there already."""
    _refuse_existing(folder, list(files))
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                file.write(content)
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Name a new folder that you can write to."
        ) from None
