// An Attention's formula as steps over tiles.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/cpu/attention/geometry.h"
#include "backend/cpu/simd/simd.h"
#include "kernel/masks.h"

namespace plait::cpu::attention {

/// What a value varies with, within one segment. The bits combine.
enum class Level : std::uint8_t { uniform, query, key, pair };

/// A value, and the step that computes it.
struct Node {
  enum class Kind : std::uint8_t {
    scalar,
    index,
    load,
    dot,
    map,
    expand,  // Repeats a value of each query, or of each key, to fill a strip.
    link,
    capped_exp,  // Of the difference of its arguments.
  };
  static constexpr int kNone = -1;

  Kind kind;
  Level level = Level::uniform;
  DType dtype;
  std::array<int, 3> args{kNone, kNone, kNone};  // A link takes the chain's value, and an operand.
  int operand = 0;
  std::uint64_t bits = 0;  // Of a scalar.
  Map map = nullptr;
  Link::Kind link = Link::Kind::load;
  double number = 0;        // As in a Link.
  bool is_chained = false;  // Whether it stays in registers for the link that follows it.

  std::int64_t home = kNone;   // Where it is, in bytes.
  std::int64_t row_bytes = 0;  // How far that moves for each row of the tile before a strip.
};

struct ScoreCode {
  /// The code has a variant for each subset of so many masks, without what they compute.
  static constexpr std::size_t kMaxFoldedMasks = 2;

  ScoreCode(const Geometry& geometry, std::span<const kernel::Mask> masks);

  std::vector<Node> nodes;
  std::vector<int> node_of;  // For each instruction, in the first variant.

  /// What each dot product is to be multiplied by, as it is stored to its tile.
  std::array<double, kernel::Attention::kMaxDots> dot_scales{1, 1};

  std::vector<int> per_queries;
  std::vector<int> per_keys;
  /// The first variant is the whole formula. Those from `first_fast` on leave out the guards of
  /// products, and bit i of their number says that mask i hides nothing, and is zero if a float.
  std::vector<std::vector<int>> per_strip;
  std::size_t first_fast = 0;

  /// Tile i is at `i * tile_bytes`, and has that dot's products. The scores replace the first.
  /// The tile after those has the factors, or the weights of a second sum.
  static constexpr int kFactorTile = kernel::Attention::kMaxDots;
  std::int64_t tile_bytes;
  std::int64_t bytes;
};

}  // namespace plait::cpu::attention
