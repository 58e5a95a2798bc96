"""Which slides a lesson makes.

A slide has one subject: a figure, a table, a formula, some code, a question or an exercise. All
the prose goes into its notes. Of that, the room sees only the sentences with bold words, and the
one that introduces the subject. `slides.js` then fits each slide to the screen.
"""

import ast
import re
from dataclasses import dataclass, field, replace

from nbformat import NotebookNode

from lessons_lib.course.editions import remove_solutions
from lessons_lib.course.predictions import CHOICE, Prediction, find_predictions
from lessons_lib.course.slides.blocks import (
    MARKDOWN,
    Block,
    code_blocks,
    markdown_blocks,
    paragraph,
    sentences,
    without,
)
from lessons_lib.course.slides.outputs import is_control, output_blocks

WORDS = {
    "en": {
        "lang": "en",
        "lessons": "Lessons",
        "code": "Code",
        "still": "A still picture. The controls are in the lesson's notebook.",
        "still_viewer": "One example. The box for your own text is in the lesson's notebook.",
        "in_notebook": "In the notebook only:",
    },
    "zh": {
        "lang": "zh-Hans",
        "lessons": "课程目录",
        "code": "代码",
        "still": "这是静态图片。控件在本课的笔记本里。",
        "still_viewer": "这是一个示例。输入框在本课的笔记本里。",
        "in_notebook": "仅在笔记本中可用：",
    },
}
LARGE = ("figure", "picture", "viewer")  # each needs a slide to itself
IMPORTS = (ast.Import, ast.ImportFrom)
SHORT = 200  # bytes: so short a paragraph is shown whole above its subject


@dataclass
class Slide:
    kind: str  # "cover", "idea", "question", "answer" or "exercise"
    title: str  # HTML, as are the notes and hints
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    code: list[Block] = field(default_factory=list)  # behind the button


def outline(lesson: NotebookNode, *, lang: str) -> list[Slide]:
    builder = _Builder(lang, find_predictions(lesson))
    for cell in lesson.cells:
        if cell.cell_type == "markdown":
            builder.add_markdown(cell)
        elif cell.cell_type == "code" and not re.fullmatch(r"exercise-.+-check", cell.id):
            builder.add_code(cell)
    builder.end_section()
    return builder.slides


