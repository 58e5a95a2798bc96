"""The Transformer, the decoder-only GPT, and the interface of every model."""

from lessons_lib.model.attention import (
    Cache,
    MultiHeadAttention,
    attention,
    causal_mask,
    masked_softmax,
    merge_heads,
    padding_mask,
    remember,
    split_heads,
)
from lessons_lib.model.copying import CopyingTransformer, Pointer, mix, span_clues
from lessons_lib.model.gpt import (
    GPT,
    Block,
    GPTConfig,
    RMSNorm,
    SelfAttention,
    SwiGLU,
    TokenEmbedding,
    count_positions,
    decoder_mask,
    grouped_attention,
    rotary_angles,
    rotate,
)
from lessons_lib.model.interface import evaluating, measure_output, offers, sample_ids, try_lengths
from lessons_lib.model.recording import record_attention
from lessons_lib.model.transformer import (
    DecoderLayer,
    Embedding,
    EncoderLayer,
    ModelConfig,
    Stack,
    Transformer,
    feed_forward,
    sinusoidal_positions,
)
