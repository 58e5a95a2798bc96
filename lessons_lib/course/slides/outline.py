"""Which slides a lesson makes.

A slide has one subject: a figure, a table, a formula, some code, a question or an exercise. All
the prose goes into its notes. Of that, the room sees only a few sentences: those with bold words,
and those that introduce the subject. `slides.js` then fits each slide to the screen.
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
    without,
)
from lessons_lib.course.slides.outputs import is_control, output_blocks
from lessons_lib.course.slides.prose import excerpt, points, sentences, statement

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


@dataclass
class Slide:
    kind: str  # "cover", "idea", "question", "answer" or "exercise"
    title: str  # HTML, as are the notes and hints
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hints: list[str] = field(default_factory=list)
    code: list[Block] = field(default_factory=list)  # behind the button
    remark: str = ""  # at the foot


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
        self.setting: list[Block] = []  # the last slide, if it only prepared what comes next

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
                self.title, self.opening, self.setting = block.html, True, []
                if block.kind == "h1":
                    self._start("cover")
            elif block.kind == "question":
                kinds = [each.kind for each in blocks[:2]]
                count = kinds.index("list") + 1 if "list" in kinds else 0  # up to its choices
                self._ask([block, *blocks[:count]])
                del blocks[:count]
            elif block.kind == "prose":
                self.waiting.append(block)
            elif block.kind == "hint" and self.slides:
                self.slides[-1].hints.append(block.html)
            else:
                self._show([block], [])
        if cell.id in self.explanations:
            self.end_section()

    def add_code(self, cell: NotebookNode) -> None:
        blank = remove_solutions(cell.source, self.lang)
        results = output_blocks(cell.outputs) if blank == cell.source else []
        whole = code_blocks(blank)
        shown = code_blocks(without(blank, *IMPORTS, *[ast.Assert] * bool(results)))
        if cell.id in self.answers:
            self._answer(self.answers[cell.id], results, whole)
        elif any(block.kind == "code" for block in results):  # from show_source
            self._show(results, [])
        elif any(block.kind in LARGE for block in results):
            still = self.words["still_viewer" if results[-1].kind == "viewer" else "still"]
            self._show(results, whole, still if any(map(is_control, cell.outputs)) else "")
        elif self._on_cover() and not results:  # it only sets the lesson up
            self.slides[-1].code += whole
        elif self._goes_with_last(results):
            trains = "slow" in cell.metadata.get("tags", [])  # such code is seldom the point
            self.slides[-1].blocks += _spare(results if trains else shown + results)
            self.slides[-1].code += whole + results
        elif results:
            self._show(_spare(shown) + results, whole)
        elif shown:
            self._show(shown, [])

    def end_section(self) -> None:
        """What is still waiting introduces nothing."""
        waiting, self.waiting = self.waiting, []
        for block in waiting:
            self._comment(block)

    def _start(self, kind: str, title: str = "") -> Slide:
        self.slides.append(Slide(kind, title or self.title))
        self.opening, self.setting = False, []
        return self.slides[-1]

    def _on_cover(self) -> bool:
        return bool(self.slides) and self.slides[-1].kind == "cover" and not self.opening

    def _goes_with_last(self, results: list[Block]) -> bool:
        """Code that no prose introduces, and that prints a line at most, is no idea of its own."""
        if not self.slides or self.opening or self.waiting:
            return False
        return not results or (_one_line(results) and self.slides[-1].kind == "idea")

    def _comment(self, block: Block) -> None:
        """A paragraph with no subject is the last slide's notes, unless it makes a point."""
        pieces = sentences(block.source)
        if self._on_cover():
            if not self.slides[-1].blocks:
                self.slides[-1].blocks += excerpt("point", pieces, [0])
            elif not points(pieces):
                self.slides[-1].blocks += excerpt("point", pieces[:1], [0], spare=True)
        elif self.opening or not self.slides:
            self._start("idea").blocks += statement(pieces) or excerpt("point", pieces, [0])
        elif said := statement(pieces):
            last = self.slides[-1]
            if last.kind == "idea" and last.blocks[-1].kind in ("figure", "picture"):
                # It may not fit there, and the other sentences tell the reader where to look.
                last.blocks += statement([pieces[n] for n in points(pieces)])
            else:
                self._start("idea").blocks += said
        self.slides[-1].notes.append(block.html)

    def _lead(self) -> Block:
        """The paragraph just before a subject. Earlier ones are done with."""
        lead = self.waiting.pop() if self.waiting and not self._on_cover() else Block("prose", "")
        self.end_section()
        return lead

    def _show(self, blocks: list[Block], code: list[Block], remark: str = "") -> None:
        lead = self._lead()
        pieces = sentences(lead.source)
        point: list[Block] = []
        large = any(block.kind in LARGE for block in blocks)
        end = max(points(pieces), default=-1) + 1
        if large and (point := statement(pieces[:end])):  # on a slide of its own, if it must be
            pieces = pieces[end:]
        caption = excerpt("caption", pieces, [*points(pieces), len(pieces) - 1], spare=large)
        notes = [lead.html]
        if remark:  # the lesson's words tell the reader to use controls that a slide lacks
            point, caption = [], []
            notes.insert(0, f"<p><em>{self.words['in_notebook']}</em></p>")
        caption = caption or [block for block in self.setting if block.kind == "caption"]
        for group in _groups(blocks):
            slide = self._start("idea")
            slide.blocks, slide.notes = point + caption + group, notes + _printed(group)
            slide.code, slide.remark, point = list(code), remark, []
        if blocks[-1].kind == "code":
            self.setting = _spare(caption + blocks)

    def _ask(self, blocks: list[Block]) -> None:
        """The paragraph or the code before a question often says what it is about."""
        lead = self._lead()
        setting = [replace(lead, kind="caption", spare=True)] if lead.html else self.setting
        asked = "".join(block.html for block in blocks if block.kind != "prose")
        slide = self._start("question")
        slide.blocks = [*setting, Block("question", asked)]
        slide.notes = [block.html for block in [lead, *blocks] if block.kind == "prose"]

    def _answer(self, prediction: Prediction, results: list[Block], code: list[Block]) -> None:
        self.end_section()
        choice = dict(CHOICE.findall(prediction.question.source))[prediction.answer]
        title = MARKDOWN.renderInline(f"**{prediction.answer}.** {choice}")
        why = markdown_blocks(prediction.why.source)[0]
        for group in _groups(results or code):
            slide = self._start("answer", title)
            slide.blocks, slide.notes, slide.code = group, [why.html, *_printed(group)], list(code)

    def _explain(self, why: Block) -> None:
        """Its first sentence names the answer, which is the slide's title already."""
        pieces = sentences(why.source)[1:]
        if pieces and why.source.endswith((":", "：")):  # it goes on to introduce a table
            self.waiting += markdown_blocks(pieces.pop())
        self.slides[-1].blocks += excerpt("caption", pieces, points(pieces) or [0], spare=True)

    def _exercise(self, blocks: list[Block]) -> None:
        """The room works from this slide, so all of the task is on it."""
        self.end_section()
        slide = self._start("exercise", blocks[0].html)
        slide.hints = [block.html for block in blocks if block.kind == "hint"]
        slide.blocks = [block for block in blocks[1:] if block.kind != "hint"]
        slide.notes = [block.html for block in slide.blocks]


def _spare(blocks: list[Block]) -> list[Block]:
    return [replace(block, spare=True) for block in blocks]


def _one_line(blocks: list[Block]) -> bool:
    return [(block.kind, block.html.count("<div>")) for block in blocks] == [("printed", 1)]


def _printed(group: list[Block]) -> list[str]:
    """For the notes: what a cell printed, where the slide may have to drop it."""
    return [block.html for block in group if block.spare and block.kind == "printed"]


def _groups(blocks: list[Block]) -> list[list[Block]]:
    """Each large block stands alone, but for one line that its cell printed first."""
    groups: list[list[Block]] = []
    for block in blocks:
        if groups and block.kind in LARGE and _one_line(groups[-1]):
            groups[-1] = _spare(groups[-1])
        elif not groups or block.kind in LARGE or groups[-1][-1].kind in LARGE:
            groups.append([])
        groups[-1].append(block)
    return groups
