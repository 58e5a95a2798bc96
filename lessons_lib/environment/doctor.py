"""`lessons doctor`: say whether this machine is ready, and how to fix it if not.

Each check imports what it needs, so that a broken library is a finding and not a crash.
"""

import io
import warnings

from lessons_lib.environment.verdict import Machine, judge
from lessons_lib.invocation import installed_by_launcher, launcher
from lessons_lib.language import pad, say, translate

SENTENCE = "注意力机制生成新闻摘要"  # "attention writes news summaries"


def describe(machine: Machine) -> str:
    """The facts and the verdict, one to a line. A fact that the machine lacks is left out."""
    verdict = judge(machine)
    if machine.build_rocm:
        build = f"ROCm {machine.build_rocm}"
    else:
        build = f"CUDA {machine.build_cuda}" if machine.build_cuda else translate("without CUDA")
    operation = {True: "ran", False: "failed", None: ""}[machine.operation_ok]
    rows = {
        "System": machine.system,
        "Cores": machine.cores,
        **machine.versions,
        "torch build": build,
        "Compiled for": " ".join(machine.architectures),
        "GPU": machine.gpu or translate("none"),
        "Capability": machine.capability and ".".join(map(str, machine.capability)),
        "Driver": machine.driver,
        "Driver's CUDA": machine.driver_cuda,
        "GPU operation": translate(operation, context="doctor"),
        "Device": f"{verdict.device}. {verdict.reason}",
        "For a GPU": verdict.fix,
    }
    return "\n".join(_row(name, value) for name, value in rows.items() if value)


def check_torch() -> str:
    from lessons_lib.environment.machine import inspect_machine, try_operation

    print(describe(inspect_machine()), end="\n\n")
    if error := try_operation("cpu"):
        raise RuntimeError(error)
    return "multiplies matrices on the CPU"


def check_words() -> str:
    from lessons_lib.text.tokenizers import split_words

    words = split_words(SENTENCE)
    if "".join(words) != SENTENCE or not 1 < len(words) < len(SENTENCE):
        raise RuntimeError(f"jieba cut a sentence into {words}")
    return f"jieba cuts {len(SENTENCE)} characters into {len(words)} words"


def check_figures(text: str = SENTENCE) -> str:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    from lessons_lib.plots.style import use_course_style

    with mpl.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("error", message="Glyph .* missing")
        use_course_style()
        figure = Figure()
        figure.add_subplot().set_title(text)
        figure.savefig(io.BytesIO(), format="png")
    return "Chinese renders with no missing glyph"


def run_doctor() -> int:
    """Print the findings. Return 0 if the course can run, for which a CPU is enough."""
    ready = True
    for name, check in ("PyTorch", check_torch), ("Words", check_words), ("Figures", check_figures):
        try:
            print(_row(name, translate(f"ok: {check()}")))
        except Exception as error:  # a broken install can raise anything
            print(_row(name, translate(f"FAILED: {type(error).__name__}: {error}")))
            ready = False
    if ready:
        say("\nReady. Every lesson runs on a CPU.")
    elif installed_by_launcher():
        say(f"\nNot ready. Delete the folder .venv and run `{launcher('setup')}`.")
    else:
        say("\nNot ready. Make a new environment, and install the course in it again.")
    return 0 if ready else 1


def _row(name: str, value: object) -> str:
    return f"{pad(translate(name, context='doctor'), 15)}{value}"
