"""Transformer blocks. In their masks, bools say where a query may not look, and floats are added.

They call their parts as modules, so that any part can be watched or replaced.
"""

import copy
import math
from collections.abc import Callable
from typing import Any, Unpack

from ... import _core
from ..._core import Tensor
from .. import init
from .._module import Module
from ._attention import MultiheadAttention
from ._base import Layer, Placement
from ._containers import ModuleList
from ._dense import Dropout, Linear
from ._norms import LayerNorm

__all__ = [
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
]

_Function = Callable[[Tensor], Tensor]
_Mask = Tensor | None


class _Block(Layer):
    _branches: int
    norm1: LayerNorm
    norm2: LayerNorm
    dropout1: Dropout
    dropout2: Dropout

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | _Function = "relu",
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        if not callable(activation) and activation not in ("relu", "gelu"):
            name = type(self).__name__
            raise ValueError(
                f"{name}: the activation is 'relu', 'gelu' or a function, not {activation!r}"
            )

        def attention() -> MultiheadAttention:
            return MultiheadAttention(d_model, nhead, dropout, bias, batch_first=bool(batch_first))

        self.self_attn = attention()
        if self._branches == 3:
            self.multihead_attn = attention()
        self.linear1 = Linear(d_model, dim_feedforward, bias)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, bias)
        for branch in range(1, self._branches + 1):
            setattr(self, f"norm{branch}", LayerNorm(d_model, layer_norm_eps, bias=bias))
            setattr(self, f"dropout{branch}", Dropout(dropout))
        self.norm_first = norm_first
        self.activation = activation if callable(activation) else getattr(_core, activation)
        self._place(placement)

    def _with_branch(
        self, x: Tensor, branch: _Function, norm: _Function, drop: _Function
    ) -> Tensor:
        return x + drop(branch(norm(x))) if self.norm_first else norm(x + drop(branch(x)))

    def _feed_forward(self, x: Tensor) -> Any:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


def _attending(
    layer: Module, memory: Tensor | None, mask: _Mask, padding: _Mask, is_causal: bool | None
) -> _Function:
    """With no memory, the queries attend to each other."""

    def branch(x: Tensor) -> Any:
        source = x if memory is None else memory
        masks = {"attn_mask": mask, "key_padding_mask": padding, "is_causal": is_causal}
        return layer(x, source, source, need_weights=False, **masks)[0]

    return branch


class TransformerEncoderLayer(_Block):
    """Self-attention and then two dense layers, each added to its input."""

    _branches = 2

    def forward(
        self,
        src: Tensor,
        src_mask: _Mask = None,
        src_key_padding_mask: _Mask = None,
        is_causal: bool | None = False,
    ) -> Tensor:
        own = _attending(self.self_attn, None, src_mask, src_key_padding_mask, is_causal)
        x = self._with_branch(src, own, self.norm1, self.dropout1)
        return self._with_branch(x, self._feed_forward, self.norm2, self.dropout2)


class TransformerDecoderLayer(_Block):
    """Self-attention, attention to the memory, and two dense layers, each added to its input."""

    _branches = 3
    norm3: LayerNorm
    dropout3: Dropout

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: _Mask = None,
        memory_mask: _Mask = None,
        tgt_key_padding_mask: _Mask = None,
        memory_key_padding_mask: _Mask = None,
        tgt_is_causal: bool | None = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        if memory is None:
            raise TypeError(f"{type(self).__name__}: the memory cannot be None")
        own = _attending(self.self_attn, None, tgt_mask, tgt_key_padding_mask, tgt_is_causal)
        across = _attending(
            self.multihead_attn, memory, memory_mask, memory_key_padding_mask, memory_is_causal
        )
        x = self._with_branch(tgt, own, self.norm1, self.dropout1)
        x = self._with_branch(x, across, self.norm2, self.dropout2)
        return self._with_branch(x, self._feed_forward, self.norm3, self.dropout3)


