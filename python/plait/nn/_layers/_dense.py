"""Linear maps, embeddings and dropout."""

from typing import Any, Self, Unpack

from ... import _nn
from ..._core import Tensor, asarray
from ..._types import TensorLike
from .._module import Module
from ._base import Affine, InPlace, Placement

__all__ = ["Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "Embedding", "Identity", "Linear"]


class Identity(Module):
    """Gives its input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *_: Any, **__: Any) -> None: ...

    def forward(self, x: Any) -> Any:
        return x


class Linear(Affine):
    """`x @ weight.T + bias`"""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, **placement: Unpack[Placement]
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self._start(
            self._first_state(_nn._linear, in_features, out_features, bool(bias)), placement
        )

    def forward(self, x: TensorLike) -> Tensor:
        return _nn.linear(x, self.weight, self.bias)


class Embedding(Affine):
    """A row of `weight` for each index."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx
        state = self._first_state(_nn._embedding, num_embeddings, embedding_dim, padding_idx)
        self._start(state, placement)

    @classmethod
    def from_pretrained(
        cls, embeddings: TensorLike, freeze: bool = True, padding_idx: int | None = None
    ) -> Self:
        """With these rows, which by default are not trained."""
        rows = asarray(embeddings)
        if rows.ndim != 2:
            raise ValueError(f"Embedding: shape {rows.shape} is not (count, width)")
        layer = cls(rows.shape[0], 0, padding_idx)
        layer.weight, layer.embedding_dim = _nn.Parameter(rows, not freeze), rows.shape[1]
        return layer

    def forward(self, indices: TensorLike) -> Tensor:
        return _nn.embedding(indices, self.weight, self.padding_idx)


class Dropout(InPlace):
    """See `dropout`."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        _nn.dropout(0.0, p, False)  # Refuses a bad probability now.
        self.p, self.inplace = p, inplace

    def _apply_to(self, x: TensorLike) -> Tensor:
        return _nn.dropout(x, self.p, self.training)

    def forward(self, x: TensorLike) -> Tensor:
        return super().forward(x) if self.training else self._apply_to(x)


class Dropout1d(Dropout):
    """See `channel_dropout`."""

    def _apply_to(self, x: TensorLike) -> Tensor:
        return _nn.channel_dropout(x, 1, self.p, self.training)


class Dropout2d(Dropout):
    """See `channel_dropout`."""

    def _apply_to(self, x: TensorLike) -> Tensor:
        return _nn.channel_dropout(x, 2, self.p, self.training)


class Dropout3d(Dropout):
    """See `channel_dropout`."""

    def _apply_to(self, x: TensorLike) -> Tensor:
        return _nn.channel_dropout(x, 3, self.p, self.training)
