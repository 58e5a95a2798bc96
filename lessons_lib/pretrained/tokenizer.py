"""A published model's own tokenizer, and the form in which a chat model expects a question."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import jinja2.sandbox
import tokenizers

from lessons_lib.errors import InputError
from lessons_lib.pretrained.downloads import fetch
from lessons_lib.pretrained.files import read_json

Messages = Sequence[Mapping[str, str]]  # each has a "role" and a "content"


@dataclass(frozen=True, repr=False)
class PublishedTokenizer:
    backend: tokenizers.Tokenizer
    stop_ids: frozenset[int]  # with which the model ends its answer
    special_tokens: Mapping[str, str]  # by role, such as "eos_token"
    chat_template: str | None

    def __len__(self) -> int:
        return self.backend.get_vocab_size()

    def encode(self, text: str) -> list[int]:
        return self.backend.encode(text).ids

    def decode(self, ids: Sequence[int]) -> str:
        return self.backend.decode([int(index) for index in ids], skip_special_tokens=False)

    def tokens(self, ids: Sequence[int]) -> list[str]:
        """Each id's own text, to label a figure. Part of a character is shown as �."""
        return [self.decode([index]) for index in ids]

    def chat(self, messages: str | Messages) -> list[int]:
        """The ids of a question or a conversation, up to where the model's answer starts."""
        return self.backend.encode(self.chat_text(messages), add_special_tokens=False).ids

    def chat_text(self, messages: str | Messages) -> str:
        if not self.chat_template:
            raise InputError("This model has no chat template. Give it text to continue: encode().")
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        # The template came with the model, so it gets no access to Python.
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.globals["raise_exception"] = _raise
        sandbox.filters["tojson"] = lambda x, **how: json.dumps(x, **{"ensure_ascii": False} | how)
        try:
            template = sandbox.from_string(self.chat_template, dict(self.special_tokens))
            return template.render(messages=messages, add_generation_prompt=True)
        except jinja2.TemplateError as error:
            raise InputError(f"The model's chat template fails: {error}") from error


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def load_published_tokenizer(
    name_or_folder: str | Path, *, revision: str | None = None
) -> PublishedTokenizer:
    """It needs only the model's small files, and leaves the weights on the hub."""
    folder = fetch(name_or_folder, revision=revision, only="*.j*")  # .json and .jinja
    described = json.dumps(read_json(folder / "tokenizer.json"))
    try:
        backend = tokenizers.Tokenizer.from_str(described)
    except Exception as error:  # the library raises no narrower class
        raise InputError(f"{folder / 'tokenizer.json'} cannot be read ({error}).") from error
    backend.no_truncation()
    backend.no_padding()

    settings = _if_there(folder / "tokenizer_config.json")
    special = {
        role: token["content"] if isinstance(token, dict) else token
        for role, token in settings.items()
        if role.endswith("_token") and isinstance(token, str | dict)
    }
    stop_ids = {backend.token_to_id(special["eos_token"])} if "eos_token" in special else set()
    for name in ("config.json", "generation_config.json"):
        ids = _if_there(folder / name).get("eos_token_id")
        stop_ids.update(ids if isinstance(ids, list) else [ids])
    template = settings.get("chat_template")
    if isinstance(template, list):  # several, each with a name
        template = {each["name"]: each["template"] for each in template}.get("default")
    if (folder / "chat_template.jinja").is_file():  # where transformers 5 keeps it
        template = (folder / "chat_template.jinja").read_text(encoding="utf-8")
    stops = frozenset(index for index in stop_ids if index is not None)
    return PublishedTokenizer(backend, stops, special, template)


def _if_there(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}
