"""LCSTS as its authors publish it. It looks like XML, but has no root and escapes nothing."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from lessons_lib.data.readers.tally import Tally
from lessons_lib.data.readers.text import read_lines

logger = logging.getLogger(__name__)

LCSTS_START = re.compile(r"\s*(<[^<>\n]*>\s*){0,3}<doc(\s+id\b[^<>]*)?>")
DOC = re.compile(r"\s*<doc(\s+id\b[^<>]*)?>")
TAG = re.compile(r"\s*(<[^<>]*>\s*)?")
LABEL = re.compile(r"<human_label>\s*([1-5])\s*</human_label>")
MIN_TEST_LABEL = 3


def read_lcsts(path: Path, tally: Tally, *, is_test: bool) -> None:
    """People rated parts II and III from 1 to 5. The standard test set is part III from 3 up."""
    poor = 0
    for place, doc in _docs(path, tally):
        summary, article = _inside("summary", doc), _inside("short_text", doc)
        if summary is None or article is None:
            raise tally.broken(place, "this <doc> needs a whole <summary> and <short_text>.")
        if doc.count("</short_text>") > 1:
            raise tally.broken(place, "several pairs run together. Start each <doc> on a new line.")
        label = LABEL.search(doc)
        if "<human_label>" in doc and not label:
            raise tally.broken(place, "this <doc> needs a <human_label> from 1 to 5.")
        is_poor = label is not None and int(label[1]) < MIN_TEST_LABEL
        if is_poor and is_test:
            tally.skip(place, "the standard test set keeps only human labels of 3 or more")
        else:
            poor += is_poor
            tally.add(place, article=article, summary=summary)
    if poor:
        logger.info(
            f"{path}: kept {poor} pairs with a human label below 3. They are left out only of "
            "a test file, such as PART_III.txt."
        )


def _docs(path: Path, tally: Tally) -> Iterator[tuple[str, str]]:
    place = ""
    doc: list[str] = []
    for number, line in enumerate(read_lines(path), start=1):
        if DOC.match(line):
            if doc:
                break
            place = f"line {number}"
        elif not doc:
            if not TAG.fullmatch(line):  # someone may have added a root element
                raise tally.broken(f"line {number}", "text outside any <doc>. Remove it.")
            continue
        doc.append(line.strip())
        if doc[-1].endswith("</doc>"):
            yield place, "\n".join(doc)
            doc = []
    if doc:
        raise tally.broken(place, "this <doc> has no </doc>. Complete it or remove it.")


def _inside(tag: str, doc: str) -> str | None:
    start, end = doc.find(f"<{tag}>"), doc.rfind(f"</{tag}>")
    return doc[start + len(tag) + 2 : end] if 0 <= start < end else None
