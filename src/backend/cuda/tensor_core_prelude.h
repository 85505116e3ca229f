#pragma once

#include <string>
#include <string_view>

#include "plait/dtype.h"

namespace plait::cuda {

/// The instructions that kernels for the tensor cores use, as definitions for a prelude.
std::string tensor_core_prelude();

/// That of an operand of the tensor cores. They take float32 as TF32.
std::string_view ptx_name(DType dtype);

/// One `wgmma` of 64 rows, 16 deep. Tiles in shared memory are given by their descriptors.
struct WarpgroupProduct {
  DType dtype;
  int columns;
  std::string sums;  // An array.
  int first_sum = 0;
  bool adds = true;  // Whether it adds to the sums, or replaces them.
  std::string left;  // A tile, or an array of words if the next is not negative.
  int first_left_word = -1;
  bool turns_left = false;  // Whether the tile's lines run across the depth.
  std::string right;
  bool turns_right = false;
};

/// Statements. Products start between the last two.
std::string warpgroup_product(const WarpgroupProduct& product);
inline constexpr std::string_view kBeginWarpgroupProducts =
    R"(asm volatile("wgmma.fence.sync.aligned;" ::: "memory");)";
inline constexpr std::string_view kEndWarpgroupProducts =
    R"(asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");)";

}  // namespace plait::cuda
