#include "backend/vulkan/fragment_probe.h"

#include <algorithm>
#include <bit>

#include "kernel/program.h"

namespace plait::vulkan {

void FragmentProbe::write(gpu::Source& out, gpu::Arguments& arguments) const {
  const auto answer = [&](std::string_view word, std::string_view value) {
    return gpu::store(uint32, "answers", text("thread * {} + {}", kWordsPerLane, word),
                      text("u32({})", value));
  };
  const int size = side_ * side_;
  out.share("f32", "wide", size);
  out.share("u16", "narrow", size);
  out.open("for (i32 i = thread; i < {}; i += {})", size, warp_);
  out.line("wide[i] = f32(i);");
  out.line("narrow[i] = u16(narrow_{}(f32(i)));", dtype_);
  out.close();
  out.line("barrier();");
  out.line("MATRIX_SUM({0}, {0}) sums;", side_);
  out.line("MATRIX_A({0}, {1}, {1}) left;", dtype_, side_);
  out.line("MATRIX_LOAD(sums, wide, 0, {}, false);", side_);
  out.line("MATRIX_LOAD(left, narrow, 0, {}, false);", side_);
  for (const auto& [matrix, list] : {std::pair("sums", kSumList), {"left", kLeftList}}) {
    out.line("{}", answer(std::to_string(list), text("{}.length()", matrix)));
    out.line("for (i32 e = 0; e < min({}.length(), {}); ++e) {}", matrix, kMaxElements,
             answer(text("{} + e", list + 1), text("f32({}[e])", matrix)));
  }
  arguments.scalar("nearly_one", float32, kernel::scalar_bits(1 - 0x1p-20F));
  out.line("{}", answer(std::to_string(kRoundsToNearest), text("f32({}_t(nearly_one))", dtype_)));
}

std::optional<gpu::Fragments> FragmentProbe::read(std::span<const std::uint32_t> answers) const {
  const auto positions = [&](int lane, int list) {
    const auto own = answers.subspan(lane * kWordsPerLane + list);
    return own.subspan(1, own[0] <= kMaxElements ? own[0] : 0);
  };
  const auto first = positions(0, kSumList);
  if (std::cmp_not_equal(first.size() * warp_, side_ * side_)) return std::nullopt;

  // With all bits of a position spoken for by single bits, each place is held once.
  std::uint32_t spoken_for = 0;
  const auto place_of = [&](std::uint32_t position) {
    if (std::has_single_bit(position)) spoken_for |= position;
    return gpu::Fragments::Place{static_cast<int>(position) / side_,
                                 static_cast<int>(position) % side_};
  };
  gpu::Fragments found{.truncates = answers[kRoundsToNearest] == 0};
  for (std::size_t e = 1; e < first.size(); e *= 2)
    found.element_bits.push_back(place_of(first[e]));
  for (int lane = 1; lane < warp_; lane *= 2)
    found.lane_bits.push_back(place_of(positions(lane, kSumList)[0]));
  if (std::cmp_not_equal(spoken_for + 1, side_ * side_)) return std::nullopt;

  for (const std::uint32_t position : positions(0, kLeftList))
    found.left_elements.push_back(
        static_cast<int>(std::ranges::find(first, position) - first.begin()));
  bool holds_left = found.left_elements.size() == first.size();
  for (int lane = 0; lane < warp_; ++lane) {
    const auto sums = positions(lane, kSumList);
    for (std::size_t e = 0; e < first.size(); ++e) {
      // Each is the sum of one with a bit less, and of that bit's.
      const int lane_bit = lane & -lane;
      const std::uint32_t expected =
          lane > 0 ? positions(lane - lane_bit, kSumList)[e] + positions(lane_bit, kSumList)[0]
          : e > 0  ? first[e & (e - 1)] + first[e & -e]
                   : 0;
      if (sums[e] != expected) return std::nullopt;
      holds_left = holds_left && found.left_elements[e] < std::ssize(sums) &&
                   positions(lane, kLeftList)[e] == sums[found.left_elements[e]];
    }
  }
  if (!holds_left) found.left_elements.clear();
  return found;
}

}  // namespace plait::vulkan