class _Stack(Module):
    def _stack(self, layer: Module, num_layers: int, norm: _Function | None) -> None:
        if num_layers < 0:
            raise ValueError(f"{type(self).__name__}: there cannot be {num_layers} layers")
        self.layers = ModuleList(copy.deepcopy(layer) for _ in range(num_layers))
        self.num_layers, self.norm = num_layers, norm

    def _through(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        for layer in self.layers:
            x = layer(x, *args, **kwargs)
        return x if self.norm is None else self.norm(x)


class TransformerEncoder(_Stack):
    """Copies of a layer, and then perhaps a norm.

    The last two arguments steer PyTorch's nested tensors. Here a padded position is computed like
    any other, whatever they are.
    """

    def __init__(
        self,
        encoder_layer: Module,
        num_layers: int,
        norm: _Function | None = None,
        enable_nested_tensor: bool = True,
        mask_check: bool = True,
    ) -> None:
        self._stack(encoder_layer, num_layers, norm)

    def forward(
        self,
        src: Tensor,
        mask: _Mask = None,
        src_key_padding_mask: _Mask = None,
        is_causal: bool | None = None,
    ) -> Tensor:
        return self._through(
            src, src_mask=mask, src_key_padding_mask=src_key_padding_mask, is_causal=bool(is_causal)
        )


class TransformerDecoder(_Stack):
    """Copies of a layer, and then perhaps a norm."""

    def __init__(
        self, decoder_layer: Module, num_layers: int, norm: _Function | None = None
    ) -> None:
        self._stack(decoder_layer, num_layers, norm)

    def forward(self, tgt: Tensor, memory: Tensor, *masks: Any, **named_masks: Any) -> Tensor:
        """The masks are those of `TransformerDecoderLayer`."""
        return self._through(tgt, memory, *masks, **named_masks)


class Transformer(Layer):
    """An encoder and a decoder, each with a last norm."""

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str | _Function = "relu",
        custom_encoder: Module | None = None,
        custom_decoder: Module | None = None,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        **placement: Unpack[Placement],
    ) -> None:
        def half(stack: Callable[..., Module], block: type[_Block], count: int) -> Module:
            options = dropout, activation, layer_norm_eps, batch_first, norm_first, bias
            layer = block(d_model, nhead, dim_feedforward, *options)
            return stack(layer, count, LayerNorm(d_model, layer_norm_eps, bias=bias))

        self.encoder = custom_encoder or half(
            TransformerEncoder, TransformerEncoderLayer, num_encoder_layers
        )
        self.decoder = custom_decoder or half(
            TransformerDecoder, TransformerDecoderLayer, num_decoder_layers
        )
        self.d_model, self.nhead, self.batch_first = d_model, nhead, batch_first
        self._place(placement)
        for parameter in self.parameters():
            if parameter.ndim > 1:
                init.xavier_uniform(parameter)

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: _Mask = None,
        tgt_mask: _Mask = None,
        memory_mask: _Mask = None,
        src_key_padding_mask: _Mask = None,
        tgt_key_padding_mask: _Mask = None,
        memory_key_padding_mask: _Mask = None,
        src_is_causal: bool | None = None,
        tgt_is_causal: bool | None = None,
        memory_is_causal: bool = False,
    ) -> Any:
        memory = self.encoder(
            src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal
        )
        return self.decoder(
            tgt,
            memory,
            tgt_mask=tgt_mask,
            memory_mask=memory_mask,
            tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask,
            tgt_is_causal=tgt_is_causal,
            memory_is_causal=memory_is_causal,
        )

    @staticmethod
    def generate_square_subsequent_mask(sz: int, device: Any = None, dtype: Any = None) -> Tensor:
        """Minus infinity above the diagonal, and zeros elsewhere."""
        return _core.triu(_core.full((sz, sz), -math.inf, dtype, device=device), k=1)
