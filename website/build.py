"""Build the lessons, the docs and the API reference into a static site. No lesson is run."""

import argparse
import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from lessons_lib.errors import InputError
from lessons_lib.invocation import pip_install

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
# Pages link to files in all of these, and Sphinx copies a file that is linked to.
FOLDERS = ("benchmarks", "data", "docs", "lessons_lib", "notebooks", "tests", "website")
MANIFEST = ".site-files.json"


def build(out: Path) -> None:
    """Build in a temporary folder, so that a failed build leaves the last site as it was."""
    old_files = own_files(out)
    with TemporaryDirectory() as scratch:
        source, built = Path(scratch, "source"), Path(scratch, "built")
        gather(source)
        sphinx = [sys.executable, "-m", "sphinx", "-M", "html", str(source), str(built)]
        options = ["--conf-dir", str(HERE), "--quiet", "--fail-on-warning"]
        if subprocess.run([*sphinx, *options], stdout=sys.stderr).returncode:
            raise InputError("The site was not written. Fix what Sphinx reports above.")
        publish(built / "html", out, old_files)


def gather(source: Path) -> None:
    """Copy the repository's layout, so that a link that works on GitHub works on the site."""
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns(".*", "__pyc*"))
    for path in ROOT.iterdir():
        if path.suffix in (".md", ".py", ".toml", ".yml") or path.name == "LICENSE":
            shutil.copy(path, source)
    shutil.copy(HERE / "index.md", source)
    (source / "api").mkdir()
    for package in (source / "lessons_lib").glob("*/__init__.py"):
        if (name := package.parent.name) != "commands":
            (source / "api" / f"{name}.rst").write_text(api_page(package.parent), encoding="utf-8")


def api_page(package: Path) -> str:
    """One package of the library, with a section for each module."""
    title = f"lessons_lib.{package.name}"
    lines = [package.name, "=" * len(package.name), "", f".. automodule:: {title}", ""]
    for path in sorted(package.rglob("[!_]*.py")):
        name = ".".join(path.relative_to(package).with_suffix("").parts)
        lines += [name, "-" * len(name), "", f".. automodule:: {title}.{name}"]
        lines += ["   :members:", "   :undoc-members:", ""]
    return "\n".join(lines)


def own_files(out: Path) -> list[Path]:
    """What the last build wrote. A folder that holds something else is refused."""
    if (out / MANIFEST).is_file():
        names = set(json.loads((out / MANIFEST).read_bytes()))
        return [path for path in out.rglob("*") if path.relative_to(out).as_posix() in names]
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not a site that this command built. Name a new folder.")
    return []


def publish(html: Path, out: Path, old_files: list[Path]) -> None:
    """Replace the last build's files. Any other, such as a web host's settings, stays."""
    names = [path.relative_to(html).as_posix() for path in html.rglob("*") if path.is_file()]
    for path in old_files:
        path.unlink()
    out.mkdir(parents=True, exist_ok=True)
    (out / MANIFEST).write_text(json.dumps(sorted(names), indent=0), encoding="utf-8")
    shutil.copytree(html, out, dirs_exist_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "out", nargs="?", type=Path, default=ROOT / "build" / "site", help="default: build/site"
    )
    out = parser.parse_args().out.resolve()
    if not all(map(find_spec, ("furo", "latex2mathml", "myst_nb"))):
        sys.exit(f"Install the site's tools first: {pip_install('--editable', f'{ROOT}[site]')}")
    print("Building the site. This takes about a minute.", file=sys.stderr)
    try:
        build(out)
    except (InputError, OSError) as error:
        sys.exit(str(error))
    print(f"Open {(out / 'index.html').as_uri()}")


if __name__ == "__main__":
    main()
