"""A small input and a model's output for it, by which its weights know their own code again.

Weights fit any code that has the same names and shapes, as a post-norm model has a pre-norm one's.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from lessons_lib.model import evaluating, measure_output
from lessons_lib.text import BOS, EOS, PAD, UNK

Proof = dict[str, Any]  # as JSON holds it
MAX_LENGTHS, SHORT_LENGTHS = (64, 24), (6, 4)  # of the source, and of what is written
FLOOR = -100.0  # of log-probabilities, since JSON has no infinity


def make_proof(model: nn.Module, vocab_size: int, n_source: int, n_written: int) -> Proof:
    """Two rows of random ids, one of them padded, no longer than the model is known to take."""
    _, copies = measure_output(model)
    try:
        inputs = _random_inputs(
            vocab_size, *map(min, (n_source, n_written), MAX_LENGTHS), copies=copies
        )
        log_probs = _log_probs(model, *inputs)
    except (IndexError, RuntimeError):  # its table of positions is shorter than that
        inputs = _random_inputs(vocab_size, *SHORT_LENGTHS, copies=copies)
        log_probs = _log_probs(model, *inputs)
    source, written = inputs
    ids = torch.stack([log_probs.argmax(dim=-1), written.roll(1, dims=0), written.flip(1)], dim=-1)
    return {
        "source": source.tolist(),
        "written": written.tolist(),
        "ids": ids.flatten().tolist(),  # three at each position
        "log_probs": [round(value, 6) for value in log_probs.gather(-1, ids).flatten().tolist()],
        "tolerance": _tolerance(model, source, written, ids),
    }


def check_form(proof: Proof, vocab_size: int) -> None:
    """Raises ValueError unless `make_proof` could have made this, so that no code is blamed."""
    try:
        source, written, ids, log_probs = (
            torch.tensor(proof[name]) for name in ("source", "written", "ids", "log_probs")
        )
        fits = (
            all(
                x.dim() == 2 and len(x) == 2 and 2 <= x.size(1) <= most
                for x, most in zip((source, written), MAX_LENGTHS, strict=True)
            )
            and ids.shape == log_probs.shape == (3 * written.numel(),)
            and all(
                x.dtype == torch.int64 and x.min() >= 0 and x.max() < vocab_size + spare
                for x, spare in ((source, 1), (written, 1), (ids, source.size(1)))
            )
            and ((log_probs >= FLOOR) & (log_probs <= 0)).all()
            and 0 < proof["tolerance"] <= -4 * FLOOR + 1
        )
    except (LookupError, TypeError, ValueError, RuntimeError, OverflowError):
        fits = False
    if not fits:
        raise ValueError("its proof is not valid")


def disproof(model: nn.Module, proof: Proof) -> str:
    """How the model fails to give the stored output, or "" if it gives it."""
    source, written = torch.tensor(proof["source"]), torch.tensor(proof["written"])
    ids = torch.tensor(proof["ids"]).view(*written.shape, -1)
    expected = torch.tensor(proof["log_probs"]).view(ids.shape)
    try:
        gap = (_log_probs(model, source, written).gather(-1, ids) - expected).abs().max().item()
    except Exception as error:  # other code can raise anything
        return f"on the stored input it raises {error!r}"
    if gap <= proof["tolerance"] or gap <= _tolerance(model, source, written, ids):
        return ""
    return f"on the stored input, its log-probabilities are up to {gap:.2g} from the stored ones"


def _random_inputs(
    vocab_size: int, n_source: int, n_written: int, *, copies: bool
) -> tuple[Tensor, Tensor]:
    generator = torch.Generator().manual_seed(0)
    source = torch.randint(UNK, vocab_size, (2, max(2, n_source)), generator=generator)
    written = torch.randint(UNK, vocab_size, (2, max(2, n_written)), generator=generator)
    if copies:
        source[0, 0] = vocab_size  # a spare id
    shared = min(source.size(1), written.size(1) - 1)
    written[0, 1 : shared + 1] = source[0, :shared]  # a headline that follows its article
    middle = source.size(1) // 2
    source[0, -1], source[1, middle], source[1, middle + 1 :], written[:, 0] = EOS, EOS, PAD, BOS
    return source, written


def _tolerance(model: nn.Module, source: Tensor, written: Tensor, ids: Tensor) -> float:
    """What processors may differ by: several times the effect of rounding in this very model."""
    rounding = max(torch.finfo(p.dtype).eps for p in model.parameters() if p.is_floating_point())
    exact, blurred = (_log_probs(model, source, written, n) for n in (0.0, max(rounding, 2e-6)))
    return round(1e-3 + 4 * (exact - blurred).gather(-1, ids).abs().max().item(), 4)


def _log_probs(model: nn.Module, source: Tensor, written: Tensor, noise: float = 0.0) -> Tensor:
    """In float32, whatever the model's precision. `noise` blurs each weight by that share."""
    device, precision = next(model.parameters()).device, torch.get_float32_matmul_precision()
    with (
        evaluating(model),
        torch.random.fork_rng(devices=[]),
        torch.autocast(device.type, enabled=False),
        torch.backends.cudnn.flags(enabled=False),  # its default is 19 bits
    ):
        torch.default_generator.manual_seed(0)
        inputs = source.to(device), written.to(device)
        model(*inputs)  # a table that grows when it is needed must do so before we copy it
        tensors = {
            name: _blurred(x.float(), noise) if noise else x.detach().float().clone()
            for name, x in (*model.named_parameters(), *model.named_buffers())
            if x.is_floating_point()
        }
        try:
            torch.set_float32_matmul_precision("highest")
            scores = functional_call(model, tensors, inputs)
        finally:
            torch.set_float32_matmul_precision(precision)
    return scores.float().log_softmax(dim=-1).nan_to_num(FLOOR).clamp(min=FLOOR).cpu()


def _blurred(x: Tensor, noise: float) -> Tensor:
    """Rounding leaves whole numbers as they are, such as a mask's ones."""
    factor = 1 + noise * torch.empty(x.shape).uniform_(-1, 1).to(x)
    return torch.where(x == x.round(), x, x * factor)
