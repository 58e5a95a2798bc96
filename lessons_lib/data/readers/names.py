"""What the names of files say: which are data, and which split each one holds."""

import re
from pathlib import Path

from lessons_lib.data.readers.parallel import side_of

TABLE_SUFFIXES = {".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".xlsm", ".xls"}
DOCUMENT_SUFFIXES = {".txt", ".story"}
DATA_SUFFIXES = TABLE_SUFFIXES | DOCUMENT_SUFFIXES | {".xml", ""}
SPLIT_WORDS = {
    "train": "train|training|训练集?",
    "validation": "validation|valid|val|dev|eval|验证集?|开发集",
    "test": "test|testing|测试集?",
}
LCSTS_PART = re.compile(r"(?<![a-z])part[ _-]?(i{1,3})(?![a-z])", re.IGNORECASE)
NOTES = re.compile(r"(readme|licen[cs]e|说明(文档|文件)?)([-_.](zh|cn|en))*(\.\w+)?", re.IGNORECASE)


def split_of(name: str) -> str | None:
    """The split in a name such as train.csv, lcsts_dev.src or PART_III.txt."""
    if part := LCSTS_PART.search(name):
        return list(SPLIT_WORDS)[len(part[1]) - 1]
    found = [
        split
        for split, words in SPLIT_WORDS.items()
        if re.search(rf"(?<![^\W\d_])({words})(set|data)?(?![^\W\d_])", name.lower())
    ]
    return found[0] if len(found) == 1 else None


def is_clutter(name: str) -> bool:
    """Notes, hidden files, and what Office and macOS leave behind."""
    return name.startswith((".", "~$", "__")) or bool(NOTES.fullmatch(name))


def is_data_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    is_known = suffix in DATA_SUFFIXES or side_of(Path(suffix)) is not None
    return is_known and not is_clutter(path.name) and not path.is_dir()