class _Builder:
    def __init__(self, lang: str, predictions: list[Prediction]) -> None:
        self.lang, self.words = lang, WORDS[lang]
        self.answers = {cell.id: each for each in predictions for cell in each.results}
        self.explanations = {each.why.id for each in predictions}
        self.slides: list[Slide] = []
        self.title = ""
        self.opening = False  # the section has no slide yet
        self.waiting: list[Block] = []  # paragraphs whose subject has not come yet

    def add_markdown(self, cell: NotebookNode) -> None:
        blocks = markdown_blocks(cell.source)
        if re.fullmatch(r"exercise-\d+-\d+", cell.id) and blocks:
            self._exercise(blocks)
            return
        if cell.id in self.explanations:
            self._explain(blocks.pop(0))
        while blocks:
            block = blocks.pop(0)
            if re.fullmatch(r"h\d", block.kind):
                self.end_section()
                self.title, self.opening = block.html, True
                if block.kind == "h1":
                    self._start("cover")
            elif block.kind == "question":
                choices = [blocks.pop(0)] if blocks and blocks[0].kind == "list" else []
                self._ask([block, *choices])
            elif block.kind == "prose":
                self.waiting.append(block)
            elif block.kind == "hint" and self.slides:
                self.slides[-1].hints.append(block.html)
            else:
                self._show([block])
        if cell.id in self.explanations:
            self.end_section()

    def add_code(self, cell: NotebookNode) -> None:
        last = self.slides[-1] if self.slides else Slide("cover", "")
        blank = remove_solutions(cell.source, self.lang)
        results = output_blocks(cell.outputs) if blank == cell.source else []
        whole = code_blocks(blank)
        shown = code_blocks(without(blank, *IMPORTS, *[ast.Assert] * bool(results)))
        spare = [replace(block, spare=True) for block in shown]
        if cell.id in self.answers:
            self._answer(self.answers[cell.id], results, whole)
        elif results and all(block.kind == "code" for block in results):  # from show_source
            self._show(results)
        elif any(block.kind in LARGE for block in results):
            self._show(results, code=whole, still=any(map(is_control, cell.outputs)))
        elif results:
            self._show(spare + results, code=whole)
        elif self._on_cover():  # it only sets the lesson up
            last.code += whole
        elif not self.waiting and not self.opening and last.kind in ("question", "exercise"):
            last.blocks += spare
            last.code += whole
        elif shown:
            self._show(shown)

    def end_section(self) -> None:
        """What is still waiting introduces nothing."""
        waiting, self.waiting = self.waiting, []
        for block in waiting:
            self._comment(block)

    def _start(self, kind: str, title: str = "") -> Slide:
        self.slides.append(Slide(kind, title or self.title))
        self.opening = False
        return self.slides[-1]

    def _on_cover(self) -> bool:
        return bool(self.slides) and self.slides[-1].kind == "cover" and not self.opening

    def _comment(self, block: Block) -> None:
        """A paragraph with no subject is the last slide's notes, unless it makes a point."""
        pieces = sentences(block.source)
        points = _points(pieces) or (pieces[:2] if self.opening or not self.slides else [])
        if self._on_cover():
            self.slides[-1].blocks += paragraph("point", points or pieces[:1], spare=not points)
        elif points:
            self._start("idea").blocks += paragraph("point", points)
        self.slides[-1].notes.append(block.html)

    def _lead(self) -> Block:
        """The paragraph just before a subject. Earlier ones are done with."""
        lead = self.waiting.pop() if self.waiting and not self._on_cover() else Block("prose", "")
        self.end_section()
        return lead

    def _show(self, blocks: list[Block], code: list[Block] | None = None, still: bool = False) -> None:
        lead = self._lead()
        pieces = sentences(lead.source)
        points, caption = _points(pieces[:-1]), pieces[-1:]
        if len(lead.source.encode()) <= SHORT:
            points, caption = [], pieces
        large = any(block.kind in LARGE for block in blocks)
        if large and _points(pieces):  # a figure may leave no room for them
            self._start("idea").blocks += paragraph("point", _points(pieces))
            self.slides[-1].notes.append(lead.html)
            points, caption = [], [piece for piece in caption if not _points([piece])]
        above = paragraph("caption", points + caption, spare=large)
        notes = [lead.html]
        if still:  # the lesson's words tell the reader to use the controls
            words = self.words["still_viewer" if blocks[-1].kind == "viewer" else "still"]
            above = [Block("still", words)]
            notes.insert(0, f"<p><em>{self.words['in_notebook']}</em></p>")
        for group in _groups(blocks):
            slide = self._start("idea")
            slide.blocks, slide.notes, slide.code = above + group, list(notes), code or []
            above = above if still else []

    def _ask(self, blocks: list[Block]) -> None:
        """The paragraph before a question often says what it is about."""
        lead = self._lead()
        slide = self._start("question")
        setting = paragraph("caption", sentences(lead.source), spare=True)
        slide.blocks = [*setting, Block("question", "".join(block.html for block in blocks))]
        slide.notes.append(lead.html)

    def _answer(self, prediction: Prediction, results: list[Block], code: list[Block]) -> None:
        self.end_section()
        choice = dict(CHOICE.findall(prediction.question.source))[prediction.answer]
        title = MARKDOWN.renderInline(f"**{prediction.answer}.** {choice}")
        why = markdown_blocks(prediction.why.source)[0]
        for group in _groups(results or code):
            slide = self._start("answer", title)
            slide.blocks, slide.notes, slide.code = group, [why.html], code

    def _explain(self, why: Block) -> None:
        """Its first sentence names the answer, which is the slide's title already."""
        pieces = sentences(why.source)[1:]
        if why.source.endswith((":", "：")):  # it goes on to introduce a table
            self.waiting += markdown_blocks(pieces.pop())
        self.slides[-1].blocks += paragraph("caption", _points(pieces) or pieces[:2], spare=True)

    def _exercise(self, blocks: list[Block]) -> None:
        """The room works from this slide, so all of the task is on it."""
        self.end_section()
        slide = self._start("exercise", blocks[0].html)
        slide.hints = [block.html for block in blocks if block.kind == "hint"]
        slide.blocks = [block for block in blocks[1:] if block.kind != "hint"]
        slide.notes = [block.html for block in slide.blocks]


def _points(pieces: list[str]) -> list[str]:
    return [piece for piece in pieces if "<strong>" in MARKDOWN.renderInline(piece)]


def _groups(blocks: list[Block]) -> list[list[Block]]:
    """Each large block stands alone."""
    groups: list[list[Block]] = []
    for block in blocks:
        if not groups or block.kind in LARGE or groups[-1][-1].kind in LARGE:
            groups.append([])
        groups[-1].append(block)
    return groups
