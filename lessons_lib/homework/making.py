"""`lessons homework make`: write each student's notebooks."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from lessons_lib.course.editions import lesson_bytes
from lessons_lib.errors import InputError
from lessons_lib.homework.assignment import RECORD, Assignment, Paper, read_assignment, seal_of
from lessons_lib.homework.choosing import choose_lessons
from lessons_lib.homework.notebooks import file_name, paper_notebook
from lessons_lib.homework.questions import parse_recipes, question_files, words
from lessons_lib.homework.roster import Student, read_roster
from lessons_lib.homework.secret import make_secret, read_secret
from lessons_lib.homework.variants import BugVariant, identity
from lessons_lib.invocation import command
from lessons_lib.language import choose_language, say
from lessons_lib.paths import NOTEBOOKS

logger = logging.getLogger(__name__)


def make_homework(
    roster: Path, out: Path, *, secret: Path, lessons: Sequence[str] = (), course: Path = NOTEBOOKS
) -> None:
    """In the chosen language. A folder that holds this homework gets only what it lacks."""
    students = read_roster(roster)
    if secret.resolve().is_relative_to(out.resolve()):
        raise InputError(f"The secret must not be kept in {out}, whose files are handed out.")
    if (out / RECORD).exists():
        assignment = _extended(read_assignment(out), students, lessons, out)
    elif out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} exists, and is never overwritten. Name a new folder.")
    else:
        recipes, name = _recipes(lessons, course), out.resolve().name
        make_secret(secret)
        seal = seal_of(read_secret(secret), name)
        assignment = Assignment(name, choose_language(), students, recipes, seal)
    papers = assignment.papers(read_secret(secret)).values()
    _warn_of_twins(papers)
    paths = {out / paper.student.id / file_name(paper): paper for paper in papers}
    new = {path: paper for path, paper in paths.items() if not path.exists()}
    if course != NOTEBOOKS:  # the tests do this for our own questions
        _prove(new.values())
    out.mkdir(parents=True, exist_ok=True)
    _write(out / RECORD, assignment.record())
    for path, paper in new.items():
        path.parent.mkdir(exist_ok=True)
        _write(path, lesson_bytes(paper_notebook(paper, assignment)))
    say(
        f"Wrote {len(new)} notebooks. {out} now has papers for {len(assignment.students)} students."
    )
    say(f"Give each student the folder with their id. Keep {RECORD}: marking needs it.")
    mark = command("homework", "mark", "SUBMISSIONS", "--homework", out, "--out", f"{out}-marks")
    say(f"To mark their work: {mark}")


def _recipes(lessons: Sequence[str], course: Path) -> dict[str, str]:
    files = question_files(course)
    if not files:
        raise InputError(f"There are no questions in {course / 'homework'}, such as 20.toml.")
    recipes = {}
    for lesson in choose_lessons(lessons, files) or files:
        try:
            recipes[lesson] = files[lesson].read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"Save {files[lesson]} as UTF-8.") from None
        parse_recipes(recipes[lesson], files[lesson])
    return recipes


def _extended(
    old: Assignment, students: list[Student], lessons: Sequence[str], out: Path
) -> Assignment:
    asked = choose_lessons(lessons, [f"{n:02}" for n in range(100)])
    if old.lang != choose_language() or (asked and asked != list(old.recipes)):
        raise InputError(f"{out} holds homework on other lessons or in another language.")
    known = {student.id.casefold() for student in old.students}
    added = [student for student in students if student.id.casefold() not in known]
    return replace(old, students=old.students + added)


def _warn_of_twins(papers: Collection[Paper]) -> None:
    answers: dict[str, list[object]] = {}
    for paper in papers:
        for number, variant in paper.variants.items():
            answers.setdefault(number, []).append(identity(variant))
    for number, found in answers.items():
        if twins := len(found) - len(set(found)):
            logger.warning(
                f"Question {number} has too few variants: {twins} students have the same answer "
                "as a classmate."
            )


def _prove(papers: Collection[Paper]) -> None:
    """Refuse an instructor's question that does not run, or whose mistake marking cannot see."""
    from lessons_lib.homework.grading import is_caught  # it imports torch

    for paper in papers:
        for variant in (one for one in paper.variants.values() if isinstance(one, BugVariant)):
            title = words(variant.question.title)
            try:
                caught = is_caught(variant, paper)
            except Exception as error:
                raise InputError(f"The code of {title!r} does not run: {error!r}") from None
            if not caught:
                rule = variant.rule(*variant.planted)
                raise InputError(f"No case of {title!r} shows the mistake {rule!r}. Change `case`.")


def _write(path: Path, content: bytes) -> None:
    """In one step, so that an interruption leaves no half of a file."""
    draft = path.with_name(f".{path.name}.part")
    draft.write_bytes(content)
    draft.replace(path)
