"""Gather the facts about this machine, and choose a device from them.

Each function imports torch itself, so that `lessons doctor` can report a broken one.
"""

import os
import platform
import re
import subprocess
import warnings
from importlib import metadata
from typing import TYPE_CHECKING

from lessons_lib.environment.verdict import Machine, judge
from lessons_lib.errors import InputError
from lessons_lib.language import translate

if TYPE_CHECKING:
    import torch

LIBRARIES = ("numpy", "matplotlib", "seaborn", "jieba", "jupyterlab")


def inspect_machine() -> Machine:
    """Ask the driver and PyTorch what they have, and try a real operation on the first GPU."""
    import torch

    # nvidia-smi comes with the driver, so it sees a GPU that this build of PyTorch cannot.
    report = _nvidia_smi("--query")
    gpu = _find(r"Product Name\s*: (.+)", report)
    number = _find(r"^(\d+\.\d)$", _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader"))
    capability = divmod(int(number.replace(".", "")), 10) if number else None
    mps = torch.backends.mps.is_available()
    with warnings.catch_warnings(action="ignore"):  # the verdict says what these would say
        architectures = tuple(torch.cuda.get_arch_list())
        if mps:
            gpu = "Apple GPU"
        elif torch.cuda.is_available():
            try:
                gpu, capability = torch.cuda.get_device_name(0), torch.cuda.get_device_capability(0)
            except RuntimeError:  # the operation below meets the same error, and records it
                gpu = gpu or "GPU"
    error = try_operation("mps" if mps else "cuda") if gpu else ""
    return Machine(
        gpu=gpu,
        capability=capability,
        driver=_find(r"Driver Version\s*: (\d[\d.]*)", report),
        driver_cuda=_find(r"CUDA Version\s*: (\d[\d.]*)", report),
        build_cuda=torch.version.cuda,
        architectures=architectures,
        build_rocm=torch.version.hip,
        mps=mps,
        operation_ok=not error if gpu else None,
        operation_error=error,
        system=f"{platform.system()} {platform.machine()}",
        cores=os.cpu_count() or 1,
        versions={"Python": platform.python_version(), "torch": str(torch.__version__)}
        | {name: _version(name) for name in LIBRARIES},
    )


def try_operation(device: str) -> str:
    """Multiply two matrices on the device. Return what went wrong, or "" if nothing did."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(4, 4, device=device)
            total = (ones @ ones).sum().item()  # .item() waits for the GPU, so errors surface here
    except Exception as error:  # the type depends on the build: AssertionError, RuntimeError, ...
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return "" if total == 64 else f"a sum that should be 64 came out as {total}"


def choose_device(name: str = "auto") -> "torch.device":
    """Turn auto, cpu, cuda, cuda:N or mps into a device on which a real operation has run."""
    import torch

    if name == "auto":
        return torch.device("cpu" if try_operation("cuda") else "cuda")
    # Two digits at most: torch keeps the index in one byte, so that cuda:256 would be cuda:0.
    if not re.fullmatch(r"cpu|mps|cuda(:[1-9]?[0-9])?", name):
        raise InputError(f"There is no device {name!r}. Use auto, cpu, cuda, cuda:N or mps.")
    error = try_operation(name)
    if not error:
        return torch.device(name)
    raise InputError(f"Cannot use {name}. {_why_not(name, error)}\nThe device cpu always works.")


def _why_not(name: str, error: str) -> str:
    import torch

    if not name.startswith("cuda"):
        return error if torch.backends.mps.is_available() else "It needs a Mac with an Apple GPU."
    verdict = judge(inspect_machine())
    if verdict.device == "cuda":  # the first GPU works, so the fault lies with the one asked for
        return f"PyTorch sees {torch.cuda.device_count()} GPU(s), numbered from 0: {error}"
    return f"{verdict.reason} {verdict.fix}".strip()


def _nvidia_smi(*arguments: str) -> str:
    """What nvidia-smi prints, or "" if it is absent or cannot reach the driver."""
    try:
        return subprocess.check_output(
            ["nvidia-smi", *arguments], stderr=subprocess.DEVNULL, errors="replace", timeout=20
        )
    except (OSError, subprocess.SubprocessError):
        return ""


def _find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, flags=re.MULTILINE)
    return match[1].strip() if match else None


def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return translate("not installed")
