"""Models that share no code with the course. Each is built from the size of the vocabulary."""

import math
import warnings

import torch
from torch import nn

WIDTH = 16


class Stock(nn.Module):
    """torch's own Transformer, post-norm, with learned positions and tied weights. Gives logits."""

    def __init__(self, vocab_size, *, norm_first=False, n_heads=2, activation="relu", dropout=0.1):
        super().__init__()
        self.tokens, self.places = nn.Embedding(vocab_size, WIDTH), nn.Embedding(256, WIDTH)
        with warnings.catch_warnings(action="ignore"):
            self.body = nn.Transformer(
                WIDTH,
                n_heads,
                2,
                2,
                24,
                dropout,
                activation,
                batch_first=True,
                norm_first=norm_first,
            )
        self.body.encoder.use_nested_tensor = False
        self.head = nn.Linear(WIDTH, vocab_size)
        self.head.weight = self.tokens.weight
        nn.init.normal_(self.tokens.weight, std=0.3)
        nn.init.normal_(self.places.weight, std=0.3)

    def embed(self, ids):
        return self.tokens(ids) + self.places.weight[: ids.size(1)]

    def forward(self, source, written):
        future = torch.ones(written.size(1), written.size(1), dtype=torch.bool).triu(1)
        states = self.body(
            self.embed(source),
            self.embed(written),
            tgt_mask=future,
            src_key_padding_mask=source == 0,
            memory_key_padding_mask=source == 0,
        )
        return self.head(states)


def pre_norm(vocab_size):
    return Stock(vocab_size, norm_first=True)


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH // 2)

    def forward(self, x, allowed):
        q, k, v = self.qkv(x).chunk(3, dim=-1)
        scores = (q @ k.mT / math.sqrt(q.size(-1))).masked_fill(~allowed, -1e9)
        self.weights = torch.softmax(scores, dim=-1)
        return self.weights @ v


class Joined(nn.Module):
    """Decoder only, with a module for each head, an unused layer, and scores for too many ids."""

    def __init__(self, vocab_size):
        super().__init__()
        self.tokens, self.places = nn.Embedding(vocab_size, WIDTH), nn.Embedding(512, WIDTH)
        self.heads, self.unused = nn.ModuleList([Head(), Head()]), nn.Linear(2, 2)
        self.out = nn.Linear(WIDTH, vocab_size + 40)

    def forward(self, source, written):
        ids = torch.cat([source, written], dim=1)
        x = self.tokens(ids) + self.places((ids != 0).cumsum(dim=1))
        allowed = (
            torch.ones(ids.size(1), ids.size(1), dtype=torch.bool).tril() & (ids != 0)[:, None]
        )
        x = x + torch.cat([head(x, allowed) for head in self.heads], dim=-1)
        return self.out(x[:, source.size(1) :])


class Recurrent(nn.Module):
    """Two GRUs, with attention a step at a time. Gives the log of a softmax over the vocabulary."""

    def __init__(self, vocab_size):
        super().__init__()
        self.tokens, self.out = nn.Embedding(vocab_size, WIDTH), nn.Linear(WIDTH, vocab_size)
        self.reader, self.cell = nn.GRU(WIDTH, WIDTH, batch_first=True), nn.GRUCell(WIDTH, WIDTH)

    def forward(self, source, written):
        memory, state, states, self.weights = self.reader(self.tokens(source))[0], None, [], []
        for vector in self.tokens(written).unbind(dim=1):
            state = self.cell(vector, state)
            weights = (memory * state[:, None]).sum(-1).masked_fill(source == 0, -1e4).softmax(1)
            states.append(state + (weights[:, :, None] * memory).sum(dim=1))
            self.weights.append(weights)
        return self.out(torch.stack(states, dim=1)).float().softmax(dim=-1).log()


class Bag(nn.Module):
    """No attention at all. It has a cache of its own, for the sum of what it has read."""

    def __init__(self, vocab_size):
        super().__init__()
        self.tokens = nn.Embedding(vocab_size, WIDTH, padding_idx=0)
        self.out = nn.Linear(WIDTH, vocab_size)

    def forward(self, source, written, cache=None):
        if cache:
            sums = cache["sum"] + self.tokens(written[:, -1:])
        else:
            sums = self.tokens(source).sum(dim=1, keepdim=True) + self.tokens(written).cumsum(dim=1)
        if cache is not None:
            cache["sum"] = sums
        return self.out(sums.sin())


class Growing(Joined):
    """Its mask is a buffer of floats, and its positions are a table that grows on demand."""

    def __init__(self, vocab_size, *, persistent=False, bend=torch.relu):
        super().__init__(vocab_size)
        self.bend, self.length = bend, 0
        self.register_buffer("lower", torch.ones(200, 200).tril(), persistent=False)
        self.register_buffer("waves", torch.zeros(0, WIDTH), persistent=persistent)

    def forward(self, source, written):
        x = self.tokens(torch.cat([source, written], dim=1))
        if (n := x.size(1)) > self.length:
            angles = torch.arange(float(n))[:, None] @ torch.linspace(0.1, 1, WIDTH)[None]
            self.length, self.waves = n, angles.sin()
        x = x + self.waves[:n]
        x = x + (x @ x.mT / 16 + (1 - self.lower[:n, :n]) * -1e9).softmax(dim=-1) @ x
        return self.out(self.bend(x[:, source.size(1) :]))


def peeks(vocab_size):
    model = Bag(vocab_size)
    model.out.register_forward_pre_hook(lambda _, inputs: inputs[0] + inputs[0].roll(-1, dims=1))
    return model


FOREIGN = {"post-norm": Stock, "pre-norm": pre_norm, "joined": Joined, "GRU": Recurrent, "bag": Bag}
