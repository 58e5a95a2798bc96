"""Predictions beside their articles and references, as a workbook that reads back exactly."""

import io
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.utils.escape import unescape

from lessons_lib.data import Example, Fact
from lessons_lib.errors import InputError
from lessons_lib.evaluation import Comparison
from lessons_lib.evaluation.facts import facts_to_state

WIDTHS = {
    "test set": 16,
    "row": 7,
    "article": 70,
    "reference": 44,
    "prediction": 44,
    "ROUGE-L": 12,
    "lead's ROUGE-L": 18,
    "lead length": 14,
    "category": 12,
    "names": 16,
    "numbers": 12,
}
MAX_CELL, MAX_ROWS = 32_767, 1_048_575  # Excel's limits, less the header
PIECE = MAX_CELL // len("_x0000_")  # so many characters fit, even if each is escaped
# Excel writes _x0007_ for what XML cannot hold, and so must escape text that looks like that too.
_UNWRITABLE = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


@dataclass(frozen=True)
class Predictions:
    """One system's headlines for one test set."""

    examples: list[Example]
    headlines: list[str]
    lead_length: int


def predictions_workbook(results: Mapping[str, Comparison]) -> bytes:
    """The content of an .xlsx file, with a row for each example of each test set."""
    rows = [row for name, result in results.items() for row in _rows(name, result)]
    header = list(dict.fromkeys(column for row in rows for column in row))
    header.sort(key=lambda column: column not in WIDTHS)
    book = openpyxl.Workbook(write_only=True)
    bold, wrapped = Font(bold=True), Alignment("left", "top", wrap_text=True)
    for start in range(0, len(rows), MAX_ROWS):
        sheet = book.create_sheet("predictions")
        sheet.freeze_panes = "A2"
        for number, column in enumerate(header, start=1):
            sheet.column_dimensions[get_column_letter(number)].width = WIDTHS.get(column, 44)
        sheet.append([_cell(sheet, column, font=bold) for column in header])
        for row in rows[start : start + MAX_ROWS]:
            sheet.append([_cell(sheet, row.get(name), alignment=wrapped) for name in header])
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _rows(name: str, result: Comparison) -> Iterator[dict[str, Any]]:
    for row, example in enumerate(result.examples):
        texts = example.article, example.summary, result.model.summaries[row]
        scores = (round(float(s.rouge_l[row]), 1) for s in (result.model, result.lead))
        facts = facts_to_state(example)
        lists = ("\n".join(text for k, text in facts if k == kind) for kind in ("name", "number"))
        values = name, row + 1, *texts, *scores, result.lead_length, example.category, *lists
        cells = dict(zip(WIDTHS, values, strict=True))
        for column in WIDTHS:
            if isinstance(text := cells[column], str):
                first, *rest = _pieces(text)
                cells[column] = first
                cells |= {f"{column}, part {n}": piece for n, piece in enumerate(rest, start=2)}
        yield cells


def _pieces(text: str) -> list[str]:
    """A text as the contents of one cell, or of several if it is too long for one."""

    def escape(text: str) -> str:
        return _UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)

    if len(escape(text).encode("utf-16-le")) <= 2 * MAX_CELL:
        return [escape(text)]
    return [escape(text[start : start + PIECE]) for start in range(0, len(text), PIECE)]


def _cell(sheet: Any, value: object, **style: object) -> Any:
    cell = WriteOnlyCell(sheet, value)
    if isinstance(value, str):  # or =1+1 would be a formula, and 007 a number once it is edited
        cell.data_type, cell.number_format = "s", "@"
    for name, setting in style.items():
        setattr(cell, name, setting)
    return cell


def read_predictions(path: Path) -> dict[str, Predictions]:
    """By test set. The file may have been sorted, or given more columns and sheets, in Excel."""
    by_test: dict[str, list[dict[str, Any]]] = {}
    try:
        for row in sorted(_read_rows(path), key=lambda row: int(row["row"])):
            by_test.setdefault(_text(row, "test set"), []).append(row)
        tests = {
            name: Predictions(
                [_example(row) for row in rows],
                [_text(row, "prediction") for row in rows],
                int(rows[0]["lead length"]),
            )
            for name, rows in by_test.items()
        }
    except OSError:
        raise
    except Exception as error:  # damage surfaces as zip, XML, key, type or value errors
        raise InputError(
            f"{path} is damaged ({error}). Write it again with `evaluate --save`."
        ) from error
    if not tests:
        raise InputError(
            f"{path} lacks the columns that `train` and `evaluate --save` write. "
            "Save another system's headlines as a text file, one a line."
        )
    return tests


def _read_rows(path: Path) -> Iterator[dict[str, Any]]:
    # openpyxl warns of styles and extensions that it drops, and only the values matter here.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size
            rows = sheet.values
            if set(WIDTHS) <= set(header := next(rows, ())):
                cells = (dict(zip(header, row, strict=False)) for row in rows)
                yield from (row for row in cells if row.get("article"))


def _text(row: dict[str, Any], column: str) -> str:
    parts = (cell for name, cell in row.items() if str(name).split(", part ")[0] == column)
    return "".join(unescape(str(part)) for part in parts if part is not None)


def _example(row: dict[str, Any]) -> Example:
    reference = _text(row, "reference")
    facts = tuple(
        Fact("", kind, text, (), ((reference.find(text), reference.find(text) + len(text)),))
        for kind in ("name", "number")
        for text in _text(row, f"{kind}s").splitlines()
    )
    return Example(_text(row, "article"), reference, _text(row, "category"), facts=facts)
