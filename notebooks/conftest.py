"""nbval skips the cells that are tagged `download`, if the model cannot be had."""

import pytest

from tests.published import OF_LESSON, require


def pytest_runtest_setup(item: pytest.Item) -> None:
    if "download" in getattr(item, "cell", {}).get("metadata", {}).get("tags", []):
        require(OF_LESSON[item.path.stem])
