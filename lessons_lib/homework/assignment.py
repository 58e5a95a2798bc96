"""One homework: who gets it, and on what. Its record holds no key: that takes the secret too."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from lessons_lib.errors import InputError
from lessons_lib.homework.questions import parse_recipes
from lessons_lib.homework.roster import Student
from lessons_lib.homework.secret import Dice
from lessons_lib.homework.variants import Variant, deal

RECORD = "homework.json"
FORMAT = 1  # a change to how variants are dealt makes a new one


@dataclass(frozen=True)
class Paper:
    """One student's questions on one lesson."""

    lesson: str  # "04"
    student: Student
    imports: list[str]
    variants: dict[str, Variant]  # by the question's number, such as "4.1"


@dataclass(frozen=True)
class Assignment:
    name: str
    lang: str
    students: list[Student]  # a later one is added at the end
    recipes: dict[str, str]  # each lesson's TOML, so that a newer course marks the same questions
    seal: str  # tells whether a secret is the right one

    def papers(self, secret: Dice) -> dict[tuple[str, str], Paper]:
        """By the student's id and the lesson."""
        if seal_of(secret, self.name) != self.seal:
            raise InputError(
                f"The homework {self.name} was made with another secret. Give its file to --secret."
            )
        papers = {}
        ids = [student.id for student in self.students]
        for lesson, source in self.recipes.items():
            recipes = parse_recipes(source, lesson)
            dealt = {
                f"{int(lesson)}.{n}": deal(question, secret.of("paper", self.name, lesson, n), ids)
                for n, question in enumerate(recipes.questions, start=1)
            }
            for student in self.students:
                own = {number: variants[student.id] for number, variants in dealt.items()}
                papers[student.id, lesson] = Paper(lesson, student, recipes.imports, own)
        return papers

    def record(self) -> bytes:
        return json.dumps({"format": FORMAT} | asdict(self), ensure_ascii=False, indent=1).encode()


def seal_of(secret: Dice, name: str) -> str:
    return secret.of("seal", name).key.hex()[:16]


def read_assignment(folder: Path) -> Assignment:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        if record.pop("format") == FORMAT:
            return Assignment(**record | {"students": [Student(**s) for s in record["students"]]})
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(
            f"{folder} has no {RECORD}. Name the folder that the homework was made in."
        ) from None
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise InputError(f"{folder / RECORD} is damaged, or from a newer version of the course.")
