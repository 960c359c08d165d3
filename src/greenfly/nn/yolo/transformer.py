"""A Transformer encoder over all cells of a feature map: the pepper paper's equations 5 and 6."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

HEADS = 4


class SelfAttention(nn.Module):
    """Takes and gives (batch, tokens, width)."""

    def __init__(self, width: int, heads: int = HEADS) -> None:
        super().__init__()
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.width, self.heads = width, heads

    def forward(self, tokens: Tensor) -> Tensor:
        batch = tokens.shape[0]
        query, key, value = (
            project(tokens).view(batch, -1, self.heads, self.width // self.heads).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        # Equation 5, for each head: softmax(Q Kᵀ / √d_k) V.
        attended = scaled_dot_product_attention(query, key, value, scale=(self.width // self.heads) ** -0.5)
        # Equation 6: the heads side by side, times W⁰.
        joined: Tensor = self.output(attended.transpose(1, 2).reshape(batch, -1, self.width))
        return joined


class TransformerEncoder(nn.Module):
    """One pre-norm layer. It has no position code, as the paper names none."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(width), SelfAttention(width))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, features: Tensor) -> Tensor:
        cells = features.permute(0, 2, 3, 1)
        tokens = cells.flatten(1, 2)
        tokens = tokens + self.attend(tokens)
        mixed: Tensor = tokens + self.mlp(tokens)
        return mixed.reshape(cells.shape).permute(0, 3, 1, 2)
