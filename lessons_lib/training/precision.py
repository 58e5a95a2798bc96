"""Mixed precision: matrix products in 16 bits, while weights and their updates keep 32."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Elsewhere it is emulated, and slower."""
    if device.type == "cuda":
        with torch.cuda.device(device):  # torch answers for the current GPU
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def autocast(device: torch.device, *, wanted: bool) -> Iterator[None]:
    """A block in which products run in bfloat16, if that is wanted and fast."""
    enabled = wanted and has_fast_bfloat16(device)
    # In 16 bits on a CPU, torch's fused attention is slower than its plain one.
    kernel = sdpa_kernel(SDPBackend.MATH) if enabled and device.type == "cpu" else nullcontext()
    with torch.autocast(device.type, torch.bfloat16, enabled), kernel:
        yield
