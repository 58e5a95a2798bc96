"""Install the course into .venv, then run it. See USAGE below."""

import io
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from typing import NoReturn, TextIO

# This file keeps to the syntax of Python 3.6, so that an old Python gets as far as this message.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"The course needs Python 3.11 to 3.14, and this is {sys.version.split()[0]}. "
        "Get one from https://www.python.org/downloads/\n"
        "本课程需要 Python 3.11 到 3.14 之间的版本，请从上面的网址下载。"
    )

# These need only the standard library, so they work before the install.
from lessons_lib.commands.parser import split_lang
from lessons_lib.environment.releases import RELEASES, System, choose_release, this_system
from lessons_lib.errors import InputError
from lessons_lib.invocation import launcher
from lessons_lib.language import command_language, say, set_language, translate

USAGE = """\
Install the course into .venv, then run it.

python run.py                          open the lessons in JupyterLab
python run.py setup                    only install
python run.py setup --torch-index URL  install, with the PyTorch build at URL (docs/install.md)
python run.py test                     run every test and every lesson
python run.py COMMAND ...              start, progress, doctor, train and more; each has --help

Add --lang zh for Chinese (中文)."""
ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PIP = "pip>=23.2"  # an older one rejects packages in PyTorch's index for an "inconsistent Name"
WHICH_PYTHON = "import sys, sysconfig; print(sys.version_info[:2], sysconfig.get_platform())"
PYTEST = ["-m", "pytest", "--numprocesses=logical", "--maxprocesses=4", "--dist=loadscope"]
NBVAL = ["--nbval-lax", "--nbval-current-env", "--nbval-cell-timeout=600"]


def fail(message: str) -> NoReturn:
    sys.exit(translate(message))


def python(*arguments: str, cwd: Path | None = None, stdout: TextIO | None = None) -> int:
    """Run the Python in .venv, and return its exit code."""
    # -P: a file such as torch.py in the current folder must not stand in for a library.
    child = subprocess.Popen([str(PYTHON), "-P", *arguments], cwd=cwd, stdout=stdout)
    while child.returncode is None:
        try:
            child.wait()
        except KeyboardInterrupt:  # Ctrl-C reaches the child too, which needs time to tidy up
            continue
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def venv_is_sound() -> bool:
    """Whether its pip works, and its Python is of the kind that torch was chosen for: this one."""
    try:
        subprocess.run([str(PYTHON), "-m", "pip", "--version"], capture_output=True, check=True)
        ours, its = (
            subprocess.check_output([str(each), "-I", "-c", WHICH_PYTHON])
            for each in (sys.executable, PYTHON)
        )
    except (OSError, subprocess.CalledProcessError):
        return False
    return ours == its


def prepare_venv() -> None:
    """Keep a sound .venv, less any half-installed package. Otherwise make a new one."""
    if not venv_is_sound():
        try:
            venv.create(VENV, clear=True, with_pip=True, symlinks=os.name != "nt")
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            fail(
                f"Could not create {VENV}: {error}\nCheck that you can write to that folder. "
                "On Debian and Ubuntu, also install the package python3-venv."
            )
    for package in list(VENV.glob("**/site-packages/*.dist-info")):
        # pip writes INSTALLER after a package's files, yet counts it as installed without one.
        if not (package / "INSTALLER").exists():
            shutil.rmtree(package)


def pip_install(*arguments: str) -> None:
    """Run pip with the user's own settings. It reports to stderr, as stdout is for results."""
    if python("-m", "pip", "install", *arguments, cwd=ROOT, stdout=sys.stderr):
        fail(
            "The install did not finish; pip gave its reason above. Run the same command to carry "
            "on. docs/install.md covers slow networks, mirrors and unsupported systems."
        )


def link_to_source(system: System) -> None:
    """See that the Python in .venv finds lessons_lib, whatever folder the course is in."""
    for link in VENV.glob("**/site-packages/*transformer_lessons.pth"):
        # Python 3.11 reads this file in the locale's encoding, and cannot start if it holds a
        # Chinese folder name in another. A relative path is plain ASCII.
        link.write_text(os.path.relpath(ROOT, link.parent), encoding="utf-8")
        if system.macos:
            # iCloud marks all that is in .venv as hidden, and Python skips a hidden .pth file.
            # It does import a hidden package, so this one sends it on to the real modules.
            signpost = link.with_name("lessons_lib") / "__init__.py"
            signpost.parent.mkdir(exist_ok=True)
            signpost.write_text(f"__path__ = [{str(ROOT / 'lessons_lib')!a}]\n", encoding="utf-8")


def install(*, tests: bool, torch_index: str | None = None) -> None:
    """Install the course, unless a stamp says that this very install has finished before."""
    state = f"{ROOT!a} {RELEASES}\n".encode() + (ROOT / "pyproject.toml").read_bytes()
    stamps = [VENV / "course.stamp", VENV / "tests.stamp"][: 2 if tests else 1]
    finished = all(stamp.exists() and stamp.read_bytes() == state for stamp in stamps)
    if finished and PYTHON.exists() and not torch_index:
        return
    system = this_system()
    torch = f"torch=={choose_release(system, ROOT).version}"
    say(f"Installing into {VENV}. The first time takes a few minutes.", file=sys.stderr)
    prepare_venv()
    if torch_index:
        pip_install(PIP)
        stamps[0].unlink(missing_ok=True)
        pip_install("--force-reinstall", torch, "--index-url", torch_index)
    # Where a package's newest release has no build for this system, take one that has.
    pip_install("--prefer-binary", torch, "--editable", ".[test]" if tests else ".")
    link_to_source(system)
    for stamp in stamps:
        stamp.write_bytes(state)


def main(arguments: list[str]) -> int:
    lang, others = split_lang(arguments)
    set_language(command_language(lang))
    command, *options = others or ["start"]
    if command == "setup" and (not options or options[:-1] == ["--torch-index"]):
        install(tests=False, torch_index=options[-1] if options else None)
        say(f"Installed. Open the lessons with: {launcher()}")
        return 0
    if command == "test" and not options:
        install(tests=True)
        os.environ["OMP_NUM_THREADS"] = "1"  # a process on each core is faster than threads
        return python(*PYTEST, "tests", cwd=ROOT) or python(*PYTEST, *NBVAL, "notebooks", cwd=ROOT)
    if command in ("setup", "test", "-h", "--help"):
        say(USAGE)
        return 0 if command.startswith("-") else 2
    install(tests=False)
    return python("-m", "lessons_lib", *([] if others else ["start"]), *arguments)


if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):  # a redirected Windows console may lack Chinese
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(main(sys.argv[1:]))
    except InputError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
