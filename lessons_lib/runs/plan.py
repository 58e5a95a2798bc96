"""What a run is to train: a preset, changes to it, the user's own code, a model to start from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lessons_lib.decoding import Summarizer
from lessons_lib.errors import InputError
from lessons_lib.guided import GuidedSummarizer
from lessons_lib.pretrained import AdapterConfig, HeadlineWriter, characters, read_bert_config
from lessons_lib.runs.building import Build, course_model, load_weights, own_model
from lessons_lib.runs.presets import Preset, find_preset
from lessons_lib.runs.saved import describe_model, load_model, read_sizes
from lessons_lib.runs.seen import NOTHING, Seen, load_seen
from lessons_lib.runs.settings import SIZES, all_settings, refuse_unused, with_settings
from lessons_lib.text import Vocabulary


@dataclass(frozen=True)
class Plan:
    name: str  # of the preset
    preset: Preset  # with every change made
    build: Build | None
    start: Summarizer | None  # the saved model to train further
    unused: dict[str, str]  # the settings that play no part in this run, and why
    init: Path | str | None  # where `start` is from
    seen: Seen  # by `start`
    may_keep_start: bool = False  # if training does not improve on it

    @property
    def settings(self) -> dict[str, Any]:
        return {n: value for n, value in all_settings(self.preset).items() if n not in self.unused}

    def known_vocabulary(self) -> Vocabulary | None:
        """None if it is to be built from the training data."""
        if self.start:
            return self.start.vocabulary
        return characters() if isinstance(self.preset.model, AdapterConfig) else None

    def on(self, device: torch.device, changes: Mapping[str, Any]) -> "Plan":
        """A GPU has time for all of BERT's layers, unless their number is settled."""
        config, settled = self.preset.model, self.start or self.build or "n_layers" in changes
        if device.type == "cpu" or settled or not isinstance(config, AdapterConfig):
            return self
        config = replace(config, n_layers=read_bert_config()[1].n_layers)
        return replace(self, preset=replace(self.preset, model=config))

    def new_model(self, vocab_size: int) -> nn.Module:
        torch.manual_seed(self.preset.training.seed)
        if self.build:
            model = own_model(self.build, vocab_size)
        else:
            model = course_model(vocab_size, self.preset.model, copy=self.preset.copy)
        if self.start:
            load_weights(model, self.start.model.state_dict())
        return model


def make_plan(
    name: str,
    changes: Mapping[str, Any],
    *,
    build: Build | None,
    init: Path | str | None,
    corpus: bool,
) -> Plan:
    preset, unused = find_preset(name), dict[str, str]()
    if corpus:
        unused |= dict.fromkeys(["n_templates", "n_examples"], "it describes only template data")
    if build:
        unused |= dict.fromkeys([*SIZES, "copy"], "your own code builds the model. Set it there")
    refuse_unused(changes, unused)
    start = load_model(init, build=build).summarizer if init else None
    if (
        start
        and isinstance(preset.model, AdapterConfig)
        and not isinstance(start.model, HeadlineWriter)
    ):
        raise InputError(
            "This preset starts from BERT. Leave out --init, or choose another preset."
        )
    if start:
        fixed = {*SIZES, "copy", "vocab_size", "tokenizer"} - {"dropout"}
        refuse_unused(changes, dict.fromkeys(fixed, "the saved model has settled it"))
        preset = _continuing(preset, start, own=bool(build))
    seen = load_seen(Path(init)) if init else NOTHING
    return Plan(name, with_settings(preset, **changes), build, start, unused, init, seen)


def _continuing(preset: Preset, start: Summarizer, *, own: bool) -> Preset:
    """The preset's way of training, with the saved model's sizes, vocabulary and decoding."""
    vocabulary, guided = start.vocabulary, isinstance(start, GuidedSummarizer)
    preset = replace(preset, vocab_size=len(vocabulary), tokenizer=vocabulary.tokenizer.unit)
    if guided or not preset.guided:
        preset = replace(preset, decoding=start.decoding, guided=guided)
    if own:
        return preset
    config, copy = read_sizes(describe_model(start.model))
    return replace(preset, copy=copy, model=config)
