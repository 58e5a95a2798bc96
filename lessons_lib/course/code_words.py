"""The comments and strings of a code cell, and the same cell with them in Chinese."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

_STRING = re.compile(r"""([a-zA-Z]*(\"\"\"|'''|"|'))(.*)\2""", re.DOTALL)
_STAYS = re.compile(r"#+ (?:BEGIN|END) SOLUTION|# \([\w ,]+\)|# noqa.*")  # a shape names axes
_SENTENCE = re.compile(r"[a-z]{3}.*[ :]| .*[a-z]{3}")


class Words(NamedTuple):
    start: int
    text: str  # as typed, without the # or the quotes
    is_english: bool  # so surely that it needs a translation


def find_words(source: str) -> Iterator[Words]:
    """Each comment and each string. An f-string is one, on any version of Python."""
    line_starts = [0, *accumulate(map(len, io.StringIO(source).readlines()))]
    depth = start = 0
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        kind = tokenize.tok_name[token.type]
        if kind in ("COMMENT", "STRING", "FSTRING_START") and depth == 0:
            start = line_starts[token.start[0] - 1] + token.start[1]
        depth += (kind == "FSTRING_START") - (kind == "FSTRING_END")
        if kind == "COMMENT" and not _STAYS.fullmatch(token.string):
            text = token.string.lstrip("# ")
            yield Words(start + token.string.index(text), text, bool(re.search("[a-z]{3}", text)))
        elif kind in ("STRING", "FSTRING_END") and depth == 0:
            match = _STRING.fullmatch(source[start : line_starts[token.end[0] - 1] + token.end[1]])
            assert match
            outside_braces = re.sub(r"\{[^{}'\"]*\}", "", match[3])
            yield Words(start + len(match[1]), match[3], bool(_SENTENCE.search(outside_braces)))


def in_chinese(source: str, table: dict[str, str]) -> str:
    for start, text, _ in reversed(list(find_words(source))):
        source = source[:start] + table.get(text, text) + source[start + len(text) :]
    return source


def essence(source: str) -> object:
    """What a formatter leaves alone: Chinese is wider, so lines may break elsewhere."""
    try:
        tree = ast.dump(ast.parse(re.sub(r"^%", "#", source, flags=re.MULTILINE)))
    except SyntaxError:
        return source
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    return tree, [token.string for token in tokens if token.type == tokenize.COMMENT]
