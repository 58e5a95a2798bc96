"""Model-written modules with the signatures and the parts of today's courses and libraries."""

import math
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional as F


def angles(length, size, base=10_000):
    return torch.outer(torch.arange(length), base ** (-torch.arange(0, size, 2) / size))


def turn_halves(x, cos, sin):
    a, b = x.chunk(2, dim=-1)
    return x * cos + torch.cat([-b, a], dim=-1) * sin


def stable_softmax(x, dim):
    powers = torch.exp(x - x.max(dim=dim, keepdim=True).values)
    return powers / powers.sum(dim=dim, keepdim=True)


class Configured(nn.Module):
    """A config object, one input, a packed projection and a causal mask in a buffer."""

    def __init__(self, config):
        super().__init__()
        self.h, size = config.n_head, config.n_embd
        self.qkv, self.out = nn.Linear(size, 3 * size, bias=config.bias), nn.Linear(size, size)
        self.drop = nn.Dropout(config.attn_pdrop)
        self.register_buffer("past", torch.ones(1, 1, config.block_size, config.block_size).tril())

    def forward(self, x):
        b, t, c = x.shape
        q, k, v = self.qkv(x).split(c, dim=2)
        q, k, v = (z.view(b, t, self.h, -1).transpose(1, 2) for z in (q, k, v))
        s = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        s = s.masked_fill(self.past[:, :, :t, :t] == 0, -math.inf)
        y = self.drop(F.softmax(s, dim=-1)) @ v
        return self.out(y.transpose(1, 2).reshape(b, t, c))


class OneHead(nn.Module):
    def __init__(self, d_in, d_out, context_length, dropout, qkv_bias=False):
        super().__init__()
        self.q, self.k, self.v = (nn.Linear(d_in, d_out, bias=qkv_bias) for _ in range(3))
        self.p, self.later = dropout, torch.ones(context_length, context_length).triu(1).bool()

    def forward(self, x):
        s = self.q(x) @ self.k(x).mT
        s.masked_fill_(self.later[: x.size(1), : x.size(1)], -torch.inf)
        w = torch.softmax(s / self.k.out_features**0.5, dim=-1)
        return F.dropout(w, self.p, self.training) @ self.v(x)


class ThreeAxes(nn.Module):
    """The heads come first among its arguments, and it adds an axis to its mask."""

    def __init__(self, h, d_model, dropout=0.0):
        super().__init__()
        self.h, self.d_k, self.p = h, d_model // h, dropout
        self.maps = nn.ModuleList(nn.Linear(d_model, d_model) for _ in range(4))

    def forward(self, values, keys, query, mask):
        n, pairs = len(query), zip(self.maps, (query, keys, values), strict=False)
        q, k, v = (f(x).view(n, -1, self.h, self.d_k).transpose(1, 2) for f, x in pairs)
        s = torch.matmul(q, k.transpose(-2, -1)) / math.sqrt(self.d_k)
        s = s.masked_fill(mask.unsqueeze(1) == 0, -1e9)
        w = F.dropout(s.softmax(dim=-1), self.p, training=self.training)
        return self.maps[3]((w @ v).transpose(1, 2).contiguous().view(n, -1, self.h * self.d_k))


class Lengths(nn.Module):
    """Heads folded into the batch, and a number of valid keys in place of a mask."""

    def __init__(self, key_size, query_size, value_size, num_hiddens, num_heads, dropout):
        super().__init__()
        sizes = (query_size, key_size, value_size, num_hiddens)
        self.q, self.k, self.v, self.o = (nn.Linear(size, num_hiddens) for size in sizes)
        self.h, self.drop = num_heads, nn.Dropout(dropout)

    def fold(self, x):
        return x.unflatten(2, (self.h, -1)).permute(0, 2, 1, 3).flatten(0, 1)

    def forward(self, queries, keys, values, valid_lens):
        q, k, v = self.fold(self.q(queries)), self.fold(self.k(keys)), self.fold(self.v(values))
        s = torch.bmm(q, k.transpose(1, 2)) / math.sqrt(q.shape[-1])
        if valid_lens is not None:
            counts = valid_lens.repeat_interleave(self.h).repeat_interleave(s.size(1))
            rows = s.reshape(-1, s.size(2))
            rows[torch.arange(s.size(2)) >= counts[:, None]] = -1e6
            s = rows.reshape(s.shape)
        y = torch.bmm(self.drop(s.softmax(-1)), v).unflatten(0, (-1, self.h))
        return self.o(y.permute(0, 2, 1, 3).flatten(2))


