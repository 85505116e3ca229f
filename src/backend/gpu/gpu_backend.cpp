#include "backend/gpu/gpu_backend.h"

#include <algorithm>

#include "backend/gpu/contraction_kernel.h"
#include "backend/gpu/disk_cache.h"
#include "backend/gpu/program_kernel.h"
#include "backend/gpu/scan_kernel.h"
#include "backend/gpu/scatter_kernel.h"
#include "backend/gpu/sort_kernel.h"
#include "kernel/stages.h"
#include "kernel/summary.h"

namespace plait::gpu {
namespace {

/// With m or n below this, most of a tile's work would be on padding.
constexpr std::int64_t kLeastTiledSide = 8;

}  // namespace

void GpuBackend::begin_key(Family family) {
  key_.clear();
  key_.add(family);
}

const Module& GpuBackend::find(bool wide, FunctionRef<void()> collect,
                               FunctionRef<std::string()> emit) {
  const auto build = [&] {
    arguments_.reset(wide, true);
    collect();
    const std::string source = emit();
    const std::string identity = compiler_identity() + '\n' + source;
    const DiskCache disk(cache_folder());
    if (const auto kept = disk.find(identity)) return load(*kept);
    const std::string binary = compile(source);
    disk.keep(identity, binary);
    return load(binary);
  };
  return *cache_.find(key_, build, [&] { synchronize(); });
}

template <class Kernel, class... How>
void GpuBackend::launch_fixed(Family family, const Kernel& kernel, std::int64_t blocks, int threads,
                              const How&... how) {
  const auto collect = [&] { kernel.collect(arguments_, how...); };
  begin_key(family);
  kernel.add_to(key_);
  const Module& module =
      find(kernel.is_wide(), collect, [&] { return kernel.emit(dialect_, arguments_); });
  arguments_.reset(kernel.is_wide(), false);
  collect();
  launch(module, blocks, threads, arguments_.bytes());
}

void GpuBackend::run(const kernel::Program& program, kernel::Workspace workspace) {
  const Schedule schedule = choose_schedule(program, limits_);
  begin_key(Family::program);
  key_.add_structure(program);
  schedule.add_to(key_, program);
  const Module& module = find(
      schedule.wide, [&] { collect_arguments(arguments_, program, schedule, 0, nullptr); },
      [&] { return emit_program(dialect_, limits_, arguments_, program, schedule); });

  const kernel::Memory partials =
      schedule.split ? workspace(partials_bytes(program, schedule)) : nullptr;
  const auto launch_pass = [&](int pass, std::int64_t parts) {
    arguments_.reset(schedule.wide, false);
    collect_arguments(arguments_, program, schedule, pass, partials);
    launch(module, schedule.blocks * parts, schedule.threads, arguments_.bytes());
  };
  if (!schedule.split) {
    launch_pass(0, 1);
    return;
  }
  for (int pass = 0; pass < schedule.passes; ++pass) launch_pass(pass, schedule.parts);
  if (kernel::ends_with_reductions(program)) launch_pass(schedule.passes, 1);
}

void GpuBackend::run(const kernel::Contraction& product, kernel::Workspace workspace) {
  if (multiply_natively(product)) return;
  if (!is_complex(product.dtype) &&
      std::min(product.m.size(), product.n.size()) < kLeastTiledSide) {
    run(kernel::as_program(product), workspace);
    return;
  }
  const ContractionKernel tiled(product);
  launch_fixed(Family::contraction, tiled, tiled.blocks(), ContractionKernel::kThreads);
}

void GpuBackend::run(const kernel::Scatter& scatter, kernel::Workspace workspace) {
  const ScatterKernel phases(scatter);
  const kernel::Memory claims = scatter.is_distinct ? nullptr : workspace(phases.claims_bytes());
  for (int phase = scatter.is_distinct ? ScatterKernel::kPhases - 1 : 0;
       phase < ScatterKernel::kPhases; ++phase) {
    launch_fixed(Family::scatter, phases, phases.blocks(phase), ScatterKernel::kThreads, phase,
                 claims);
  }
}

void GpuBackend::run(const kernel::Scan& scan, kernel::Workspace workspace) {
  const ScanKernel level(scan, limits_);
  kernel::Scan totals = scan;
  totals.length = level.chunks();
  totals.set_count = 0;
  if (level.chunks() > 1) {
    totals.to = workspace(bytes_written(totals));
    totals.from = {totals.to, 0};
    launch_fixed(Family::scan, level, level.blocks(), level.threads(), totals.to, true);
    run(totals, workspace);
  }
  launch_fixed(Family::scan, level, level.blocks(), level.threads(), totals.to, false);
}

void GpuBackend::run(const kernel::Sort& sort, kernel::Workspace workspace) {
  const SortKernel merges(sort);
  SortKernel::Buffers spare;
  if (merges.passes() > 1) {
    spare.values = workspace(sort.rows * sort.length * itemsize(sort.dtype));
    if (sort.indices != nullptr)
      spare.indices = workspace(sort.rows * sort.length * itemsize(int64));
  }
  for (int pass = 0; pass < merges.passes(); ++pass) {
    launch_fixed(Family::sort, merges, merges.blocks(pass), SortKernel::kThreads, pass, spare);
  }
}

}  // namespace plait::gpu
