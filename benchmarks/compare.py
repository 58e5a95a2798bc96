"""Training and decoding speed, beside nn.Transformer and a BART of the same size."""

import argparse
import json
import logging
import sys
from importlib import metadata, util
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from comparison import decoding, quality, report, training
from comparison.timing import product_rate
from comparison.workload import VOCAB_SIZE, Workload, random_pairs

from lessons_lib.data.corpus import load_splits
from lessons_lib.environment.machine import choose_device
from lessons_lib.errors import InputError
from lessons_lib.text import prepare
from lessons_lib.training.precision import has_fast_bfloat16

logger = logging.getLogger("compare")
TAINAN = Path(__file__).parents[1] / "corpora" / "tainan"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, help="a corpus (default: corpora/tainan, or else random words)")
    add("--device", default="cpu", help="cpu (the default), cuda, cuda:N or mps")
    add("--json", action="store_true", help="print one JSON object instead of tables")
    add("--quick", action="store_true", help="fewer batches and rounds, and no table of gains")
    add("--quality", type=Path, metavar="PNG", help="also train on the corpus, and plot its scores")
    args = parser.parse_args()
    if args.data is None and TAINAN.is_dir():
        args.data = TAINAN
    if args.quality and not args.data:
        parser.error("--quality needs real news: run `lessons data tainan --out corpora/tainan`.")
    if args.quality and (args.quality.suffix != ".png" or not args.quality.parent.is_dir()):
        parser.error("--quality takes the name of a .png file, in a folder that exists.")
    if not util.find_spec("transformers"):
        parser.error('BART needs transformers: run `python -m pip install -e ".[benchmark]"`.')
    return args


def load_corpus(path: Path) -> quality.Corpus:
    splits = load_splits(path)
    vocabulary, pairs = prepare(splits.train, vocab_size=VOCAB_SIZE, copy=True)
    if len(vocabulary) < VOCAB_SIZE:
        raise InputError(f"{path} has fewer than {VOCAB_SIZE:,} words. Give a larger corpus.")
    return quality.Corpus(vocabulary, pairs, splits.validation)


def measure_speed(work: Workload, *, with_gains: bool) -> dict[str, Any]:
    precisions = {"fp32": torch.float32}
    if has_fast_bfloat16(work.device):
        precisions["bf16"] = torch.bfloat16
    rates, products, gains = {}, {}, {}
    for name, dtype in precisions.items():
        logger.info(f"Training in {name}")
        bf16 = name == "bf16"
        rates[name] = training.pairs_a_second(training.against_peers(work), work, bf16=bf16)
        peak = product_rate(work.device, dtype, rounds=work.rounds)
        ours = training.useful_gflops(work, rates[name][training.OURS])
        products[name] = {"machine GFLOP/s": peak, "our GFLOP/s": ours, "%": 100 * ours / peak}
        if with_gains:
            gains[name] = training.gains(work, bf16=bf16)
    logger.info("Decoding")
    times = decoding.milliseconds(work)
    results = {"training": rates, "decoding": times, "products": products}
    extra = {"gains": gains} if with_gains else {}
    return {"ratios": report.ratios(rates, times), **results, **extra}


def measure(args: argparse.Namespace) -> dict[str, Any]:
    device = choose_device(args.device)
    corpus = load_corpus(args.data) if args.data else None
    pairs = corpus.train if corpus else random_pairs(20_000)
    rounds, n_batches = (3, 3) if args.quick else (9, 3)
    torch.manual_seed(0)
    results = measure_speed(Workload(pairs, device, rounds, n_batches), with_gains=not args.quick)
    results["setup"] = {
        "device": str(device),
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "transformers": metadata.version("transformers"),
        "data": args.data.name if corpus else "random words",
        "mean source": round(mean(len(pair.source) for pair in pairs), 1),
        "mean target": round(mean(len(pair.target) for pair in pairs), 1),
    }
    if corpus and args.quality:
        logger.info("Time to quality")
        results["time_to_quality"] = quality.time_to_quality(corpus, device)
        quality.plot_time_to_quality(results["time_to_quality"]).savefig(args.quality)
        if has_fast_bfloat16(device):
            logger.info("The same steps in each precision")
            results["precisions"] = quality.paired_precisions(corpus, device)
    return results


def main() -> None:
    args = parse_arguments()
    logging.basicConfig(format="%(message)s")
    logger.setLevel(logging.INFO)
    try:
        results = measure(args)
    except (InputError, OSError) as error:
        sys.exit(f"compare.py: {error}")
    print(json.dumps(results, indent=2) if args.json else report.as_text(results))


if __name__ == "__main__":
    main()
