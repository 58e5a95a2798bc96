"""The real weights, for the tests that need them."""

from functools import cache

import pytest

from lessons_lib.pretrained import BERT, SMOLLM2, NotDownloadedError, fetch

OF_LESSON = {"17_language_model": SMOLLM2, "18_pretraining": BERT}


@cache
def why_not_here(name):
    try:
        fetch(name)
    except NotDownloadedError as error:
        return str(error).splitlines()[0]
    return None


def require(name):
    """Download the model if need be. With no copy and no network, skip the test and say why."""
    if reason := why_not_here(name):
        pytest.skip(reason)
