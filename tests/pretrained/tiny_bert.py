"""A small random BERT in the place of the published one. As a script, it is `lessons` with it."""

import hashlib
import os
import sys
from pathlib import Path
from string import ascii_lowercase, digits

import pytest
import torch
from huggingface_hub import constants

from lessons_lib.cli import main
from lessons_lib.data import template_splits
from lessons_lib.pretrained import BERT, PUBLISHED
from lessons_lib.pretrained.catalogue import File, Published

REVISION = "c" * 40
SPLITS = template_splits(n_templates=3, n_train=24, n_validation=4, n_test=4, seed=0)
_SEEN = "".join(example.article + example.summary for example in SPLITS.train)
_KNOWN = sorted({*_SEEN.lower(), *ascii_lowercase, *digits, *"，「」『』-⋯"} - {" "})
TOKENS = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_KNOWN, "##s", "2020"]


def publish(folder, kind="BertForMaskedLM", **settings):
    """Save a random model of transformers' own, with no weight left at its usual start."""
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 5}
    sizes |= {"vocab_size": len(TOKENS), "intermediate_size": 24}
    torch.manual_seed(0)
    model = getattr(transformers, kind)(transformers.BertConfig(**sizes | settings)).eval()
    for weight in model.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    model.save_pretrained(folder)
    vocabulary = {token: index for index, token in enumerate(TOKENS)}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    return model


def snapshot(cache):
    return Path(cache, f"models--{BERT.replace('/', '--')}", "snapshots", REVISION)


def stand_in(patch, cache):
    """From now on, BERT is the model in this cache, and there is no hub."""
    contents = {path.name: path.read_bytes() for path in snapshot(cache).iterdir()}
    files = (File(name, len(x), hashlib.sha256(x).hexdigest()) for name, x in contents.items())
    patch.setitem(PUBLISHED, BERT, Published(BERT, REVISION, tuple(files)))
    patch.setattr(constants, "HF_HUB_CACHE", str(cache))
    patch.setattr(constants, "HF_HUB_OFFLINE", True)


if __name__ == "__main__":
    from tests.commands.tiny_run import shrink

    patch = pytest.MonkeyPatch()
    stand_in(patch, os.environ["TINY_BERT"])
    shrink(patch)
    sys.exit(main(sys.argv[1:]))
