"""Checks for lessons 01 and 11: filling templates, splitting data, and invented numbers."""

import re
from collections import Counter
from typing import Any

from lessons_lib.checks.cases import Function, Quirks, call_on_copy, is_pair, judge, show
from lessons_lib.checks.findings import Failed, Findings, Passed
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check
from lessons_lib.data.examples import Example


def check_fill(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(pattern, values)` returns the filled text, and {slot: (start, end)} in that text."""
    cases = [
        ("{team}夺冠", {"team": "海狮队"}),
        ("{team}以{score}分获胜", {"score": "98", "team": "海狮队"}),
        ("第15轮得{score}分，共15人", {"score": "15"}),
        ("{home}比{away}战平", {"home": "2", "away": "2"}),
    ]
    mistakes = ("span-searched", "span-searched/last", "span-in-pattern", "span-end", "span-end/n")
    return run_check("data", "fill", judge("fill", fn, _fill, cases, mistakes), lang=lang)


def _fill(quirks: Quirks, pattern: str, values: dict[str, str]) -> object:
    text, spans = pattern.format(**values), {}
    for slot in re.finditer(r"\{(\w+)\}", pattern):
        value = values[slot[1]]
        start = len(pattern[: slot.start()].format(**values))
        if "span-searched" in quirks:
            start = text.find(value)
        if "span-searched/last" in quirks:
            start = text.rfind(value)
        if "span-in-pattern" in quirks:
            start = slot.start()
        end = len(value) if "span-end/n" in quirks else start + len(value)
        spans[slot[1]] = (start, end - ("span-end" in quirks))
    return text, spans


def check_split(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(examples, n_held_out)` returns (train, test); test holds that many whole templates."""
    return run_check("data", "split", _probe_split(fn), lang=lang)


def _probe_split(fn: Function) -> Findings:
    examples = [
        Example(f"第{number}条新闻", f"标题{number}", "体育" if name in "ABC" else "科技", name)
        for number, name in enumerate("AABCDEABCDEACEAB")
    ]
    for count in (2, 1, 3, 4):
        parts = call_on_copy(fn, examples, count)
        if not is_pair(parts, list):
            yield Failed("not-two-lists", got=show(parts))
            return
        train, test = parts
        kept, held = (sorted({example.template for example in part}) for part in (train, test))
        returned = Counter(train + test)
        values: dict[str, Any] = {"count": count, "train": kept, "test": held}
        if shared := sorted(set(kept) & set(held)):
            yield Failed("templates-shared", shared=shared, **values)
        elif len(held) != count:
            yield Failed("parts-swapped" if len(kept) == count else "held-out-count", **values)
        elif returned != Counter(examples):
            key = "examples-doubled" if set(returned) == set(examples) else "examples-lost"
            yield Failed(key, given=len(examples), got=returned.total(), different=len(returned))
        else:
            continue
        return
    yield Passed("split")


def check_date_split(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(rows, first_test_date)` returns (train, test). Test drops articles that train has."""

    def rows(*pairs: str) -> list[dict[str, str]]:
        return [{"date": pair[:10], "article": pair[11:]} for pair in pairs]

    def in_order(parts: Any) -> Any:
        if not is_pair(parts, list):
            return parts
        return [sorted(f"{row['date']} {row['article']}" for row in part) for part in parts]

    cases = [
        (rows("2024-01-05 甲", "2024-03-09 乙"), "2024-02-01"),
        (rows("2024-01-31 甲", "2024-02-01 乙"), "2024-02-01"),
        (rows("2024-01-05 甲", "2024-03-09 甲", "2024-03-10 乙"), "2024-02-01"),
        (rows("2025-01-02 丙", "2024-07-01 甲", "2023-12-30 甲", "2024-05-09 乙"), "2024-06-15"),
    ]
    mistakes = ("repeat-kept", "boundary-date", "boundary-date/lost", "boundary-date/both")
    more = ("repeat-dropped-from-train", "dates-reversed")
    probes = judge("date-split", fn, _date_split, cases, mistakes + more, tidy=in_order)
    return run_check("data", "date-split", probes, lang=lang)


def _date_split(quirks: Quirks, rows: list[dict[str, str]], first: str) -> object:
    train = [row for row in rows if row["date"] < first]
    test = [row for row in rows if row["date"] > first]
    on_the_day = [row for row in rows if row["date"] == first]
    if {"boundary-date", "boundary-date/both"} & set(quirks):
        train += on_the_day
    if not {"boundary-date", "boundary-date/lost"} & set(quirks):
        test += on_the_day
    if "dates-reversed" in quirks:
        train, test = test, train

    def without(part: list[dict[str, str]], other: list[dict[str, str]]) -> object:
        return [row for row in part if all(row["article"] != o["article"] for o in other)]

    if "repeat-dropped-from-train" in quirks:
        return without(train, test), test
    return train, test if "repeat-kept" in quirks else without(test, train)


def check_invented_numbers(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(article, summary)` returns the summary's numbers, as text, that the article lacks."""
    cases = [
        ("共有20人参加，历时3天", "20人参加4天活动"),
        ("共有150人参加", "15人参加"),
        ("3家公司投资5亿元", "投资3.5亿元"),
        ("新增35家门店", "门店增长35%"),
        ("增长12.5%，达到80万", "增长12.5%至80万"),
        ("票价2.5元", "票价5元"),
        ("球队夺冠", "球队夺冠"),
    ]
    mistakes = ("number-inside-number", "decimal-split", "percent-dropped", "digits-alone")
    more = (
        "texts-swapped",
        "word-boundary",
        "word-boundary/start",
        "group-returned",
        "article-unread",
    )

    def as_set(found: Any) -> Any:
        return sorted(set(found)) if isinstance(found, list | set | frozenset) else found

    probes = judge("invented-numbers", fn, _invented, cases, mistakes + more, tidy=as_set)
    return run_check("data", "invented-numbers", probes, lang=lang)


def _invented(quirks: Quirks, article: str, summary: str) -> set[str]:
    number = r"\d+" if "decimal-split" in quirks else r"\d+(?:\.\d+)?"
    number += "" if "percent-dropped" in quirks else "%?"
    if "digits-alone" in quirks:
        number = r"\d"
    if "word-boundary" in quirks:
        number = rf"\b{number}\b"
    if "word-boundary/start" in quirks:
        number = rf"\b{number}"
    if "group-returned" in quirks:
        number = number.replace("(?:", "(")
    if "texts-swapped" in quirks:
        article, summary = summary, article
    if "article-unread" in quirks:
        article = ""
    known = article if "number-inside-number" in quirks else re.findall(number, article)
    return {found for found in re.findall(number, summary) if found not in known}
