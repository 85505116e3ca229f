#include "plait/nn/layers.h"

#include <cmath>

#include "nn/checks.h"
#include "nn/windows.h"
#include "plait/autograd.h"
#include "plait/elementwise.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/nn/init.h"
#include "tensor/region.h"

namespace plait::nn {
namespace {

/// A weight of shape (out, in, kernel...), and its bias, within 1 / sqrt(fan in) of zero.
void start(Affine& layer, std::string_view name, const Shape& shape, Bias bias,
           std::int64_t outputs) {
  check_shape(name, shape);
  const std::int64_t fan = element_count(sub_shape(shape, 1, shape.size()));
  const double bound = fan == 0 ? 0 : 1 / std::sqrt(static_cast<double>(fan));
  random::Generator& generator = random::default_generator();
  layer.weight = Parameter(generator.uniform(shape, -bound, bound));
  if (bias.is_present) layer.bias = Parameter(generator.uniform({outputs}, -bound, bound));
}

void check_groups(std::string_view name, std::int64_t in, std::int64_t out, std::int64_t groups) {
  if (groups < 1 || in % groups != 0 || out % groups != 0)
    fail<ValueError>("{}: {} and {} channels do not both make {} groups", name, in, out, groups);
}

void start_as_identity(Affine& layer, const Shape& shape, Bias bias) {
  layer.weight = Parameter(ones(shape));
  if (bias.is_present) layer.bias = Parameter(zeros(shape));
}

InProjection in_projection(const MultiheadAttention& layer) {
  if (layer.in_proj_weight) return {*layer.in_proj_weight, layer.in_proj_bias.value()};
  return {Tensors{*layer.q_proj_weight, *layer.k_proj_weight, *layer.v_proj_weight},
          layer.in_proj_bias.value()};
}

}  // namespace

Linear::Linear(std::int64_t in, std::int64_t out, Bias with) {
  start(*this, "Linear", {out, in}, with, out);
}

template <int rank>
Conv<rank>::Conv(std::int64_t in, std::int64_t out, const Sizes& kernel, ConvOptions how, Bias with)
    : options(std::move(how)) {
  const std::string name = text("Conv{}d", rank);
  check_groups(name, in, out, options.groups);
  start(*this, name,
        joined({out, in / options.groups}, resolve_sizes(name, "kernel", kernel, rank, 1)), with,
        out);
}

template struct Conv<1>;
template struct Conv<2>;
template struct Conv<3>;

template <int rank>
ConvTranspose<rank>::ConvTranspose(std::int64_t in, std::int64_t out, const Sizes& kernel,
                                   ConvTransposeOptions how, Bias with)
    : options(std::move(how)) {
  const std::string name = text("ConvTranspose{}d", rank);
  check_groups(name, in, out, options.groups);
  start(*this, name,
        joined({in, out / options.groups}, resolve_sizes(name, "kernel", kernel, rank, 1)), with,
        out);
}

template struct ConvTranspose<1>;
template struct ConvTranspose<2>;
template struct ConvTranspose<3>;

Embedding::Embedding(std::int64_t count, std::int64_t width, std::optional<std::int64_t> padding)
    : padding_index(padding) {
  Tensor rows = random::default_generator().normal({count, width});
  if (padding) {
    // A write to the rows themselves would draw them at once.
    Tensor is_padding = zeros({count, 1}, bool_);
    is_padding.at(*padding) = true;
    rows = where(std::move(is_padding), 0, std::move(rows));
  }
  weight = Parameter(std::move(rows));
}

LayerNorm::LayerNorm(Sizes over, double epsilon, Bias with) : shape(std::move(over)), eps(epsilon) {
  start_as_identity(*this, shape.values, with);
}

RMSNorm::RMSNorm(Sizes over, std::optional<double> epsilon) : shape(std::move(over)), eps(epsilon) {
  start_as_identity(*this, shape.values, no_bias);
}

GroupNorm::GroupNorm(std::int64_t group_count, std::int64_t channels, double epsilon, bool affine)
    : groups(group_count), eps(epsilon) {
  if (groups < 1 || channels < 0 || channels % groups != 0)
    fail<ValueError>("GroupNorm: {} channels do not make {} groups", channels, groups);
  if (affine) start_as_identity(*this, {channels}, {});
}

void detail::count_batch(const Parameter& count) {
  if (!tape::Region::is_repeating()) count.assign(*count + 1);
}

ChannelNorm::ChannelNorm(std::int64_t channels, double epsilon, double pace)
    : eps(epsilon),
      momentum(pace),
      running_mean(zeros({channels}), false),
      running_var(ones({channels}), false),
      num_batches_tracked(full({}, 0), false) {
  start_as_identity(*this, {channels}, {});
}

void ChannelNorm::list(Members& members) {
  Affine::list(members);
  members.buffer("running_mean", running_mean);
  members.buffer("running_var", running_var);
  members.buffer("num_batches_tracked", num_batches_tracked);
}

Tensor BatchNorm::forward(Tensor x) const {
  Tensor result = batch_norm(std::move(x), running_mean, running_var, weight.value(), bias.value(),
                             {is_training() || !running_mean, momentum, eps});
  if (is_training() && num_batches_tracked) detail::count_batch(num_batches_tracked);
  return result;
}

template <int rank>
InstanceNorm<rank>::InstanceNorm(std::int64_t channels, const InstanceNormOptions& options)
    : ChannelNorm(channels, options.eps, options.momentum) {
  if (!options.affine) weight = bias = {};
  if (!options.track_running_stats) running_mean = running_var = num_batches_tracked = {};
}

template <int rank>
Tensor InstanceNorm<rank>::forward(Tensor x) const {
  check_spatial(text("InstanceNorm{}d", rank), x, rank);
  if (x.ndim() == rank + 1) return squeeze(forward(expand_dims(std::move(x))), 0);
  return instance_norm(std::move(x), running_mean, running_var, weight.value(), bias.value(),
                       {is_training() || !running_mean, momentum, eps});
}

template struct InstanceNorm<1>;
template struct InstanceNorm<2>;
template struct InstanceNorm<3>;

Dropout::Dropout(double probability) : p(probability) {
  check_fraction("Dropout", "probability", p);
}

MultiheadAttention::MultiheadAttention(std::int64_t width, std::int64_t head_count,
                                       double probability, Bias with, const KeyWidths& widths)
    : heads(head_count), p(probability), out_proj(width, width, with) {
  if (heads < 1 || width % heads != 0)
    fail<ValueError>("MultiheadAttention: a width of {} does not make {} heads", width, heads);
  check_fraction("MultiheadAttention", "dropout", p);
  const auto start_projection = [](Parameter& weight, const Shape& shape) {
    check_shape("MultiheadAttention", shape);
    weight = Parameter(zeros(shape));
    init::xavier_uniform(weight);
  };
  const std::int64_t key = widths.key.value_or(width);
  const std::int64_t value = widths.value.value_or(width);
  if (key == width && value == width) {
    start_projection(in_proj_weight, {3 * width, width});
  } else {
    start_projection(q_proj_weight, {width, width});
    start_projection(k_proj_weight, {width, key});
    start_projection(v_proj_weight, {width, value});
  }
  if (!with.is_present) return;
  in_proj_bias = Parameter(zeros({3 * width}));
  init::constant(out_proj.bias, 0);
}

void MultiheadAttention::list(Members& members) {
  members("in_proj_weight", in_proj_weight);
  members("q_proj_weight", q_proj_weight);
  members("k_proj_weight", k_proj_weight);
  members("v_proj_weight", v_proj_weight);
  members("in_proj_bias", in_proj_bias);
  members("out_proj", out_proj);
}

Tensor MultiheadAttention::operator()(Tensor query, Tensor key, Tensor value,
                                      AttentionOptions options, Where where) const {
  options.dropout = is_training() ? p : 0;
  const auto attend = [&](Tensor given) {
    // With no keys, it attends to itself.
    if (!key.has_value() && !value.has_value()) key = value = given;
    return multi_head_attention(std::move(given), std::move(key), std::move(value), heads,
                                in_projection(*this), {*out_proj.weight, out_proj.bias.value()},
                                options);
  };
  return call(std::move(query), attend, where);
}

Tensor MultiheadAttention::operator()(Tensor x, AttentionOptions options, Where where) const {
  return (*this)(std::move(x), {}, {}, std::move(options), where);
}

Attended MultiheadAttention::forward(Tensor query, Tensor key, Tensor value,
                                     MultiheadOptions options, Where where) const {
  options.dropout = is_training() ? p : 0;
  const auto attend = [&](Tensor given) {
    return multi_head_attention_forward(std::move(given), std::move(key), std::move(value), heads,
                                        in_projection(*this),
                                        {*out_proj.weight, out_proj.bias.value()}, options);
  };
  return call(std::move(query), attend, where, &Attended::output);
}

Module& Sequential::operator[](std::size_t position) const {
  if (position >= layers_.size() || layers_[position].module_ == nullptr)
    fail<IndexError>("Sequential: there is no module at position {}", position);
  return *layers_[position].module_;
}

void Sequential::list(Members& members) {
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    if (layers_[i].module_ != nullptr) members(std::to_string(i), *layers_[i].module_);
  }
}

Tensor Sequential::forward(Tensor x) const {
  for (const Entry& layer : layers_) x = layer.call_(std::move(x));
  return x;
}

}  // namespace plait::nn
