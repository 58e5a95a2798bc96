"""Writing a summary one token at a time."""

from lessons_lib.decoding.explanation import Explanation
from lessons_lib.decoding.generation import generate, pad_left
from lessons_lib.decoding.rules import DecodingConfig, apply_rules, block_repeats
from lessons_lib.decoding.sampling import (
    SamplingConfig,
    draw,
    filter_logits,
    keep_top_k,
    keep_top_p,
    sampled_search,
)
from lessons_lib.decoding.search import beam_search, greedy_search
from lessons_lib.decoding.steppers import CachedStepper, Stepper, search_safely
from lessons_lib.decoding.summarizer import SampledSummarizer, Summarizer
