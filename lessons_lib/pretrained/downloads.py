"""Get a published model's files onto this machine: from the hub, or from a carried folder.

They are kept in the Hugging Face cache, so a copy that another program made there is used too.
"""

import errno
import hashlib
import json
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from huggingface_hub import constants
from tqdm import tqdm

from lessons_lib.errors import InputError
from lessons_lib.invocation import command
from lessons_lib.language import say, translate
from lessons_lib.pretrained import hub
from lessons_lib.pretrained.catalogue import PUBLISHED, File, Published

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/[A-Za-z0-9][\w.-]*")
_REFUSED = (401, 403, 404)
_OF_THE_DISK = (errno.ENOSPC, errno.EACCES, errno.EROFS)  # not the hub's fault


class NotDownloadedError(InputError):
    """There is no copy on this machine, and the hub did not give one."""


def fetch(name_or_folder: str | Path, *, revision: str | None = None, only: str = "*") -> Path:
    """The folder that holds the model's files. A name that is no folder is downloaded, once."""
    if Path(name_or_folder).expanduser().is_dir():
        return Path(name_or_folder).expanduser()
    if isinstance(name_or_folder, Path):
        raise InputError(f"There is no folder {name_or_folder}.")
    return download(name_or_folder, revision=revision, only=only)


def download(name: str, *, revision: str | None = None, only: str = "*") -> Path:
    """Get what is missing or damaged of the files whose names fit `only`. Returns their folder.

    A model that the catalogue lacks is pinned to what `revision`, or else main, is at first use.
    """
    model = _find(name, revision)
    folder = _cached(model)
    if missing := [f for f in model.files if fnmatch(f.name, only) and not _is_whole(folder, f)]:
        with _explained(model.name):
            hub.reach(model.name, model.revision)
        with _locked(model):  # another notebook may have fetched them meanwhile
            _receive(model, [file for file in missing if not _is_whole(folder, file)])
    return folder


def copy_to(name: str, carried: Path) -> Path:
    """Put the model into a folder of its own inside `carried`, and return that folder."""
    model, target = _find(name, None), carried / name.partition("/")[2]
    for file in model.files:
        if (target / file.name).exists() and not _is_whole(target, file):
            raise InputError(f"{target / file.name} is not that of {name}. Move it away first.")
    _copy(model.files, download(name), target)
    return target


def copy_from(name: str, carried: Path) -> Path:
    """Take a model of the catalogue from a folder that `copy_to` filled. It needs no network."""
    if name not in PUBLISHED:
        raise InputError(f"{name} is not one of the course's models. Load it by its folder.")
    model, own = PUBLISHED[name], carried / name.partition("/")[2]
    source = own if own.is_dir() else carried
    for file in model.files:
        if not _is_whole(source, file):
            raise InputError(
                f"{source / file.name} is missing or damaged. On a machine with a network, "
                f"fill a new folder with `{command('download', '--to', 'FOLDER')}`."
            )
    with _locked(model):
        _copy(model.files, source, _cached(model))
    return _cached(model)


def _find(name: str, revision: str | None) -> Published:
    if name in PUBLISHED and revision in (None, PUBLISHED[name].revision):
        return PUBLISHED[name]
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} is neither a folder nor a name on the hub, like OWNER/MODEL.")
    revision = revision or "main"
    pin = _home(name) / f"lessons-{quote(revision, safe='')}.json"
    with suppress(FileNotFoundError, ValueError):  # a damaged note is made again
        noted = json.loads(pin.read_bytes())
        return Published(name, noted["revision"], tuple(File(**f) for f in noted["files"]))
    with _explained(name):
        hub.reach(name, revision)
        model = hub.look_up(name, revision)
    pin.parent.mkdir(parents=True, exist_ok=True)
    pin.write_text(json.dumps(asdict(model)), encoding="utf-8")
    return model


def _home(name: str) -> Path:
    return Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}"


def _cached(model: Published) -> Path:
    return _home(model.name) / "snapshots" / model.revision


def _locked(model: Published) -> FileLock:
    _cached(model).mkdir(parents=True, exist_ok=True)
    return FileLock(_home(model.name) / "lessons.lock")


def _is_whole(folder: Path, file: File, suffix: str = "") -> bool:
    path = folder / (file.name + suffix)
    if not path.is_file() or path.stat().st_size != file.size:
        return False
    with path.open("rb") as content:
        return not file.sha256 or hashlib.file_digest(content, "sha256").hexdigest() == file.sha256


def _receive(model: Published, files: Sequence[File]) -> None:
    folder, total = _cached(model), sum(file.size for file in files)
    if not files:
        return
    size = tqdm.format_sizeof(total, "B")
    say(f"Downloading {model.name}: {size}, into {folder}", file=sys.stderr)
    with tqdm(total=total, unit="B", unit_scale=True, mininterval=1) as bar:
        before = 0  # the bytes of the files that are done

        def show(arrived: int) -> None:
            bar.update(before + arrived - bar.n)

        for file in files:
            part = folder / f"{file.name}.part"
            url = hub.address(model.name, model.revision, file.name)
            with _explained(model.name):
                hub.transfer(url, part, file.size, show)
                if not _is_whole(folder, file, ".part"):
                    part.unlink()
                    raise ValueError(f"{file.name} arrived damaged")
            part.replace(folder / file.name)
            before += file.size


def _copy(files: Sequence[File], source: Path, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for file in files:
        if not _is_whole(target, file):
            shutil.copyfile(source / file.name, target / f"{file.name}.part")
            (target / f"{file.name}.part").replace(target / file.name)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Whatever goes wrong on the way to the hub becomes advice."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _OF_THE_DISK:
            raise
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"it answered {status}" if status else str(error).partition("\n")[0] or repr(error)
        words = ["download"] if name in PUBLISHED else ["download", name]
        lines = [
            f"{name} is not on this machine, and cannot be had from {constants.ENDPOINT}: {cause}.",
            *["Check the name. A private or gated model needs HF_TOKEN."] * (status in _REFUSED),
            f"With a network, run `{command(*words)}`. It carries on from what has arrived.",
            "If huggingface.co is blocked, first set HF_ENDPOINT to a mirror, such as "
            "https://hf-mirror.com. A running notebook must be restarted.",
            f"With no network, run `{command(*words, '--to', 'FOLDER')}` elsewhere.",
            f"Bring that folder, and run `{command('download', '--from', 'FOLDER')}` here."
            if name in PUBLISHED
            else "Bring that folder, and give the model's folder in place of its name.",
        ]
        raise NotDownloadedError("\n- ".join(map(translate, lines))) from error
