// Finding the masks in an Attention's formula, so that blocks of hidden keys can be skipped.
#pragma once

#include <vector>

#include "kernel/attention.h"

namespace plait::kernel {

/// A value that depends on no dot product. Wherever it is `hiding` the weight is zero.
struct Mask {
  enum class Hiding : std::uint8_t { is_false, is_true, is_minus_infinity };

  Value value;
  Hiding hiding;
};

/// Those that cost much less to look at than they may save. They depend on the scalars' values.
///
/// Unless `zero_wins`, a block may be skipped only if the values and the dots' vectors are finite.
std::vector<Mask> find_masks(const Attention& attention);

/// If `zero_wins`, each `where` that gives zero in place of a product one of whose factors is zero.
/// The product alone gives the same, or else a result that is not finite.
std::vector<Value> find_guarded_products(const Attention& attention);

/// For each instruction, whether any of `results` needs it.
std::vector<bool> needed_for(const Program& program, std::span<const Value> results);

/// A Program that stores to `flag`, as one bool, whether all of the vectors are finite.
Program finiteness_test(const Attention& attention, const Attention::Vectors& vectors,
                        std::int64_t length, Operand flag);

}  // namespace plait::kernel
