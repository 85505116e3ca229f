// The source and the arguments of the kernel that runs a Program.
#pragma once

#include "backend/gpu/schedule.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"

namespace plait::gpu {

class ProgramKernel {
 public:
  ProgramKernel(const kernel::Program& program, const Limits& limits, kernel::Workspace workspace);

  /// One, or if the schedule is split, one for each pass and perhaps one for the last results.
  int launches() const;

  bool is_wide() const { return schedule_.wide; }
  int threads() const { return schedule_.threads; }
  std::int64_t blocks(int pass) const;
  double operations() const;

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments, int pass) const;
  void write(Source& out) const;

 private:
  const kernel::Program& program_;
  const Limits& limits_;
  Schedule schedule_;
  kernel::Memory partials_ = nullptr;  // Where a split schedule keeps each part's results.
};

}  // namespace plait::gpu
