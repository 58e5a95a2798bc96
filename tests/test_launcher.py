"""run.py, run as a program in a copy of the project whose .venv holds stand-in packages."""

import ast
import json
import os
import shutil
import signal
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import run
from lessons_lib.environment.releases import RELEASES, System, choose_release, this_system

# Logs its name, arguments and folder, and exits with the code in the variable EXIT_<name>.
STAND_IN = """
import json, os, sys
name = __spec__.name.split(".")[0]
if sys.argv[1:] != ["--version"]:
    print(json.dumps([name, sys.argv[1:], os.getcwd()]), file=open(os.environ["CALLS"], "a"))
    print("output of", name)
    sys.exit(int(os.environ.get("EXIT_" + name.upper(), 0)))
"""
NOT_NEEDED = shutil.ignore_patterns("__pycache__", "checks", "data", "runs", "teaching")


class Project:
    def __init__(self, folder):
        self.root, self.cwd, self.log = folder / "课程 [1]", folder, folder / "calls"
        venv.create(self.root / ".venv", symlinks=os.name != "nt")
        for name in "run.py", "pyproject.toml":
            shutil.copy(run.ROOT / name, self.root)
        shutil.copytree(run.ROOT / "lessons_lib", self.root / "lessons_lib", ignore=NOT_NEEDED)
        for name in "pip", "pytest", "lessons_lib":
            (self.packages / f"{name}.py").write_text(STAND_IN)

    @property
    def packages(self):
        return next(self.root.glob(".venv/**/site-packages"))

    @property
    def torch(self):
        return f"torch=={choose_release(this_system(), self.root).version}"

    def pretend(self, **facts):
        """From now on, the launcher believes that it runs on this system."""
        with (self.root / "lessons_lib/environment/releases.py").open("a") as file:
            file.write(f"this_system = lambda: {System(**facts)}\n")

    def start(self, *arguments, **variables):
        self.log.write_text("")
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("PIP_")}
        return subprocess.Popen(
            [sys.executable, self.root / "run.py", *arguments],
            cwd=self.cwd,
            env=inherited | {"CALLS": str(self.log)} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )

    def run(self, *arguments, **variables):
        """Run the launcher, and return the names of the programs that it ran."""
        process = self.start(*arguments, **variables)
        self.stdout, self.stderr = process.communicate(timeout=120)
        self.code = process.returncode
        assert "Traceback" not in self.stderr
        self.calls = [json.loads(line) for line in self.log.read_text().splitlines()]
        return [name for name, _, _ in self.calls]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve())


def test_installs_once_then_starts_the_lessons(project):
    assert project.run() == ["pip", "lessons_lib"]
    install = ["install", "--prefer-binary", project.torch, "--editable", "."]
    assert project.calls[0][1:] == [install, str(project.root)]
    assert project.calls[1][1] == ["start"]
    assert project.stdout == "output of lessons_lib\n"
    assert project.run() == ["lessons_lib"]


def test_speaks_chinese_and_passes_the_language_on(project):
    project.run("--lang", "zh", PYTHONUTF8="1")
    assert "正在安装" in project.stderr and project.calls[-1][1] == ["start", "--lang", "zh"]
    project.run("setup", "--lang", "zh", PYTHONUTF8="1")
    assert project.stdout.startswith("安装完成") and project.stdout.endswith(" --lang zh\n")
    project.run("--help", LANGUAGE="zh_CN", PYTHONUTF8="1")
    assert "只安装" in project.stdout


def test_passes_on_arguments_folder_and_exit_code(project):
    (project.cwd / "lessons_lib.py").write_text("raise SystemExit('not the library')")
    project.run("train", "--out", "我的 run", EXIT_LESSONS_LIB="7")
    assert project.calls[-1] == ["lessons_lib", ["train", "--out", "我的 run"], str(project.cwd)]
    assert project.code == 7


def test_installs_again_after_a_change_or_a_move(project):
    project.run("setup")
    with (project.root / "pyproject.toml").open("a") as file:
        file.write("# changed\n")
    assert project.run("setup") == ["pip"]
    project.root = project.root.rename(project.cwd / "moved")
    assert project.run("setup") == ["pip"]
    assert project.run("setup") == []


def test_a_failed_install_is_resumed_without_its_half_installed_package(project):
    assert project.run(EXIT_PIP="1") == ["pip"]
    assert project.code == 1
    assert "Run the same command" in project.stderr
    whole, half = project.packages / "a-1.dist-info", project.packages / "b-1.dist-info"
    whole.mkdir()
    half.mkdir()
    (whole / "INSTALLER").write_text("pip")
    assert project.run() == ["pip", "lessons_lib"]
    assert whole.exists() and not half.exists()


def test_failing_to_add_the_test_tools_leaves_the_course_usable(project):
    project.run("setup")
    assert project.run("test", EXIT_PIP="1") == ["pip"]
    assert project.run() == ["lessons_lib"]


def test_a_half_made_venv_is_made_again_and_pip_keeps_the_users_settings(project):
    (project.packages / "pip.py").unlink()
    mirror = project.cwd / "empty-mirror"
    mirror.mkdir()
    project.run("setup", PIP_CONFIG_FILE=os.devnull, PIP_INDEX_URL=mirror.as_uri())
    assert (project.packages / "pip").is_dir()
    assert "Looking in indexes: " + mirror.as_uri() in project.stderr
    assert "did not finish" in project.stderr


