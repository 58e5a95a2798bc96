import itertools
import os
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from lessons_lib.environment.verdict import Machine, code_runs_on, judge

CU126 = {
    "build_cuda": "12.6",
    "architectures": ("sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"),
}
CU130 = {
    "build_cuda": "13.0",
    "architectures": ("sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"),
}
PTX = {"build_cuda": "12.6", "architectures": ("sm_90", "compute_90")}
K80 = {"gpu": "Tesla K80", "capability": (3, 7)}
GTX1080 = {"gpu": "GTX 1080", "capability": (6, 1)}
RTX4090 = {"gpu": "RTX 4090", "capability": (8, 9)}
H100 = {"gpu": "H100", "capability": (9, 0)}
RTX5090 = {"gpu": "RTX 5090", "capability": (12, 0)}
D470 = {"driver": "470.256.02", "driver_cuda": "11.4"}
D535 = {"driver": "535.104.05", "driver_cuda": "12.2"}
D570 = {"driver": "570.86", "driver_cuda": "12.8"}
D580 = {"driver": "580.178.04", "driver_cuda": "13.0"}
AMD = {"gpu": "Radeon", "capability": (11, 0), "build_rocm": "7.0", "architectures": ("gfx1100",)}
APPLE = {"gpu": "Apple GPU", "mps": True}
RAN, FAILED = {"operation_ok": True}, {"operation_ok": False, "operation_error": "out of memory"}

# The facts, the verdict, and what the fix must name: the driver to get and the build to get.
MACHINES = [
    ({}, "no-gpu", None, None),
    (CU130, "no-gpu", None, None),
    (H100 | D580 | CU130 | RAN, "gpu-works", None, None),
    (H100 | D580 | CU130, "should-work", None, None),
    (H100 | D580 | CU130 | FAILED, "operation-failed", None, None),
    (H100 | D535 | CU130 | RAN, "gpu-works", None, None),
    (RTX4090 | D535 | CU126, "should-work", None, None),
    (RTX4090 | D580 | CU126, "should-work", None, None),
    (RTX4090 | D580 | FAILED, "cpu-build", None, "cu130"),
    (RTX4090 | D535, "cpu-build", None, "cu126"),
    (RTX4090 | D570 | CU130 | FAILED, "old-driver", None, "cu126"),
    (RTX4090 | CU130 | {"driver": "579.99"}, "old-driver", None, "cu126"),
    (RTX4090 | CU130 | {"driver": "580.0"}, "should-work", None, None),
    (RTX4090 | D470 | CU126, "old-driver", "525", None),
    (RTX4090 | D470 | CU130, "old-driver", "525", "cu126"),
    (RTX5090 | D570 | CU130, "old-driver", "580", None),
    (RTX5090 | D580 | CU126 | FAILED, "wrong-architecture", None, "cu130"),
    (RTX5090 | D570 | CU126, "wrong-architecture", "580", "cu130"),
    (RTX5090 | D570 | PTX, "should-work", None, None),
    (RTX5090 | D535 | PTX, "wrong-architecture", "580", "cu130"),
    (GTX1080 | D580 | CU130, "wrong-architecture", None, "cu126"),
    (GTX1080 | D580 | CU126, "should-work", None, None),
    (GTX1080 | D580 | PTX, "wrong-architecture", None, "cu126"),
    (K80 | D470 | CU126, "old-driver", None, None),
    ({"gpu": "Tesla T4"} | D470, "cpu-build", "525", "cu126"),
    (AMD | RAN, "gpu-works", None, None),
    (AMD | FAILED, "operation-failed", None, None),
    (APPLE | RAN, "mps", None, None),
    (APPLE | FAILED, "operation-failed", None, None),
]


@pytest.mark.parametrize(("facts", "expected", "driver", "build"), MACHINES)
def test_the_table_of_machines(facts, expected, driver, build):
    verdict = judge(Machine(**facts))
    assert verdict.id == expected
    assert verdict.device == ("cuda" if expected in ("gpu-works", "should-work") else "cpu")
    assert f"driver to {driver}" in verdict.fix if driver else "driver to" not in verdict.fix
    assert verdict.fix.endswith(build) if build else "index" not in verdict.fix


def test_doing_what_the_fix_says_fixes_the_machine():
    for gpu, driver, build in itertools.product(
        [GTX1080, RTX4090, H100, RTX5090], [D470, D535, D570, D580], [{}, CU126, CU130, PTX]
    ):
        machine = Machine(**gpu, **driver, **build)
        fix = judge(machine).fix
        steps = {"to 525": D535, "to 580": D580, "cu126": CU126, "cu130": CU130}
        for words, change in steps.items():
            if words in fix:
                machine = replace(machine, **change)
        assert judge(machine).id == "should-work", (machine, fix)


@pytest.mark.skipif(os.name == "nt", reason="POSIX quoting")
@pytest.mark.parametrize("by_launcher", [True, False])
def test_the_fix_installs_into_the_python_that_is_in_use(monkeypatch, tmp_path, by_launcher):
    root = Path(__file__).resolve().parents[2]
    monkeypatch.setattr(sys, "prefix", str(root / ".venv" if by_launcher else tmp_path))
    monkeypatch.chdir(tmp_path)
    typed = shlex.split(judge(Machine(**RTX4090, **D580)).fix.partition("PyTorch: ")[2])
    monkeypatch.undo()
    if by_launcher:
        assert typed[1:-1] == [str(root / "run.py"), "setup", "--torch-index"]
    else:
        assert typed[:4] == [sys.executable, "-m", "pip", "install"]
        subprocess.run([*typed, "--help"], check=True, capture_output=True)  # pip knows each option


def test_a_failed_operation_is_quoted():
    assert "out of memory" in judge(Machine(**H100, **D580, **CU130, **FAILED)).reason


def test_binary_compatibility_agrees_with_torch():
    table = getattr(torch.cuda, "DEVICE_REQUIREMENT", None)
    if table is None:
        pytest.skip("this torch has no table of compatible GPUs")
    cards = [50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120, 121]
    for code, card in itertools.product(set(cards) & set(table), cards):
        assert code_runs_on(f"sm_{code}", capability=divmod(card, 10)) == (card in table[code])


@pytest.mark.parametrize(
    ("architecture", "runs_on"),
    [
        ("compute_90", [(9, 0), (10, 0), (10, 3), (12, 0)]),
        ("sm_100a", [(10, 0)]),
        ("compute_90a", [(9, 0)]),
        ("compute_100f", [(10, 0), (10, 3)]),
    ],
)
def test_ptx_and_suffixes(architecture, runs_on):
    cards = [(8, 9), (9, 0), (10, 0), (10, 3), (12, 0)]
    assert [card for card in cards if code_runs_on(architecture, capability=card)] == runs_on
