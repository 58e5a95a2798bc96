import pytest
import torch
from torch.nn import functional as F

from lessons_lib import checks
from tests.checks.verdicts import assert_names, assert_passes


def solutions(pad):
    def loss(logits, labels):
        return F.cross_entropy(logits.mT, labels, ignore_index=pad)

    def step(model, optimizer, source, target):
        optimizer.zero_grad()
        (cost := loss(model(source, target[:, :-1]), target[:, 1:])).backward()
        optimizer.step()
        return cost.item()

    def overfit(model, source, target, steps):
        optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
        return [step(model, optimizer, source, target) for _ in range(steps)][-1]

    def padding(rows):
        return torch.tensor([row + [pad] * (max(map(len, rows)) - len(row)) for row in rows])

    return {
        checks.check_loss: loss,
        checks.check_training_step: step,
        checks.check_overfit: overfit,
        checks.check_padding: padding,
        checks.check_padding_mask: lambda ids: (ids != pad)[:, None, None],
        checks.check_shift: lambda target: (target, F.pad(target[:, 1:], (0, 1), value=pad)),
    }


@pytest.mark.parametrize("pad", [1, 2, 99, -100])
@pytest.mark.parametrize("check", solutions(0), ids=lambda check: check.__name__)
def test_the_declared_pad_id_is_the_one_that_counts(check, pad):
    assert_passes(check, solutions(pad)[check], pad_id=pad)
    assert check(solutions(0)[check], pad_id=pad).status == "failed"


def test_a_loss_without_padding():
    assert_passes(checks.check_loss, lambda x, y: F.cross_entropy(x.mT, y), pad_id=None)
    for options in ({}, {"pad_id": None}):
        twice = lambda x, y: F.cross_entropy(x.softmax(-1).mT, y)  # noqa: E731
        assert_names("softmax-twice", checks.check_loss, twice, **options)


def test_special_ids_in_another_order():
    class Words:
        def __init__(self, texts, max_size):
            seen = [word for text in texts for word in text]
            common = sorted(set(seen), key=seen.count, reverse=True)
            self.words = ["<unk>", "<pad>", "<bos>", "<eos>", *common][:max_size]

        def __len__(self):
            return len(self.words)

        def encode(self, tokens, max_length=99):
            ids = [self.words.index(token) if token in self.words else 0 for token in tokens]
            return [*ids[: max_length - 1], 3]

        def decode(self, ids):
            return [self.words[i] for i in ids[: [*ids, 3].index(3)] if i not in (1, 2)]

    assert_passes(checks.check_vocabulary, Words, unk_id=0, pad_id=1, bos_id=2, eos_id=3)
    assert_names("special-ids", checks.check_vocabulary, Words)
