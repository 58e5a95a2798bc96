"""Time and peak memory of reading and splitting a corpus the shape of LCSTS, on Linux."""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from preparation import recombine

from lessons_lib.data import DATA, load_splits, write_rows


def write(path: Path, count: int, share: float) -> None:
    """`count` pairs, of which `share` are reposts."""
    examples = recombine(DATA / "written-news" / "validation.jsonl", count - round(count * share))
    rows = [{"article": e.article, "summary": e.summary} for e in examples]
    for row in rows[: count - len(rows)]:
        rows.append(row | {"article": "【转载】" + row["article"].replace("，", ",")})
    write_rows(path, rows)


def measure(path: Path) -> str:
    started = time.process_time()
    load_splits(path)
    seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF)
    return f"{seconds:.1f} | {peak.ru_maxrss / 1000:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=int, nargs="+", help="the sizes of corpus to try")
    print("| Pairs | Reposts | CPU seconds | Peak MB |\n| ---: | ---: | ---: | ---: |")
    spawn = multiprocessing.get_context("spawn")
    for count in parser.parse_args().pairs:
        for share in (0, 0.5):
            with (
                tempfile.TemporaryDirectory() as folder,
                ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
            ):
                pool.submit(write, path := Path(folder, "news.jsonl"), count, share).result()
                print(f"| {count:,} | {share:.0%} | {pool.submit(measure, path).result()} |")


if __name__ == "__main__":
    main()
