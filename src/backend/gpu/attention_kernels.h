// The launches that an Attention takes.
#pragma once

#include <vector>

#include "backend/gpu/attention_source.h"
#include "kernel/backend.h"

namespace plait::gpu {

class AttentionKernel {
 public:
  enum class Phase : std::uint8_t {
    table,  // Finds which tiles the masks hide.
    sums,
    merge,  // Of the parts, where keys are split.
  };

  AttentionKernel(AttentionJob job, Phase phase, const Limits& limits,
                  kernel::Memory finiteness = nullptr, int tests = 0)
      : job_(std::move(job)),
        phase_(phase),
        limits_(&limits),
        finiteness_(finiteness),
        tests_(tests) {}

  bool is_wide() const { return job_.is_wide(); }
  int threads() const;
  std::int64_t blocks() const;
  int dynamic_bytes() const { return phase_ == Phase::sums ? job_.schedule.dynamic_bytes : 0; }
  double operations() const;

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments) const;
  void write(Source& out) const;

 private:
  bool is_repair() const { return job_.flags != nullptr && !job_.schedule.uses_units(); }
  Layout table_layout() const;
  void write_table(Source& out) const;

  AttentionJob job_;
  Phase phase_;
  const Limits* limits_;
  kernel::Memory finiteness_;  // Bools, a word apart. Unless all are true, no tile is skipped.
  int tests_;
};

struct AttentionLaunches {
  std::vector<kernel::Program> programs;  // They come first.
  std::vector<AttentionKernel> kernels;
};

AttentionLaunches launches_for(kernel::Attention attention, const Limits& limits,
                               kernel::Workspace workspace);

}  // namespace plait::gpu
