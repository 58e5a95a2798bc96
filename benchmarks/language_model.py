"""Tokens a second that SmolLM2 writes in our decoder, beside transformers' `generate`."""

import argparse
import json
import sys
from functools import partial
from importlib import metadata, util
from typing import Any

import torch
from comparison.report import markdown
from comparison.timing import race
from torch import nn

from lessons_lib.decoding import generate, pad_left
from lessons_lib.errors import InputError
from lessons_lib.pretrained import SMOLLM2, fetch, load_decoder, load_published_tokenizer

QUESTIONS = [
    "Explain how a Transformer decides which words to attend to.",
    "Write a short story about a lighthouse.",
    "Why is the sky blue?",
    "Give me five tips for writing a good news headline, with an example of each.",
    "Describe how bread is made.",
    "What are the differences between a list and a tuple in Python?",
    "Plan a weekend in a town by the sea for a family with two small children.",
    "How do vaccines work?",
]
CASES = {"1 prompt": 1, "8 prompts": 8}


def their_generate(model: Any, prompts: list[list[int]], n_tokens: int) -> list[list[int]]:
    ids, real = pad_left(prompts)
    options = {"max_new_tokens": n_tokens, "do_sample": False, "eos_token_id": None}
    return model.generate(ids, attention_mask=real.long(), **options)[:, ids.size(1) :].tolist()


def read_every_weight(model: nn.Module) -> None:
    """Each step must do at least this. A sum is quick enough for memory to set its pace."""
    for weight in model.parameters():
        weight.detach().as_strided((weight.numel(),), (1,)).view(torch.float32).sum()


def measure(dtype: torch.dtype, *, n_tokens: int, rounds: int) -> dict[str, dict[str, float]]:
    from transformers import AutoModelForCausalLM

    ours, tokenizer = load_decoder(SMOLLM2, dtype=dtype), load_published_tokenizer(SMOLLM2)
    theirs = AutoModelForCausalLM.from_pretrained(fetch(SMOLLM2), dtype=dtype).eval()
    n_bytes = sum(weight.nbytes for weight in ours.parameters())
    results = {}
    for case, size in CASES.items():
        prompts = [tokenizer.chat(question) for question in QUESTIONS[:size]]
        jobs = {
            "ours": partial(generate, ours, prompts, max_new_tokens=n_tokens),
            "theirs": partial(their_generate, theirs, prompts, n_tokens),
        }
        written = [job() for job in jobs.values()]
        if any(len(ids) != n_tokens for rows in written for ids in rows):
            raise RuntimeError(f"A model did not write {n_tokens} tokens, so the race is unfair.")
        if dtype == torch.float32 and written[0] != written[1]:
            raise RuntimeError("The two models wrote different tokens.")
        seconds = race(jobs, rounds=rounds)
        reading = race({"read": partial(read_every_weight, ours)}, rounds=5 * rounds)["read"]
        results[case] = {
            "Our tokens a second": size * n_tokens / seconds["ours"],
            "`generate`'s tokens a second": size * n_tokens / seconds["theirs"],
            "Times faster": seconds["theirs"] / seconds["ours"],
            "Memory's GB a second": n_bytes / reading / 1e9,
            "The tokens a second that it allows": size / reading,
            "Our share of that, in %": 100 * n_tokens * reading / seconds["ours"],
        }
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--json", action="store_true", help="print one JSON object instead of tables")
    add("--quick", action="store_true", help="16 tokens and 3 rounds, in place of 64 and 5")
    add("--precision", choices=["float32", "bfloat16"], default="float32", help="of both models")
    args = parser.parse_args()
    if not util.find_spec("transformers"):
        parser.error('It needs transformers: run `python -m pip install -e ".[benchmark]"`.')
    n_tokens, rounds = (16, 3) if args.quick else (64, 5)
    try:
        results = measure(getattr(torch, args.precision), n_tokens=n_tokens, rounds=rounds)
    except InputError as error:
        sys.exit(f"language_model.py: {error}")
    setup = {"precision": args.precision, "threads": torch.get_num_threads(), "tokens": n_tokens}
    setup |= {name: metadata.version(name) for name in ("torch", "transformers")}
    if args.json:
        print(json.dumps({"setup": setup, **results}, indent=2))
    else:
        print(", ".join(f"{name}: {value}" for name, value in setup.items()), end="\n\n")
        print(markdown("SmolLM2-135M-Instruct", results, digits=2))


if __name__ == "__main__":
    main()
