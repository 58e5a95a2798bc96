"""The choice of torch, against the files that PyPI lists and pip's own rules for choosing one."""

import contextlib
import sys
from importlib import metadata
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest
from packaging import tags

from lessons_lib import language
from lessons_lib.environment import releases
from lessons_lib.environment.releases import RELEASES, System, choose_release, this_system
from lessons_lib.errors import InputError

MAC_WHEELS = {
    "2.11.0": "cp311.cp312.cp313.cp314-none-macosx_11_0_arm64",
    "2.13.0": "cp311.cp312.cp313.cp314-none-macosx_14_0_arm64",
}
SHORT = PureWindowsPath("C:/lessons")
WINDOWS = {"python": (3, 12), "platform": "win-amd64", "long_paths": False}


def folder_of(length):
    return PureWindowsPath("C:/" + "课" * (length - 3))


@pytest.mark.parametrize("minor", range(11, 17))
@pytest.mark.parametrize("macos", [11, 13, 14, 26])
def test_a_mac_gets_a_release_that_pip_can_install_or_is_told_which_python_to_get(minor, macos):
    def installable(minor):
        pythons = tags.cpython_tags((3, minor), ["none"], tags.mac_platforms((macos, 0), "arm64"))
        accepted = set(pythons)
        return [version for version, tag in MAC_WHEELS.items() if tags.parse_tag(tag) & accepted]

    system = System(python=(3, minor), platform="macosx-arm64", macos=macos)
    if installable(minor):
        chosen = choose_release(system, SHORT).version
        assert chosen in installable(minor)
        assert chosen == "2.13.0" or "2.13.0" not in installable(minor)
    else:
        newest = max(filter(installable, range(11, 17)))
        with pytest.raises(InputError, match=rf"Python 3\.{minor}\..* python3\.{newest} run.py"):
            choose_release(system, SHORT)


@pytest.mark.parametrize(("length", "version"), [(61, "2.13.0"), (62, "2.11.0"), (94, "2.11.0")])
def test_a_long_windows_path_gets_the_release_with_short_names(length, version):
    assert choose_release(System(**WINDOWS), folder_of(length)).version == version


def test_a_path_that_is_too_long_for_any_release_is_refused_unless_windows_allows_it():
    with pytest.raises(InputError, match=r"95 characters.* more than 94\. Move the folder"):
        choose_release(System(**WINDOWS), folder_of(95))
    assert choose_release(System(**WINDOWS | {"long_paths": True}), folder_of(200)) == RELEASES[0]


def test_the_files_of_the_installed_torch_fit_in_the_longest_folder_that_is_allowed():
    version = metadata.version("torch").partition("+")[0]
    if version not in [each.version for each in RELEASES]:
        pytest.skip("run.py does not install this release")
    # pip carries on if it cannot write a .pyc file.
    names = [str(file) for file in metadata.files("torch") or [] if file.suffix != ".pyc"]
    release = next(each for each in RELEASES if each.version == version)
    packages = folder_of(releases._room(release)) / ".venv" / "Lib" / "site-packages"
    assert max(len(str(packages / name)) for name in ["torch", *names]) < 260


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize(
    ("facts", "advice"),
    [
        ({"platform": "macosx-x86_64", "macos": 15}, "Intel"),
        ({"platform": "win32"}, "64-bit"),
        ({"platform": "win-arm64"}, "64-bit"),
        ({"platform": "linux-loongarch64", "glibc": (2, 38)}, "loongarch64"),
        ({"platform": "linux-x86_64", "glibc": (2, 17)}, "glibc 2.28"),
        ({"platform": "linux-x86_64", "glibc": ()}, "glibc 2.28"),
        ({"platform": "linux-x86_64", "glibc": (2, 28), "python": (3, 15)}, "python3.14 run.py"),
        (WINDOWS | {"python": (3, 15)}, "py -3.14 run.py"),
        (WINDOWS, "C:\\lessons"),
    ],
)
def test_a_system_with_no_build_is_told_what_to_do(monkeypatch, facts, advice, lang):
    monkeypatch.setattr(language, "_language", lang)
    with pytest.raises(InputError) as caught:
        choose_release(System(**{"python": (3, 12)} | facts), folder_of(120))
    assert advice in str(caught.value) and ("请" in str(caught.value)) == (lang == "zh")


def test_this_system_is_described_as_pip_sees_it():
    system = this_system()
    assert f"cp{system.python[0]}{system.python[1]}" == next(tags.sys_tags()).interpreter
    if system.glibc:
        assert "manylinux_{}_{}_".format(*system.glibc) in " ".join(tags.platform_tags())
    assert system.platform in releases.PLATFORMS


def test_a_python_for_both_kinds_of_mac_is_judged_by_the_one_that_runs_it(monkeypatch):
    monkeypatch.setattr(releases, "sys", SimpleNamespace(platform="darwin", version_info=(3, 12)))
    monkeypatch.setattr("sysconfig.get_platform", lambda: "macosx-10.13-universal2")
    monkeypatch.setattr("platform.mac_ver", lambda: ("13.6.1", ("", "", ""), "arm64"))
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    assert this_system() == System(python=(3, 12), platform="macosx-arm64", macos=13)


@pytest.mark.parametrize("setting", [1, 0, None])
def test_windows_is_asked_whether_it_allows_long_paths(monkeypatch, setting):
    def query(key, name):
        if setting is None or name != "LongPathsEnabled":
            raise FileNotFoundError
        return setting, 4

    registry = SimpleNamespace(
        HKEY_LOCAL_MACHINE=0, OpenKey=lambda *_: contextlib.nullcontext(), QueryValueEx=query
    )
    monkeypatch.setitem(sys.modules, "winreg", registry)
    monkeypatch.setattr(releases, "sys", SimpleNamespace(platform="win32", version_info=(3, 12)))
    assert this_system().long_paths == (setting == 1)
