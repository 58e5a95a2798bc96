"""Which release of PyTorch run.py can install on this system, decided before any download."""

import platform
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import PurePath

from lessons_lib.errors import InputError

MAX_PATH = 259  # characters in a file's path, on Windows without its setting for long paths
OTHER_PATHS = 140  # the longest path in site-packages that is not torch's, with a little to spare


@dataclass(frozen=True)
class Release:
    version: str
    oldest_macos: int
    longest_path: int  # in site-packages on Windows, with a build's name such as +cu130


# The first that fits is installed. The course is written and timed on the top one.
RELEASES = (
    Release("2.13.0", oldest_macos=14, longest_path=173),
    Release("2.11.0", oldest_macos=11, longest_path=119),
)
NEWEST_PYTHON = (3, 14)  # for 3.15, neither these releases nor any of opencc has a build
PLATFORMS = ("linux-x86_64", "linux-aarch64", "macosx-arm64", "win-amd64")
OLDEST_GLIBC = (2, 28)


@dataclass(frozen=True, kw_only=True)
class System:
    python: tuple[int, int]
    platform: str  # what this Python was built for, spelt as in PLATFORMS
    macos: int | None = None
    glibc: tuple[int, ...] | None = None  # on Linux; () if it has another C library
    long_paths: bool = True


def this_system() -> System:
    python, built_for = sys.version_info[:2], sysconfig.get_platform()
    if sys.platform == "win32":
        return System(python=python, platform=built_for, long_paths=_long_paths_are_on())
    if sys.platform == "darwin":  # one Python may be built for both kinds of Mac
        macos = int(platform.mac_ver()[0].split(".")[0])
        return System(python=python, platform=f"macosx-{platform.machine()}", macos=macos)
    library, version = platform.libc_ver()
    glibc = tuple(map(int, version.split(".")[:2])) if library == "glibc" else ()
    return System(python=python, platform=built_for, glibc=glibc)


def choose_release(system: System, folder: PurePath) -> Release:
    """The release for a .venv in `folder`. If there is none, the error says what to do."""
    _refuse_other_platforms(system)
    if system.python > NEWEST_PYTHON:
        newest = _dotted(NEWEST_PYTHON)
        python = f"py -{newest}" if system.platform.startswith("win") else f"python{newest}"
        raise InputError(
            f"Some packages that the course needs have no build for Python "
            f"{_dotted(system.python)}. Install Python {newest} beside it, from "
            f"https://www.python.org/downloads/ or your system's packages. Then, in {folder}, "
            f"run: {python} run.py"
        )
    usable = [each for each in RELEASES if not system.macos or system.macos >= each.oldest_macos]
    for release in usable:
        if system.long_paths or len(str(folder)) <= _room(release):
            return release
    raise InputError(
        f"The path of {folder} has {len(str(folder))} characters, and on Windows the install "
        f"fails with more than {max(map(_room, usable))}. Move the folder to a short path, such "
        "as C:\\lessons, and start run.py there."
    )


def _refuse_other_platforms(system: System) -> None:
    if system.platform == "macosx-x86_64":
        raise InputError(
            "PyTorch has no recent build for Intel Macs. If this Mac has Apple silicon, install "
            "Python from https://www.python.org/downloads/ and start run.py with that. "
            "Otherwise use Colab, as docs/install.md describes."
        )
    if system.platform in ("win32", "win-arm64"):
        raise InputError(
            f"PyPI has no PyTorch for this Python, which is built for {system.platform}. Install "
            'the "Windows installer (64-bit)" from https://www.python.org/downloads/windows/ '
            "and start run.py with that."
        )
    if system.platform not in PLATFORMS:
        raise InputError(
            f"PyPI has no PyTorch for {system.platform}. Use Colab, as docs/install.md describes."
        )
    if system.glibc is not None and system.glibc < OLDEST_GLIBC:
        raise InputError(
            f"PyTorch needs a Linux with glibc {_dotted(OLDEST_GLIBC)} or later, such as Ubuntu "
            "20.04 or Debian 10. Use a newer system, or Colab, as docs/install.md describes."
        )


def _room(release: Release) -> int:
    """How long the path of the course's folder may be."""
    return MAX_PATH - len("/.venv/Lib/site-packages/") - max(release.longest_path, OTHER_PATHS)


def _long_paths_are_on() -> bool:
    if sys.platform != "win32":
        return True
    import winreg

    settings = r"SYSTEM\CurrentControlSet\Control\FileSystem"
    try:
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, settings) as key:
            return winreg.QueryValueEx(key, "LongPathsEnabled")[0] == 1
    except OSError:  # it has never been set
        return False


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