def test_says_why_the_venv_cannot_be_made(project):
    shutil.rmtree(project.root / ".venv")
    (project.root / ".venv").write_text("a file is in the way")
    assert project.run() == []
    assert "Could not create" in project.stderr


def test_the_link_to_the_source_is_readable_in_any_locale(project):
    link = project.packages / "_editable_impl_transformer_lessons.pth"
    link.write_text(str(project.root), encoding="utf-8")
    project.run("setup")
    assert (link.parent / link.read_text(encoding="ascii")).resolve() == project.root


def test_on_a_mac_the_library_is_found_although_icloud_hides_the_link(project):
    project.pretend(python=(3, 13), platform="macosx-arm64", macos=15)
    link = project.packages / "_editable_impl_transformer_lessons.pth"
    link.touch()
    (project.packages / "lessons_lib.py").unlink()
    project.run("setup")
    link.unlink()  # which is how Python treats a hidden one
    (project.root / "lessons_lib" / "__main__.py").write_text(
        "from lessons_lib.paths import NOTEBOOKS; print(ascii(str(NOTEBOOKS)))"
    )
    project.run("doctor")
    assert ast.literal_eval(project.stdout) == str(project.root / "notebooks")


@pytest.mark.parametrize(("macos", "torch"), [(14, "2.13.0"), (13, "2.11.0")])
def test_installs_the_release_that_this_system_has(project, macos, torch):
    project.pretend(python=(3, 12), platform="macosx-arm64", macos=macos)
    project.run("setup")
    assert f"torch=={torch}" in project.calls[0][1]


def test_a_system_with_no_release_is_told_before_anything_is_made_or_fetched(project):
    shutil.rmtree(project.root / ".venv")
    project.pretend(python=(3, 15), platform="macosx-arm64", macos=13)
    assert project.run() == [] and project.code == 1
    assert "Install Python 3.14" in project.stderr and not (project.root / ".venv").exists()


def test_a_finished_install_still_runs_when_a_newer_python_starts_it(project):
    project.run("setup")
    project.pretend(python=(3, 99), platform="linux-x86_64")
    assert project.run() == ["lessons_lib"]


def test_a_venv_of_another_python_is_not_installed_into(project, monkeypatch):
    monkeypatch.setattr(run, "PYTHON", project.root / run.PYTHON.relative_to(run.ROOT))
    assert run.venv_is_sound()
    (project.packages / "older.pth").write_text("import sys; sys.version_info = (3, 10, 0)")
    assert not run.venv_is_sound()


def test_test_runs_the_tests_then_the_lessons(project):
    assert project.run("test") == ["pip", "pytest", "pytest"]
    (_, install, _), (_, tests, _), (_, lessons, folder) = project.calls
    assert ".[test]" in install and tests[-1] == "tests" and folder == str(project.root)
    assert {"--nbval-lax", "--nbval-current-env", "notebooks"} <= set(lessons)
    assert project.run("test", EXIT_PYTEST="1") == ["pytest"]
    assert project.code == 1
    assert project.run() == ["lessons_lib"]


def test_another_build_of_torch_replaces_the_installed_one(project):
    project.run("setup")
    assert project.run("setup", "--torch-index", "URL") == ["pip", "pip", "pip"]
    (_, (_, pip), _), (_, torch, _), _ = project.calls
    assert "23.1.2" not in Requirement(pip).specifier  # it cannot read PyTorch's index
    assert torch == ["install", "--force-reinstall", project.torch, "--index-url", "URL"]


@pytest.mark.parametrize(
    ("arguments", "code"), [(["--help"], 0), (["setup", "--torch-index"], 2), (["test", "x"], 2)]
)
def test_usage_installs_nothing(project, arguments, code):
    assert project.run(*arguments) == []
    assert project.code == code and "python run.py setup" in project.stdout


@pytest.mark.skipif(os.name == "nt", reason="sends Ctrl-C to a POSIX process group")
def test_ctrl_c_lets_the_child_finish(project):
    (project.packages / "lessons_lib.py").write_text(
        "import signal, time\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: time.sleep(0.2); print('ready', flush=True); time.sleep(60)\n"
        "except KeyboardInterrupt: time.sleep(0.6); print('tidied up')\n"
    )
    process = project.start()
    assert process.stdout.readline() == "ready\n"
    os.killpg(process.pid, signal.SIGINT)
    stdout, stderr = process.communicate(timeout=30)
    assert (stdout, process.returncode) == ("tidied up\n", 0)
    assert "Traceback" not in stderr


def test_an_old_python_is_told_so(monkeypatch):
    source = (run.ROOT / "run.py").read_text(encoding="utf-8")
    program = compile(ast.parse(source, feature_version=(3, 6)), "run.py", "exec")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"3\.11 to 3\.14"):
        patch.setattr(sys, "version_info", (3, 10, 13))
        exec(program, {})


def test_each_pinned_torch_is_one_that_the_project_admits():
    project = tomllib.loads(Path(run.ROOT, "pyproject.toml").read_text(encoding="utf-8"))
    needs = {r.name: r.specifier for r in map(Requirement, project["project"]["dependencies"])}
    assert all(release.version in needs["torch"] for release in RELEASES)


def test_the_launcher_needs_only_the_standard_library():
    without_packages = [sys.executable, "-S", run.ROOT / "run.py", "--help", "--lang", "zh"]
    assert b"python run.py setup" in subprocess.check_output(without_packages)
