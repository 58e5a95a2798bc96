"""The few sentences of a paragraph that the room sees."""

import re

from lessons_lib.course.slides.blocks import MARKDOWN, Block

ROOM = 210  # bytes, which is about three lines of a slide in either language
# Code, formulas, links, emphasis, quotations and brackets. No sentence ends inside one.
_SPAN = re.compile(
    r'`.+?`|\$.+?\$|\[.+?\]\(.+?\)|\*\*.+?\*\*|\*\S.*?\*|".+?"|“.+?”|\(.+?\)|（.+?）', re.DOTALL
)
_END = re.compile(r"(?<!et al)(?<!e\.g)(?<!i\.e)[.?!]\s+|[。？！]\s*")
_AHEAD = re.compile(r"\b([Bb]elow|Here (is|are)|next cell)\b|下面|下一个单元格|[:：]\s*$")


def sentences(paragraph: str) -> list[str]:
    """A paragraph of Markdown, cut so that each piece is Markdown too."""

    def hidden(span: re.Match[str]) -> str:
        stop = re.search(r'[.?!。？！](?=(\*+|["”)）])$)', span[0])
        return "x" * (len(span[0]) - 1) + (stop[0] if stop else "x")

    ends = [end.end() for end in _END.finditer(_SPAN.sub(hidden, paragraph))]
    pieces = (paragraph[a:b] for a, b in zip([0, *ends], [*ends, None], strict=True))
    return [piece for piece in pieces if piece.strip()]


def points(pieces: list[str]) -> list[int]:
    """Where the sentences with bold words are. A lesson marks its terms and findings so."""
    return [n for n, piece in enumerate(pieces) if "<strong>" in MARKDOWN.renderInline(piece)]


def excerpt(kind: str, pieces: list[str], chosen: list[int], *, spare: bool = False) -> list[Block]:
    """The chosen sentences, and while there is room, those that lead up to them or follow."""
    if not pieces or not chosen:
        return []
    kept = set(chosen)
    for nearby in (range(max(kept), -1, -1), range(max(kept), len(pieces))):
        for n in nearby:
            if sum(len(pieces[each].encode()) for each in kept | {n}) > ROOM and n not in kept:
                break
            kept.add(n)
    html = MARKDOWN.renderInline("".join(pieces[n] for n in sorted(kept)))
    return [Block(kind, f"<p>{html}</p>", spare=spare)]


def statement(pieces: list[str]) -> list[Block]:
    """A paragraph's points, to stand alone. So nothing in them may point to what comes next."""
    alone = [piece for piece in pieces if not _AHEAD.search(piece)]
    return excerpt("point", alone, points(alone))
