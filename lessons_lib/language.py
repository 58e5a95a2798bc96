"""One switch for the language of messages, checks, figures, the viewer and the controls.

The checks keep their own messages. All other words are written in English where they are used,
and looked up in chinese.toml and chinese/. docs/translating.md describes their layout.
"""

import locale
import logging
import os
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, TextIO
from unicodedata import east_asian_width

LANGUAGES = ("en", "zh")
VARIABLE = "LESSONS_LANG"
_language = "en"
untranslated: set[str] = set()  # English that was shown in place of Chinese

_SLOT = re.compile(r"\{([a-z_]+\d*)\}")
_WORDS = ("text", "label", "phrase")  # a slot with any other name holds a number
_NUMBER = r"[-+−]?\d[\d.,% /]{0,40}"
_ENGLISH = re.compile(r"[a-z]{2} [a-z]{2}|\A(?=[^\u4e00-\u9fff]*+\Z).*?[A-Za-z]{2}", re.DOTALL)
_MAX_DEPTH = 5  # of labels within labels


def set_language(lang: str) -> None:
    """Choose the language of all that is made from now on: "en" or "zh"."""
    global _language
    _language = choose_language(lang)
    _translate_logs()


def choose_language(lang: str | None = None) -> str:
    """Return `lang`, or for None the language given to `set_language`."""
    if lang is not None and lang not in LANGUAGES:
        raise ValueError(f'There are no messages in {lang!r}. Use lang="en" or lang="zh".')
    return lang or _language


def asked_language(option: str | None = None) -> str | None:
    """The language that the user named, with --lang or else in the environment variable."""
    name = option or os.environ.get(VARIABLE)
    return _language_in(name) if name else None


def command_language(option: str | None = None, *, of_copy: str | None = None) -> str:
    """A command speaks the language asked for, or else its working copy's, or else the system's."""
    names = map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    system = next(filter(None, names), locale.setlocale(locale.LC_CTYPE))  # Windows sets none
    return asked_language(option) or of_copy or _language_in(system)


def translate(label: str, *, context: str = "") -> str:
    """One of the course's labels or messages in the chosen language. Other text comes back as is.

    Never pass a token: the word "model" in an article is not our label "model". A `context` tells
    apart the meanings of one English word, as in the entry "status|missing".
    """
    if _language == "en":
        return label
    return catalogue()["labels"].get(f"{context}|{label}", label) if context else _in_chinese(label)


def translate_in_figure(label: str) -> str:
    """Without the messages: a student's title "Running mean" is not our "Running {text}"."""
    return label if _language == "en" else _in_chinese(label, messages=False)


def say(message: str, *, file: TextIO | None = None) -> None:
    """Print one of the course's messages in the chosen language."""
    print(translate(message), file=file, flush=True)


def width(text: str) -> int:
    """How many columns of a terminal the text takes. A Chinese character takes two."""
    return len(text) + sum(east_asian_width(character) in "WF" for character in text)


def pad(text: str, columns: int, align: str = "<") -> str:
    return format(text, f"{align}{max(columns - width(text) + len(text), 1)}")


@cache
def catalogue(messages: bool = True) -> dict[str, Any]:
    """The tables of chinese.toml, joined by those of the messages in chinese/."""
    here = Path(__file__).parent
    tables: dict[str, Any] = {}
    for path in [*sorted(here.glob("chinese/*.toml") if messages else []), here / "chinese.toml"]:
        for name, entries in tomllib.loads(path.read_text(encoding="utf-8")).items():
            tables.setdefault(name, {}).update(entries)
    return tables


def _language_in(name: str) -> str:
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"


def _in_chinese(text: str, messages: bool = True, depth: int = 0) -> str:
    core = text.strip()
    chinese = _look_up(core, messages, depth)
    if chinese is None and _ENGLISH.search(text) and not re.search("[。，：；]", text):
        untranslated.add(text)
    return text if chinese is None else text.replace(core, chinese, 1)


def _look_up(text: str, messages: bool, depth: int) -> str | None:
    labels = catalogue(messages)["labels"]
    if text in labels or depth > _MAX_DEPTH:
        return labels.get(text)
    for longest_piece, english, chinese in _patterns(messages):
        if longest_piece in text and (match := _compile(english).match(text)):
            values: dict[str, Any] = match.groupdict()
            for name, value in values.items():
                if name.startswith("label"):
                    values[name] = _in_chinese(value.strip(), messages, depth + 1)
                elif name.startswith("phrase"):
                    values[name] = _look_up(value, messages, depth + 1)
            if None not in values.values():
                return _SLOT.sub(lambda slot: values[slot[1]], chinese)  # noqa: B023
    return None


@cache
def _patterns(messages: bool) -> list[tuple[str, str, str]]:
    """Each pattern after its longest piece of fixed text. Those with most such text come first."""
    patterns = catalogue(messages)["patterns"]
    entries = sorted(patterns.items(), key=lambda entry: -len(_SLOT.sub("", entry[0])))
    return [(max(_SLOT.split(english)[::2], key=len), english, zh) for english, zh in entries]


@cache
def _compile(english: str) -> re.Pattern[str]:
    """A slot of words ends where what follows it first fits, or else at its closing quote.

    The atomic groups never reconsider that, so a user's long text costs one pass.
    """
    first, *rest = _SLOT.split(english)
    regex = f"(?>{re.escape(first)}"
    for name, piece in zip(rest[::2], rest[1::2], strict=True):
        words = name.startswith(_WORDS)
        regex += f")(?>(?P<{name}>'[^']*+'|.*?)" if words else f"(?P<{name}>{_NUMBER})"
        regex += re.escape(piece)
    return re.compile(regex + r"\Z)", re.DOTALL)


@cache
def _translate_logs() -> None:
    """Records are translated as they are made, since a notebook may use any handler, or none."""
    make_record = logging.getLogRecordFactory()

    def translated(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        if str(record.name).startswith("lessons_lib."):
            record.msg = translate(str(record.msg))
        return record

    logging.setLogRecordFactory(translated)
