"""Model-written models in well-known styles. Each takes the name of one mistake, or ""."""

import math
from types import SimpleNamespace

import torch
from torch import nn
from torch.nn import functional as F

VOCAB, D, HEADS = 30, 32, 4


def waves(length, bug=""):
    powers = torch.arange(0, D, 2) // D if bug == "one speed" else torch.arange(0, D, 2) / D
    angles = torch.arange(length)[:, None] / 1e4 ** (-powers if bug == "rising" else powers)
    table = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    return table * (bug != "no positions")


def turn(x, bug="", halves=True):
    n, d_k = x.size(1 if bug == "rope axis" else 2), x.size(-1)
    powers = torch.arange(0, d_k, 2) / d_k * (bug != "rope speed")
    angles = torch.arange(n)[:, None] / 1e4**powers * (bug != "no positions")
    spread = halves != (bug == "rope layout")
    angles = angles.repeat(1, 2) if spread else angles.repeat_interleave(2, -1)
    angles = angles[:, None] if bug == "rope axis" else angles
    if halves:
        partner = torch.cat([-x[..., d_k // 2 :], x[..., : d_k // 2]], -1)
    else:
        partner = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    return x * angles.cos() + partner * angles.sin()


class Einsum(nn.Module):
    def __init__(self, d_in, d_out):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(d_out, d_in) * d_in**-0.5)

    def forward(self, x):
        return torch.einsum("...i,oi->...o", x, self.weight)


class Attention(nn.Module):
    def __init__(self, bug, *, linear=nn.Linear, rope=None, groups=1, fused=False, normed=False):
        super().__init__()
        self.bug, self.rope, self.groups, self.fused, self.normed = bug, rope, groups, fused, normed
        self.q, self.o = linear(D, D), linear(D, D)
        self.k, self.v = linear(D, D // groups), linear(D, D // groups)
        self.divisor = {"no scale": 1, "d_model": D**0.5, "d_k": D // HEADS}.get(bug, 8**0.5)

    def cut(self, x):
        if self.bug == "split":
            return x.reshape(len(x), -1, x.size(1), D // HEADS)
        return x.unflatten(-1, (-1, D // HEADS)).transpose(1, 2)

    def forward(self, x, memory, allowed, bias=0):
        bug = self.bug
        q, k = self.cut(self.q(x)), self.cut(self.k(memory))
        v = self.cut((self.k if bug == "keys as values" else self.v)(memory))
        if self.rope:
            q, k, v = (
                turn(one, bug, self.rope == "halves") if turned else one
                for one, turned in ((q, True), (k, bug != "rope query"), (v, bug == "rope values"))
            )
        if self.normed:
            q, k = (F.rms_norm(one, one.shape[-1:]) for one in (q, k))
        k, v = (one.repeat_interleave(self.groups, 1) for one in (k, v))
        allowed = torch.ones_like(allowed) if bug == "unmasked" else allowed
        if self.fused and bug not in ("softmax axis", "late mask", "multiplied"):
            y = F.scaled_dot_product_attention(q, k, v, allowed, scale=1 / self.divisor)
        else:
            y = self.weigh(q @ k.mT / self.divisor + bias, allowed) @ v
        y = y.reshape(x.shape) if bug == "merge" else y.transpose(1, 2).flatten(2)
        y = F.dropout(y, 0.1) if bug == "dropout" else y
        return y if bug == "no output" else self.o(y)

    def weigh(self, scores, allowed):
        if self.bug == "late mask":
            return scores.softmax(-1) * allowed
        if self.bug == "multiplied":
            return (scores * allowed).softmax(-1)
        scores, axis = scores.masked_fill(~allowed, -1e9), -2 if self.bug == "softmax axis" else -1
        if isinstance(self.q, Einsum):
            raised = (scores - scores.amax(axis, keepdim=True)).exp()
            return raised / raised.sum(axis, keepdim=True)
        return scores.softmax(axis)


class Block(nn.Module):
    def __init__(self, bug, *, cross=False, post=False, gated=False, norm=nn.LayerNorm, **options):
        super().__init__()
        self.bug, self.post, linear = bug, post, options.get("linear", nn.Linear)
        self.own = Attention(bug, **options)
        self.other = Attention("") if cross else None
        self.up, self.down = linear(D, 3 * D), linear(3 * D, D)
        self.gate = linear(D, 3 * D) if gated else None
        self.norms = nn.ModuleList(norm(D) for _ in range(2 + cross))

    def feed(self, x):
        if self.gate:
            return self.down(F.silu(self.gate(x)) * self.up(x))
        return self.down(self.up(x) if self.bug == "linear" else F.gelu(self.up(x)))

    def forward(self, x, allowed, memory=None, readable=None, bias=0):
        parts = {"attention": lambda h: self.own(h, h, allowed, bias), "feed": self.feed}
        if self.other:
            parts["cross"] = lambda h: self.other(h, memory, readable)
        for name, norm in zip(sorted(parts), self.norms, strict=True):
            norm = self.norms[0] if self.bug == "one norm" else norm
            y = parts[name](x if self.post else norm(x))
            x = y if self.bug == f"no {name} residual" else x + y
            x = norm(x) if self.post else x
        return x


def blocks(bug, **options):
    """A mistake in a block is planted in the second of two, unless it is about all positions."""
    first = bug if bug in ("no positions", "rope axis") else ""
    made = [Block(first, **options), Block(bug, **options)]
    return made if bug == "plain list" else nn.ModuleList(made)


def past(length, bug=""):
    allowed = torch.ones(length, length).tril(int(bug == "sees next")).bool()
    return allowed.T if bug == "transposed" else allowed


class Nano(nn.Module):
    """Tied, small weights; only the last position is scored unless there are targets."""

    def __init__(self, bug):
        super().__init__()
        self.bug, self.wte, self.wpe = bug, nn.Embedding(VOCAB, D), nn.Embedding(8, D)
        self.h, self.ln_f = blocks(bug, fused=True), nn.LayerNorm(D)
        for weight in self.parameters():
            if weight.dim() > 1:
                nn.init.normal_(weight, std=0.02)

    def forward(self, idx, targets=None):
        x = self.wte(idx) + self.wpe(torch.arange(idx.size(1)) * (self.bug != "no positions"))
        for block in self.h:
            x = block(x, past(idx.size(1), self.bug))
        if targets is None:
            return self.ln_f(x)[:, [-1]] @ self.wte.weight.T, None
        logits = self.ln_f(x) @ self.wte.weight.T
        return logits, F.cross_entropy(logits.view(-1, VOCAB), targets.view(-1))


class Chat(nn.Module):
    """Projections that start at zero, normalized queries and keys, and capped logits."""

    def __init__(self, bug):
        super().__init__()
        options = {"rope": "halves", "groups": 2, "fused": True, "normed": True}
        self.bug, self.wte, self.h = bug, nn.Embedding(VOCAB, D), blocks(bug, **options)
        self.head = nn.Linear(D, VOCAB, bias=False)
        for part in (self.head, *(p for block in self.h for p in (block.own.o, block.down))):
            nn.init.zeros_(part.weight)

    def forward(self, idx, targets=None, kv_cache=None, loss_reduction="mean"):
        x = self.wte(idx)
        for block in self.h:
            x = block(x, past(idx.size(1), self.bug))
        logits = 15 * torch.tanh(self.head(x) / 15)
        return logits if targets is None else F.cross_entropy(logits.mT, targets)


class Assignment(nn.Module):
    """No layer of torch's: einsum, a softmax by hand, and a table that is indexed."""

    def __init__(self, bug):
        super().__init__()
        self.bug, self.table = bug, nn.Parameter(torch.randn(VOCAB, D))
        self.layers = blocks(bug, linear=Einsum, rope="pairs", gated=True, norm=nn.RMSNorm)
        self.head = Einsum(D, VOCAB)

    def forward(self, token_ids):
        x = self.table[token_ids]
        for layer in self.layers:
            x = layer(x, past(x.size(1), self.bug))
        return self.head(x)


class Served(nn.Module):
    """Made for inference: no gradient, a start position, and the last position alone."""

    def __init__(self, bug):
        super().__init__()
        self.bug, self.words, self.out = bug, nn.Embedding(VOCAB, D), nn.Linear(D, VOCAB)
        self.layers = blocks(bug, rope="pairs", groups=4, gated=True)

    @torch.inference_mode()
    def forward(self, tokens, start_pos):
        x = self.words(tokens)
        for layer in self.layers:
            x = layer(x, past(start_pos + x.size(1), self.bug))
        return self.out(x[:, -1])


class Bert(nn.Module):
    def __init__(self, bug):
        super().__init__()
        self.words, self.kinds = nn.Embedding(VOCAB, D, padding_idx=0), nn.Embedding(2, D)
        self.places, self.layers = nn.Embedding(20, D), blocks(bug, post=True)
        self.bug, self.pooler = bug, nn.Linear(D, D)
        self.head = nn.Sequential(nn.Linear(D, D), nn.GELU(), nn.LayerNorm(D), nn.Linear(D, VOCAB))

    def forward(self, input_ids, segments, attention_mask=None):
        x = self.words(input_ids) + self.kinds(segments)
        x = x if self.bug == "no positions" else x + self.places.weight[: x.size(1)]
        real = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        for layer in self.layers:
            x = layer(x, real[:, None, None] == 1)
        return SimpleNamespace(logits=self.head(x), pooled=self.pooler(x[:, 0]))


class Classifier(nn.Module):
    def __init__(self, bug):
        super().__init__()
        self.words, self.layers, self.out = nn.Embedding(VOCAB, D), blocks(bug), nn.Linear(D, 2)
        self.register_buffer("table", waves(20, bug))

    def forward(self, tokens, valid_lens):
        real = torch.arange(tokens.size(1)) < valid_lens[:, None]
        x = self.words(tokens) + self.table[: tokens.size(1)]
        for layer in self.layers:
            x = layer(x, real[:, None, None])
        return self.out((x * real[..., None]).sum(1) / valid_lens[:, None])


class Annotated(nn.Module):
    """Its caller makes the masks, with three axes, and it returns states."""

    def __init__(self, bug):
        super().__init__()
        self.bug, self.words = bug, nn.Embedding(VOCAB, D)
        self.encoder, self.decoder = blocks(bug), blocks("", cross=True)
        self.generator = nn.Linear(D, VOCAB)
        self.register_buffer("table", waves(20, bug)[None])
        nn.init.normal_(self.words.weight, std=2 if bug == "drowned" else D**-0.5)

    def forward(self, src, tgt, src_mask, tgt_mask):
        memory, x = (self.words(i) * D**0.5 + self.table[:, : i.size(1)] for i in (src, tgt))
        readable, allowed = (mask.unsqueeze(1) != 0 for mask in (src_mask, tgt_mask))
        for layer in self.encoder:
            memory = layer(memory, readable)
        for layer in self.decoder:
            x = layer(x, allowed, memory, readable)
        return x


class Relative(nn.Module):
    """As in T5: no scale, and a learned bias for each distance and head."""

    def __init__(self, bug):
        super().__init__()
        self.bug, self.words, self.bias = bug, nn.Embedding(VOCAB, D), nn.Embedding(9, HEADS)
        self.encoder, self.decoder = blocks(""), blocks(bug, cross=True)
        for part in self.modules():
            if isinstance(part, Attention):
                part.divisor = 1

    def distances(self, n):
        gaps = (torch.arange(n) - torch.arange(n)[:, None]).clamp(-4, 4) + 4
        return self.bias(gaps).permute(2, 0, 1) * (self.bug != "no positions")

    def forward(self, source, target):
        memory, x, real = self.words(source), self.words(target), (source != 0)[:, None, None]
        for layer in self.encoder:
            memory = layer(memory, real, bias=self.distances(source.size(1)))
        for layer in self.decoder:
            x = layer(x, past(x.size(1), self.bug), memory, real, self.distances(x.size(1)))
        return {"logits": x @ self.words.weight.T / math.sqrt(D)}


class Tutorial(nn.Module):
    """nn.Transformer with the length first, and all five of its masks from the caller."""

    def __init__(self, bug):
        super().__init__()
        self.bug, self.words, self.out = bug, nn.Embedding(VOCAB, D), nn.Linear(D, VOCAB)
        self.core = nn.Transformer(D, HEADS, 1, 1, 48)
        self.register_buffer("table", waves(20, bug)[:, None])

    def forward(
        self,
        src,
        trg,
        src_mask,
        tgt_mask,
        src_padding_mask,
        tgt_padding_mask,
        memory_key_padding_mask,
    ):
        a, b = (self.words(ids) + self.table[: len(ids)] for ids in (src, trg))
        masks = (src_mask, tgt_mask.T if self.bug == "transposed" else tgt_mask, None)
        padding = (None if self.bug == "unmasked" else src_padding_mask, tgt_padding_mask)
        return self.out(self.core(a, b, *masks, *padding, memory_key_padding_mask))
