// A tiled product that reads and writes through any strides, for what no vendor's library takes.
#pragma once

#include <optional>

#include "backend/gpu/contraction_schedule.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"

namespace plait::gpu {

class ContractionKernel {
 public:
  ContractionKernel(const kernel::Contraction& product, const Limits& limits,
                    kernel::Workspace workspace);

  /// If k is split between blocks, what must run next to add up their results.
  std::optional<kernel::Program> sum_of_parts() const;

  bool is_wide() const { return wide_; }
  int threads() const { return schedule_.threads; }
  std::int64_t blocks() const { return schedule_.tiles * schedule_.parts; }
  double operations() const;

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments) const;
  void write(Source& out) const;

 private:
  std::int64_t result_size() const {
    return whole_.batch.size() * whole_.m.size() * whole_.n.size();
  }
  /// That of what this kernel stores, or of each part.
  DType result_type() const;

  kernel::Contraction whole_;
  ContractionSchedule schedule_;
  kernel::Contraction product_;  // The same, but that a split one's results go to a workspace.
  bool wide_;
};

}  // namespace plait::gpu
