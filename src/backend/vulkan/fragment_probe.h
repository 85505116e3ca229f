// Vulkan does not say which thread holds which element of a cooperative matrix. So a kernel loads
// one whose elements are their own positions, and reports what each thread was given.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "backend/gpu/fragments.h"
#include "backend/gpu/source.h"

namespace plait::vulkan {

class FragmentProbe {
 public:
  FragmentProbe(DType dtype, int side, int warp) : dtype_(dtype), side_(side), warp_(warp) {}

  /// Of the answers.
  int words() const { return warp_ * kWordsPerLane; }
  void write(gpu::Source& out, gpu::Arguments& arguments) const;
  /// Nothing if the sums lie in no regular way.
  std::optional<gpu::Fragments> read(std::span<const std::uint32_t> answers) const;

 private:
  static constexpr int kMaxElements = 32;

  /// What each lane answers. A list is its length, and then its elements' positions.
  static constexpr int kRoundsToNearest = 0;
  static constexpr int kSumList = 1;
  static constexpr int kLeftList = kSumList + 1 + kMaxElements;
  static constexpr int kWordsPerLane = kLeftList + 1 + kMaxElements;

  DType dtype_;
  int side_;
  int warp_;
};

}  // namespace plait::vulkan
