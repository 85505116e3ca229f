#include "plait/nn/recurrent.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "nn/checks.h"
#include "nn/windows.h"
#include "plait/activation.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/nn/init.h"
#include "tensor/tape.h"

namespace plait::nn {
namespace {

std::string_view name_of(Cell cell) {
  return cell == Cell::lstm ? "LSTM" : cell == Cell::gru ? "GRU" : "RNN";
}

std::int64_t gate_count(Cell cell) { return cell == Cell::lstm ? 4 : cell == Cell::gru ? 3 : 1; }

/// `split`, with gradients that are joined lazily. Those of plain views are written to their places
/// one at a time, which would take a plan and a kernel for each gate of each step.
Tensors pieces_of(Tensor x, std::int64_t count, int axis) {
  tape::Entry entry(x);
  Tensors pieces = split(detach(std::move(x)), count, axis);
  if (entry) {
    entry.set([axis](const tape::Visit& visit) {
      Tensors parts = visit.gradients;
      const Tensor unused = zeros_like(*std::ranges::find_if(parts, &Tensor::has_value));
      std::ranges::replace_if(parts, std::not_fn(&Tensor::has_value), unused);
      return Tensors{concat(std::move(parts), axis)};
    });
  }
  return entry.finish(std::move(pieces));
}

/// A cell whose weights have been checked against its input.
class Stepper {
 public:
  Stepper(Cell cell, CellWeights weights, const Tensor& x)
      : cell_(cell), name_(name_of(cell)), weights_(std::move(weights)) {
    auto& [input, hidden, projection] = weights_;
    if (hidden.weight.ndim() != 2 || input.weight.ndim() != 2)
      fail<ShapeError>("{}: the weights must be matrices", name_);
    if (x.shape(-1) != input.weight.shape(1)) {
      fail<ShapeError>("{}: an input of shape {} does not have a width of {}", name_, x.shape(),
                       input.weight.shape(1));
    }
    if (projection.has_value() && cell != Cell::lstm)
      fail<ValueError>("{}: only an LSTM has a projection", name_);
    cell_width_ = hidden.weight.shape(0) / gate_count(cell);
    width_ = projection.has_value() ? hidden.weight.shape(1) : cell_width_;
    const std::int64_t gates = gate_count(cell) * cell_width_;
    check_member(name_, "input weight", input.weight, {gates, x.shape(-1)}, x);
    check_member(name_, "hidden weight", hidden.weight, {gates, width_}, x);
    check_member(name_, "input bias", input.bias, {gates}, x);
    check_member(name_, "hidden bias", hidden.bias, {gates}, x);
    check_member(name_, "projection", projection, {width_, cell_width_}, x);
    dtype_ = result_type(x.dtype(), hidden.weight.dtype());
    if (!is_real_floating(dtype_)) fail_dtype(name_, dtype_);
    // As part of the inputs' share, it is added and differentiated once for all steps.
    if (cell != Cell::gru && input.bias.has_value() && hidden.bias.has_value())
      input.bias = std::move(input.bias) + std::exchange(hidden.bias, {});
  }

  /// What was given, or else zeros, with these axes before the width.
  RecurrentState state_for(const RecurrentState& given, const Shape& lead) const {
    const Tensor& beside = weights_.hidden.weight;
    const auto part = [&](std::string_view what, const Tensor& x, std::int64_t width) {
      const Shape shape = joined(lead, {width});
      check_member(name_, what, x, shape, beside);
      return x.has_value() ? x : zeros(shape, {dtype_, beside.device()});
    };
    if (cell_ != Cell::lstm && given.c.has_value())
      fail<ValueError>("{}: only an LSTM has a cell state", name_);
    return {part("hidden state", given.h, width_),
            cell_ == Cell::lstm ? part("cell state", given.c, cell_width_) : Tensor()};
  }

  /// The inputs' share of the gates.
  Tensor share_of(Tensor x) const {
    return linear(std::move(x), weights_.input.weight, weights_.input.bias);
  }

  /// It leaves `c` in at least float32, since that is a sum over all steps.
  RecurrentState next(Tensor share, const RecurrentState& state) const {
    Tensor given = widened(name_, std::move(share));
    Tensor own = widened(name_, linear(state.h, weights_.hidden.weight, weights_.hidden.bias));
    if (cell_ == Cell::gru) return {astype(gru(given, own, state.h), dtype_)};
    Tensor gates = std::move(given) + std::move(own);
    if (cell_ == Cell::lstm) return lstm(std::move(gates), state.c);
    return {astype(cell_ == Cell::relu ? relu(std::move(gates)) : tanh(std::move(gates)), dtype_)};
  }

  RecurrentState rounded(RecurrentState state) const {
    if (state.c.has_value()) state.c = astype(std::move(state.c), dtype_);
    return state;
  }

