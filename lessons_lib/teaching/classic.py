"""The pieces of 2017, to pass to `GPT` in place of today's, one at a time."""

from torch import Tensor

from lessons_lib.model import Block, Cache, TokenEmbedding, sinusoidal_positions


class SinusoidalEmbedding(TokenEmbedding):
    """Adds lesson 05's waves to the token vectors. Use it with `no_rotation`."""

    def forward(self, ids: Tensor, positions: Tensor) -> Tensor:
        d_model = self.tokens.embedding_dim
        waves = sinusoidal_positions(int(positions.max()) + 1, d_model).to(ids.device)
        # The paper multiplies the tokens by √d_model. This keeps its ratio, and the tokens' size.
        return self.tokens(ids) + waves[positions] / d_model**0.5  # (batch, length, d_model)


def no_rotation(x: Tensor, angles: Tensor) -> Tensor:
    return x


class PostNormBlock(Block):
    """The same parts as `Block`, with each norm after its addition."""

    def forward(
        self, x: Tensor, angles: Tensor, mask: Tensor, cache: Cache | None = None
    ) -> Tensor:
        x = self.self_norm(x + self.dropout(self.self_attention(x, angles, mask, cache)))
        x = self.feed_norm(x + self.dropout(self.feed_forward(x)))
        return x  # (batch, length, d_model)
