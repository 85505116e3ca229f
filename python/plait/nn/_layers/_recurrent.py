"""Recurrent layers, and their cells."""

from typing import Any, Unpack

from ... import _nn
from ..._core import Tensor
from ..._types import TensorLike
from ._base import Layer, Placement

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNCell"]

_MEMBERS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


class _Recurrent(Layer):
    _cell: str

    def _choose(self, nonlinearity: str) -> None:
        if nonlinearity not in ("tanh", "relu"):
            name = type(self).__name__
            raise ValueError(f"{name}: the nonlinearity is 'tanh' or 'relu', not {nonlinearity!r}")
        self._cell = self.nonlinearity = nonlinearity

    def _members(self, suffix: str = "") -> list[Tensor | None]:
        return [getattr(self, name + suffix, None) for name in _MEMBERS]

    def _parts_of(self, state: Any) -> tuple[Any, Any]:
        """`h` and `c`, either of which may be None."""
        if state is None or self._cell != "lstm":
            return state, None
        if not isinstance(state, tuple | list) or len(state) != 2:
            raise TypeError(f"{type(self).__name__}: the state is a pair (h, c)")
        return state[0], state[1]


class _Cell(_Recurrent):
    weight_ih: Tensor
    weight_hh: Tensor
    bias_ih: Tensor
    bias_hh: Tensor

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, **placement: Unpack[Placement]
    ) -> None:
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        sizes = _nn._Cell[self._cell], input_size, hidden_size
        state = self._first_state(_nn._rnn, *sizes, 1, bool(bias), 0.0, False, 0)
        self._adopt({name.removesuffix("_l0"): x for name, x in state.items()}, *_MEMBERS[:4])
        self._place(placement)

    def forward(self, x: TensorLike, hx: Any = None) -> Any:
        """The state after `hx`, or after zeros, for an input of (batch, width) or (width)."""
        h, c = _nn._recurrent_step(_nn._Cell[self._cell], x, *self._parts_of(hx), self._members())
        return h if c is None else (h, c)


class RNNCell(_Cell):
    """One step of an `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        **placement: Unpack[Placement],
    ) -> None:
        self._choose(nonlinearity)
        super().__init__(input_size, hidden_size, bias, **placement)


class GRUCell(_Cell):
    """One step of a `GRU`."""

    _cell = "gru"


class LSTMCell(_Cell):
    """One step of an `LSTM`."""

    _cell = "lstm"


class _Stack(_Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        **placement: Unpack[Placement],
    ) -> None:
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, bool(batch_first), dropout
        self.bidirectional, self.proj_size = bool(bidirectional), proj_size
        sizes = _nn._Cell[self._cell], input_size, hidden_size, num_layers
        state = self._first_state(
            _nn._rnn, *sizes, bool(bias), dropout, self.bidirectional, proj_size
        )
        names = [name + suffix for suffix in self._suffixes() for name in _MEMBERS]
        self._adopt(state, *filter(state.__contains__, names))
        self._place(placement)

    def _suffixes(self) -> list[str]:
        directions = ["", "_reverse"] if self.bidirectional else [""]
        return [f"_l{layer}{way}" for layer in range(self.num_layers) for way in directions]

    def forward(
        self, x: TensorLike, hx: Any = None, *, lengths: TensorLike | None = None
    ) -> tuple[Tensor, Any]:
        """The last layer's output at each step, and the last state. The first is `hx`, or zeros.

        The input is (length, batch, width), the same with the batch first, or (length, width). Past
        its own of the `lengths`, a sequence keeps its state and gives zeros.
        """
        cells = [self._members(suffix) for suffix in self._suffixes()]
        dropout = self.dropout if self.training else 0.0
        h, c = self._parts_of(hx)
        output, h, c = _nn._recurrent(
            _nn._Cell[self._cell],
            x,
            h,
            c,
            cells,
            self.batch_first,
            self.bidirectional,
            dropout,
            lengths,
        )
        return output, h if c is None else (h, c)


class RNN(_Stack):
    """Elman's network. The state is (layers * directions, batch, hidden_size)."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        **placement: Unpack[Placement],
    ) -> None:
        self._choose(nonlinearity)
        options = bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, num_layers, *options, **placement)


class GRU(_Stack):
    """Gated recurrent units. The state is (layers * directions, batch, hidden_size)."""

    _cell = "gru"


class LSTM(_Stack):
    """Long short-term memory. The state is a pair (h, c) of (layers * directions, batch, width)."""

    _cell = "lstm"
