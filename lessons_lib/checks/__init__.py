"""Checks that run a student's code and say which mistake it makes."""

from lessons_lib.checks.accumulation import check_accumulation
from lessons_lib.checks.agreement import check_agreement
from lessons_lib.checks.assembly import check_decoder, check_decoder_attention, check_decoder_block
from lessons_lib.checks.attention.dot_product import check_scaled_dot_product
from lessons_lib.checks.attention.head_split import check_head_split
from lessons_lib.checks.attention.masked_softmax import check_masked_softmax
from lessons_lib.checks.attention.module import check_attention
from lessons_lib.checks.bert import check_bert_layer, check_writer_mask
from lessons_lib.checks.block import check_rms_norm, check_swiglu
from lessons_lib.checks.byte_text import check_decode_bytes, check_text_stream
from lessons_lib.checks.caching import check_cached_attention, check_cached_decoding
from lessons_lib.checks.copying import check_copy_mix, check_spare_ids
from lessons_lib.checks.coverage import check_coverage
from lessons_lib.checks.data import (
    check_date_split,
    check_fill,
    check_invented_numbers,
    check_split,
)
from lessons_lib.checks.distance import check_distance_attention
from lessons_lib.checks.encoder_layer import check_encoder_layer
from lessons_lib.checks.environment import check_driver_rule, check_seeding
from lessons_lib.checks.evaluation import check_bootstrap, check_rouge_l, check_rouge_n
from lessons_lib.checks.exercises import exercise
from lessons_lib.checks.fragments import check_copied_phrases
from lessons_lib.checks.gradients import check_dead_weights
from lessons_lib.checks.grouping import check_grouped_attention
from lessons_lib.checks.influence import influence
from lessons_lib.checks.joining import check_join, check_loss_mask, check_prefix_mask
from lessons_lib.checks.layers import check_decoder_layer
from lessons_lib.checks.leaks import check_seen_share
from lessons_lib.checks.listed import check_listed_only
from lessons_lib.checks.longest_match import check_longest_match
from lessons_lib.checks.lora import check_blend_lora, check_lora, check_merge_lora
from lessons_lib.checks.loss import check_loss, check_mean_loss, check_shift
from lessons_lib.checks.masks import check_causal_mask, check_padding_mask
from lessons_lib.checks.memory import check_training_bytes
from lessons_lib.checks.merges import check_apply_merges, check_learn_merges, check_merge_pair
from lessons_lib.checks.model import check_model
from lessons_lib.checks.packing import check_packed_mask
from lessons_lib.checks.peak import peak_bytes
from lessons_lib.checks.position_bias import check_position_bias
from lessons_lib.checks.positions import check_embedding, check_positions
from lessons_lib.checks.probing import check_head_ablation, check_influence_probe, check_pointing
from lessons_lib.checks.quantizing import check_quantize
from lessons_lib.checks.report import Report
from lessons_lib.checks.rollout import check_rollout
from lessons_lib.checks.rotary import check_cut_keys, check_rotary_step, check_rotate
from lessons_lib.checks.sampling import check_repetition_penalty, check_top_k, check_top_p
from lessons_lib.checks.search import check_beam_search, check_greedy
from lessons_lib.checks.text import (
    check_padding,
    check_tokenizer,
    check_vocabulary,
    check_vocabulary_source,
)
from lessons_lib.checks.tiles import check_tiled_attention
from lessons_lib.checks.training import check_overfit, check_training_step
from lessons_lib.checks.verdict import Fault
from lessons_lib.checks.weights import check_neighbour_rows, check_published_weights
from lessons_lib.checks.window import check_window_mask
from lessons_lib.language import set_language
