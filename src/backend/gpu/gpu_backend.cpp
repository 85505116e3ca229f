#include "backend/gpu/gpu_backend.h"

#include <algorithm>
#include <limits>

#include "backend/gpu/attention_kernels.h"
#include "backend/gpu/contraction_kernel.h"
#include "backend/gpu/jamming.h"
#include "backend/gpu/linalg/factorise.h"
#include "backend/gpu/program_kernel.h"
#include "backend/gpu/radix_kernel.h"
#include "backend/gpu/scan_kernel.h"
#include "backend/gpu/scatter_add_kernel.h"
#include "backend/gpu/scatter_kernel.h"
#include "backend/gpu/sort_kernel.h"
#include "base/dtypes.h"
#include "kernel/stages.h"
#include "kernel/summary.h"
#include "kernel/unfusing.h"

namespace plait::gpu {
namespace {

/// A product is handed to a library as a batch of smaller ones only if those are this large.
constexpr std::int64_t kLeastBatchedSide = 64;

}  // namespace

std::vector<DType> dtypes_with(bool has_int64, bool has_float64) {
  std::vector<DType> dtypes;
  for (const DType dtype : all_dtypes) {
    const bool has_width = is_floating(dtype) ? has_float64 : has_int64;
    if (itemsize(real_type(dtype)) < 8 || has_width) dtypes.push_back(dtype);
  }
  return dtypes;
}

std::string caveat_for(bool is_software, bool has_64_bits) {
  if (is_software) return "it is used only when named, since the CPU imitates it";
  return has_64_bits ? "" : "it is used only when named, since it lacks float64 or int64";
}

template <class Kernel, class... How>
void GpuBackend::launch_kernel(Family family, const Kernel& kernel, const How&... how) {
  const bool wide = kernel.is_wide() || limits_.is_always_wide;
  const std::int64_t blocks = kernel.blocks(how...);
  if (wide && limits_.index_dtype != int64) {
    fail<DeviceError>("{}: without 64-bit integers, a kernel's limit is {} elements",
                      properties().name, kNarrowIndexLimit - 1);
  }
  if (blocks > std::numeric_limits<int>::max()) {
    fail<DeviceError>("{}: a kernel of {} blocks is past the limit of 2^31 - 1", properties().name,
                      blocks);
  }
  arguments_.reset(wide, false);
  kernel.collect(arguments_, how...);
  key_.clear();
  key_.add(family, wide, kernel.threads());
  kernel.add_to(key_);
  add_aliasing(key_, arguments_.addresses());
  const auto source = [&] {
    arguments_.reset(wide, true);
    kernel.collect(arguments_, how...);
    Source body(wide);
    kernel.write(body);
    if constexpr (requires { kernel.extended(dialect()); }) {
      return body.finish(kernel.extended(dialect()), arguments_, kernel.threads());
    } else {
      return body.finish(dialect(), arguments_, kernel.threads());
    }
  };
  if (is_preparing()) {
    if (!cache_.contains(key_) && !missing_.contains(key_)) missing_.emplace(key_, source());
    return;
  }
  const Module& module = find_module(key_, [&] { return build(source()); });
  kernel::reach(kernel::FaultPoint::launch);
  Launch call{blocks, kernel.threads(), kernel.operations(), arguments_.bytes(),
              arguments_.touches()};
  if constexpr (requires { kernel.dynamic_bytes(); }) call.dynamic_bytes = kernel.dynamic_bytes();
  launches_.note(module, call);
  launch(module, call);
}

void GpuBackend::run(const kernel::Program& program, kernel::Workspace workspace) {
  const std::optional<kernel::Program> faster = jammed(program);
  const ProgramKernel kernel(faster ? *faster : program, limits_, workspace);
  int launch = 0;
  do {
    launch_kernel(Family::program, kernel, launch);
    launch = kernel.next_launch(launch);
  } while (launch != 0);
}

bool GpuBackend::try_library(const kernel::Contraction& product) {
  if (!has_library(product.dtype)) return false;
  if (product.m.rank() <= 1 && product.n.rank() <= 1) return multiply_natively(product);
  const kernel::Contraction batched = kernel::with_outer_axes_batched(product);
  const auto stays_large = [](const kernel::AxisGroup& part, const kernel::AxisGroup& whole) {
    return part.size() >= std::min(whole.size(), kLeastBatchedSide);
  };
  return batched.batch.rank() == 1 && stays_large(batched.m, product.m) &&
         stays_large(batched.n, product.n) && multiply_natively(batched);
}

void GpuBackend::run(const kernel::Contraction& product, kernel::Workspace workspace) {
  kernel::Contraction arranged = product;
  const Route route = choose_route(arranged, limits_, has_library(product.dtype));
  if (route.staged == kernel::RoleSet{}) {
    multiply(arranged, route.kernel, workspace);
    return;
  }
  const kernel::Staged staged(arranged, route.staged, workspace, limits_.index_dtype);
  for (const kernel::Program& program : staged.before) run(program, workspace);
  multiply(staged.product, route.kernel, workspace);
  if (staged.after) run(*staged.after, workspace);
}

void GpuBackend::multiply(const kernel::Contraction& product, Route::Kernel how,
                          kernel::Workspace workspace) {
  if (how == Route::Kernel::library) {
    launches_.discard_notes();
    if (try_library(product)) return;
    how = is_matrix_times_vector(product) ? Route::Kernel::program : Route::Kernel::tiled;
  }
  if (how == Route::Kernel::program) {
    run(kernel::as_program(product, limits_.index_dtype), workspace);
    return;
  }
  const ContractionKernel kernel(product, how, limits_, workspace);
  launch_kernel(Family::contraction, kernel);
  if (const auto sum = kernel.sum_of_parts()) run(*sum, workspace);
}

void GpuBackend::run(const kernel::Attention& attention, kernel::Workspace workspace) {
  const auto [programs, kernels] = launches_for(attention, limits_, workspace);
  for (const kernel::Program& program : programs) run(program, workspace);
  for (const AttentionKernel& kernel : kernels) launch_kernel(Family::attention, kernel);
}

void GpuBackend::scatter_add(kernel::Scatter scatter, kernel::Workspace workspace) {
  const std::int64_t bytes = scatter.count * itemsize(limits_.index_dtype);
  const kernel::Sort sort{.dtype = limits_.index_dtype,
                          .length = scatter.count,
                          .from = scatter.indices,
                          .values = workspace(bytes),
                          .indices = workspace(bytes),
                          .bound = element_count(scatter.indexed.shape)};
  run(sort, workspace);
  scatter.indices = {sort.values};
  for (kernel::Memory order = sort.indices;; order = nullptr) {
    const ScatterAddKernel kernel(scatter, order, limits_, workspace);
    launch_kernel(Family::scatter_add, kernel);
    std::optional<kernel::Scatter> remainder = kernel.remainder();
    if (!remainder) return;
    scatter = std::move(*remainder);
  }
}

void GpuBackend::run(const kernel::Scatter& scatter, kernel::Workspace workspace) {
  if (scatter.mode == kernel::Scatter::Mode::add) {
    scatter_add(scatter, workspace);
    return;
  }
  for (std::int64_t first = 0; first < scatter.count; first += ScatterKernel::kMaxCount) {
    const ScatterKernel kernel(scatter, first, limits_, workspace);
    if (kernel.has_claims()) {
      launch_kernel(Family::scatter, kernel, ScatterKernel::Phase::clear);
      launch_kernel(Family::scatter, kernel, ScatterKernel::Phase::claim);
    }
    launch_kernel(Family::scatter, kernel, ScatterKernel::Phase::copy);
  }
}

void GpuBackend::run(const kernel::Scan& scan, kernel::Workspace workspace) {
  const ScanKernel kernel(scan, limits_, workspace);
  if (const auto totals = kernel.scan_of_totals()) {
    launch_kernel(Family::scan, kernel, ScanKernel::Phase::totals);
    run(*totals, workspace);
  }
  launch_kernel(Family::scan, kernel, ScanKernel::Phase::results);
}

void GpuBackend::run(const kernel::Sort& sort, kernel::Workspace workspace) {
  if (RadixKernel::suits(sort, limits_)) {
    const RadixKernel counter(sort, limits_, workspace);
    for (int pass = 0; pass < counter.passes(); ++pass) {
      launch_kernel(Family::radix, counter, pass);
      run(counter.scan_of_counts(), workspace);
      launch_kernel(Family::radix, counter.mover(), pass);
    }
    return;
  }
  const SortKernel kernel(sort, limits_, workspace);
  for (int pass = 0; pass < kernel.passes(); ++pass) launch_kernel(Family::sort, kernel, pass);
}

void GpuBackend::factorise(const kernel::Factorisation& job, kernel::Workspace workspace) {
  const auto launch_routine = [&](const linalg::RoutineKernel& kernel) {
    launch_kernel(Family::factorisation, kernel);
  };
  linalg::Dispatcher dispatcher(limits_, workspace, launch_routine);
  linalg::factorise(dispatcher, job);
}

}  // namespace plait::gpu
