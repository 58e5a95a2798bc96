"""Run the lessons, and the tests marked `trains`, as many different machines would.

python -m tests.sweep              everything, on 8 machines with a seed each
python -m tests.sweep 04 09 tests  only these lessons, and the tests
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from statistics import mean, stdev
from tempfile import TemporaryDirectory

from nbformat.v4 import new_code_cell

from lessons_lib.course.editions import lesson_files, read_lesson
from lessons_lib.course.kernel import own_client
from tests.sweep.margins import with_notes

ROOT = Path(__file__).parents[2]
LESSONS = {path.name[:2]: path for path in lesson_files(ROOT / "notebooks")}
MACHINES = list(product([1, 2], ["native", "avx2"], ["float32", "bfloat16"]))
NARROW = 3  # standard deviations


def environment(seed):
    threads, instructions, dtype = MACHINES[seed % len(MACHINES)]
    changes = {"SWEEP_SEED": seed, "SWEEP_DTYPE": dtype, "OMP_NUM_THREADS": threads}
    changes |= {"MKL_NUM_THREADS": threads, "PYTHONPATH": ROOT}
    if instructions == "avx2":
        changes["ATEN_CPU_CAPABILITY"] = "avx2"
    return os.environ | {name: str(value) for name, value in changes.items()}


def run_lesson(number, seed):
    """What failed, and each claim's margin."""
    lesson = read_lesson(LESSONS[number])
    code = [cell for cell in lesson.cells if cell.cell_type == "code"]
    for cell in code:
        cell.source = with_notes(cell.source)
    first = new_code_cell("from tests.sweep import margins as _margins, vary\nvary.vary()")
    last = new_code_cell("import json\nprint(json.dumps(_margins.noted))")
    lesson.cells = [first, *code, last]
    with TemporaryDirectory() as scratch:
        client = own_client(lesson, ROOT / "notebooks", timeout=1800, allow_errors=True)
        client.execute(
            cwd=scratch, env=environment(seed), cleanup_kc=True, stderr=subprocess.DEVNULL
        )
    errors = [(cell.id, out) for cell in lesson.cells for out in cell.outputs if "ename" in out]
    failures = [f"{name}: {error.ename} {error.evalue}" for name, error in errors]
    return failures, json.loads(last.outputs[0].text)


def run_tests(seed):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.sweep.vary", "-m", "trains"]
    done = subprocess.run(command, cwd=ROOT, env=environment(seed), capture_output=True, text=True)
    named = [line for line in done.stdout.splitlines() if line.startswith(("FAILED", "ERROR"))]
    return named or [done.stdout + done.stderr] * bool(done.returncode), {}


def run_part(job):
    seed, part = job
    failures, margins = run_tests(seed) if part == "tests" else run_lesson(part, seed)
    machine = "{} thread(s), {}, {}".format(*MACHINES[seed % len(MACHINES)])
    verdict = "\n  ".join(["FAILED", *failures]) if failures else "ok"
    print(f"seed {seed}, {machine}, {part}: {verdict}", flush=True)
    return part, failures, margins


def print_margins(results):
    by_claim = defaultdict(list)
    for part, _, margins in results:
        for claim, margin in margins.items():
            by_claim[f"{part}: {claim}"].append(margin)
    print(f"\nMargins that vary. NARROW ones are within {NARROW} standard deviations of failing.")
    for claim, values in sorted(by_claim.items()):
        if len(set(values)) > 1:
            narrow = "NARROW" * (mean(values) < NARROW * stdev(values))
            print(f"{narrow:<7}{min(values):9.3g} to {max(values):<9.3g} {claim}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="lesson numbers, or `tests` (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=range(len(MACHINES)))
    args = parser.parse_args()
    if unknown := set(args.parts) - {*LESSONS, "tests"}:
        parser.error(f"There is no part {min(unknown)}. Choose from: {' '.join(LESSONS)} tests")
    results = []
    for threads in (1, 2):
        seeds = [seed for seed in args.seeds if MACHINES[seed % len(MACHINES)][0] == threads]
        with ThreadPoolExecutor(min(4, max(1, (os.cpu_count() or 1) // threads))) as pool:
            results += pool.map(run_part, product(seeds, args.parts or [*LESSONS, "tests"]))
    print_margins(results)
    return any(failures for _, failures, _ in results)


if __name__ == "__main__":
    sys.exit(main())
