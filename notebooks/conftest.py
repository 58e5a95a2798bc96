"""Which cells nbval runs."""

import pytest

from tests.published import OF_LESSON, require


def tags(item: pytest.Item) -> list[str]:
    return getattr(item, "cell", {}).get("metadata", {}).get("tags", [])


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Both editions have the same code, so only the English one trains."""
    items[:] = [one for one in items if not (one.path.parent.name == "zh" and "slow" in tags(one))]


def pytest_runtest_setup(item: pytest.Item) -> None:
    """Skip what needs a published model, if that cannot be had."""
    if "download" in tags(item):
        require(OF_LESSON[item.path.stem])
