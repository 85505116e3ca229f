#include "backend/cpu/products/quantised.h"

#include <array>

#include "backend/cpu/scratch.h"

namespace plait::cpu {
namespace {

/// The whole blocks that cover a block's columns, in units of which a block has `units`.
Block covering(const Block& block, std::int64_t units) {
  const std::int64_t first = block.columns.first / kBlockTerms;
  const std::int64_t count = ceil_div(block.columns.end(), kBlockTerms) - first;
  return {block.entry, block.rows, {first * units, count * units}};
}

}  // namespace

BlockRows QuantisedWeights::rows(const Block& block) const {
  const auto bytes = [](Dense place) { return reinterpret_cast<const std::uint8_t*>(place.data); };
  const Dense low = pattern_.low.in_place(covering(block, format().low_bytes()));
  BlockRows rows{format(), block.rows.count, block.columns.count / kBlockTerms, bytes(low),
                 low.row_step};
  if (pattern_.high) {
    const Dense high = pattern_.high->in_place(covering(block, format().high_bytes()));
    rows.high = bytes(high);
    rows.high_pitch = high.row_step;
  }
  thread_local Scratch room;
  const std::int64_t count = round_up(rows.rows * rows.groups(), kBlock);
  rows.scales = room.reserve<float>(2 * count);
  const Block groups = covering(block, format().groups());
  pattern_.scales.run(groups, {reinterpret_cast<std::byte*>(rows.scales), rows.groups()});
  if (pattern_.extras) {
    rows.extras = rows.scales + count;
    pattern_.extras->run(groups, {reinterpret_cast<std::byte*>(rows.extras), rows.groups()});
  }
  return rows;
}

void QuantisedWeights::read(const Block& block, Dense to) const {
  const Block whole = covering(block, kBlockTerms);
  if (whole == block && to.column_step == 1) {
    loops_.decode(rows(whole), reinterpret_cast<float*>(to.data), to.row_step);
    return;
  }
  thread_local Scratch room;
  const std::int64_t pitch = whole.columns.count + kLine / sizeof(float);
  auto* const decoded = room.reserve<float>(block.rows.count * pitch);
  loops_.decode(rows(whole), decoded, pitch);
  find_copy_box(sizeof(float))(
      to.data, reinterpret_cast<const std::byte*>(decoded + block.columns.first % kBlockTerms),
      std::array{CopyAxis{block.rows.count, to.row_step, pitch},
                 CopyAxis{block.columns.count, to.column_step, 1}});
}

void QuantisedWeights::list_lines(const Block& block, Lines& lines) const {
  pattern_.low.list_lines(covering(block, format().low_bytes()), lines);
  if (pattern_.high) pattern_.high->list_lines(covering(block, format().high_bytes()), lines);
  pattern_.scales.list_lines(covering(block, format().groups()), lines);
}

}  // namespace plait::cpu
