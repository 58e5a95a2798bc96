"""Which column is the article, the summary and the category: by flag, by name, or by length."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from lessons_lib.data.readers.headers import plain, role_of
from lessons_lib.data.readers.tally import looks_swapped
from lessons_lib.errors import InputError
from lessons_lib.language import translate

logger = logging.getLogger(__name__)

SAMPLE_ROWS = 200
NOT_PROSE = re.compile(
    r"[\d\s.,:/+%年月日时分秒TZ-]+"  # a number or a date
    r"|(https?://|www\.)\S+"
    r"|(?=\D*\d)[A-Za-z\d_./#-]+"  # an id
    r"|to title"  # the prompt that opens each row of CSL
)


@dataclass(frozen=True)
class Columns:
    """The user's choice of columns, each a name or a number counted from 1."""

    article: str | None = None
    summary: str | None = None
    category: str | None = None


AUTOMATIC = Columns()


@dataclass(frozen=True)
class Column:
    """A column, with the filled cells of its first rows."""

    index: int
    name: str
    cells: tuple[str, ...]

    @property
    def length(self) -> float:
        return mean(map(len, self.cells)) if self.cells else 0

    @property
    def is_prose(self) -> bool:
        return sum(not NOT_PROSE.fullmatch(cell) for cell in self.cells) > len(self.cells) / 2

    @property
    def repeats(self) -> bool:
        return len(set(self.cells)) <= len(self.cells) / 2

    @property
    def is_label(self) -> bool:
        """Whether the cells are a word each, as categories are."""
        words = all(re.fullmatch(r"\w{1,4}|[A-Za-z_/&-]{1,15}", cell) for cell in self.cells)
        return words or (self.repeats and self.length <= 8)

    def __str__(self) -> str:
        shown = self.name or (self.cells[0] if self.cells else "")
        return f"{self.index + 1} {shown[:20] + '…' * (len(shown) > 20)!r}"


def choose_columns(
    names: Sequence[str], rows: Sequence[Sequence[str]], *, wanted: Columns, where: object
) -> tuple[int, int, int | None]:
    """The indexes of the article, the summary and the category. A missing name is ""."""
    columns = [
        Column(i, name.strip(), tuple(c for row in rows if i < len(row) and (c := row[i].strip())))
        for i, name in enumerate(names)
    ]
    try:
        article, summary, category = (
            _find(choice, columns) for choice in (wanted.article, wanted.summary, wanted.category)
        )
        if article and article == summary:
            raise InputError("the article and the summary cannot be the same column")
        free = [column for column in columns if column not in (article, summary, category)]
        article, summary = _by_name(free, article, summary)
        if not (article and summary):
            free = [column for column in free if column not in (article, summary)]
            article, summary = _by_length(free, article, summary)
            logger.info(f"{where}: the article is column {article}, the summary column {summary}.")
        is_chosen = wanted.article and wanted.summary
        if not is_chosen and looks_swapped(article=article.length, summary=summary.length):
            raise InputError(
                f"the summaries in column {summary} are far longer than the articles in column "
                f"{article}, so the two names look swapped"
            )
    except InputError as error:
        raise InputError(
            f"{where}: {error}. The columns are {', '.join(map(str, columns[:30]))}. Choose with "
            "--article-column and --summary-column (and --category-column), by name or number."
        ) from None
    category = category or _category([c for c in free if c not in (article, summary)])
    return article.index, summary.index, category.index if category else None


def clearly_longer(first: float, second: float) -> bool:
    """Whether texts of these mean lengths can be told apart as articles and summaries."""
    return first >= 1.25 * second


def _find(choice: str | None, columns: list[Column]) -> Column | None:
    if choice is None:
        return None
    if choice.isdecimal():
        found = [column for column in columns if column.index + 1 == int(choice)]
    else:
        found = [column for column in columns if plain(column.name) == plain(choice) != ""]
    if len(found) != 1:
        raise InputError(
            f"there is more than one column {choice!r}"
            if found
            else f"there is no column {choice!r}"
        )
    return found[0]


def _by_name(
    free: list[Column], article: Column | None, summary: Column | None
) -> tuple[Column | None, Column | None]:
    def named(*roles: str) -> list[Column]:
        return [column for column in free if role_of(column.name) in roles]

    articles, summaries = named("article"), named("summary", "title")
    if not (articles and summaries) and named("input") and named("output"):
        articles, summaries = articles or named("input"), summaries or named("output")
    if not (article or articles) and named("summary") and (summary or named("title")):
        # With no body, as in a list of papers, the abstract is what the title sums up.
        longest = max((column for column in free if column.is_prose), key=_length, default=None)
        if longest is None or longest in summaries:
            articles, summaries = named("summary"), named("title")
    own = {plain(column.name): column for column in free}
    if len(own) == len(free) and "article" in own and "summary" in own:  # the names we write
        articles, summaries = [own["article"]], [own["summary"]]
    return article or _only(articles, "article"), summary or _only(summaries, "summary")


def _only(candidates: list[Column], role: str) -> Column | None:
    candidates = [column for column in candidates if column.cells] or candidates[:1]
    if len(candidates) > 1:
        either = translate(" or ").join(map(str, candidates))
        raise InputError(f"the {role} could be column {either}")
    return candidates[0] if candidates else None


def _by_length(
    free: list[Column], article: Column | None, summary: Column | None
) -> tuple[Column, Column]:
    """Fill in what names did not settle. Of two text columns, the longer is the article."""
    texts = [c for c in free if c.is_prose and role_of(c.name) != "category"]
    needed = [article, summary].count(None)
    if len(texts) > needed:
        texts = [
            c for c in texts if not c.is_label and (len(c.cells) == 1 or len(set(c.cells)) > 1)
        ]
    if len(texts) > needed:
        raise InputError(f"columns {', '.join(map(str, texts))} all hold text")
    if len(texts) < needed:
        raise InputError("two columns of text are needed, an article and its summary")
    texts.sort(key=_length)
    if summary is None and texts[0].is_label and texts[0].repeats:
        raise InputError(f"column {texts[0]} looks like a category, and no other like a summary")
    article, summary = article or texts[-1], summary or texts[0]
    if not clearly_longer(article.length, summary.length):
        raise InputError(f"column {article} is not clearly longer than column {summary}")
    return article, summary


def _category(free: list[Column]) -> Column | None:
    named = [column for column in free if role_of(column.name) == "category"]
    if named:  # a name says more than a class number, and a category more than a tag
        return min(named, key=lambda c: (not c.is_prose, plain(c.name) in ("label", "标签")))
    labels = [column for column in free if not column.name and column.is_prose and column.is_label]
    return labels[0] if len(labels) == 1 else None


def _length(column: Column) -> float:
    return column.length
