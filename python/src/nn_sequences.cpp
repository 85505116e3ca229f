// Attention, recurrent layers, and drawing the next token.
#include <nanobind/stl/tuple.h>

#include "nn_arguments.h"

namespace plait::python {
namespace {

using InWeights = Like<Tensor, "plait._types.TensorLike | tuple[Tensor, Tensor, Tensor]">;
using Maybe = std::optional<Tensor>;

Maybe or_none(Tensor x) { return x.has_value() ? Maybe(std::move(x)) : std::nullopt; }

nn::InProjection in_projection(InWeights weights, const Tensor& bias, TensorLike beside) {
  const nb::handle given = weights.object;
  if (nb::isinstance<nb::tuple>(given) && nb::len(given) == 3 && is_tensor(given[0].ptr()))
    return {tensors_in(given, Use::apart), bias};
  return {gathered(beside, TensorLike{given})[1], bias};
}

void bind_attention(nb::module_& m) {
  m.def(
      "attention",
      [](TensorLike query, TensorLike key, TensorLike value, MaybeTensor mask, bool causal,
         double dropout, std::optional<double> scale) {
        const auto t = gathered(query, key, value, mask);
        return call(nn::attention, std::array{t[0], t[1], t[2]},
                    nn::AttentionOptions{t[3], causal, dropout, scale});
      },
      "query"_a, "key"_a, "value"_a, nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false,
      "dropout"_a = 0.0, "scale"_a = nb::none(),
      "`softmax(query @ key.mT * scale) @ value`, for shapes (..., length, width). A mask of bools "
      "says where a query may look, and one of floats is added. If `causal`, the last query lines "
      "up with the last key.");
  m.def(
      "multi_head_attention",
      [](TensorLike query, TensorLike key, TensorLike value, std::int64_t heads,
         InWeights in_weight, MaybeTensor in_bias, TensorLike out_weight, MaybeTensor out_bias,
         MaybeTensor mask, bool causal, double dropout) {
        const auto t = gathered(query, key, value, in_bias, out_weight, out_bias, mask);
        return call(nn::multi_head_attention, std::array{t[0], t[1], t[2]}, heads,
                    in_projection(in_weight, t[3], out_weight), nn::Projection{t[4], t[5]},
                    nn::AttentionOptions{t[6], causal, dropout});
      },
      "query"_a, "key"_a, "value"_a, "num_heads"_a, "in_proj_weight"_a, "in_proj_bias"_a.none(),
      "out_proj_weight"_a, "out_proj_bias"_a.none(), nb::kw_only(), "mask"_a = nb::none(),
      "causal"_a = false, "dropout"_a = 0.0,
      "`attention` in several heads, between projections. The mask broadcasts to (..., heads, "
      "queries, keys). For keys and values of other widths, give a tuple of three input weights.");
  m.def(
      "_multi_head_attention_forward",
      [](TensorLike query, TensorLike key, TensorLike value, std::int64_t heads,
         InWeights in_weight, MaybeTensor in_bias, TensorLike out_weight, MaybeTensor out_bias,
         MaybeTensor mask, MaybeTensor padding, bool is_causal, double dropout, bool batch_first,
         bool need_weights) {
        const auto t = gathered(query, key, value, in_bias, out_weight, out_bias, mask, padding);
        auto [output, weights] =
            call(nn::multi_head_attention_forward, std::array{t[0], t[1], t[2]}, heads,
                 in_projection(in_weight, t[3], out_weight), nn::Projection{t[4], t[5]},
                 nn::MultiheadOptions{{t[6], t[7], is_causal}, dropout, batch_first, need_weights});
        return std::tuple(std::move(output), or_none(std::move(weights)));
      },
      "query"_a, "key"_a, "value"_a, "num_heads"_a, "in_proj_weight"_a, "in_proj_bias"_a.none(),
      "out_proj_weight"_a, "out_proj_bias"_a.none(), "attn_mask"_a.none(),
      "key_padding_mask"_a.none(), "is_causal"_a, "dropout"_a, "batch_first"_a, "need_weights"_a);
  m.def(
      "rotary",
      [](TensorLike x, MaybeTensor positions, Offset offset, MaybeReal base,
         MaybeTensor frequencies, MaybeOffset dims, bool interleaved) {
        constexpr std::string_view kName = "rotary";
        const Tensor own = *x;
        // Python's numbers must not be rounded to the dtype of `x`.
        const auto precise = [&](MaybeTensor given) {
          if (given.object.is_none()) return Tensor();
          if (!is_plain(given.object)) return gathered(x, given)[1];
          return tensor_of(given.object, {widest(float64, own.device()), own.device()});
        };
        return call(
            nn::rotary, std::array{own},
            nn::RotaryOptions{number(kName, offset), precise(positions), number(kName, base),
                              precise(frequencies), number(kName, dims), interleaved});
      },
      "x"_a, "positions"_a = nb::none(), nb::kw_only(), "offset"_a = 0, "base"_a = nb::none(),
      "frequencies"_a = nb::none(), "dims"_a = nb::none(), "interleaved"_a = false,
      "Rotary positions for (..., length, width). Pair `i` of the first `dims` elements turns by "
      "`(positions + offset) * base ** (-2 * i / dims)`, with a base of 10,000 by default, or by "
      "its own of the `frequencies`. A pair has an element from each half, or neighbours if "
      "`interleaved`.");
}

void bind_recurrence(nb::module_& m) {
  nb::enum_<nn::Cell>(m, "_Cell")
      .value("tanh", nn::Cell::tanh)
      .value("relu", nn::Cell::relu)
      .value("gru", nn::Cell::gru)
      .value("lstm", nn::Cell::lstm);
  using Members = Like<Tensors, "collections.abc.Sequence[Tensor | None]">;
  // In the order weight_ih, weight_hh, bias_ih, bias_hh, weight_hr.
  const auto weights_of = [](nb::handle members) {
    const auto at = [&](int i) {
      const nb::object member = members[i];
      return gathered(MaybeTensor{member})[0];
    };
    return nn::CellWeights{{at(0), at(2)}, {at(1), at(3)}, at(4)};
  };
  m.def(
      "_recurrent_step",
      [=](nn::Cell cell, TensorLike x, MaybeTensor h, MaybeTensor c, Members members) {
        const nb::object beside = members.object[0];
        const auto t = gathered(x, h, c, TensorLike{beside});
        const nn::CellWeights weights = weights_of(members.object);
        auto next = blocking([&] { return nn::recurrent_step(cell, t[0], {t[1], t[2]}, weights); },
                             watch_for(t[0].device()));
        return std::tuple(std::move(next.h), or_none(std::move(next.c)));
      },
      "cell"_a, "x"_a, "h"_a.none(), "c"_a.none(), "members"_a);
  m.def(
      "_recurrent",
      [=](nn::Cell cell, TensorLike x, MaybeTensor h, MaybeTensor c, const nb::list& cells,
          bool batch_first, bool bidirectional, double dropout, MaybeTensor lengths) {
        const nb::object beside = cells[0][0];
        const auto t = gathered(x, h, c, lengths, TensorLike{beside});
        std::vector<nn::CellWeights> weights;
        for (const nb::handle members : cells) weights.push_back(weights_of(members));
        const auto work = [&] {
          return nn::recurrent(cell, t[0], {t[1], t[2]}, weights,
                               {batch_first, bidirectional, dropout, t[3]});
        };
        auto [output, last] = blocking(work, watch_for(t[0].device()));
        return std::tuple(std::move(output), std::move(last.h), or_none(std::move(last.c)));
      },
      "cell"_a, "x"_a, "h"_a.none(), "c"_a.none(), "cells"_a, "batch_first"_a, "bidirectional"_a,
      "dropout"_a, "lengths"_a.none());
}

void bind_sampling(nb::module_& m) {
  m.def(
      "one_hot",
      [](TensorLike x, Offset classes, DTypeLike dtype) {
        const std::int64_t count = number("one_hot", classes);
        return call(nn::one_hot, gathered(x), count == -1 ? std::nullopt : std::optional(count),
                    dtype.optional());
      },
      "indices"_a, "num_classes"_a = -1, nb::kw_only(), "dtype"_a = nb::none(),
      "Adds a last axis, with a one at each index and zeros elsewhere. Without `num_classes`, the "
      "largest index is waited for.");
  m.def(
      "sample",
      [](TensorLike logits, Real temperature, MaybeOffset top_k, MaybeReal top_p,
         random::Generator* generator) {
        const nn::SampleOptions options{number("sample", temperature), number("sample", top_k),
                                        number("sample", top_p).value_or(1)};
        return call(nn::sample, gathered(logits), options, std::ref(or_default(generator)));
      },
      "logits"_a, nb::kw_only(), "temperature"_a = 1.0, "top_k"_a = nb::none(),
      "top_p"_a = nb::none(), "generator"_a = nb::none(),
      "A class for each row, drawn from `softmax(logits / temperature)` over the last axis. It "
      "keeps the `top_k` likeliest, and of those the fewest whose probabilities add up to `top_p`. "
      "At a temperature of zero it is the likeliest.");
  m.def(
      "multinomial",
      [](TensorLike weights, Offset count, bool replacement, random::Generator* generator) {
        return call(nn::multinomial, gathered(weights), number("multinomial", count), replacement,
                    std::ref(or_default(generator)));
      },
      "weights"_a, "num_samples"_a, "replacement"_a = false, nb::kw_only(),
      "generator"_a = nb::none(),
      "`num_samples` classes for each row, drawn in proportion to the weights along the last "
      "axis.");
}

}  // namespace

void bind_nn_sequences(nb::module_& m) {
  bind_attention(m);
  bind_recurrence(m);
  bind_sampling(m);
}

}  // namespace plait::python
