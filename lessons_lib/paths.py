"""Where the course's own files are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent

DATA = _ROOT / "data"
NOTEBOOKS = _ROOT / "notebooks"
SHIPPED_MODEL = DATA / "model"
SHIPPED_ADAPTER = DATA / "adapter"
MODEL_NAMES = {"shipped": SHIPPED_MODEL, "pretrained": SHIPPED_ADAPTER}


def model_folder(name: Path | str) -> Path:
    """The folder of a model that comes with the course. A user's run of that name comes first."""
    if isinstance(name, str) and not Path(name, "model.json").is_file():
        return MODEL_NAMES.get(name.lower(), Path(name))
    return Path(name)
