// A product that reads and writes through any strides, with its formulas and bounds.
#pragma once

#include <array>
#include <optional>

#include "backend/gpu/contraction_route.h"
#include "backend/gpu/contraction_schedule.h"
#include "backend/gpu/product_tensor.h"
#include "backend/gpu/source.h"
#include "kernel/backend.h"

namespace plait::gpu {

class ContractionKernel : Pinned {
 public:
  ContractionKernel(const kernel::Contraction& product, Route::Kernel how, const Limits& limits,
                    kernel::Workspace workspace);

  /// If k is split between blocks, what must run next to add up their results, with the epilogue.
  std::optional<kernel::Program> sum_of_parts() const;

  bool is_wide() const;
  int threads() const { return schedule_.threads; }
  std::int64_t blocks() const { return schedule_.blocks; }
  int dynamic_bytes() const { return schedule_.dynamic_bytes; }
  double operations() const;

  void add_to(kernel::Key& key) const;
  void collect(Arguments& arguments) const;
  void write(Source& out) const;

 private:
  std::int64_t result_size() const {
    return whole_.batch.size() * whole_.m.size() * whole_.n.size();
  }
  /// The product itself or, if it is split, one whose results go to a workspace.
  const kernel::Contraction& product() const { return parts_ ? *parts_ : whole_; }
  /// That of what this kernel stores.
  DType result_type() const;
  std::array<ProductTensor, 3> tensors() const;

  const Limits& limits_;
  kernel::Contraction whole_;
  ContractionSchedule schedule_;
  std::optional<kernel::Contraction> parts_;
};

}  // namespace plait::gpu
