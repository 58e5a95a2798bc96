"""Where a run's model comes from: the course's own classes, or code that the user names."""

import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from lessons_lib.errors import InputError
from lessons_lib.language import translate
from lessons_lib.model import GPT, CopyingTransformer, GPTConfig, ModelConfig, Transformer
from lessons_lib.pretrained import AdapterConfig, load_writer

Build = Callable[[int], nn.Module]  # from the size of the vocabulary to a new model


def course_model(vocab_size: int, config: ModelConfig | AdapterConfig, *, copy: bool) -> nn.Module:
    if isinstance(config, AdapterConfig):  # its vocabulary is BERT's
        return load_writer(config)
    if isinstance(config, GPTConfig):
        return GPT(vocab_size, config)
    return (CopyingTransformer if copy else Transformer)(vocab_size, config)


def name_of(build: object) -> str:
    return getattr(build, "__name__", str(build))


def own_model(build: Build, vocab_size: int) -> nn.Module:
    if isinstance(build, nn.Module) or not callable(build):
        raise InputError("build takes a function or a class, or find_build('FILE.py:NAME').")
    model = build(vocab_size)
    if not isinstance(model, nn.Module):
        raise InputError(f"{name_of(build)} returns a {type(model).__name__}, not an nn.Module.")
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError("The model has no weights to train. Keep its layers in an nn.ModuleList.")
    return model


def load_weights(model: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """`load_state_dict`, also for a buffer that had grown, such as a table of positions."""
    for name, buffer in model.named_buffers():
        if name in weights and weights[name].shape != buffer.shape:
            buffer.data = buffer.new_empty(weights[name].shape)
    model.load_state_dict(weights)


@dataclass(frozen=True)
class BuildInFile:
    """A class or a function in the user's file, named as FILE.py:NAME."""

    place: str
    folder: Path
    function: Build

    def __call__(self, vocab_size: int) -> nn.Module:
        with self.neighbours():
            return self.build(vocab_size)

    def neighbours(self) -> AbstractContextManager[None]:
        return _neighbours(self.folder)

    def build(self, *sizes: int) -> nn.Module:
        try:
            return self.function(*sizes)
        except (Exception, SystemExit) as error:  # the user's code can raise anything
            given = ", ".join(map(str, sizes))
            raise InputError(f"{self.place}({given}) fails: {_cause(error)}") from error

    def __str__(self) -> str:
        return self.place


def find_build(place: str, *, asked_by: str = "--build") -> BuildInFile:
    """Run the file, under another name than __main__. It may import the files beside it."""
    file, _, name = place.rpartition(":")
    path = Path(file).expanduser().resolve()
    if not file or not name.isidentifier() or path.suffix != ".py":
        raise InputError(f"{asked_by} takes FILE.py:NAME, such as my_model.py:build, not {place}.")
    if not path.is_file():
        raise InputError(f"There is no file {file}.")
    spec = importlib.util.spec_from_file_location(f"own_model_{path.stem}", path)
    assert spec and spec.loader  # every .py file has them
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        with _neighbours(path.parent):
            spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} fails when it is run: {_cause(error)}") from error
    if not callable(getattr(module, name, None)):
        own = [n for n, x in vars(module).items() if getattr(x, "__module__", "") == spec.name]
        names = ", ".join(own) or translate("none")
        raise InputError(f"{file} has no class or function {name}. It has: {names}.")
    return BuildInFile(place, path.parent, getattr(module, name))


@contextmanager
def _neighbours(folder: Path) -> Iterator[None]:
    """Its files can be imported, and are then forgotten: another folder may use the same names."""
    before = set(sys.modules)
    sys.path.append(str(folder))  # last, so that a neighbour never stands in for a library
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - before:
            top = folder / name.partition(".")[0]
            origin = Path(getattr(sys.modules[name], "__file__", None) or "")
            if top.name not in before and (
                origin == top.with_suffix(".py") or top in origin.parents
            ):
                del sys.modules[name]


def _cause(error: BaseException) -> str:
    """The error, and the last line of the user's file on the way to it."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [
        n for frame, n in frames if frame.f_globals.get("__name__", "").startswith("own_model_")
    ]
    return f"{type(error).__name__}: {error}" + "".join(
        translate(f" (line {n})") for n in lines[-1:]
    )
