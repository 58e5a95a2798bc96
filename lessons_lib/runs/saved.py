"""A model on disk: weights as safetensors and all else as JSON, so that loading runs no code."""

import hashlib
import json
import logging
import textwrap
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from lessons_lib.decoding import DecodingConfig, Summarizer
from lessons_lib.errors import InputError
from lessons_lib.guided import Guidance, GuidedSummarizer, Selector, TrimmingSummarizer
from lessons_lib.language import translate
from lessons_lib.model import GPT, CopyingTransformer, GPTConfig, ModelConfig, Transformer
from lessons_lib.paths import SHIPPED_MODEL, model_folder
from lessons_lib.pretrained import (
    BERT,
    PUBLISHED,
    AdapterConfig,
    HeadlineWriter,
    NotDownloadedError,
    SelectingWriter,
    describe_writer,
)
from lessons_lib.runs.building import Build, course_model, load_weights, name_of, own_model
from lessons_lib.runs.folder import SEEN, SETTINGS, WEIGHTS, claim, write_files
from lessons_lib.runs.proof import check_form, disproof, make_proof
from lessons_lib.runs.settings import checked, fewest_weights
from lessons_lib.text import SPECIAL_TOKENS, Vocabulary, load_tokenizer

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
PASS_CODE = "Pass the code that made it: --build FILE.py:NAME, or build= in Python."
# What reading a file with odd content can raise.
DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    RuntimeError,
    safetensors.SafetensorError,
)
COURSE_MODELS = (Transformer, CopyingTransformer, GPT)
DECODER_ONLY = "decoder only"
WORDS = "words"  # the selector's vocabulary, where the model reads characters
LENGTHS = {"max_source_length": (2, 1024), "lead_length": (1, 10_000_000)}


class OtherCodeError(InputError):
    """The files are whole, but the weights belong to other code."""


@dataclass(frozen=True)
class SavedModel:
    summarizer: Summarizer
    lead_length: int  # of the best lead baseline on the model's validation data


def save_model(saved: SavedModel, folder: Path | str, *, overwrite: bool = False) -> None:
    claim(Path(folder), overwrite=overwrite)
    summarizer = saved.summarizer
    parts, guidance = nn.ModuleDict({"transformer": summarizer.model}), None
    if isinstance(summarizer, GuidedSummarizer):
        guidance = asdict(summarizer.guidance)
        if summarizer.selector:
            parts["selector"] = summarizer.selector
    weights = safetensors.torch.save(separate(parts.state_dict()))
    lengths = summarizer.max_source_length, summarizer.decoding.max_length
    settings: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "model": describe_model(summarizer.model),
        "decoding": asdict(summarizer.decoding),
        "guidance": guidance,
        "max_source_length": summarizer.max_source_length,
        "lead_length": saved.lead_length,
        "tokenizer": summarizer.vocabulary.tokenizer.to_json(),
        "tokens": summarizer.vocabulary.tokens,
        "proof": make_proof(summarizer.model, len(summarizer.vocabulary), *lengths),
    }
    if isinstance(summarizer, GuidedSummarizer) and summarizer.selector and summarizer.words:
        settings[WORDS] = summarizer.words.tokens
    settings["proof"]["sha256"] = _seal(settings)
    (Path(folder) / SEEN).unlink(missing_ok=True)  # it was of the model that is replaced
    text = json.dumps(settings, ensure_ascii=False, indent=1) + "\n"
    write_files(Path(folder), {WEIGHTS: weights, SETTINGS: text.encode("utf-8")})


def _seal(settings: Mapping[str, Any]) -> str:
    """A checksum of what belongs to the weights. How to decode is left open to change."""
    proof = {name: value for name, value in settings["proof"].items() if name != "sha256"}
    parts = [proof, *(settings[name] for name in ("model", "tokenizer", "tokens"))]
    parts += [settings[WORDS]] if WORDS in settings else []
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def is_later(version: Any, current: int) -> bool:
    """Whether a later release wrote this format version."""
    if type(version) is not int or not 0 < version < 100:
        raise ValueError(f"format_version cannot be {version!r}")
    return version > current


