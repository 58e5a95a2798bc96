import pytest
import torch

from lessons_lib.checks import check_beam_search, check_greedy
from lessons_lib.decoding import DecodingConfig, Stepper, beam_search, greedy_search
from tests.checks.verdicts import assert_names, assert_pairs_fail, assert_passes, assert_verdict

GREEDY_BUGS = [
    *("", "bos-kept", "eos-kept", "eos-ignored", "length-limit", "least-likely", "sampled"),
    *("prefix-wrong", "prefix-stuck"),
]


def greedy(*bugs, container=list):
    def fn(next_log_probs, max_length):
        ids = [1]
        while len(ids) < max_length + ("length-limit" not in bugs):
            prefix = ids[-1:] if "prefix-wrong" in bugs else ids
            scores = next_log_probs([1] if "prefix-stuck" in bugs else prefix)
            token = scores.argmin() if "least-likely" in bugs else scores.argmax()
            token = scores.exp().multinomial(1)[0] if "sampled" in bugs else token
            if token == 2 and "eos-ignored" not in bugs:
                ids += [2] * ("eos-kept" in bugs)
                break
            ids.append(token)
        return container(ids if "bos-kept" in bugs else ids[1:])

    return fn


@pytest.mark.parametrize("container", [list, torch.tensor])
@pytest.mark.parametrize("bug", GREEDY_BUGS)
def test_greedy(container, bug):
    assert_verdict(bug or None, check_greedy, greedy(bug, container=container))


def test_a_search_that_never_ends_is_stopped():
    def fn(next_log_probs, max_length):
        while next_log_probs([1]).argmax() != 2:
            pass

    assert_names("never-stops", check_greedy, fn)


BEAM_BUGS = [
    *("", "finished-beams-grow", "no-length-penalty", "greedy-in-disguise", "stops-early"),
    *("probabilities-summed", "scores-not-added", "length-miscounted", "eos-kept"),
    "bos-kept",
]
STYLES = ["frozen", "frozen, ranked by mean", "set aside", "shrinking"]


def beam(*bugs, style="frozen"):
    def mean(entry):
        ids, score = entry
        length = len(ids) - ("length-miscounted" not in bugs)
        return score if "no-length-penalty" in bugs else score / length

    def continuations(next_log_probs, ids, score):
        if ids[-1] == 2 and not {"finished-beams-grow", "ended beams stay"} & set(bugs):
            return [(ids, score)]
        scores = next_log_probs(ids)
        scores = scores.exp() if "probabilities-summed" in bugs else scores
        scores = scores + (0 if "scores-not-added" in bugs else score)
        best = scores.topk(1 if "greedy-in-disguise" in bugs else len(scores))
        return [([*ids, int(i)], float(s)) for s, i in zip(*best, strict=True)]

    def fn(next_log_probs, beam_size, max_length):
        live, done = [([1], 0.0)], []
        for _ in range(max_length):
            grown = [new for entry in live for new in continuations(next_log_probs, *entry)]
            grown.sort(key=mean if "mean" in style else lambda entry: entry[1], reverse=True)
            live = grown[: beam_size - len(done) * (style == "shrinking")]
            ended = [entry for entry in live if entry[0][-1] == 2]
            if ended and "stops-early" in bugs:
                live = ended
                break
            if "frozen" not in style and "finished-beams-grow" not in bugs:
                done = ended or done if "finished-beams-lost" in bugs else done + ended
                live = [entry for entry in live if entry not in ended]
            if "ended beams stay" in bugs:
                live = grown[:beam_size]
            if not live or ("until enough" in bugs and len(done) >= beam_size):
                break
            if "until the leader ends" in bugs and grown[0][0][-1] == 2:
                break
        ids = max(done or live, key=mean)[0][("bos-kept" not in bugs) :]
        return ids[: ids.index(2) + ("eos-kept" in bugs)] if 2 in ids else ids

    return fn


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("bug", BEAM_BUGS)
def test_beam(style, bug):
    assert_verdict(bug or None, check_beam_search, beam(bug, style=style))


def test_pairs_never_pass():
    assert_pairs_fail(check_greedy, greedy, GREEDY_BUGS)
    assert_pairs_fail(check_beam_search, beam, BEAM_BUGS)


def test_beam_size_and_length_limit_are_kept():
    assert_names("beam-size-ignored", check_beam_search, lambda f, _, n: beam()(f, 4, n))
    assert_names("length-limit", check_beam_search, lambda f, k, _: beam()(f, k, 9))
    assert_names("unexplained", check_beam_search, lambda f, k, n: beam()(f, k, n)[::-1])


def test_the_librarys_searches_pass():
    class Toy(Stepper):
        def __init__(self, next_log_probs):
            super().__init__(None, torch.ones(1, 1, dtype=torch.long))
            self.ask = next_log_probs

        def next_log_probs(self, written):
            return torch.stack([self.ask(row) for row in written.tolist()])

    def searching(search):
        def fn(next_log_probs, *sizes):
            beam_size, max_length = (1, *sizes)[-2:]
            config = DecodingConfig(beam_size, min_length=0, max_length=max_length)
            return search(Toy(next_log_probs), config)[0]

        return fn

    assert_passes(check_greedy, searching(greedy_search))
    assert_passes(check_beam_search, searching(beam_search))


def test_a_finished_beam_that_is_overwritten():
    fn = beam("finished-beams-lost", style="set aside")
    assert_names("finished-beams-lost", check_beam_search, fn)


@pytest.mark.parametrize(
    ("bug", "fault"),
    [
        ("until enough", "stops-early"),
        ("until the leader ends", "stops-early"),
        ("ended beams stay", "finished-beams-grow"),
    ],
)
def test_mistakes_that_tame_toys_hide(bug, fault):
    assert_names(fault, check_beam_search, beam(bug, style="set aside"))


def test_a_search_that_drops_every_beam_is_told_so():
    assert_names("no-beam-left", check_beam_search, lambda *given: max([]))
