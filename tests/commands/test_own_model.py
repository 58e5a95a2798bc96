"""--build, --set and --init."""

import json
import re
import signal
from pathlib import Path

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from lessons_lib.cli import main
from lessons_lib.data import template_splits, write_rows
from lessons_lib.guided import GuidedSummarizer
from lessons_lib.runs import PRESETS, SHIPPED_MODEL, find_build, load_model, run
from lessons_lib.runs.folder import CHECKPOINT, WEIGHTS
from lessons_lib.runs.settings import ALLOWED, all_settings, checked
from tests import foreign
from tests.commands.tiny_run import arguments, shrink, signal_in_step

ROOT = Path(__file__).parents[2]
FOREIGN = ROOT / "tests" / "foreign.py"
SPLITS = template_splits(n_templates=2, n_train=24, n_validation=4, n_test=4)
TEST = SPLITS.tests["seen templates"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    for name, part in {
        "train": SPLITS.train,
        "validation": SPLITS.validation,
        "test": TEST,
    }.items():
        write_rows(
            folder / f"{name}.jsonl", [{"article": e.article, "summary": e.summary} for e in part]
        )
    return str(folder)


def train(out, *more):
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch)
        return main(arguments(out, *more))


def recorded(out):
    return json.loads((out / "metrics.json").read_bytes())


@pytest.mark.parametrize("name", ["Stock", "Bag", "the manual's"])
def test_a_model_in_a_file_is_trained_reported_on_scored_and_used(
    name, corpus, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("lessons_lib.guided.selector.EPOCHS", 0)
    build, out = ["--build", f"{FOREIGN}:{name}"], tmp_path / "run"
    if name == "the manual's":
        page = (ROOT / "docs" / "your-own-model.md").read_text(encoding="utf-8")
        (tmp_path / "后 norm.py").write_text(
            re.findall(r"```python\n(.*?)```", page, re.S)[0], "utf-8"
        )
        build[1] = f"{tmp_path / '后 norm.py'}:build"
    assert main(["train", "--data", corpus, "--epochs", "1", "--out", str(out), *build]) == 0
    metrics, page = recorded(out), (out / "report.html").read_text(encoding="utf-8")
    assert metrics["settings"]["build"] == build[1] and "d_model" not in metrics["settings"]
    assert "A model of your own" in page
    assert ("No attention was seen" in page) == (name == "Bag") != (out / "attention.png").exists()

    capsys.readouterr()
    assert main(["evaluate", "--model", str(out), "--data", corpus, "--json", *build]) == 0
    assert json.loads(capsys.readouterr().out)["model"] == metrics["tests"]["test"]["model"]
    assert main(["summarize", "--model", str(out), *build, TEST[0].article]) == 0
    summarizer = load_model(out, build=find_build(build[1])).summarizer
    assert capsys.readouterr().out.splitlines() == summarizer.summarize([TEST[0].article])
    assert main(["summarize", "--model", str(out), TEST[0].article]) == 1
    assert "--build FILE.py:NAME" in capsys.readouterr().err


def test_it_is_resumed_exactly_and_only_with_the_same_code(tmp_path, capsys):
    build, out = ["--build", f"{FOREIGN}:Stock"], tmp_path / "stopped"
    assert train(tmp_path / "unbroken", *build) == 0
    with pytest.MonkeyPatch.context() as patch:
        signal_in_step(patch, signal.SIGINT, 7)
        assert train(out, *build) == 130
    before = (out / CHECKPOINT).read_bytes()
    assert train(out, "--resume") == 1
    assert "the model was your own" in capsys.readouterr().err
    assert train(out, "--resume", "--build", f"{FOREIGN}:pre_norm") == 1
    assert "The model's code has changed" in capsys.readouterr().err
    assert (out / CHECKPOINT).read_bytes() == before
    assert train(out, "--resume", *build) == 0
    assert (out / WEIGHTS).read_bytes() == (tmp_path / "unbroken" / WEIGHTS).read_bytes()


@pytest.mark.parametrize(("name", "warned"), [("peeks", True), ("Stock", False)])
def test_a_model_that_sees_the_future_is_told_so_before_it_trains(name, warned, tmp_path, caplog):
    assert train(tmp_path, "--build", f"{FOREIGN}:{name}", "--epochs", "1") == 0
    assert ("Training goes on" in caplog.text) == warned


def test_each_file_gets_its_own_neighbours(tmp_path):
    for width in (3, 4):
        (folder := tmp_path / str(width)).mkdir()
        (folder / "my_sizes.py").write_text(f"WIDTH = {width}", encoding="utf-8")
        code = "from my_sizes import WIDTH\ndef build(vocab_size): return WIDTH"
        (folder / "model.py").write_text(code, encoding="utf-8")
        assert find_build(f"{folder / 'model.py'}:build")(9) == width


def test_from_python_with_guided_decoding(tmp_path, monkeypatch):
    monkeypatch.setattr("lessons_lib.guided.selector.EPOCHS", 0)
    results = run(tmp_path, SPLITS, preset="news", settings={"epochs": 1}, build=foreign.Recurrent)
    for example, headline in zip(TEST, results["seen templates"].model.summaries, strict=True):
        assert headline and set(headline) <= set(example.article + " ")
    assert isinstance(load_model(tmp_path, build=foreign.Recurrent).summarizer, GuidedSummarizer)


def test_settings_reach_the_model_and_the_record(corpus, tmp_path):
    changes = {"d_model": 12, "n_heads": 3, "n_layers": 1, "copy": False, "tokenizer": "characters"}
    changes |= {"learning_rate": 1e-4, "epochs": 2, "seed": 5, "max_length": 3, "vocab_size": 50}
    typed = [f"{name}={value}" for name, value in changes.items()]
    assert (
        main(
            [
                "train",
                "--data",
                corpus,
                "--out",
                str(tmp_path),
                "--set",
                *typed[:3],
                "--set",
                *typed[3:],
            ]
        )
        == 0
    )
    metrics, summarizer = recorded(tmp_path), load_model(tmp_path).summarizer
    assert changes.items() <= metrics["settings"].items()
    assert len(metrics["history"]["train_loss"]) == 2
    assert summarizer.model.embedding.tokens.weight.shape == (50, 12) and not summarizer.copies
    assert {len(token) for token in summarizer.vocabulary.tokens[4:]} == {1}
    assert len(summarizer.summarize([TEST[0].article])[0]) <= 3


@pytest.mark.parametrize("name", PRESETS)
def test_every_setting_can_be_set_and_is_documented(name):
    settings = all_settings(PRESETS[name])
    assert set(settings) <= set(ALLOWED) == {*all_settings(PRESETS["gpt"]), "rank"}
    assert all(
        checked(n, str(value)) == value for n, value in settings.items() if value is not None
    )
    page = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    assert all(f"`{setting}`" in page for setting in settings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--set dmodel=8", "no setting 'dmodel'. Did you mean d_model?"),
        ("--set d_model", "takes NAME=VALUE"),
        ("--set d_model=1.5", "a whole number from 1"),
        ("--set d_model=15", "multiple of n_heads=2"),
        ("--set d_model=16384 n_layers=9", "The limit is"),
        ("--set dropout=1", "dropout cannot be '1'"),
        ("--set learning_rate=nan", "learning_rate cannot be"),
        ("--set copy=maybe", "false or true"),
        ("--set tokenizer=syllables", "words or characters"),
        ("--set tokenizer=bpe guided=true", "picks words"),
        ("--set min_length=99", "min_length ≤ max_length"),
        ("--set n_templates=999", "templates"),
        ("--set seed=1 --seed 2", "given twice"),
        ("--set epochs=1 --minutes 2", "not both"),
        ("--epochs 0", "epochs cannot be '0'"),
        ("--set n_examples=9 --data CORPUS", "only template data"),
        ("--set d_model=8 --build FOREIGN:Stock", "your own code builds the model"),
        ("--set d_model=8 --init shipped", "the saved model has settled it"),
        ("--set max_length=300 --build FOREIGN:Stock", "have positions for such lengths"),
        ("--init nowhere", "has no model.json"),
        ("--init shipped --build FOREIGN:Stock", "has other weights than"),
        ("--build FOREIGN", "takes FILE.py:NAME"),
        ("--build nowhere.py:build", "no file nowhere.py"),
        ("--build FOREIGN:Stok", "It has: Stock, pre_norm"),
        ("--build FOREIGN:Head", "Head(200) fails: TypeError"),
        ("--build BROKEN:build", "NameError: name 'nn' is not defined (line 2)"),
    ],
)
def test_a_bad_option_is_named(options, message, corpus, tmp_path, capsys):
    (tmp_path / "broken.py").write_text("\nbuild = nn.Module\n", encoding="utf-8")
    places = {"FOREIGN": FOREIGN, "BROKEN": tmp_path / "broken.py", "CORPUS": corpus}
    words = [re.sub("|".join(places), lambda m: str(places[m[0]]), w) for w in options.split()]
    assert train(tmp_path / "run", *words) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("run/[!.]*"))


