"""The files of a run, and how they are written without losing an earlier run."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock

from lessons_lib.errors import InputError

WEIGHTS, SETTINGS, SEEN = "model.safetensors", "model.json", "seen.bin"
METRICS, REPORT, PREDICTIONS = "metrics.json", "report.html", "predictions.xlsx"
FIGURES = ("loss.png", "rouge.png", "lengths.png", "categories.png", "attention.png")
PDF_FIGURES = tuple(name.replace(".png", ".pdf") for name in FIGURES)
RESULT_FILES = (METRICS, REPORT, PREDICTIONS, *FIGURES, *PDF_FIGURES)
CHECKPOINT, LOCK, SCRATCH = "checkpoint.safetensors", ".lock", ".writing-"


def claim(folder: Path, *, overwrite: bool) -> None:
    """Make sure that a run may be written here, before any time is spent on it."""
    taken = [name for name in (WEIGHTS, SETTINGS, *RESULT_FILES) if (folder / name).exists()]
    if taken and not overwrite:
        raise InputError(
            f"{folder} already holds {taken[0]}. Choose another folder, or pass --overwrite."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}.") from error


@contextmanager
def reserve(folder: Path, *, overwrite: bool, resume: bool) -> Iterator[None]:
    """Keep other runs out of `folder` during the block. The system unlocks it after a kill."""
    if resume and not folder.is_dir():
        raise _nothing_to_resume(folder)
    claim(folder, overwrite=True)  # what the folder holds is judged once it is locked
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from error
    with lock:
        interrupted = (folder / CHECKPOINT).exists()
        if resume and not interrupted:
            raise _nothing_to_resume(folder)
        if interrupted and not (resume or overwrite):
            raise InputError(
                f"{folder} holds an interrupted run. Pass --resume to carry on with it, "
                "or --overwrite to start again."
            )
        claim(folder, overwrite=overwrite or resume)
        for scratch in folder.glob(f"{SCRATCH}*"):  # left by a kill in the middle of a write
            shutil.rmtree(scratch, ignore_errors=True)
        yield


def _nothing_to_resume(folder: Path) -> InputError:
    if (folder / WEIGHTS).exists():
        return InputError(
            f"The run in {folder} is finished, so there is nothing to resume. "
            "To train again, leave out --resume and choose another folder."
        )
    return InputError(
        f"{folder} has no {CHECKPOINT}, so there is nothing to resume. "
        "Check --out, or leave out --resume to start a run."
    )


def refuse_to_replace(paths: Iterable[Path], *, overwrite: bool) -> None:
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a file is to go. Choose another place.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists already. Choose another place, or pass --overwrite.")


def write_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write every file in full under another name, and only then move them all into place."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=SCRATCH) as scratch:
        for name, content in contents.items():
            with Path(scratch, name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for name in contents:
            Path(scratch, name).replace(folder / name)
