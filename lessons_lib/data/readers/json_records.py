"""JSON lines, and JSON arrays of objects."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from lessons_lib.data.readers.columns import SAMPLE_ROWS, Columns, choose_columns
from lessons_lib.data.readers.headers import plain, role_of
from lessons_lib.data.readers.tally import Tally, listed
from lessons_lib.data.readers.text import read_lines
from lessons_lib.language import translate

logger = logging.getLogger(__name__)

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')  # a title may open with "[" too
HINT = 'Each row must be one JSON object, such as {"article": "...", "summary": "..."}.'
DECODER = json.JSONDecoder(strict=False)  # a tab may stand unescaped in a string
NOT_SPACE = re.compile(r"\S")

Record = tuple[str, dict[str, object]]  # its place, and its fields
_key = lru_cache(maxsize=1000)(plain)


def read_json(path: Path, tally: Tally, *, wanted: Columns) -> None:
    records = _records(_values(path, tally), tally)
    sample = list(islice(records, SAMPLE_ROWS))
    if len(sample) == 1:
        records = _unfolded(*sample[0], tally)
        sample = list(islice(records, SAMPLE_ROWS))
    if not sample:
        return
    names = {_key(name): name for _, record in sample for name in record}
    rows = [[_text(_fields(record).get(key)) or "" for key in names] for _, record in sample]
    chosen = choose_columns(list(names.values()), rows, wanted=wanted, where=path)
    article, summary, category = (None if i is None else list(names)[i] for i in chosen)
    if all(_is_batch(_fields(record), article, summary) for _, record in sample):
        logger.warning(
            f"{path}: each row has as many articles as summaries, in two lists. They were joined "
            f"as the sentences of one pair. If they are separate pairs, write one a row. {HINT}"
        )
    for place, record in chain(sample, records):
        fields, texts = _fields(record), []
        for key in (article, summary, category):
            if key and key not in fields and key != category:
                found = ", ".join(record) or translate("none")
                raise tally.broken(place, f'no "{names[key]}" among the keys ({found}). Add it.')
            text = "" if key is None else _text(fields.get(key))
            if text is None:
                raise tally.broken(place, f'"{key}" is not text. Make it one string.')
            texts.append(text)
        tally.add(place, article=texts[0], summary=texts[1], category=texts[2])


def _unfolded(place: str, record: dict[str, object], tally: Tally) -> Iterator[Record]:
    """The rows of a file that is one object: of columns, of rows by their ids, or a single row."""
    nested: dict[str, dict[Any, Any]] = {
        name: dict(enumerate(value, start=1)) if isinstance(value, list) else value
        for name, value in record.items()
        if isinstance(value, list | dict)
    }
    is_row = any(_is_text_key(n) or role_of(n) == "title" for n in record.keys() - nested.keys())
    if is_row or (len(nested) < 2 and len(record) > len(nested)):
        yield place, record
    elif all(isinstance(row, dict) and any(map(_is_text_key, row)) for row in record.values()):
        if len(nested) == 1:  # as in {"data": {"title": [...], "text": [...]}}
            yield from _unfolded(place, next(iter(nested.values())), tally)
        else:
            yield from ((f"item {key}", row) for key, row in nested.items())
    else:
        first, *others = nested.values()
        if any(column.keys() != first.keys() for column in others) or any(
            isinstance(cell, dict) for cell in first.values()
        ):
            sizes = listed(
                [translate(f'"{name}" has {len(column)}') for name, column in nested.items()]
            )
            raise tally.broken(
                place,
                f"the lists are not the columns of one table ({sizes}). Give columns one text "
                "for each row, and save each split as a file of its own.",
            )
        for key in first:
            yield f"item {key}", {name: column[key] for name, column in nested.items()}


def _is_batch(fields: dict[str, object], *keys: str | None) -> bool:
    sizes = {len(value) if isinstance(value := fields.get(str(k)), list) else 0 for k in keys}
    return len(sizes) == 1 and min(sizes) > 1


def _fields(record: dict[str, object]) -> dict[str, object]:
    return {_key(name): value for name, value in record.items()}


def _text(value: object) -> str | None:
    """A value as text, or None if it cannot be."""
    if isinstance(value, str):
        return value.replace("<Paragraph>", "\n")  # NLPCC's mark for a new paragraph
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    if isinstance(value, list) and all(isinstance(sentence, str) for sentence in value):
        return "\n".join(value)
    return str(value) if type(value) in (int, float) else None


def _records(values: Iterable[tuple[int, object]], tally: Tally) -> Iterator[Record]:
    """The objects, whether they stand alone, in an array, or in {"data": [...]}."""
    for line, value in values:
        if isinstance(value, dict):
            lists = [v for v in value.values() if isinstance(v, list) and v and type(v[0]) is dict]
            is_wrapper = len(lists) == 1 and not any(map(_is_text_key, value))
            if not is_wrapper:
                yield f"line {line}", value
                continue
            value = lists[0]
        if not isinstance(value, list):
            raise tally.broken(f"line {line}", f"not a JSON object. {HINT}")
        for number, item in enumerate(value, start=1):
            place = f"item {number} of the array at line {line}"
            if not isinstance(item, dict):
                raise tally.broken(place, f"not a JSON object. {HINT}")
            yield place, item


def _is_text_key(name: str) -> bool:
    return role_of(name) in ("article", "summary", "input")


def _values(path: Path, tally: Tally) -> Iterator[tuple[int, object]]:
    """Each top-level value with its line. Only values that span lines are read all at once."""
    lines = read_lines(path)
    for number, line in enumerate(lines, start=1):
        if line.lstrip().startswith("[") or line.rstrip().endswith(("{", "[")):
            yield from _decode("".join(chain([line], lines)), tally, line=number)
        else:
            yield from _decode(line.rstrip(), tally, line=number)


def _decode(text: str, tally: Tally, *, line: int) -> Iterator[tuple[int, object]]:
    first_line, start, end = line, 0, 0
    while gap := NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, gap.start()), gap.start()
        try:
            value, end = DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            place = f"line {first_line + getattr(error, 'lineno', 1) - 1}"
            reason = getattr(error, "msg", error)
            raise tally.broken(place, f"not valid JSON ({reason}). {HINT}") from error
        yield line, value
