import json
import shutil
from unittest.mock import Mock

import pytest
import torch
from torch.testing import assert_close

from lessons_lib.decoding import DecodingConfig, Summarizer
from lessons_lib.errors import InputError
from lessons_lib.paths import SHIPPED_MODEL
from lessons_lib.runs.folder import SETTINGS, WEIGHTS
from lessons_lib.runs.saved import SavedModel, load_model, save_model
from lessons_lib.text import Vocabulary
from tests.tiny import tiny_model

ARTICLE = "球队昨晚在决赛中以3比1获胜，夺得冠军"


def small(seed=0):
    vocabulary = Vocabulary.build([ARTICLE], max_size=12)
    model = tiny_model(seed=seed, vocab=len(vocabulary), copy=True)
    return SavedModel(Summarizer(model, vocabulary, DecodingConfig(3, max_length=7), 33), 21)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_model_comes_back_whole_and_loading_draws_no_random_number(tmp_path):
    saved = small()
    save_model(saved, tmp_path / "新 model")
    state = torch.get_rng_state()
    loaded = load_model(tmp_path / "新 model")
    assert torch.equal(torch.get_rng_state(), state)
    ours, theirs = saved.summarizer, loaded.summarizer
    assert_close(theirs.model.state_dict(), ours.model.state_dict(), atol=0, rtol=0)
    assert (theirs.decoding, theirs.max_source_length, loaded.lead_length) == (
        ours.decoding,
        33,
        21,
    )
    assert theirs.summarize([ARTICLE]) == ours.summarize([ARTICLE])


def test_a_guided_model_is_saved_again_as_it_was(tmp_path):
    save_model(load_model(), tmp_path)
    again, shipped = (json.loads((f / SETTINGS).read_bytes()) for f in (tmp_path, SHIPPED_MODEL))
    ours, theirs = again.pop("proof"), shipped.pop("proof")
    assert ours["log_probs"] == pytest.approx(theirs["log_probs"], abs=1e-3)
    assert again == shipped  # the weights' checksum included


def test_a_model_is_never_overwritten_unasked_or_by_half(tmp_path, monkeypatch):
    save_model(small(), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="already holds"):
        save_model(small(1), tmp_path)

    monkeypatch.setattr("os.fsync", Mock(side_effect=[None, OSError("the disk is full")]))
    with pytest.raises(OSError, match="full"):
        save_model(small(1), tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def setting(**changes):
    return lambda data: json.dumps(json.loads(data) | changes).encode()


def inside(part, **changes):
    return lambda data: setting(**{part: json.loads(data)[part] | changes})(data)


@pytest.mark.parametrize(
    "damage",
    [
        setting(guidance=None),
        inside("guidance", selection=float("nan")),
        inside("guidance", selection=10**400),
        inside("guidance", fading=-5),
        inside("guidance", threshold="high"),
    ],
)
def test_odd_guidance_is_damage(tmp_path, damage):
    shutil.copy(SHIPPED_MODEL / WEIGHTS, tmp_path)
    (tmp_path / SETTINGS).write_bytes(damage((SHIPPED_MODEL / SETTINGS).read_bytes()))
    with pytest.raises(InputError, match=r"is damaged: .*model\.json"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (WEIGHTS, lambda data: data[:-100], "damaged: model.safetensors is not the file"),
        (WEIGHTS, lambda data: data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
        (SETTINGS, lambda data: data[:50], "damaged"),
        (SETTINGS, lambda data: b"", "damaged"),
        (SETTINGS, lambda data: b"[]", "damaged"),
        (SETTINGS, lambda data: b'{"format_version": 2}', "lacks 'weights_sha256'"),
        (SETTINGS, setting(model={"d_model": 64}), "sizes in model.json do not fit"),
        (SETTINGS, setting(model={"width": 64}), "damaged"),
        (SETTINGS, setting(tokens=[1] * 12), "vocabulary"),
        (SETTINGS, setting(decoding={"beam_size": 0}), "beam_size"),
        (SETTINGS, setting(decoding={"beam_size": 2.5}), "damaged"),
        (SETTINGS, setting(decoding={"length_penalty": "x"}), "length_penalty cannot be"),
        (SETTINGS, setting(decoding={"no_repeat": 2.0}), "no_repeat cannot be"),
        (SETTINGS, setting(model={"d_model": 0}), "d_model cannot be"),
        (SETTINGS, setting(model={"n_layers": 10**6}), "n_layers cannot be"),
        (SETTINGS, setting(decoding={"beam_size": 10**7}), "beam_size cannot be"),
        (SETTINGS, setting(proof={"source": 1}), "damaged"),
        (SETTINGS, setting(max_source_length=0), "damaged"),
        (SETTINGS, setting(max_source_length=10**9), "max_source_length cannot be"),
        (SETTINGS, setting(lead_length=True), "lead_length cannot be"),
        (SETTINGS, setting(decoding={}), "lacks 'beam_size'"),
        (SETTINGS, setting(proof=None), "proof is not valid"),
        (SETTINGS, inside("proof", tolerance=float("nan")), "proof is not valid"),
        (SETTINGS, inside("proof", source=[[4] * 10**5] * 2), "proof is not valid"),
        (SETTINGS, inside("proof", written=[[99] * 7] * 2), "proof is not valid"),
        (SETTINGS, inside("proof", log_probs=[-1.0] * 42), "damaged.*not what was written"),
        (SETTINGS, inside("model", n_heads=2), "damaged.*not what was written"),
        (SETTINGS, inside("model", dropout="x"), "dropout cannot be"),
        (SETTINGS, lambda data: b"[" * 10**5, "damaged"),
        (SETTINGS, setting(format_version="two"), "damaged"),
        (SETTINGS, setting(format_version=3), "format version 3"),
    ],
)
def test_damage_is_named(tmp_path, name, damage, message):
    save_model(small(), tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path)


def test_the_shipped_model_is_refused_by_a_library_that_has_been_edited(monkeypatch):
    monkeypatch.setattr("torch.nn.ReLU", torch.nn.GELU)
    with pytest.raises(InputError, match="made by other code than the library's model"):
        load_model()


def test_a_missing_file_is_named(tmp_path):
    shutil.copy(SHIPPED_MODEL / SETTINGS, tmp_path)
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        load_model(tmp_path)
