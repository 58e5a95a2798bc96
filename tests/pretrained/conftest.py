import pytest

from tests.pretrained.tiny_bert import publish, snapshot, stand_in


@pytest.fixture(scope="session")
def tiny_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("hub")
    publish(snapshot(cache))
    return cache


@pytest.fixture
def tiny_bert(tiny_cache, monkeypatch):
    stand_in(monkeypatch, tiny_cache)
