"""From the facts about a machine to the device to use. Nothing here touches the hardware.

CUDA works when three things agree: the driver, the build of PyTorch and the GPU.
"""

from dataclasses import dataclass, field

from lessons_lib.invocation import installed_by_launcher, launcher, pip_install
from lessons_lib.language import translate

# The oldest driver that runs each major version of CUDA, whatever its minor version.
OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
TORCH_INDEX = "https://download.pytorch.org/whl/"


@dataclass(frozen=True, kw_only=True)
class Machine:
    """The facts, measured or imagined. With no arguments, a laptop without a GPU."""

    gpu: str | None = None  # "NVIDIA H100"
    capability: tuple[int, int] | None = None  # the GPU's architecture: (9, 0) is sm_90
    driver: str | None = None  # "580.178.04"
    driver_cuda: str | None = None  # "13.0": the newest CUDA that the driver knows
    build_cuda: str | None = None  # "13.0": the CUDA inside PyTorch; None in a CPU build
    architectures: tuple[str, ...] = ()  # ("sm_80", "sm_90"): what PyTorch was compiled for
    build_rocm: str | None = None  # in place of build_cuda, in a build for AMD GPUs
    mps: bool = False  # whether there is an Apple GPU
    operation_ok: bool | None = None  # whether a real operation ran on the GPU; None if not tried
    operation_error: str = ""
    system: str = ""
    cores: int = 1
    versions: dict[str, str] = field(default_factory=dict)  # of Python, torch and other libraries


@dataclass(frozen=True)
class Verdict:
    id: str
    device: str  # "cpu" or "cuda"
    reason: str
    fix: str = ""  # empty when there is nothing to fix

    def __post_init__(self) -> None:
        for name in ("reason", "fix"):  # in the lesson's language
            object.__setattr__(self, name, translate(getattr(self, name)))


def judge(machine: Machine) -> Verdict:
    """Choose the device. If it is not the GPU, name the first link in the chain that is broken."""
    gpu, cuda = machine.gpu, machine.build_cuda
    if machine.mps and machine.operation_ok is not False:
        return Verdict("mps", "cpu", "This Apple GPU is used only if you ask for the device mps.")
    if machine.operation_ok:  # a real operation outranks every rule below
        return Verdict("gpu-works", "cuda", f"A real operation ran on the {gpu}.")
    if gpu is None:
        fix = "If there is an NVIDIA card, install its driver until nvidia-smi lists the card."
        return Verdict("no-gpu", "cpu", "No GPU was found.", fix)
    if not (machine.mps or machine.build_rocm):  # these three rules are NVIDIA's
        if cuda is None:
            reason = f"This build of PyTorch has no CUDA, so it cannot use the {gpu}."
            return Verdict("cpu-build", "cpu", reason, fix_for(machine))
        if not driver_runs(machine, cuda=cuda):
            reason = f"The driver is too old for CUDA {cuda}, which this build of PyTorch uses."
            return Verdict("old-driver", "cpu", reason, fix_for(machine))
        if not build_covers_gpu(machine):
            reason = f"This build of PyTorch has no code that can run on the {gpu}."
            return Verdict("wrong-architecture", "cpu", reason, fix_for(machine))
    if machine.operation_ok is None:
        return Verdict("should-work", "cuda", f"The {gpu} should work, but nothing has run on it.")
    reason = f"A real operation failed on the {gpu}: {machine.operation_error}"
    fix = "Check that CUDA_VISIBLE_DEVICES does not hide it and that it has free memory; reboot."
    return Verdict("operation-failed", "cpu", reason, fix)


def driver_runs(machine: Machine, *, cuda: str) -> bool:
    """Only the major version counts: a driver that shows CUDA 12.2 runs a CUDA 12.6 build."""
    major = _numbers(cuda)[0]
    if machine.driver_cuda:
        return _numbers(machine.driver_cuda)[0] >= major
    return machine.driver is None or _numbers(machine.driver)[0] >= OLDEST_DRIVER.get(major, 0)


def build_covers_gpu(machine: Machine) -> bool:
    """Whether the build holds code for the GPU. True when the facts are too few to deny it."""
    if machine.capability is None or not machine.architectures:
        return True
    # A driver can compile PTX only if it is as new as the CUDA that wrote it.
    compiles_ptx = not (machine.driver_cuda and machine.build_cuda) or (
        _numbers(machine.driver_cuda)[:2] >= _numbers(machine.build_cuda)[:2]
    )
    return any(
        code_runs_on(architecture, capability=machine.capability)
        for architecture in machine.architectures
        if compiles_ptx or architecture.startswith("sm_")
    )


def code_runs_on(architecture: str, *, capability: tuple[int, int]) -> bool:
    """Whether code compiled for, say, "sm_86" runs on a GPU of this compute capability."""
    kind, number = architecture.split("_")
    compiled_for = divmod(int(number.rstrip("af")), 10)  # "86" -> (8, 6), "120" -> (12, 0)
    if number.endswith("a"):  # uses features of that one architecture
        return capability == compiled_for
    if kind == "compute" and not number.endswith("f"):  # PTX, compiled anew for any later GPU
        return capability >= compiled_for
    return capability[0] == compiled_for[0] and capability >= compiled_for


def fix_for(machine: Machine) -> str:
    """Name the driver and the published build that suit this GPU."""
    # The CUDA 12.6 build covers sm_50 to sm_90, and the CUDA 13.0 build sm_75 to sm_120.
    capability = machine.capability
    if capability and not (5, 0) <= capability < (13, 0):
        return "Neither the CUDA 12.6 build nor the 13.0 build covers this GPU. Use the CPU."
    if capability is None or capability < (7, 5):
        cuda = "12.6"
    else:
        cuda = "13.0" if capability >= (10, 0) or driver_runs(machine, cuda="13.0") else "12.6"
    steps = []
    if not driver_runs(machine, cuda=cuda):
        steps.append(f"Update the NVIDIA driver to {OLDEST_DRIVER[_numbers(cuda)[0]]} or later.")
    if machine.build_cuda != cuda or not build_covers_gpu(machine):
        command = _install_from(f"{TORCH_INDEX}cu{cuda.replace('.', '')}")
        steps.append(f"Install the CUDA {cuda} build of PyTorch: {command}")
    return " ".join(map(translate, steps))


def _install_from(index: str) -> str:
    if installed_by_launcher():
        return launcher("setup", "--torch-index", index)
    return pip_install("--force-reinstall", "torch", "--index-url", index)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in version.split("."))
