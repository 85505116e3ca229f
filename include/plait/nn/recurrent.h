// Recurrent layers, with PyTorch's formulas and its order of gates. Gates are computed in at least
// float32. Shapes that do not fit throw ShapeError, and options that make no sense ValueError.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/nn/layers.h"

namespace plait::nn {

/// The first two are plain RNNs, named for their activations.
enum class Cell : std::uint8_t { tanh, relu, gru, lstm };

struct CellWeights {
  Projection input;  ///< Each of these stacks the weights, and the biases, of all gates.
  Projection hidden;
  Tensor projection = {};  ///< An LSTM may have one, which makes `h` narrower than `c`.
};

/// Only an LSTM has a `c`. One that is given with no value stands for zeros.
struct RecurrentState {
  Tensor h = {};
  Tensor c = {};
};

/// The state after one input of shape (batch, width) or (width).
RecurrentState recurrent_step(Cell cell, Tensor x, const RecurrentState& state,
                              const CellWeights& weights);

struct SequenceOptions {
  bool batch_first = false;
  bool bidirectional = false;
  double dropout = 0;  ///< Between layers.
  /// Of each sequence, if they are padded. Past its length a sequence keeps its state, and its
  /// output is zeros. On a GPU, a length out of range is thrown by the next read.
  Tensor lengths = {};
};

struct RecurrentResult {
  Tensor output;         ///< The last layer's `h` at each step, with both directions side by side.
  RecurrentState state;  ///< The last.
};

/// Runs layers over (length, batch, width), the same with the batch first, or (length, width). The
/// weights, and the first axis of the states, go by layer and then by direction.
RecurrentResult recurrent(Cell cell, Tensor x, const RecurrentState& first,
                          std::span<const CellWeights> weights,
                          const SequenceOptions& options = {});

/// The parameters of a cell.
struct RecurrentCell : Module {
  RecurrentCell(Cell kind, std::int64_t in, std::int64_t hidden, Bias with = {},
                std::int64_t projection = 0);
  void list(Members& members) override { list_with_suffix(members, ""); }
  void list_with_suffix(Members& members, std::string_view suffix) const;
  CellWeights weights() const;

  Cell cell;
  Parameter weight_ih;
  Parameter weight_hh;
  Parameter bias_ih;
  Parameter bias_hh;
  Parameter weight_hr;
};

struct RNNCell : RecurrentCell {
  RNNCell(std::int64_t in, std::int64_t hidden, Bias with = {}, Cell kind = Cell::tanh)
      : RecurrentCell(kind, in, hidden, with) {}
  Tensor operator()(Tensor x, Tensor h = {}, Where where = Where::current()) const;
};

struct GRUCell : RNNCell {
  GRUCell(std::int64_t in, std::int64_t hidden, Bias with = {})
      : RNNCell(in, hidden, with, Cell::gru) {}
};

struct LSTMCell : RecurrentCell {
  LSTMCell(std::int64_t in, std::int64_t hidden, Bias with = {})
      : RecurrentCell(Cell::lstm, in, hidden, with) {}
  RecurrentState operator()(Tensor x, const RecurrentState& state = {},
                            Where where = Where::current()) const;
};

struct RecurrentOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  std::int64_t proj_size = 0;  ///< For an LSTM alone.
};

/// A module for `recurrent`.
struct RNN : Module {
  RNN(std::int64_t in, std::int64_t hidden, const RecurrentOptions& how = {},
      Cell kind = Cell::tanh);
  void list(Members& members) override;
  RecurrentResult operator()(Tensor x, const RecurrentState& first = {}, Tensor lengths = {},
                             Where where = Where::current()) const;

  RecurrentOptions options;
  std::vector<RecurrentCell> cells;  ///< By layer, and then by direction.
};

struct GRU : RNN {
  GRU(std::int64_t in, std::int64_t hidden, const RecurrentOptions& how = {})
      : RNN(in, hidden, how, Cell::gru) {}
};

struct LSTM : RNN {
  LSTM(std::int64_t in, std::int64_t hidden, const RecurrentOptions& how = {})
      : RNN(in, hidden, how, Cell::lstm) {}
};

}  // namespace plait::nn