 private:
  static Tensor gru(const Tensor& given, const Tensor& own, const Tensor& h) {
    const Tensors a = pieces_of(given, 3, -1);
    const Tensors b = pieces_of(own, 3, -1);
    const Tensor candidate = tanh(a[2] + sigmoid(a[0] + b[0]) * b[2]);
    return candidate + sigmoid(a[1] + b[1]) * (h - candidate);
  }

  RecurrentState lstm(Tensor gates, const Tensor& old) const {
    const Tensors gate = pieces_of(std::move(gates), 4, -1);
    Tensor c = sigmoid(gate[1]) * old + sigmoid(gate[0]) * tanh(gate[2]);
    Tensor h = astype(sigmoid(gate[3]) * tanh(c), dtype_);
    if (weights_.projection.has_value())
      h = astype(linear(std::move(h), weights_.projection), dtype_);
    return {std::move(h), std::move(c)};
  }

  Cell cell_;
  std::string_view name_;
  CellWeights weights_;
  std::int64_t width_ = 0;
  std::int64_t cell_width_ = 0;
  DType dtype_ = float32;
};

/// For each step of each sequence in `x`, whether it comes before the padding.
Tensor steps_within(std::string_view name, const Tensor& lengths, const Tensor& x) {
  if (!is_integer(lengths.dtype()))
    fail<DTypeError>("{}: lengths are integers, not {}", name, lengths.dtype());
  check_member(name, "tensor of lengths", lengths, sub_shape(x.shape(), 1, x.ndim() - 1), x);
  const std::int64_t count = x.shape(0);
  return unless(positions(x, count, x.ndim() - 1) < expand_dims(lengths, -1),
                (lengths < 0) | (lengths > count),
                text("{}: a length is not from 0 to {}", name, count));
}

/// One direction of one layer, over the first axis. `is_within` may be absent.
RecurrentResult sweep(const Stepper& stepper, const Tensor& x, RecurrentState state,
                      const Tensor& is_within, bool is_reversed) {
  Tensors steps = pieces_of(stepper.share_of(x), x.shape(0), 0);
  const auto count = std::ssize(steps);
  for (std::int64_t turn = 0; turn < count; ++turn) {
    const std::int64_t at = is_reversed ? count - 1 - turn : turn;
    RecurrentState next = stepper.next(squeeze(std::move(steps[at]), 0), state);
    if (is_within.has_value()) {
      const Tensor moves = is_within[at];
      next.h = where(moves, std::move(next.h), state.h);
      if (next.c.has_value()) next.c = where(moves, std::move(next.c), state.c);
    }
    state = std::move(next);
    steps[at] = state.h;
  }
  Tensor output = stack(std::move(steps));
  if (is_within.has_value()) output = where(is_within, std::move(output), 0);
  return {std::move(output), stepper.rounded(std::move(state))};
}

}  // namespace

RecurrentState recurrent_step(Cell cell, Tensor x, const RecurrentState& state,
                              const CellWeights& weights) {
  if (x.ndim() != 1 && x.ndim() != 2)
    fail<ShapeError>("{}: shape {} is not (batch, width) or (width)", name_of(cell), x.shape());
  const Stepper stepper(cell, weights, x);
  const RecurrentState old = stepper.state_for(state, sub_shape(x.shape(), 0, x.ndim() - 1));
  return stepper.rounded(stepper.next(stepper.share_of(std::move(x)), old));
}

RecurrentResult recurrent(Cell cell, Tensor x, const RecurrentState& first,
                          std::span<const CellWeights> weights, const SequenceOptions& options) {
  const std::string_view name = name_of(cell);
  const bool swaps = options.batch_first && x.ndim() == 3;
  if ((x.ndim() != 2 && x.ndim() != 3) || x.shape(swaps ? 1 : 0) == 0) {
    fail<ShapeError>("{}: shape {} is not ({}, width) or (length, width), with a length above 0",
                     name, x.shape(), options.batch_first ? "batch, length" : "length, batch");
  }
  const std::int64_t directions = options.bidirectional ? 2 : 1;
  const auto count = std::ssize(weights);
  if (count == 0 || count % directions != 0)
    fail<ValueError>("{}: {} cells do not make layers of {} directions", name, count, directions);
  check_fraction(name, "dropout", options.dropout);

  const Shape lead = x.ndim() == 3 ? Shape{count, x.shape(swaps ? 0 : 1)} : Shape{count};
  const RecurrentState states = Stepper(cell, weights[0], x).state_for(first, lead);
  if (swaps) x = moveaxis(std::move(x), 0, 1);
  Tensor is_within;
  if (options.lengths.has_value()) {
    is_within = steps_within(name, options.lengths, x);
    x = where(is_within, std::move(x), 0);  // Padding may be NaN.
  }

  Tensors hs;
  Tensors cs;
  for (std::int64_t layer = 0; layer < count; layer += directions) {
    if (layer > 0) x = dropout(std::move(x), options.dropout);
    Tensors outputs;
    for (std::int64_t i = layer; i < layer + directions; ++i) {
      auto [output, last] =
          sweep(Stepper(cell, weights[i], x), x,
                {states.h[i], states.c.has_value() ? states.c[i] : Tensor()}, is_within, i > layer);
      outputs.push_back(std::move(output));
      hs.push_back(std::move(last.h));
      if (last.c.has_value()) cs.push_back(std::move(last.c));
    }
    x = concat(std::move(outputs), -1);
  }
  if (swaps) x = moveaxis(std::move(x), 0, 1);
  return {std::move(x), {stack(std::move(hs)), cs.empty() ? Tensor() : stack(std::move(cs))}};
}

RecurrentCell::RecurrentCell(Cell kind, std::int64_t in, std::int64_t hidden, Bias with,
                             std::int64_t projection)
    : cell(kind) {
  const std::string_view name = name_of(cell);
  resolve_sizes(name, "hidden size", hidden, 1, 1);
  if (projection != 0 && cell != Cell::lstm)
    fail<ValueError>("{}: only an LSTM has a projection", name);
  if (projection < 0 || projection >= hidden)
    fail<ValueError>("{}: a projection of {} is not from 0 to {}", name, projection, hidden - 1);
  const double bound = 1 / std::sqrt(static_cast<double>(hidden));
  const auto start = [&](Parameter& parameter, const Shape& shape) {
    check_shape(name, shape);
    parameter = Parameter(zeros(shape));
    init::uniform(parameter, -bound, bound);
  };
  const std::int64_t gates = gate_count(cell) * hidden;
  start(weight_ih, {gates, in});
  start(weight_hh, {gates, projection > 0 ? projection : hidden});
  if (with.is_present) {
    start(bias_ih, {gates});
    start(bias_hh, {gates});
  }
  if (projection > 0) start(weight_hr, {projection, hidden});
}

void RecurrentCell::list_with_suffix(Members& members, std::string_view suffix) const {
  members(text("weight_ih{}", suffix), weight_ih);
  members(text("weight_hh{}", suffix), weight_hh);
  members(text("bias_ih{}", suffix), bias_ih);
  members(text("bias_hh{}", suffix), bias_hh);
  members(text("weight_hr{}", suffix), weight_hr);
}

CellWeights RecurrentCell::weights() const {
  return {{*weight_ih, bias_ih.value()}, {*weight_hh, bias_hh.value()}, weight_hr.value()};
}

RNN::RNN(std::int64_t in, std::int64_t hidden, const RecurrentOptions& how, Cell kind)
    : options(how) {
  resolve_sizes(name_of(kind), "number of layers", options.num_layers, 1, 1);
  check_fraction(name_of(kind), "dropout", options.dropout);
  const int directions = options.bidirectional ? 2 : 1;
  for (std::int64_t layer = 0; layer < options.num_layers; ++layer) {
    for (int direction = 0; direction < directions; ++direction)
      cells.emplace_back(kind, in, hidden, Bias{options.bias}, options.proj_size);
    in = directions * (options.proj_size > 0 ? options.proj_size : hidden);
  }
}

void RNN::list(Members& members) {
  const std::size_t directions = options.bidirectional ? 2 : 1;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    cells[i].list_with_suffix(
        members, text("_l{}{}", i / directions, i % directions == 1 ? "_reverse" : ""));
  }
}

Tensor RNNCell::operator()(Tensor x, Tensor h, Where where) const {
  const auto step = [&](Tensor y) {
    return recurrent_step(cell, std::move(y), {std::move(h)}, weights()).h;
  };
  return call(std::move(x), step, where);
}

RecurrentState LSTMCell::operator()(Tensor x, const RecurrentState& state, Where where) const {
  const auto step = [&](Tensor y) { return recurrent_step(cell, std::move(y), state, weights()); };
  return call(std::move(x), step, where, &RecurrentState::h);
}

RecurrentResult RNN::operator()(Tensor x, const RecurrentState& first, Tensor lengths,
                                Where where) const {
  std::vector<CellWeights> weights(cells.size());
  std::ranges::transform(cells, weights.begin(), &RecurrentCell::weights);
  const auto run = [&](Tensor y) {
    return recurrent(cells.at(0).cell, std::move(y), first, weights,
                     {options.batch_first, options.bidirectional,
                      is_training() ? options.dropout : 0, std::move(lengths)});
  };
  return call(std::move(x), run, where, &RecurrentResult::output);
}

}  // namespace plait::nn
