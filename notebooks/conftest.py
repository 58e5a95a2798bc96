"""nbval skips the cells that are tagged `download`, if the model cannot be had."""

import pytest

from tests.published import require_smollm2


def pytest_runtest_setup(item: pytest.Item) -> None:
    if "download" in getattr(item, "cell", {}).get("metadata", {}).get("tags", []):
        require_smollm2()