def separate(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """safetensors refuses tensors that share their memory, as tied weights do."""
    return {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}


def describe_model(model: nn.Module) -> dict[str, Any]:
    """The sizes of the course's own model. Of any other, only class names, to show to a person."""
    classes = [type(module) for module in model.modules()]
    if isinstance(model, Transformer | GPT) and type(model) in COURSE_MODELS:
        copy = isinstance(model, CopyingTransformer)
        with torch.random.fork_rng(devices=[]):
            usual = course_model(model.vocab_size, model.config, copy=copy)
        if classes == [type(module) for module in usual.modules()] and str(model) == str(usual):
            kind = {DECODER_ONLY: True} if isinstance(model, GPT) else {}
            return asdict(model.config) | {"copy": copy} | kind
    if isinstance(model, HeadlineWriter) and (described := describe_writer(model)):
        return described
    own = [c.__name__ for c in classes if not c.__module__.startswith(("torch.", "lessons_lib."))]
    return {"own code": ", ".join(dict.fromkeys(own)) or f"a changed {type(model).__name__}"}


def read_sizes(described: Mapping[str, Any]) -> tuple[ModelConfig | AdapterConfig, bool]:
    """Undo `describe_model` for the course's own: its config, and whether it copies."""
    sizes = dict(described)
    kind: type = GPTConfig if sizes.pop(DECODER_ONLY, False) else ModelConfig
    if "base" in sizes:
        kind, base, revision = AdapterConfig, sizes.pop("base"), sizes.pop("revision")
        if (base, revision) != (BERT, PUBLISHED[BERT].revision):
            raise OtherCodeError(
                f"was trained on top of {base} at revision {revision}, which this release does "
                "not use. Load it with the release that wrote it."
            )
    _check_number("dropout", sizes.get("dropout", 0), 0, 1)
    sizes = {name: x if name == "dropout" else checked(name, x) for name, x in sizes.items()}
    copy = sizes.pop("copy", False)
    return kind(**sizes), copy


def load_model(
    folder: Path | str = SHIPPED_MODEL,
    *,
    build: Build | None = None,
    device: torch.device | str = "cpu",
) -> SavedModel:
    """A model of your own needs its code: `build(vocab_size)` must return the same, untrained.

    In place of a folder, "pretrained" names the adapter that comes with the course.
    """
    folder = model_folder(folder)
    for name in (SETTINGS, WEIGHTS):
        if not (folder / name).is_file():
            raise InputError(f"{folder} has no {name}. Name a folder that `train` wrote.")
    try:
        settings = json.loads((folder / SETTINGS).read_bytes())
        if not is_later(version := settings["format_version"], FORMAT_VERSION):
            if version == 1:  # it had no proof, and knew only the course's model
                settings |= {"tokenizer": {"unit": settings["unit"]}, "proof": {}}
            with torch.random.fork_rng(devices=[]):  # the caller's random state is left alone
                return _rebuild(settings, (folder / WEIGHTS).read_bytes(), build, device)
    except OtherCodeError as error:
        sealed = settings["proof"]  # format 1 has no checksum of its sizes
        doubt = "" if sealed else f" If the code is the same, {SETTINGS} is damaged: copy it again."
        subject = translate(f"The model in {folder}")
        raise InputError(f"{subject} {error}{translate(doubt)}") from error
    except NotDownloadedError:  # the files are whole, and their base is not here
        raise
    except DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        cause = cause if WEIGHTS in cause or SETTINGS in cause else f"in {SETTINGS}, {cause}"
        raise InputError(
            f"The model in {folder} is damaged: {cause[:200].rstrip('.')}. Copy or train it again."
        ) from error
    raise InputError(
        f"The model in {folder} has format version {version}, and this release reads versions up "
        f"to {FORMAT_VERSION}. Update the course."
    )


def _rebuild(
    settings: dict[str, Any], data: bytes, build: Build | None, device: torch.device | str
) -> SavedModel:
    if hashlib.sha256(data).hexdigest() != settings["weights_sha256"]:
        raise ValueError(f"{WEIGHTS} is not the file that was saved with {SETTINGS}")
    tokens, lengths = settings["tokens"], (settings["max_source_length"], settings["lead_length"])
    vocabulary = _vocabulary(tokens, settings["tokenizer"])
    for name, (low, high) in LENGTHS.items():
        _check_number(name, settings[name], low, high, kinds=(int,))
    decoding = DecodingConfig(**{n: checked(n, x) for n, x in dict(settings["decoding"]).items()})
    if missing := vars(decoding).keys() - settings["decoding"].keys():
        raise KeyError(min(missing))
    if settings["format_version"] > 1:
        check_form(settings["proof"], len(tokens))
    weights: dict[str, dict[str, Tensor]] = {"transformer": {}, "selector": {}}
    for key, tensor in safetensors.torch.load(data).items():
        part, name = key.split(".", 1)
        weights[part][name] = tensor

    model = _model(settings, weights["transformer"], build).to(device).eval()
    needs_selector = bool(settings["guidance"]) and not isinstance(model, SelectingWriter)
    if needs_selector != bool(weights["selector"]):
        raise ValueError(f"the guidance in {SETTINGS} does not fit the weights")
    if settings["proof"] and (cause := disproof(model, settings["proof"])):
        code = build or translate("the library's model, as it is now")
        raise OtherCodeError(
            f"was made by other code than {name_of(code)}: {cause}. {_advice(settings, build)}"
        )
    if build and not settings["proof"]:
        logger.warning(f"This model has no proof, so nothing shows that {name_of(build)} made it.")
    if not settings["guidance"]:
        return SavedModel(Summarizer(model, vocabulary, decoding, lengths[0]), lengths[1])
    for name, value in dict(settings["guidance"]).items():
        _check_number(name, value, *((0, 1) if name == "fading" else (-1000, 1000)))
    parts, guidance = (model, vocabulary, decoding, lengths[0]), Guidance(**settings["guidance"])
    if not needs_selector:
        return SavedModel(TrimmingSummarizer(*parts, guidance=guidance), lengths[1])
    words = _vocabulary(settings[WORDS], {"unit": "words"}) if WORDS in settings else None
    selector = Selector(len(words or vocabulary))
    selector.load_state_dict(weights["selector"])
    guided = GuidedSummarizer(*parts, selector=selector, guidance=guidance, words=words)
    return SavedModel(guided, lengths[1])


def _advice(settings: Mapping[str, Any], build: Build | None) -> str:
    if build and "own code" not in settings["model"]:
        return "It was saved as the course's own model: leave out --build, or name another folder."
    return PASS_CODE


def _vocabulary(tokens: Any, tokenizer: Mapping[str, Any]) -> Vocabulary:
    if not (
        all(isinstance(token, str) and token for token in tokens)
        and tokens[: len(SPECIAL_TOKENS)] == list(SPECIAL_TOKENS)
        and len(set(tokens)) == len(tokens)
    ):
        raise ValueError(f"the vocabulary in {SETTINGS} is not valid")
    return Vocabulary(tokens, load_tokenizer(**tokenizer))


def _check_number(
    name: str, value: Any, low: float, high: float, *, kinds: tuple[type, ...] = (int, float)
) -> None:
    if type(value) not in kinds or not low <= value <= high:
        raise ValueError(f"{name} cannot be {value!r}")


def _model(settings: dict[str, Any], weights: dict[str, Tensor], build: Build | None) -> nn.Module:
    sizes, vocab_size = dict(settings["model"]), len(settings["tokens"])
    if not build and "own code" not in sizes:
        config, copy = read_sizes(sizes)
        stored = sum(tensor.numel() for tensor in weights.values())
        if isinstance(config, ModelConfig) and fewest_weights(config, vocab_size) > stored:
            raise ValueError(f"the sizes in {SETTINGS} do not fit the weights")
    if settings["proof"] and settings["proof"]["sha256"] != _seal(settings):
        raise ValueError(f"the sizes, vocabulary or proof in {SETTINGS} are not what was written")
    if build:
        try:
            model = own_model(build, vocab_size)
        except Exception as error:  # the user's code is at fault, and not the files
            raise OtherCodeError(f"cannot be built. {error}") from error
    elif "own code" in sizes:
        raise OtherCodeError(f"is not the course's own: it has {sizes['own code']}. {PASS_CODE}")
    else:
        model = course_model(vocab_size, config, copy=copy)
    try:
        load_weights(model, weights)
    except RuntimeError as error:
        first = textwrap.shorten(str(error).splitlines()[1], 160, placeholder=" ...").rstrip(" .")
        code = build or translate(f"the library's model, at the sizes in {SETTINGS}")
        raise OtherCodeError(
            f"has other weights than {name_of(code)} ({first}). {_advice(settings, build)}"
        ) from error
    return model
