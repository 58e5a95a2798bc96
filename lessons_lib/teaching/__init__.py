"""What lessons import: experiments, traces, diagrams, controls and deliberate mistakes."""

from lessons_lib.teaching.buglab import token_influence
from lessons_lib.teaching.controls import beam_controls, mask_controls, scale_controls, summary_box
from lessons_lib.teaching.decoders import attention_maps, swapped, switched_off
from lessons_lib.teaching.experiments import (
    QUICK,
    SMALL,
    SMALL_GPT,
    build_vocabulary,
    mean_rouge_l,
    train_small,
)
from lessons_lib.teaching.interventions import heads_off, swap_fact
from lessons_lib.teaching.mistakes import MASKS, HeadsNotTokens, unshifted_loss
from lessons_lib.teaching.reference import to_torch_transformer
from lessons_lib.teaching.shapes import record_shapes, trace_shapes
from lessons_lib.teaching.source import show_source
from lessons_lib.teaching.tiles import tiled_attention
