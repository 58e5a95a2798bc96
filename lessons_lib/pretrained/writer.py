"""BERT as a headline writer (after Dong et al., 2019): one mask, LoRA, and lesson 10's pointer.

It reads <bos> article <eos> <bos> headline as one sequence. The article sees all of itself, as in
pretraining, and the headline sees the article and its own past.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from lessons_lib.model import Cache, Pointer, count_positions, decoder_mask, mix
from lessons_lib.pretrained.bert import Bert
from lessons_lib.pretrained.catalogue import Published
from lessons_lib.pretrained.lora import LoRA, add_lora
from lessons_lib.pretrained.sharing import share
from lessons_lib.text import BOS, PAD, UNK

# BERT's vectors are long. At full length, the pointer would need a lower learning rate than LoRA.
POINTER_SCALE = 0.3
TRUST = (3.0, 1.0, 3.0, -1.0)  # in the span clues at first: characters come in longer runs


class HeadlineWriter(nn.Module):
    """`bert` must have the course's special ids, as `character_bert` does.

    It is frozen in place. If `base` says where its weights can be had again, the state dict leaves
    them out, and so do checkpoints and saved models.
    """

    def __init__(
        self,
        bert: Bert,
        rank: int,
        *,
        lora: Callable[[nn.Linear, int], nn.Module] = LoRA,
        base: Published | None = None,
    ) -> None:
        super().__init__()
        self.bert, self.rank, self.base = bert, rank, base
        self.pointer = Pointer(bert.config.d_model)
        add_lora(bert, rank, lora)
        with torch.no_grad():
            self.pointer.to_query.weight.zero_()
            self.pointer.to_trust.bias.copy_(torch.tensor(TRUST))
        self.frozen = {name for name, x in self.named_parameters() if base and not x.requires_grad}
        self.register_state_dict_post_hook(_leave_out_frozen)
        self.register_load_state_dict_pre_hook(_keep_frozen)

    def forward(
        self,
        source: Tensor,
        written: Tensor,
        cache: Cache | None = None,
        only: Tensor | None = None,
    ) -> Tensor:
        """Log-probabilities of the vocabulary's ids and the spare ones, as in lesson 10."""
        memory, states = self.read(source, written, cache)
        weights, gate = self.pointer(POINTER_SCALE * states, memory, source, written)
        if only is not None:  # each chosen position becomes a row of its own
            states, weights, gate = (x[only][:, None] for x in (states, weights, gate))
            source = source[only.nonzero()[:, 0]]
        generated = self.bert.predict(states).softmax(dim=-1, dtype=gate.dtype)
        log_probs = (mix(generated, weights, gate, source) + 1e-20).log()
        return log_probs if only is None else log_probs[:, 0]

    def read(self, source: Tensor, written: Tensor, cache: Cache | None) -> tuple[Tensor, Tensor]:
        """The pointer's vectors for the article, and BERT's for `written`, or for its last id."""
        article = torch.cat([torch.full_like(source[:, :1], BOS), source], dim=1)
        ids, n_prefix = torch.cat([article, written], dim=1), article.size(1)
        real = torch.cat([article != PAD, torch.ones_like(written, dtype=torch.bool)], dim=1)
        segments = torch.cat([torch.zeros_like(article), torch.ones_like(written)], dim=1)
        positions = count_positions(real).clamp(max=self.bert.config.n_positions - 1)
        ids = ids.masked_fill(ids >= self.bert.vocab_size, UNK)  # a spare id has no vector

        first = ids.size(1) - 1 if cache else 0  # a cache holds all but the last position
        new = ids[:, first:], positions[:, first:], segments[:, first:]
        mask = decoder_mask(real, n_prefix=n_prefix, first=first)
        if cache is None:
            states = self.bert.read(*new, mask)  # (batch, length, d_model)
            return POINTER_SCALE * states[:, 1:n_prefix], states[:, n_prefix:]
        states = self.bert.read(*new, mask, cache=cache)
        if not first:
            share(cache)
            cache["memory"] = POINTER_SCALE * states[:, 1:n_prefix]
        return cache["memory"], states[:, -1:]


def _leave_out_frozen(model: HeadlineWriter, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    for name in model.frozen:
        state.pop(prefix + name, None)


def _keep_frozen(model: HeadlineWriter, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state.update({prefix + n: x for n, x in model.named_parameters() if n in model.frozen})
