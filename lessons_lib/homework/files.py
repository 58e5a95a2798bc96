"""The files that a class hands in, from a folder or a zip. Nothing is unpacked onto the disk."""

import io
import os
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from lessons_lib.course.upgrade.folder import BACKUPS
from lessons_lib.errors import InputError

MAX_BYTES = {".ipynb": 50 * 10**6, ".py": 10**6, ".zip": 200 * 10**6}
MAX_DEPTH = 2  # a zip of the class may hold a zip from each student
UTF8_NAME = 0x800  # a flag of a zip's member


@dataclass(frozen=True)
class File:
    path: PurePosixPath  # a zip on the way counts as a folder
    saved: float
    content: bytes = b""  # only of a notebook or a module
    problem: str = ""

    @property
    def is_notebook(self) -> bool:
        return _kind(self.path) == ".ipynb"


def read_files(source: Path) -> Iterator[File]:
    """Hidden files, links, backups and environments are left out."""
    if not source.exists():
        raise InputError(f"There is no file or folder {source}. Check the path.")
    if source.is_dir():
        yield from _in_folder(source)
    elif _kind(PurePosixPath(source.name)) == ".ipynb":
        yield from _on_disk(source, source.parent)
    else:
        try:
            archive = zipfile.ZipFile(source)
        except zipfile.BadZipFile:
            raise InputError(f"{source} is not a folder, a zip or a notebook. Unpack it.") from None
        yield from _in_zip(archive, PurePosixPath(), depth=1)


def _kind(path: PurePosixPath) -> str:
    """A browser may save a notebook as a.ipynb.json or a.ipynb.txt."""
    name = path.name.lower().removesuffix(".json").removesuffix(".txt")
    return ".ipynb" if name.endswith(".ipynb") else path.suffix.lower()


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "__pycache__", BACKUPS)


def _in_folder(folder: Path) -> Iterator[File]:
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names:
            folders[:], names = [], []
        folders[:] = sorted(name for name in folders if not _is_clutter(name))
        for path in (Path(parent, name) for name in sorted(names) if not _is_clutter(name)):
            if path.is_file() and not path.is_symlink():
                yield from _on_disk(path, folder)


def _on_disk(path: Path, folder: Path) -> Iterator[File]:
    inside, status = PurePosixPath(path.relative_to(folder).as_posix()), path.stat()
    return _open(inside, status.st_mtime, status.st_size, path.read_bytes, depth=0)


def _in_zip(archive: zipfile.ZipFile, folder: PurePosixPath, depth: int) -> Iterator[File]:
    with archive:
        for member in archive.infolist():
            parts = [part for part in _name(member).split("/") if part not in ("", ".", "..")]
            if parts and not member.is_dir() and not any(map(_is_clutter, parts)):
                saved = time.mktime((*member.date_time, 0, 0, -1))
                read = partial(_unzip, archive, member)
                yield from _open(folder.joinpath(*parts), saved, member.file_size, read, depth)


def _unzip(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # no more, whatever the member really holds


def _name(member: zipfile.ZipInfo) -> str:
    """Windows in China writes names in GBK, and macOS in UTF-8, and neither says so."""
    if not member.flag_bits & UTF8_NAME:
        for encoding in ("utf-8", "gb18030"):
            with suppress(UnicodeError):
                return member.orig_filename.encode("cp437").decode(encoding).replace("\\", "/")
    return member.filename.replace("\\", "/")


def _open(
    path: PurePosixPath, saved: float, size: int, read: Callable[[], bytes], depth: int
) -> Iterator[File]:
    kind = _kind(path)
    if kind not in MAX_BYTES or (kind == ".zip" and depth == MAX_DEPTH):
        yield File(path, saved)
    elif size > MAX_BYTES[kind]:
        yield File(path, saved, problem=f"It is larger than {MAX_BYTES[kind] // 10**6} MB.")
    else:
        try:
            if kind == ".zip":
                yield from _in_zip(zipfile.ZipFile(io.BytesIO(read())), path, depth + 1)
            else:
                yield File(path, saved, read())
        except Exception as error:  # damage and passwords surface as errors of many kinds
            yield File(path, saved, problem=f"It cannot be read: {error}")
