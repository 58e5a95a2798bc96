"""pyproject.toml must ask for what the library needs, and environment.yml for the same."""

import ast
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ENVIRONMENT = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))
PYTHON, *CONDA, PIP_SECTION = ENVIRONMENT["dependencies"]
*PIP, THE_PROJECT = PIP_SECTION["pip"]
PYPI_NAMES = {
    "playwright-python": "playwright",
    "pytorch-cpu": "torch",
    "matplotlib-base": "matplotlib",
    "seaborn-base": "seaborn",
}

# Colab's own code needs these very versions, so an install there must leave them alone.
COLAB = {
    "ipykernel": "6.17.1",
    "ipython": "7.34.0",
    "ipywidgets": "7.7.1",
    "jupyter_client": "7.4.9",
    "torch": "2.11.0",
    "traitlets": "5.7.1",
}


def versions(lines):
    return {PYPI_NAMES.get(r.name, r.name): r.specifier for r in map(Requirement, lines)}


def test_every_package_that_the_library_imports_is_declared():
    imported = set()
    for path in (ROOT / "lessons_lib").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    groups = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    declared = {canonicalize_name(name) for group in groups for name in versions(group)}
    undeclared = [
        module
        for module, packages in packages_distributions().items()
        if module in imported - {"lessons_lib"}
        and declared.isdisjoint(map(canonicalize_name, packages))
    ]
    assert "IPython" in imported and undeclared == []


def test_the_versions_that_colab_has_are_admitted():
    needs = versions(PROJECT["dependencies"])
    assert {name: version for name, version in COLAB.items() if version not in needs[name]} == {}


def test_a_plain_install_gets_no_tokenizers_that_the_tests_cannot_run_on():
    """transformers holds it back in the tests, and a student's install has no transformers."""
    assert "1.0.0" not in versions(PROJECT["dependencies"])["tokenizers"]


def test_the_same_packages_at_the_same_versions():
    wanted = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["test"], "pip"]
    assert versions(CONDA + PIP) == versions(wanted)


def test_pip_adds_only_the_project_and_what_conda_forge_lacks():
    assert set(versions(PIP)) == {"opencc", "pylopdf-fonts-zh-cn"}
    assert THE_PROJECT == "--editable=."


def test_a_supported_python_from_conda_forge_alone():
    assert PYTHON.removeprefix("python=") in SpecifierSet(PROJECT["requires-python"])
    assert ENVIRONMENT["channels"] == ["conda-forge", "nodefaults"]
