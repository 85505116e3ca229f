#include "backend/gpu/gpu_backend.h"

#include <algorithm>

#include "backend/gpu/contraction_kernel.h"
#include "backend/gpu/disk_cache.h"
#include "backend/gpu/program_kernel.h"
#include "backend/gpu/scatter_kernel.h"
#include "kernel/stages.h"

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
  begin_key(Family::contraction);
  tiled.add_to(key_);
  const Module& module = find(
      tiled.is_wide(), [&] { tiled.collect(arguments_); },
      [&] { return tiled.emit(dialect_, arguments_); });
  arguments_.reset(tiled.is_wide(), false);
  tiled.collect(arguments_);
  launch(module, tiled.blocks(), ContractionKernel::kThreads, arguments_.bytes());
}

void GpuBackend::run(const kernel::Scatter& scatter, kernel::Workspace workspace) {
  const ScatterKernel phases(scatter);
  begin_key(Family::scatter);
  phases.add_to(key_);
  const Module& module = find(
      phases.is_wide(), [&] { phases.collect(arguments_, 0, nullptr); },
      [&] { return phases.emit(dialect_, arguments_); });
  const kernel::Memory claims = workspace(phases.claims_bytes());
  for (int phase = 0; phase < ScatterKernel::kPhases; ++phase) {
    arguments_.reset(phases.is_wide(), false);
    phases.collect(arguments_, phase, claims);
    launch(module, phases.blocks(phase), ScatterKernel::kThreads, arguments_.bytes());
  }
}

}  // namespace plait::gpu
