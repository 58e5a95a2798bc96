"""Examples to and from files. What a file holds decides how it is read, more than its name."""

import json
import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from lessons_lib.data.examples import Example
from lessons_lib.data.readers.columns import AUTOMATIC, Columns
from lessons_lib.data.readers.delimited import find_separator, read_delimited
from lessons_lib.data.readers.documents import (
    HIGHLIGHT,
    is_indented,
    looks_titled,
    read_story,
    read_titled,
)
from lessons_lib.data.readers.headers import role_of
from lessons_lib.data.readers.json_records import JSON_START, read_json
from lessons_lib.data.readers.lcsts import LCSTS_START, read_lcsts
from lessons_lib.data.readers.names import (
    DOCUMENT_SUFFIXES,
    TABLE_SUFFIXES,
    is_clutter,
    is_data_file,
    split_of,
)
from lessons_lib.data.readers.parallel import find_twin, read_parallel, side_of
from lessons_lib.data.readers.tally import Tally, warn_unread
from lessons_lib.data.readers.text import check_size, read_lines, recognize
from lessons_lib.data.readers.workbooks import is_workbook, read_workbook
from lessons_lib.errors import InputError
from lessons_lib.language import translate

logger = logging.getLogger(__name__)

HEAD_LINES = 1000
MAX_FILES = 2_000_000  # THUCNews has over 800,000
UNREADABLE = {  # by the bytes that a file starts with
    (b"\xd0\xcf\x11\xe0",): "an old Office file (.xls, .doc, .et) or has a password. "
    "Save it as .xlsx or CSV, without a password",
    (b"%PDF-",): "a PDF. Copy its articles and summaries into a table, and save that as .xlsx",
    (b"PAR1",): "a Parquet file. Export it as JSON lines or CSV",
    (b"PK\x03\x04", b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!"): "an archive. "
    "Unpack it, and name the file or folder inside",
}


def read_examples(
    path: Path, twin: Path | None = None, *, columns: Columns = AUTOMATIC
) -> list[Example]:
    """Read one file, two parallel files, or a folder with one article in each file."""
    return read_corpus([path, twin] if twin else [path], columns=columns).examples


def read_corpus(paths: Sequence[Path], *, columns: Columns, split: str | None = None) -> Tally:
    """`split` is what the examples are for, where more than the name says so."""
    if len(paths) > 2:
        raise InputError(f"Give one or two paths, not {len(paths)}. For more, name their folder.")
    path, tally = paths[0], Tally(translate(" and ").join(map(str, paths)))
    try:
        for given in paths:
            if given.is_fifo():  # the readers open a file several times
                raise InputError(f"{given} is a pipe. Save its content as a file, and name that.")
        if len(paths) == 2:
            _read_pair(path, paths[1], tally)
        elif path.is_dir():
            _read_folder(path, tally, columns, split)
        else:
            _read_file(path, tally, columns, split)
    except OSError as error:
        name = error.filename or path
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except UnicodeError as error:
        raise InputError(f"{tally.name} is cut short or damaged. Copy it again.") from error
    tally.finish()
    return tally


def write_rows(path: Path, rows: Iterable[Mapping[str, str]]) -> None:
    """Write a new JSON-lines file, with the same bytes on every system."""
    with path.open("x", encoding="utf-8", newline="\n") as file:
        for row in rows:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")


def decode(data: bytes, *, name: str) -> str:
    """Bytes in UTF-8, UTF-16 or GBK as text."""
    return str(recognize(data, name=name))


def without_twins(paths: Iterable[Path]) -> list[Path]:
    """One path for each corpus: of two parallel files, the articles stand for both."""
    return [
        path
        for path in paths
        if not ((side := side_of(path)) and side[0] == "summary" and find_twin(path))
    ]


def with_twins(paths: Iterable[Path]) -> set[Path]:
    """Every file that is opened to read `paths`."""
    opened = set(paths)
    parallel = (path for path in opened if path.suffix.lower() not in TABLE_SUFFIXES)
    return opened | {twin for path in parallel if (twin := find_twin(path))}


def holds_pairs(path: Path) -> bool:
    """Whether a data file is a corpus of its own, and not a single article or a note."""
    if path.suffix.lower() in TABLE_SUFFIXES or find_twin(path):
        return True
    try:
        head = _head(path)
    except (InputError, UnicodeError):
        return False
    separator = find_separator(head, AUTOMATIC)
    return _is_corpus(head) or bool(separator and separator in head[0] and not looks_titled(head))


def _read_file(path: Path, tally: Tally, columns: Columns, split: str | None) -> None:
    if is_workbook(path):
        return read_workbook(path, tally, wanted=columns)
    head, suffix = _head(path), path.suffix.lower()
    start = "".join(line[:1000] for line in head)
    if JSON_START.match(start) or suffix in (".json", ".jsonl"):
        return read_json(path, tally, wanted=columns)
    if LCSTS_START.match(start):
        return read_lcsts(path, tally, is_test=(split or split_of(path.name)) == "test")
    if suffix == ".story" or (suffix not in TABLE_SUFFIXES and HIGHLIGHT.search(start)):
        return read_story(read_lines(path), tally, place=path.name)
    if suffix not in TABLE_SUFFIXES and (twin := find_twin(path)):
        logger.info(f"Reading {path} together with {twin.name}.")
        return read_parallel(path, twin, tally)
    is_titled = suffix == ".txt" and len(head) < HEAD_LINES and looks_titled(head)
    separator = find_separator(head, columns)
    if separator and not (is_titled and is_indented(head) and separator not in head[0]):
        return read_delimited(path, tally, separator=separator, wanted=columns)
    if is_titled:
        logger.info(f"{path}: read as one article, with its title on the first line.")
        return read_titled(head, tally, place=path.name)
    raise InputError(
        f"{path} holds no pairs of article and summary in a known form. Give a table with a "
        "column for each (commas, tabs or semicolons), JSON lines, or two parallel files such as "
        "x.src and x.tgt."
    )


def _head(path: Path) -> list[str]:
    """The first lines of a text file. Any other file is refused, with advice."""
    with path.open("rb") as file:
        start = file.read(8)
    if path.suffix.lower() in (".docx", ".doc", ".wps", ".odt", ".rtf"):
        raise InputError(f"{path} is a document. Copy its texts into a table, and save as .xlsx.")
    if path.suffix.lower() in (".xlsx", ".ods", ".numbers") and start.startswith(b"PK"):
        raise InputError(f"{path} is damaged, or not an Excel workbook. Save it again as .xlsx.")
    for signatures, advice in UNREADABLE.items():
        if start.startswith(signatures) or (b"Rar!" in signatures and path.suffix == ".tar"):
            raise InputError(f"{path} is {advice}.")
    head = list(islice(read_lines(path), HEAD_LINES))
    if all(map(str.isspace, filter(None, head))):
        raise InputError(f"{path} is empty. Name a file of articles and their summaries.")
    return head


def _read_pair(first: Path, second: Path, tally: Tally) -> None:
    for path in (first, second):
        is_named = side_of(path) is not None
        if (
            path.is_dir()
            or (path.suffix.lower() in TABLE_SUFFIXES and not is_named)
            or _is_corpus(_head(path))
        ):
            raise InputError(
                f"{path} is not plain lines of text. Two paths must be parallel files, such as "
                "x.src and x.tgt, or two splits, such as train.csv and test.csv. For splits with "
                "other names, `train` takes --train, --validation and --test."
            )
    read_parallel(first, second, tally)


def _is_corpus(lines: list[str]) -> bool:
    """Whether a text file is JSON, LCSTS or a table with tabs or a header, and so holds pairs."""
    start = "".join(line[:1000] for line in lines[:10])
    is_table = all("\t" in line.strip() for line in lines[:10] if line.strip()) or (
        sum(bool(role_of(name.strip())) for name in re.split("[,;]", lines[0], maxsplit=30)) > 1
    )
    return bool(JSON_START.match(start) or LCSTS_START.match(start) or (is_table and start.strip()))


def _read_folder(folder: Path, tally: Tally, columns: Columns, split: str | None) -> None:
    files = _files_in(folder)
    corpora = without_twins(filter(is_data_file, files)) if len(files) < 100 else files
    if len(corpora) == 1 and corpora[0].parent == folder:
        tally.name = corpora[0]
        warn_unread(sorted(set(files) - with_twins(corpora)), "its name is not that of a corpus")
        return _read_file(corpora[0], tally, columns, split)
    if not any(path.suffix.lower() in DOCUMENT_SUFFIXES for path in files):
        found = ", ".join(path.name for path in files[:5]) or translate("nothing")
        raise InputError(
            f"{folder} holds {found}. Name one file, or a folder with train and test files, or "
            "a folder with one article in each .txt or .story file. For splits with other names, "
            "`train` takes --train, --validation and --test."
        )
    for path in tqdm(
        files, desc=translate("Reading"), unit=translate(" files"), delay=2, disable=None
    ):
        place = str(path.relative_to(folder))
        try:
            _read_document(path, tally, place=place)
        except (InputError, UnicodeError):  # one bad file should not cost thousands of good ones
            tally.skip(place, "the file is not text in UTF-8, UTF-16 or GBK")


def _read_document(path: Path, tally: Tally, *, place: str) -> None:
    suffix = path.suffix.lower()
    is_parallel = {".src", ".tgt", ".source", ".target"} & set(path.suffixes)
    if suffix == ".story":
        read_story(read_lines(path), tally, place=place)
    elif suffix != ".txt" or is_parallel or _is_corpus(lines := list(read_lines(path))):
        tally.skip(place, "the file is not a single article; name it to read it")
    else:
        read_titled(lines, tally, place=place, category=path.absolute().parent.name)


def _files_in(folder: Path) -> list[Path]:
    """Every file below `folder`, in the same order on every system, with 2.txt before 10.txt."""
    files: list[Path] = []
    clutter: list[Path] = []
    links: list[Path] = []

    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        clutter += (Path(parent, name) for name in sorted(folders + names) if is_clutter(name))
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        links += (path for name in folders if (path := Path(parent, name)).is_symlink())
        names.sort(key=lambda name: (len(name), name))
        files += (Path(parent, name) for name in names if not is_clutter(name))
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} is over the limit of {MAX_FILES:,} files. Use part of it.")
    check_size(sum(path.stat().st_size for path in files), folder)
    warn_unread(clutter, "it is hidden or a note, by its name")
    warn_unread(links, "it is a link to a folder")
    return files
