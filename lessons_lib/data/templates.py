"""News from templates: read the template files, and fill their slots to make examples."""

import random
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lessons_lib.data.examples import Example, Fact
from lessons_lib.data.readers.text import recognize
from lessons_lib.data.slots import (
    Derived,
    Pool,
    Slot,
    choose,
    is_reserved,
    look_up,
    parse_slots,
    split_pattern,
)
from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.paths import DATA

FOLDER = DATA / "templates"
WORDS_FILE = "words.toml"
MAX_EXAMPLES = 1_000_000
TRIES = 2_000


@dataclass(frozen=True)
class Template:
    """The patterns of an article and its headline. A held-out template is never trained on."""

    id: str
    category: str
    article: str
    summary: str
    held_out: bool
    # Every slot that the article needs. A derived number comes after those it follows from.
    slots: Mapping[str, Slot] = field(repr=False, hash=False)


def fill(template: Template, rng: random.Random, *, unseen: bool = False) -> Example:
    """One example. With `unseen`, from the names and numbers reserved for testing."""
    texts = _draw(template, rng, unseen=unseen)
    article, in_article = _render(template.article, texts)
    summary, in_summary = _render(template.summary, texts)
    facts = tuple(
        Fact(name, template.slots[name].kind, texts[name], spans, in_summary.get(name, ()))
        for name, spans in in_article.items()
    )
    return Example(article, summary, template.category, template.id, facts)


def generate(
    templates: Sequence[Template],
    count: int,
    *,
    seed: int = 0,
    unseen: bool = False,
    exclude: Collection[str] = (),
) -> list[Example]:
    """`count` shuffled examples, evenly from `templates`. No article repeats or is in `exclude`."""
    if not 0 <= count <= MAX_EXAMPLES:
        raise InputError(f"cannot make {count:,} examples; ask for 0 to {MAX_EXAMPLES:,}")
    if count and not templates:
        raise InputError("there are no templates to make examples from; give at least one")
    rng = random.Random(seed)
    taken = set(exclude)
    examples = []
    for index in range(count):
        template = templates[index % len(templates)]
        attempts = (fill(template, rng, unseen=unseen) for _ in range(TRIES))
        example = next((new for new in attempts if new.article not in taken), None)
        if example is None:
            raise InputError(
                f"template {template.id} ran out of different articles after "
                f"{index // len(templates):,}; ask for fewer examples or give its slots more values"
            )
        taken.add(example.article)
        examples.append(example)
    return sorted(examples, key=lambda _: rng.random())


def _draw(template: Template, rng: random.Random, *, unseen: bool) -> dict[str, str]:
    """A text for each slot, drawn afresh until all of them fit together."""
    shown = set(split_pattern(template.article)[1::2])
    # Training data shows no reserved number at all; an unseen headline shows nothing else.
    bound = set(split_pattern(template.summary)[1::2]) if unseen else shown
    for _ in range(TRIES):
        texts: dict[str, str] = {}
        for name, slot in template.slots.items():
            if isinstance(slot, Derived):
                number = slot.compute(texts)
                if number is None or (name in bound and is_reserved(number) != unseen):
                    break
                texts[name] = number
            elif name in shown:
                texts[name] = choose(slot.reserved if unseen else slot.ordinary, rng)
            else:
                texts[name] = choose(slot.values, rng)
        else:
            if len({texts[name] for name in shown}) == len(shown):
                return texts
    raise InputError(
        f"found no way to fill {template.id}: its slots must all differ and its derived numbers "
        "be above zero, with some of them reserved for testing; widen its lists and ranges"
    )


def _render(
    pattern: str, texts: Mapping[str, str]
) -> tuple[str, dict[str, tuple[tuple[int, int], ...]]]:
    """The filled pattern, and the (start, end) of each place where each slot stands in it."""
    text = ""
    spans: dict[str, tuple[tuple[int, int], ...]] = {}
    for place, piece in enumerate(split_pattern(pattern)):
        if place % 2:
            spans[piece] = (*spans.get(piece, ()), (len(text), len(text) + len(texts[piece])))
        text += texts[piece] if place % 2 else piece
    return text, spans


