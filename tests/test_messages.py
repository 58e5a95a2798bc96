"""Every message in the source has its Chinese, and every entry has its message."""

import ast
import json
import re
import tomllib
from collections import Counter

from lessons_lib.language import catalogue
from tests.messages import ROOT, sources, texts

FILES = sorted((ROOT / "lessons_lib" / "chinese").glob("*.toml"))
# How a phrase starts that is never translated, although it looks like a message.
NOT_MESSAGES = (
    *(
        "import {}",
        "import json",
        "import sys",
        "from {}",
        "from lessons_lib",
        "as {}",
        "% Needs",
    ),  # code
    "# No longer in the library",  # it goes into scripts of any encoding
    "lessons: {}",
    *("a minus b", "holm p", "test set", "{}, part {}", "training data", "validation data"),  # keys
    *("decoder only", "bpe"),  # a key and a setting
    "{} right",  # "names right" and "numbers right" are whole entries
    "Put your letter",  # its Chinese stands beside it
    "The course needs Python",  # it is in both languages
    "There are no messages in",
)


def template(text):
    """The same for a message and its entry: without a context, and with {} for each slot."""
    return re.sub(r"\{\w+\}", "{}", re.sub(r"^\w+\|", "", text))


def entries(path):
    tables = tomllib.loads(path.read_text("utf-8"))
    return [*tables.get("labels", {}), *tables.get("patterns", {})]


def line_to_add(text):
    first, *rest = text.split("{}")
    key = first + "".join(f"{{text{n}}}{piece}" for n, piece in enumerate(rest, start=1))
    return f'[{"patterns" if rest else "labels"}] {json.dumps(key, ensure_ascii=False)} = ""'


def test_every_message_has_chinese():
    known = {template(key) for name in ("labels", "patterns") for key in catalogue()[name]}
    lacking = [
        f"{line_to_add(text)}  # {path}"
        for path, text, is_message in texts()
        if is_message and template(text) not in known and not text.startswith(NOT_MESSAGES)
    ]
    advice = "Add these to the tables of a file in lessons_lib/chinese/ (see docs/translating.md):"
    assert not lacking, "\n".join([advice, *dict.fromkeys(lacking)])


def test_every_entry_is_used():
    used = {template(text) for _, text, _ in texts()}
    used |= {text.removesuffix("s") for text in used}  # "character" is made from "characters"
    unused = [
        f"{key!r} in {path.name}"
        for path in FILES
        for key in entries(path)
        if template(key) not in used and path.name != "python.toml"
    ]
    assert not unused, "\n".join(["Delete these, or reword them as the source does:", *unused])


def test_no_entry_is_given_twice_or_left_empty():
    keys = Counter(
        key for path in [*FILES, FILES[0].parent.with_suffix(".toml")] for key in entries(path)
    )
    assert [key for key, count in keys.items() if count > 1] == []
    assert all(catalogue()["labels"].values()) and all(catalogue()["patterns"].values())


def test_english_is_never_printed_past_the_catalogue():
    found = []
    for path in sources():
        for call in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "print":
                for argument in call.args:
                    parts = argument.values if isinstance(argument, ast.JoinedStr) else [argument]
                    text = "{}".join(str(p.value) for p in parts if isinstance(p, ast.Constant))
                    if re.search("[a-z]{2}", text) and not re.match(r"\s*lessons:", text):
                        found.append(f"{path.name}:{call.lineno}")
    assert not found, "Use lessons_lib.language.say in place of print."


def test_no_message_spells_a_command_that_may_not_be_on_the_path():
    names = "start|progress|doctor|translate|train|evaluate|compare|summarize|data|slides|homework"
    spelt = re.compile(rf"\blessons ({names})\b")
    found = [(path, text) for path, text, _ in texts() if spelt.search(text)]
    for path in (ROOT / "lessons_lib").rglob("*.toml"):
        found += [(path.name, match[0]) for match in spelt.finditer(path.read_text("utf-8"))]
    assert not found, "Use lessons_lib.invocation.command."
