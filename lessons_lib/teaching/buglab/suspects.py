"""What a student may name as the cause, and the sign by which each is known."""

from dataclasses import dataclass

from lessons_lib.errors import InputError
from lessons_lib.language import translate


@dataclass(frozen=True)
class Suspect:
    cause: str
    probe: str
    sign: str  # what that probe shows under this mistake, and under no other of its part
    lesson: int


SUSPECTS = {
    "keys-from-query": Suspect(
        "Cross-attention takes its keys and values from the headline.",
        "Probe the article's influence on `case.model`.",
        "no token of the article would move any output",
        lesson=5,
    ),
    "softmax-axis": Suspect(
        "Attention's softmax runs over the queries.",
        "Compare `case.attention` with torch's.",
        "they would differ even without a mask",
        lesson=3,
    ),
    "mask-multiplied": Suspect(
        "Attention multiplies its scores by the mask.",
        "Compare `case.attention` with torch's, with and without a mask.",
        "they would agree without a mask, and differ with one",
        lesson=4,
    ),
    "mask-transposed": Suspect(
        "The causal mask is transposed.",
        "Probe the headline's influence on `case.model`.",
        "the picture would be lit above the diagonal, and empty below it",
        lesson=4,
    ),
    "off-by-one": Suspect(
        "The causal mask allows one position too many.",
        "Probe the headline's influence on `case.model`.",
        "the picture would be lit one step above the diagonal, and no further",
        lesson=4,
    ),
    "padding-unmasked": Suspect(
        "The encoder's padding mask hides nothing.",
        "Print shapes, and compare the encoder and `case.attention` with torch's.",
        "the shapes and the attention would be right, and yet the encoders would differ",
        lesson=4,
    ),
    "queries-masked": Suspect(
        "The encoder's padding mask hides queries, not keys.",
        "Print shapes.",
        "the article's length would stand on the third axis of `source_mask`, not the last",
        lesson=4,
    ),
    "positions-on-batch": Suspect(
        "Positions are added along the batch axis.",
        "Print shapes.",
        "`positions` would have a vector for each example, not for each token",
        lesson=5,
    ),
    "unshifted": Suspect(
        "The labels are not shifted.",
        "Read what `case.model` predicts at each position.",
        "it would predict the very token that it has just read",
        lesson=6,
    ),
    "shifted-twice": Suspect(
        "The labels are shifted twice.",
        "Read what `case.model` predicts at each position.",
        "it would skip a token, and predict the one after the next",
        lesson=6,
    ),
    "padding-counted": Suspect(
        "The loss counts padding.",
        "Compare `case.loss` with `batch_loss`, with and without padding.",
        "they would agree without padding, and differ with it",
        lesson=6,
    ),
    "softmax-twice": Suspect(
        "The loss takes a softmax before cross-entropy.",
        "Overfit one batch with `case.loss`.",
        "the loss would never fall more than 1 below the cost of an even guess",
        lesson=6,
    ),
    "eos-lost": Suspect(
        "The headlines lose their <eos> when they are cut to length.",
        "Read the tokens of `case.batch.target`.",
        "no row would have an <eos>",
        lesson=2,
    ),
    "templates-shared": Suspect(
        "The test set shares its templates with the training set.",
        "Read `case.train` and `case.test`.",
        "the same templates would be in both",
        lesson=1,
    ),
    "dropout-in-eval": Suspect(
        "Dropout stays on while headlines are written.",
        "Call `case.cached` twice with the same input.",
        "the two results would differ",
        lesson=7,
    ),
    "positions-restart": Suspect(
        "Cached decoding gives every new token position 0.",
        "Compare `case.cached` with `case.model`, and probe the headline's influence on each.",
        "they would differ, though both pictures would be the full lower triangle",
        lesson=7,
    ),
    "first-key-only": Suspect(
        "Cached decoding shows the newest token only the first key.",
        "Probe the headline's influence on `case.cached`.",
        "only the diagonal and the first column would be lit",
        lesson=7,
    ),
    "drops-chinese": Suspect(
        "The metric throws Chinese characters away.",
        "Give `case.metric` the same Chinese words twice.",
        "it would score them 0, not 100",
        lesson=8,
    ),
    "merges-left-to-right": Suspect(
        "When headlines are written, BPE's merges are applied from left to right, not by rank.",
        "Compare `case.split` with the vocabulary's own tokenizer.",
        "they would cut the same article into different tokens",
        lesson=13,
    ),
    "eos-masked": Suspect(
        "The loss ignores <eos>, as if it were padding.",
        "Compare `case.loss` with `batch_loss`, with and without padding.",
        "they would differ even without padding",
        lesson=14,
    ),
    "positions-count-padding": Suspect(
        "Cached decoding counts padding when it numbers the positions.",
        "Compare `case.cached` with `case.model`, with and without padding.",
        "they would agree without padding, and differ with it",
        lesson=14,
    ),
    "top-p-one-short": Suspect(
        "Top-p drops the token that crosses the line.",
        "Give `case.top_p` the logarithms of 0.5, 0.3, 0.15 and 0.05, with p = 0.9.",
        "it would keep two tokens, and not three",
        lesson=14,
    ),
    "rope-query-only": Suspect(
        "The queries are rotated, and the keys are not.",
        "Give an attention layer the same vectors at later positions.",
        "its output would change, though no distance has",
        lesson=15,
    ),
    "rope-keys-again": Suspect(
        "Cached decoding rotates the keys in the cache again at every step.",
        "Compare `case.cached` with `case.model`, with and without padding.",
        "they would differ even without padding",
        lesson=15,
    ),
}


def suspects_of(part: int) -> dict[str, Suspect]:
    """Part I of the course ends with the lab's own lesson, 12."""
    if part not in (1, 2):
        raise InputError(f"There is no part {part!r}. Choose 1 or 2.")
    return {name: one for name, one in SUSPECTS.items() if (one.lesson > 12) == (part == 2)}


def show_suspects(part: int = 1) -> None:
    suspects = suspects_of(part)
    width = max(map(len, suspects)) + 2
    for name, suspect in suspects.items():
        print(f"{name:<{width}}{translate(suspect.cause)}")