def load_templates(folder: Path = FOLDER) -> list[Template]:
    """Every template in the folder's .toml files, by file name and then as written."""
    shared: dict[str, Slot] = {}
    if (folder / WORDS_FILE).exists():
        with _inside(str(folder / WORDS_FILE)):
            shared = parse_slots(_read_toml(folder / WORDS_FILE), outer={})
    templates: list[Template] = []
    for path in sorted(folder.glob("*.toml"), key=lambda path: path.name):
        if path.name != WORDS_FILE and not path.name.startswith("."):
            with _inside(str(path)):
                for template in _parse_category(_read_toml(path), shared):
                    if any(template.id == earlier.id for earlier in templates):
                        raise InputError(f"template {template.id}: duplicate id; choose another")
                    templates.append(template)
    if not templates:
        raise InputError(f"no templates in {folder}; give a folder of .toml files like {FOLDER}")
    return templates


@contextmanager
def _inside(place: str) -> Iterator[None]:
    """Make an error say where it arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(str(recognize(path.read_bytes(), name=translate("the file"))))
    except OSError as error:
        raise InputError(f"cannot be opened: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}; check its quotes and commas") from None


def _parse_category(table: dict[str, Any], shared: Mapping[str, Slot]) -> Iterator[Template]:
    match table:
        case {"category": str(category), "template": list(entries), **rest} if set(rest) <= {
            "slots"
        }:
            slots = parse_slots(rest.get("slots", {}), outer=shared)
        case _:
            raise InputError(
                'expected category = "...", an optional [slots] and [[template]] sections, '
                f"but found: {', '.join(table) or translate('nothing')}"
            )
    for number, entry in enumerate(entries, start=1):
        name = entry.get("id", number) if isinstance(entry, dict) else number
        with _inside(f"{translate('template')} {name}"):
            template = _parse_template(entry, category, slots)
            _check(template)
        yield template


def _parse_template(entry: Any, category: str, outer: Mapping[str, Slot]) -> Template:
    for key in ("id", "article", "summary"):
        if not (isinstance(entry, dict) and isinstance(entry.get(key), str) and entry[key].strip()):
            raise InputError(f'{key} is missing; write {key} = "..."')
    if unknown := sorted(entry.keys() - {"id", "article", "summary", "held_out", "slots"}):
        raise InputError(f"unknown key {unknown[0]}; a slot is declared as slots.{unknown[0]}")
    held_out = entry.get("held_out", False)
    if not isinstance(held_out, bool):
        raise InputError("held_out must be true or false, without quotes")
    declared = parse_slots(entry.get("slots", {}), outer)
    slots: dict[str, Slot] = {}

    def need(name: str) -> None:
        slot = look_up(name, declared)
        if isinstance(slot, Derived) and name not in slots:
            need(slot.left)
            need(slot.right)
        slots[name] = slot

    for name in split_pattern(entry["article"])[1::2]:
        need(name)
    return Template(entry["id"], category, entry["article"], entry["summary"], held_out, slots)


def _check(template: Template) -> None:
    """Refuse, while its file is still known, a template that would fail when it is filled."""
    shown = split_pattern(template.article)[1::2]
    for name in split_pattern(template.summary)[1::2]:
        if name not in shown:
            raise InputError(f"{{{name}}} is in the summary but not in the article; add it there")
    for name in shown:
        slot = template.slots[name]
        if isinstance(slot, Pool) and not (slot.ordinary and slot.reserved):
            raise InputError(
                f"{{{name}}} has too few values to reserve some for testing; "
                "give it more, or make it a list of words"
            )
    for unseen in (False, True):
        fill(template, random.Random(0), unseen=unseen)
