"""Workbooks (.xlsx) from Excel or WPS."""

import logging
import warnings
import zipfile
from pathlib import Path

from lessons_lib.data.readers.columns import SAMPLE_ROWS, Columns
from lessons_lib.data.readers.tables import Row, filled, find_header, read_table
from lessons_lib.data.readers.tally import Tally
from lessons_lib.data.readers.text import check_size
from lessons_lib.errors import InputError
from lessons_lib.language import translate

logger = logging.getLogger(__name__)


def is_workbook(path: Path) -> bool:
    """Workbooks, Word files and archives are all zip files, whatever they are named."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()), path)
            return "xl/workbook.xml" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def read_workbook(path: Path, tally: Tally, *, wanted: Columns) -> None:
    """Read each visible sheet with a header. If none has one, read each that holds a table."""
    sheets, hidden = _load(path)
    samples = {name: [cells for _, cells in rows[:SAMPLE_ROWS]] for name, rows in sheets.items()}
    visible = {name: rows for name, rows in samples.items() if name not in hidden}
    chosen = [name for name, rows in visible.items() if find_header(rows, wanted) is not None] or [
        name for name, rows in visible.items() if any(sum(map(bool, row)) > 1 for row in rows)
    ]
    for name, rows in sheets.items():
        if name in chosen:
            if len(chosen) > 1:
                logger.info(f"{path}: reading sheet {name}.")
            start = len(tally.examples)
            read_table(rows, tally, wanted=wanted, where=translate(f"{path}, sheet {name}"))
            if len(tally.examples) > start:
                tally.sheets[name] = tally.examples[start:]
            else:
                logger.warning(f"{path}: skipped sheet {name}, which has no row to use.")
        elif rows:
            reason = "is hidden" if name in hidden else "has no columns of articles and summaries"
            logger.warning(f"{path}: skipped sheet {name} ({len(rows)} rows), which {reason}.")


def _load(path: Path) -> tuple[dict[str, list[Row]], set[str]]:
    """The filled rows of each sheet, all equally wide, and the names of the hidden sheets."""
    import openpyxl  # slow to import, and most corpora do not need it

    sheets, hidden = {}, set()
    # openpyxl warns of styles and extensions that it drops, and only the values matter here.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record a wrong size
                sheets[sheet.title] = list(
                    filled(
                        (f"sheet {sheet.title} row {number}", _texts(values))
                        for number, values in enumerate(sheet.values, start=1)
                    )
                )
                if sheet.sheet_state != "visible":
                    hidden.add(sheet.title)
        except Exception as error:  # damage surfaces as zip, XML, key, type or value errors
            raise InputError(f"{path} is damaged ({error}). Save it again as .xlsx.") from error
    for rows in sheets.values():
        width = max((len(cells) for _, cells in rows), default=0)
        for _, cells in rows:
            cells.extend([""] * (width - len(cells)))
    return sheets, hidden


def _texts(values: tuple[object, ...]) -> list[str]:
    from openpyxl.cell.cell import ERROR_CODES

    cells = []
    for value in values:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        text = "" if value is None or value in ERROR_CODES else str(value)
        cells.append(text.replace("_x000D_", "").replace("\r\n", "\n"))  # Excel's carriage return
    while cells and not cells[-1]:  # formatting can reach thousands of columns past the data
        cells.pop()
    return cells
