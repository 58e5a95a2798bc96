"""The check for finding the phrases that a headline copies."""

from lessons_lib.checks.cases import Function, Quirks
from lessons_lib.checks.loops import judge_loop
from lessons_lib.checks.report import Report
from lessons_lib.checks.running import run_check

CASES = [
    ("abcde", "abxde"),
    ("ab_abcd", "abcd"),
    ("abc_def", "defxyabc"),
    ("aabcb", "abcbaa"),
    ("市图书馆今天起开放夜间自习室", "图书馆夜间也开放"),
    ("abc", "xyc"),
]
MISTAKES = (
    *("first-match-only", "article-order", "new-characters-kept", "last-phrase-lost"),
    *("character-skipped", "single-characters-lost"),
)


def check_copied_phrases(fn: Function, *, lang: str | None = None) -> Report:
    """`fn(article, headline)` lists, from the left, the longest phrases that the article has."""
    findings = judge_loop("copied-phrases", fn, _phrases, CASES, MISTAKES)
    return run_check("fragments", "copied-phrases", findings, lang=lang)


def _phrases(quirks: Quirks, article: str, headline: str) -> list[str]:
    found, start = [], 0
    while start < len(headline):
        beginnings = [headline[start:end] for end in range(len(headline), start, -1)]
        if "first-match-only" in quirks:
            rest = article[article.find(headline[start]) :]
            phrase = next(filter(rest.startswith, beginnings), "")
        else:
            phrase = next((one for one in beginnings if one in article), "")
        if "article-order" in quirks:
            article = article[article.find(phrase) + len(phrase) :]
        if "new-characters-kept" in quirks:
            phrase = phrase or headline[start]
        start += len(phrase) + 1 if "character-skipped" in quirks else max(len(phrase), 1)
        is_lost = "last-phrase-lost" in quirks and start >= len(headline)
        if len(phrase) > ("single-characters-lost" in quirks) and not is_lost:
            found.append(phrase)
    return found
