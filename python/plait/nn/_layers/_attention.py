"""Attention by PyTorch's conventions."""

from typing import Any, Unpack

from ... import _core, _nn
from ..._core import Tensor
from ..._types import TensorLike
from ._base import Layer, Placement
from ._dense import Linear

__all__ = ["MultiheadAttention", "scaled_dot_product_attention"]


def scaled_dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    attn_mask: TensorLike | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`attention` with PyTorch's arguments. If causal, the first query sees the first key alone."""
    name = "scaled_dot_product_attention"
    q, k, v = _core._operands([query, key, value])
    if min(q.ndim, k.ndim) > 2 and not enable_gqa and 1 < k.shape[-3] < q.shape[-3]:
        raise ValueError(f"{name}: keys {k.shape} serve queries {q.shape} only with enable_gqa")
    if is_causal and min(q.ndim, k.ndim) > 1 and q.shape[-2] != k.shape[-2]:
        if attn_mask is not None:
            raise ValueError(f"{name}: for these lengths give attn_mask or is_causal, not both")
        queries, keys = (_core.arange(x.shape[-2], device=q.device) for x in (q, k))
        attn_mask, is_causal = keys <= queries[:, None], False
    return _nn.attention(
        q, k, v, mask=attn_mask, causal=bool(is_causal), dropout=dropout_p, scale=scale
    )


class MultiheadAttention(Layer):
    """See `multi_head_attention`. Shapes are (..., length, width), and it gives the output alone.

    If `batch_first` is given, as True or False, it is called as PyTorch's layer is: it takes that
    layer's masks, and gives the output and the weights.
    """

    in_proj_weight: Tensor
    q_proj_weight: Tensor
    k_proj_weight: Tensor
    v_proj_weight: Tensor
    in_proj_bias: Tensor
    batch_first: bool | None = None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool | None = None,
        **placement: Unpack[Placement],
    ) -> None:
        self.kdim, self.vdim = (embed_dim if width is None else width for width in (kdim, vdim))
        state = self._first_state(
            _nn._attention, embed_dim, num_heads, dropout, bool(bias), self.kdim, self.vdim
        )
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.dropout, self.batch_first = dropout, batch_first
        self._adopt(
            state, *(f"{part}_proj_weight" for part in ("in", "q", "k", "v")), "in_proj_bias"
        )
        self.out_proj = Linear.__new__(Linear)
        self.out_proj.in_features = self.out_proj.out_features = embed_dim
        self.out_proj._start({name.removeprefix("out_proj."): x for name, x in state.items()}, {})
        self._place(placement)

    def forward(
        self,
        query: TensorLike,
        key: TensorLike | None = None,
        value: TensorLike | None = None,
        *args: Any,
        **options: Any,
    ) -> Any:
        """The key is by default the query, and the value the key.

        The options are `mask` and `causal`, as for `attention`. With `batch_first` they are
        `key_padding_mask`, `need_weights`, `attn_mask`, `average_attn_weights` and `is_causal`.
        """
        key = query if key is None else key
        weights: Any = self.in_proj_weight
        if weights is None:
            weights = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        operands = (
            *(query, key, key if value is None else value, self.num_heads),
            *(weights, self.in_proj_bias, self.out_proj.weight, self.out_proj.bias),
        )
        dropout = self.dropout if self.training else 0.0
        if self.batch_first is not None:
            return self._with_weights(operands, dropout, *args, **options)
        if args or options.keys() - {"mask", "causal"}:
            raise TypeError(
                "MultiheadAttention: the options are mask and causal; to call it as PyTorch's, "
                "make it with batch_first=True or batch_first=False"
            )
        return _nn.multi_head_attention(*operands, dropout=dropout, **options)

    def _with_weights(
        self,
        operands: tuple[Any, Any, Any, int, Any, Tensor, Tensor, Tensor],
        dropout: float,
        /,
        key_padding_mask: TensorLike | None = None,
        need_weights: bool = True,
        attn_mask: TensorLike | None = None,
        average_attn_weights: bool = True,
        is_causal: bool | None = False,
    ) -> tuple[Tensor, Tensor | None]:
        masks = attn_mask, key_padding_mask, bool(is_causal)
        output, weights = _nn._multi_head_attention_forward(
            *operands, *masks, dropout, bool(self.batch_first), bool(need_weights)
        )
        return output, weights.mean(-3) if weights is not None and average_attn_weights else weights
