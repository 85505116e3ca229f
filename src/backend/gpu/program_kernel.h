// The source and the arguments of the kernel that runs a Program.
#pragma once

#include "backend/gpu/schedule.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"

namespace plait::gpu {

/// Each operand's address `p<i>`, offset `o<i>` and strides `s<i>_<axis>`, and the scalars
/// `k<value>`.
void collect_operands(Arguments& arguments, const kernel::Program& program,
                      FunctionRef<bool(int)> is_stored);

class ProgramKernel {
 public:
  ProgramKernel(const kernel::Program& program, const Limits& limits, kernel::Workspace workspace);

  /// Launch 0 comes first, and is given after the last. If the schedule is split, launch `2 * p`
  /// does pass `p`, and the next, if it is not left out, adds up that one's parts.
  int next_launch(int launch) const;

  bool is_wide() const { return schedule_.wide; }
  int threads() const { return schedule_.threads; }
  std::int64_t blocks(int launch) const;
  double operations() const;

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments, int launch) const;
  void write(Source& out) const;

 private:
  const kernel::Program& program_;
  const Limits& limits_;
  Schedule schedule_;
  kernel::Memory partials_ = nullptr;  // Where a split schedule keeps each part's results.
};

}  // namespace plait::gpu
