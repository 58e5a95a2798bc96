from functools import partial

import pytest
import torch

from lessons_lib.checks import check_bert_layer, check_writer_mask
from lessons_lib.pretrained import BertLayer
from tests.checks.verdicts import assert_verdict


def layer(forward):
    class Layer(BertLayer):
        def forward(self, x, mask):
            def attend(y, mask=mask):
                return self.self_attention(y, y, y, mask)

            return forward(x, attend, self.self_norm, self.feed_forward, self.feed_norm)

    return Layer


def nameless(config, attention):
    made = BertLayer(config, attention)
    del made.feed_norm
    return made


@pytest.mark.parametrize(
    ("fault", "factory"),
    [
        (None, BertLayer),
        (None, layer(lambda x, a, m, f, n: n(f(h := m(a(x) + x)) + h))),
        ("pre-norm", layer(lambda x, a, m, f, n: (h := x + a(m(x))) + f(n(h)))),
        ("norm-before-add", layer(lambda x, a, m, f, n: (h := x + m(a(x))) + n(f(h)))),
        ("residual-missing", layer(lambda x, a, m, f, n: n(f(m(a(x)))))),
        ("residual-missing", layer(lambda x, a, m, f, n: n(f(m(x + a(x)))))),
        ("residual-stale", layer(lambda x, a, m, f, n: n(x + f(m(x + a(x)))))),
        ("side-by-side", layer(lambda x, a, m, f, n: n(m(x + a(x)) + f(x)))),
        ("norm-missing", layer(lambda x, a, m, f, n: (h := m(x + a(x))) + f(h))),
        ("norms-mixed", layer(lambda x, a, m, f, n: m((h := m(x + a(x))) + f(h)))),
        ("norms-mixed", layer(lambda x, a, m, f, n: m((h := n(x + a(x))) + f(h)))),
        ("mask-ignored", layer(lambda x, a, m, f, n: n((h := m(x + a(x, None))) + f(h)))),
        ("first-example-only", layer(lambda x, a, m, f, n: n((h := m(x + a(x)[0])) + f(h)))),
        ("part-missing", nameless),
    ],
)
def test_each_layer_gets_its_verdict(fault, factory):
    assert_verdict(fault, check_bert_layer, factory)


def mask(
    source, n_written, rule=lambda q, k, n: k <= q or k < n, real=lambda s, row, q, k: s[row][k]
):
    n, rows = source.size(1), [[*row, *[1] * n_written] for row in source.tolist()]
    places = range(n + n_written)
    return torch.tensor(
        [
            [[[rule(q, k, n) and bool(real(rows, row, q, k)) for k in places] for q in places]]
            for row in range(len(rows))
        ]
    )


@pytest.mark.parametrize(
    ("fault", "fn"),
    [
        (None, mask),
        (None, partial(mask, real=lambda s, row, q, k: s[row][k] and s[row][q])),
        ("padding-seen", partial(mask, real=lambda *_: True)),
        ("padding-seen", partial(mask, real=lambda s, row, q, k: s[row][q])),
        ("first-row-only", partial(mask, real=lambda s, row, q, k: s[0][k])),
        ("prefix-too-long", partial(mask, rule=lambda q, k, n: k <= q or k <= n)),
        ("prefix-causal", partial(mask, rule=lambda q, k, n: k <= q)),
        ("future-leak", partial(mask, rule=lambda q, k, n: q >= n or k < n)),
        ("prefix-sees-headline", partial(mask, rule=lambda q, k, n: k <= q or q < n)),
        ("prefix-hidden", partial(mask, rule=lambda q, k, n: n <= k <= q or max(q, k) < n)),
        ("self-hidden", partial(mask, rule=lambda q, k, n: k < q or k < n)),
        ("mask-transposed", partial(mask, rule=lambda q, k, n: q <= k or q < n)),
        ("mask-inverted", lambda *given: ~mask(*given)),
        ("not-boolean", lambda *given: mask(*given).float()),
        ("shape", lambda *given: mask(*given)[:, 0]),
    ],
)
def test_each_mask_gets_its_verdict(fault, fn):
    assert_verdict(fault, check_writer_mask, fn)
