// When each value of a Program can be computed. Every backend builds its loops from this.
#pragma once

#include <cstdint>
#include <vector>

#include "kernel/program.h"

namespace plait::kernel {

/// What a value varies with.
enum class Level : std::uint8_t {
  uniform,  // Nothing.
  row,      // The outer axes. In a program without reductions, that is all of them.
  element,  // The reduced axes, and perhaps the outer ones too.
};

Level level_of(const Program& program, const Operand& operand);

/// A program runs its uniform values, then for each row alternates between the row values that have
/// become known and a pass over the row's elements. It ends with row values and row stores.
struct Stages {
  struct Pass {
    std::vector<Value> values;      // The element values that it computes, in order.
    std::vector<Value> reductions;  // Known once the pass is over.
  };

  std::vector<Level> levels;
  std::vector<Value> uniform;
  std::vector<std::vector<Value>> row_values;  // Before each pass, and after the last.
  std::vector<Pass> passes;
  std::vector<Store> element_stores;  // In the last pass, so that every pass loads old values.
  std::vector<Store> row_stores;
};

/// If `resident`, a whole row is at hand at once and each element value is computed once. Otherwise
/// each pass computes again what it needs.
Stages find_stages(const Program& program, bool resident);

/// How many passes `find_stages` would give, without building them.
int count_passes(const Program& program);

/// Whether the last pass has reductions, rather than only stores.
bool ends_with_reductions(const Program& program);

}  // namespace plait::kernel
