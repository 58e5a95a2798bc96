import pytest

from lessons_lib.checks import check_copied_phrases
from tests.checks.verdicts import assert_verdict


def growing(article, headline, flush=True, restart=True):
    found, phrase = [], ""
    for character in headline:
        if phrase + character in article:
            phrase += character
        else:
            found.append(phrase)
            phrase = character if restart and character in article else ""
    return [one for one in found + [phrase] * flush if one]


def by_prefix(article, headline, places=lambda text, rest: range(len(text)), keep=False):
    if not headline:
        return []
    starts = [headline[:n] for n in range(len(headline) + 1)]
    matches = [s for i in places(article, headline) for s in starts if article.startswith(s, i)]
    best = max(matches, key=len) or headline[0] * keep
    return [best] * bool(best) + by_prefix(article, headline[len(best) or 1 :], places, keep)


def past_the_end(article, headline):
    end = 0
    while headline[-1 : len(headline) + end] in article:
        end += 1


@pytest.mark.parametrize(
    ("fault", "answer"),
    [
        (None, growing),
        (None, by_prefix),
        ("never-stops", past_the_end),
        ("last-phrase-lost", lambda a, h: growing(a, h, flush=False)),
        ("character-skipped", lambda a, h: growing(a, h, restart=False)),
        ("single-characters-lost", lambda a, h: [one for one in growing(a, h) if len(one) > 1]),
        ("new-characters-kept", lambda a, h: by_prefix(a, h, keep=True)),
        ("first-match-only", lambda a, h: by_prefix(a, h, lambda text, rest: [text.find(rest[0])])),
    ],
)
def test_each_answer_gets_its_verdict(fault, answer):
    assert_verdict(fault, check_copied_phrases, answer)
