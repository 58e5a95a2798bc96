"""Each lesson's wall time and peak memory in a fresh kernel, and the time of `lessons --help`."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import nbformat
import psutil  # installed with ipykernel

from lessons_lib.course.kernel import own_client

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def run_lesson(path: Path) -> None:
    """Run every cell, in an empty folder. The file is not changed."""
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        own_client(notebook, path.parent).execute(cwd=folder, cleanup_kc=True)


def measure(path: Path) -> tuple[float, int]:
    """Seconds, and the peak bytes of the kernel and of any process that it starts."""
    peak, started = 0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(run_lesson, path)
        while wait([job], timeout=0.2).not_done:
            with suppress(psutil.NoSuchProcess):
                processes = psutil.Process().children(recursive=True)
                peak = max(peak, sum(process.memory_info().rss for process in processes))
    job.result()  # a lesson that failed has no time
    return time.perf_counter() - started, peak


def help_seconds() -> float:
    times = []
    for _ in range(7):
        started = time.perf_counter()
        command = [sys.executable, "-m", "lessons_lib", "--help"]
        subprocess.run(command, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", type=Path, nargs="*", help="default: every lesson")
    paths = parser.parse_args().notebooks or sorted(NOTEBOOKS.glob("*.ipynb"))
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"There is no notebook at {', '.join(missing)}.")
    print("| Lesson | Seconds | Peak MB |\n| --- | --- | --- |")
    total, highest = 0.0, 0
    for path in paths:
        seconds, peak = measure(path)
        total, highest = total + seconds, max(highest, peak)
        print(f"| {path.stem} | {seconds:.0f} | {peak / 1e6:,.0f} |", flush=True)
    print(f"| All | {total:.0f} | {highest / 1e6:,.0f} |")
    print(f"\n`lessons --help` answers in {help_seconds():.2f} s, the median of 7 runs.")


if __name__ == "__main__":
    main()
