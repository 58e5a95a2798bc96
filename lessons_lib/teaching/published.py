"""What lesson 17 needs around SmolLM2: its download, reference numbers, and stand-ins."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from torch import Tensor, nn

from lessons_lib.language import translate
from lessons_lib.model import GPT, GPTConfig
from lessons_lib.pretrained import SMOLLM2, NotDownloadedError, fetch, rename_weights

# Recorded from transformers' LlamaForCausalLM in float32: the five highest logits after this text.
# tests/teaching/test_published.py holds them to that library.
RECORDED_TEXT = "The capital of France is"
RECORDED_LOGITS = {
    " Paris": 15.9655,
    " the": 15.3967,
    " located": 14.2348,
    " called": 12.6785,
    " Le": 12.5181,
}


class _Advice(NotDownloadedError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback, which would bury them."""
        meanwhile = "Until then, every exercise and the section on the toy still run."
        return [str(self), translate(meanwhile)]


def fetch_smollm2() -> Path:
    """The model's folder. If it cannot be had, the notebook stops here and says what to do."""
    try:
        return fetch(SMOLLM2)
    except NotDownloadedError as error:
        raise _Advice(*error.args) from None


def decoder(
    vocab_size: int,
    config: GPTConfig,
    layers: Iterable[nn.Module],
    norm: Callable[[int, float], nn.Module],
) -> GPT:
    """The library's model around blocks that are made already. It stands in for exercise 17.3."""
    model = GPT(vocab_size, replace(config, n_layers=0), norm=norm)
    model.config, model.layers = config, nn.ModuleList(layers)
    return model


def state_dict(published: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Stands in for exercise 17.4."""
    return {name: x.float() for name, x in rename_weights(published, tied=True).items()}
