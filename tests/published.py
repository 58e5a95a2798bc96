"""The real weights, for the tests that need them."""

from functools import cache

import pytest

from lessons_lib.pretrained import SMOLLM2, NotDownloadedError, fetch


@cache
def why_not_here():
    try:
        fetch(SMOLLM2)
    except NotDownloadedError as error:
        return str(error).splitlines()[0]
    return None


def require_smollm2():
    """Download the model if need be. With no copy and no network, skip the test and say why."""
    if reason := why_not_here():
        pytest.skip(reason)
