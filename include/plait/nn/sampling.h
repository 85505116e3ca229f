// Drawing classes, and writing them out. Draws are made on the tensor's device, which is not waited
// for: on a GPU, values that allow no draw are thrown by the next read of what depends on them.
#pragma once

#include <cstdint>
#include <optional>

#include "plait/random.h"

namespace plait::nn {

/// Adds a last axis, with a one at each index and zeros elsewhere. Without a number of classes, the
/// largest index is waited for. An index out of range gives IndexError, as in `embedding`.
Tensor one_hot(Tensor indices, std::optional<std::int64_t> classes = {},
               std::optional<DType> dtype = {});

/// They apply in this order.
struct SampleOptions {
  double temperature = 1;  ///< Divides the logits. At zero the first of the highest is picked.
  std::optional<std::int64_t> top_k = {};  ///< Keeps at most this many of the likeliest.
  double top_p = 1;  ///< Keeps the fewest of the likeliest whose probabilities add up to this.
};

/// A class for each row of logits, drawn from their softmax over the last axis. One whose logit is
/// minus infinity is never drawn. Throws ValueError for a row whose highest is not finite.
Tensor sample(Tensor logits, const SampleOptions& options = {},
              random::Generator& generator = random::default_generator());

/// `count` classes for each row, in proportion to weights along the last axis. Throws ValueError
/// for a weight that is negative or not finite, or if too few are above zero.
Tensor multinomial(Tensor weights, std::int64_t count, bool replacement = false,
                   random::Generator& generator = random::default_generator());

}  // namespace plait::nn
