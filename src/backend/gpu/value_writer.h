#pragma once

#include <span>
#include <string>
#include <vector>

#include "backend/gpu/schedule.h"
#include "backend/gpu/source.h"
#include "base/function_ref.h"
#include "kernel/stages.h"

namespace plait::gpu {

/// Writes the code for a Program's instructions and stores, wherever a schedule wants them.
///
/// Value `k` is the variable `vk`. Those of the level that a thread has several items of are
/// arrays, indexed by `j`. Operand `k` is the pointer `pk`, with strides `sk_0`, `sk_1` and so on.
class ValueWriter {
 public:
  /// Declares the coordinates of pack `g`, and `inside`. A pack outside the loop gets those of one
  /// within it, so that loads need no guard.
  using Locate = FunctionRef<void()>;

  ValueWriter(Source& source, const kernel::Program& program, const Schedule& schedule,
              const kernel::Stages& stages);

  /// The value, of the given item if it has items or differs between a pack's rows.
  std::string operator()(kernel::Value value, std::string_view item = "j") const;

  /// The value's compute type.
  std::string_view type_of(kernel::Value value) const;

  /// What a load or an `index` gives at the current coordinates, `along` further in its pack.
  std::string sourced(const kernel::Instruction& instruction, std::string_view along = "0") const;

  /// For uniform values and those of a reduction's row.
  void write_singles(std::span<const kernel::Value> values);
  void write_single_store(int operand, std::string value, int row = 0);

  // For values with items. All loads come before any store, which keeps them in flight together.
  void declare(std::span<const kernel::Value> values);
  void write_loads(std::span<const kernel::Value> values, Locate locate);
  void write_items(std::span<const kernel::Value> values);
  void write_stores(std::span<const kernel::Store> stores, Locate locate);

 private:
  bool has_items(kernel::Value value) const { return stages_.levels[value] == item_level_; }
  bool has_rows(kernel::Value value) const {
    return schedule_.pack_rows() > 1 && stages_.levels[value] == kernel::Level::row;
  }
  std::string position(int operand, std::string_view along) const;
  std::string address(int operand, int along = 0) const;
  std::string computed(kernel::Value value) const;

  Source& out_;
  const kernel::Program& program_;
  const Schedule& schedule_;
  const kernel::Stages& stages_;
  kernel::Level item_level_;
};

}  // namespace plait::gpu