@pytest.mark.parametrize("build", [[], ["--build", f"{FOREIGN}:Stock"]])
def test_init_starts_from_the_saved_weights_and_vocabulary(build, corpus, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert train(first, *build) == 0
    still = ["--set", "learning_rate=1e-9", "--data", corpus, "--seed", "1"]
    assert train(second, "--init", str(first), *build, *still) == 0
    assert_close(load_file(second / WEIGHTS), load_file(first / WEIGHTS))
    tokens = [json.loads((out / "model.json").read_bytes())["tokens"] for out in (first, second)]
    assert tokens[0] == tokens[1]


def test_the_shipped_model_is_trained_further_and_stays_guided(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("lessons_lib.guided.selector.EPOCHS", 1)
    assert train(tmp_path, "--init", "shipped", "--data", corpus, "--set", "dropout=0.3") == 0
    tuned, shipped = load_model(tmp_path).summarizer, load_model().summarizer
    assert (tuned.decoding, tuned.guidance) == (shipped.decoding, shipped.guidance)
    assert tuned.model.config.dropout == 0.3
    new, old = load_file(tmp_path / WEIGHTS), load_file(SHIPPED_MODEL / WEIGHTS)
    for name in ("transformer.embedding.tokens.weight", "selector.words.weight"):
        assert 0 < (new[name] - old[name]).norm() < old[name].norm() / 2
