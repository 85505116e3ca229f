// A Contraction, or what is fused with it, as plain Programs. Their indices are `widest_integer`.
#pragma once

#include <optional>
#include <vector>

#include "kernel/arranging.h"
#include "kernel/backend.h"

namespace plait::kernel {

/// The same product as a multiplication and a sum. That is the faster way when elements are hardly
/// reused: matrix times vector, or tiny matrices. Complex dtypes are not allowed. Integers are
/// summed as `widest_integer`.
Program as_program(const Contraction& product, DType widest_integer = int64);

/// Adds up `count` results of `parts`, which are of `dtype` and follow one another in memory, and
/// stores that as `whole` would its own.
Program sum_of_parts(Contraction whole, const Contraction& parts, DType dtype, std::int64_t count,
                     DType widest_integer);

/// Those of the tensors that something is fused with.
RoleSet fused_roles(const Contraction& product);

/// A product of which some tensors are plain ones in a workspace. Programs compute or copy those
/// operands before it, and run the epilogue or copy the result after it.
struct Staged {
  Staged(const Contraction& original, RoleSet staged, Workspace workspace,
         DType widest_integer = int64);

  std::vector<Program> before;
  Contraction product;
  std::optional<Program> after;
};

}  // namespace plait::kernel