class FromNothing(nn.Module):
    """Bare weights, einsum, a softmax of its own, and neighbouring pairs rotated in place."""

    def __init__(self, d_model, num_heads, max_seq_len, theta):
        super().__init__()
        self.w = nn.ParameterList(torch.randn(d_model, d_model) / 20 for _ in range(4))
        self.h, self.table = num_heads, angles(max_seq_len, d_model // num_heads, theta)

    def turn(self, x, positions):
        table, out = self.table[positions].unsqueeze(-3), torch.empty_like(x)
        out[..., ::2] = x[..., ::2] * table.cos() - x[..., 1::2] * table.sin()
        out[..., 1::2] = x[..., ::2] * table.sin() + x[..., 1::2] * table.cos()
        return out

    def forward(self, x, token_positions):
        q, k, v = (torch.einsum("... i, o i -> ... o", x, self.w[i]) for i in range(3))
        q, k, v = (z.unflatten(-1, (self.h, -1)).transpose(-3, -2) for z in (q, k, v))
        q, k = self.turn(q, token_positions), self.turn(k, token_positions)
        s = torch.einsum("...qd,...kd->...qk", q, k) / q.size(-1) ** 0.5
        s = torch.where(torch.ones(s.shape[-2:]).tril().bool(), s, -torch.inf)
        return (stable_softmax(s, -1) @ v).transpose(-3, -2).flatten(-2) @ self.w[3].T


@dataclass
class ModelArgs:
    dim: int = 4096
    n_heads: int = 32
    n_kv_heads: int | None = None
    max_batch_size: int = 32
    max_seq_len: int = 2048
    gated: bool = False


class Cached(nn.Module):
    """Grouped keys, a cache that is written in place, complex angles and an additive mask."""

    def __init__(self, args):
        super().__init__()
        assert not args.gated
        self.d, self.n = args.dim // args.n_heads, args.n_heads // args.n_kv_heads
        self.wq, self.wo = nn.Linear(args.dim, args.dim), nn.Linear(args.dim, args.dim)
        self.wk, self.wv = (nn.Linear(args.dim, args.dim // self.n) for _ in range(2))
        shape = (args.max_batch_size, args.max_seq_len, args.n_kv_heads, self.d)
        self.keys, self.values = torch.zeros(shape), torch.zeros(shape)

    def turn(self, x, freqs_cis):
        pairs = torch.view_as_complex(x.unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * freqs_cis.view(1, x.size(1), 1, self.d // 2)).flatten(3)

    def forward(self, x, start_pos, freqs_cis, mask):
        b, end = len(x), start_pos + x.size(1)
        q, k, v = (f(x).unflatten(2, (-1, self.d)) for f in (self.wq, self.wk, self.wv))
        q, k = self.turn(q, freqs_cis), self.turn(k, freqs_cis)
        self.keys, self.values = self.keys.to(q), self.values.to(q)
        self.keys[:b, start_pos:end], self.values[:b, start_pos:end] = k, v
        k = self.keys[:b, :end].repeat_interleave(self.n, dim=2).transpose(1, 2)
        v = self.values[:b, :end].repeat_interleave(self.n, dim=2).transpose(1, 2)
        s = q.transpose(1, 2) @ k.mT / math.sqrt(self.d)
        s = s if mask is None else s + mask
        return self.wo((s.float().softmax(-1).type_as(q) @ v).transpose(1, 2).flatten(2))


class Normed(nn.Module):
    """Rotated halves, then normalized queries and keys, in torch's fused function."""

    def __init__(self, config, layer_idx):
        super().__init__()
        self.d = config["emb_dim"] // config["n_heads"]
        sizes = (config["n_heads"], config["n_kv_groups"], config["n_kv_groups"])
        self.maps = nn.ModuleList(nn.Linear(config["emb_dim"], n * self.d) for n in sizes)
        self.out = nn.Linear(config["emb_dim"], config["emb_dim"])
        nn.init.zeros_(self.out.weight)

    def turn(self, x, cos, sin):
        a, b = x[..., : self.d // 2], x[..., self.d // 2 :]
        return torch.cat([a * cos + b * sin, b * cos - a * sin], dim=3)

    def forward(self, x, cos_sin, kv_cache):
        q, k, v = (f(x).unflatten(2, (-1, self.d)) for f in self.maps)
        q, k = (F.rms_norm(self.turn(z, *cos_sin), (self.d,)) for z in (q, k))
        q, k, v = (z.transpose(1, 2) for z in (q, k, v))
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.out(y.transpose(1, 2).flatten(2))


class Partial(nn.Module):
    """Half of each head rotated, a window, a soft cap, and a mask of padding."""

    def __init__(self, hidden_size, num_attention_heads, window_size=3):
        super().__init__()
        self.h, self.window = num_attention_heads, window_size
        self.qkv = nn.Linear(hidden_size, 3 * hidden_size)
        self.dense = nn.Linear(hidden_size, hidden_size)

    def turn(self, x):
        part, rest = x.chunk(2, dim=-1)
        table = angles(x.size(-2), part.size(-1)).repeat(1, 2)
        return torch.cat([turn_halves(part, table.cos(), table.sin()), rest], dim=-1)

    def forward(self, hidden_states, attention_mask=None):
        packed = self.qkv(hidden_states).unflatten(2, (self.h, -1))
        q, k, v = packed.transpose(1, 2).chunk(3, dim=-1)
        s = self.turn(q) @ self.turn(k).mT * q.size(-1) ** -0.5
        s = 20 * torch.tanh(s / 20)
        back = torch.arange(s.size(2))[:, None] - torch.arange(s.size(2))
        s = s.masked_fill((back < 0) | (back >= self.window), torch.finfo(s.dtype).min)
        if attention_mask is not None:
            s = s + (1.0 - attention_mask[:, None, None, :]) * -1e4
        w = s.softmax(dim=-1)
        return {"weights": w, "output": self.dense((w @ v).transpose(1, 2).flatten(2))}


class Contextual(nn.Module):
    """An optional memory, heads of a fixed width, grouped by einsum, and a linear bias."""

    def __init__(self, dim, *, dim_head=32, heads=4, kv_heads=None, causal=False):
        super().__init__()
        self.g, self.d, self.causal, self.norm = kv_heads, dim_head, causal, nn.LayerNorm(dim)
        self.to_q, self.to_out = nn.Linear(dim, heads * dim_head), nn.Linear(heads * dim_head, dim)
        self.to_kv = nn.Linear(dim, 2 * kv_heads * dim_head)
        self.slopes = 2 ** -torch.arange(1.0, heads + 1).view(kv_heads, -1, 1, 1)

    def forward(self, x, context=None, mask=None):
        x = self.norm(x)
        source = x if context is None else context
        q = self.to_q(x).unflatten(2, (self.g, -1, self.d)) * self.d**-0.5
        k, v = self.to_kv(source).unflatten(2, (2, self.g, self.d)).unbind(2)
        s = torch.einsum("b i g r d, b j g d -> b g r i j", q, k)
        s = s - self.slopes * (torch.arange(q.size(1))[:, None] - torch.arange(k.size(1))).abs()
        if mask is not None:
            both = mask[:, :, None] & mask[:, None, :]
            s = s.masked_fill(~both[:, None, None], -torch.finfo(s.dtype).max)
        y = torch.einsum("b g r i j, b j g d -> b i g r d", s.softmax(dim=-1), v)
        return self.to_out(y.flatten(2))


class Patches(nn.Module):
    """No mask, one length, layer norms on queries and keys, and a table of relative biases."""

    def __init__(self, dim, num_heads=4, attn_drop=0.0):
        super().__init__()
        self.h, self.p, self.scale = num_heads, attn_drop, (dim // num_heads) ** -0.5
        self.qkv, self.proj = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)
        self.q_norm, self.k_norm = (nn.LayerNorm(dim // num_heads) for _ in range(2))
        self.table = nn.Parameter(torch.zeros(17, num_heads))
        self.register_buffer("index", torch.arange(9)[:, None] - torch.arange(9) + 8)

    def forward(self, x):
        b, n, c = x.shape
        q, k, v = self.qkv(x).reshape(b, n, 3, self.h, -1).permute(2, 0, 3, 1, 4)
        s = (self.q_norm(q) * self.scale) @ self.k_norm(k).transpose(-2, -1)
        w = (s + self.table[self.index].permute(2, 0, 1)).softmax(dim=-1)
        w = F.dropout(w, self.p, self.training)
        return self.proj((w @ v).transpose(1, 2).reshape(b, n, c))


class Relative(nn.Module):
    """A memory, and learned vectors for each distance, among the keys and among the values."""

    def __init__(self, hid_dim, n_heads, device):
        super().__init__()
        self.h, self.root = n_heads, torch.tensor([hid_dim / n_heads]).sqrt().to(device)
        self.q, self.k, self.v, self.o = (nn.Linear(hid_dim, hid_dim) for _ in range(4))
        self.near_k, self.near_v = (nn.Embedding(5, hid_dim // n_heads) for _ in range(2))

    def forward(self, x, memory, mask=None):
        parts = self.q(x), self.k(memory), self.v(memory)
        q, k, v = (z.unflatten(2, (self.h, -1)).transpose(1, 2) for z in parts)
        gap = (torch.arange(k.size(2)) - torch.arange(q.size(2))[:, None]).clamp(-2, 2) + 2
        s = (q @ k.mT + torch.einsum("bhqd,qkd->bhqk", q, self.near_k(gap))) / self.root
        w = (s if mask is None else s.masked_fill(mask == 0, -1e10)).softmax(dim=-1)
        y = w @ v + torch.einsum("bhqk,qkd->bhqd", w, self.near_v(gap))
        return self.o(y.transpose(1, 2).flatten(2)), w


class Latent(nn.Module):
    """Keys and values from one short vector, a shared rotated key, a sink and a gate."""

    def __init__(self, d_model, n_heads, kv_lora_rank):
        super().__init__()
        self.h, self.q, self.shared = (
            n_heads,
            nn.Linear(d_model, n_heads * 24),
            nn.Linear(d_model, 8),
        )
        self.down = nn.Sequential(nn.Linear(d_model, kv_lora_rank), nn.RMSNorm(kv_lora_rank))
        self.up, self.out = nn.Linear(kv_lora_rank, n_heads * 28), nn.Linear(n_heads * 12, d_model)
        self.gate, self.sink = nn.Linear(d_model, n_heads * 12), nn.Parameter(torch.zeros(1))

    def forward(self, x, attn_mask=None):
        table = angles(x.size(1), 8).repeat(1, 2)
        q, q_turn = self.q(x).unflatten(2, (self.h, -1)).transpose(1, 2).split([16, 8], -1)
        k, v = self.up(self.down(x)).unflatten(2, (self.h, -1)).transpose(1, 2).split([16, 12], -1)
        k_turn = turn_halves(self.shared(x)[:, None], table.cos(), table.sin())
        q = torch.cat([q, turn_halves(q_turn, table.cos(), table.sin())], -1)
        k = torch.cat([k, k_turn.expand(-1, self.h, -1, -1)], -1)
        s = q @ k.mT / 24**0.5
        s = s if attn_mask is None else s.masked_fill(~attn_mask, -torch.inf)
        w = torch.cat([s, self.sink.expand(*s.shape[:-1], 1)], -1).softmax(-1)[..., :-1]
        return self.out((w @ v).transpose(1, 2).flatten(2) * self.gate(x).sigmoid())


class Cosine(nn.Module):
    """Cosines with a temperature, two masks, and the softmax's sum divided out last."""

    def __init__(self, embed_dim, nhead):
        super().__init__()
        self.h, self.qkv = nhead, nn.Linear(embed_dim, 3 * embed_dim)
        self.heat = nn.Parameter(torch.full((nhead, 1, 1), math.log(10)))

    def forward(self, x, key_padding_mask=None, attn_mask=None):
        q, k, v = self.qkv(x).unflatten(2, (3, self.h, -1)).permute(2, 0, 3, 1, 4)
        s = F.normalize(q, dim=-1) @ F.normalize(k, dim=-1).mT * self.heat.exp()
        if attn_mask is not None:
            s = s.masked_fill(~attn_mask, -torch.inf)
        if key_padding_mask is not None:
            s = s.masked_fill(key_padding_mask[:, None, None], -torch.inf)
        e = (s - s.amax(-1, keepdim=True)).exp()
        return (e @ v / e.sum(-1, keepdim=True)).transpose(1, 2).flatten(2)
