// How a GpuBackend comes by its compiled kernels, and by its recordings of their launches.
#include <vector>

#include "backend/cpu/thread_pool.h"
#include "backend/gpu/disk_cache.h"
#include "backend/gpu/gpu_backend.h"
#include "base/scoped_value.h"

namespace plait::gpu {

std::unique_ptr<Module> GpuBackend::build(const std::string& source) {
  const std::string identity = compiler_identity() + '\n' + source;
  const DiskCache disk(cache_folder());
  if (const auto kept = disk.find(identity)) return load(*kept);
  Compiled compiled = compile(source);
  if (!compiled.binary.empty()) disk.keep(identity, compiled.binary);
  return std::move(compiled.module);
}

const Module& GpuBackend::find_module(const kernel::Key& key,
                                      FunctionRef<std::unique_ptr<Module>()> make) {
  return *cache_.find(key, make, [&] {
    if (is_recording()) fail<DeviceError>("a recording would outlive its kernels");
    synchronize();
    replays_.clear();
    launches_.clear();
  });
}

void GpuBackend::in_mode(Mode mode, FunctionRef<void()> work) {
  const ScopedValue for_now(mode_, mode);
  work();
}

void GpuBackend::run_known(const kernel::Key& key, const kernel::AnyKernel& kernel,
                           kernel::Workspace workspace) {
  if (kernel::is_extra(kernel)) {
    run_any(kernel, workspace);
    return;
  }
  const auto launch_again = [&](const Module& module, const Launch& call) {
    kernel::reach(kernel::FaultPoint::launch);
    launch(module, call);
  };
  launches_.run(key, workspace, launch_again,
                [&](kernel::Workspace noted) { run_any(kernel, noted); });
}

void GpuBackend::prepare(FunctionRef<void()> kernels) {
  struct Job {
    const kernel::Key* key;
    const std::string* source;
    std::unique_ptr<Module> module;
  };
  missing_.clear();
  std::vector<Job> jobs;
  try {
    in_mode(Mode::preparing, kernels);
    for (const auto& [key, source] : missing_) jobs.push_back({&key, &source});
    cpu::parallel_for(std::ssize(jobs),
                      [&](std::int64_t i) { jobs[i].module = build(*jobs[i].source); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): that kernel's launch will throw it.
  }
  for (Job& job : jobs) {
    if (job.module != nullptr) find_module(*job.key, [&] { return std::move(job.module); });
  }
  missing_.clear();
}

std::unique_ptr<Recording> GpuBackend::try_recording(FunctionRef<void()> kernels) {
  try {
    kernel::reach(kernel::FaultPoint::recording);
    return record([&] { in_mode(Mode::recording, kernels); });
  } catch (const Error&) {
    return nullptr;  // Nothing has run, and they can be launched one by one.
  }
}

bool GpuBackend::run_or_replay(const kernel::Key& key, FunctionRef<void()> kernels) {
  Recording* recording =
      replays_.find(key, [&] { return try_recording(kernels); }, [&] { synchronize(); });
  if (recording == nullptr) {
    kernels();
    return false;
  }
  kernel::reach(kernel::FaultPoint::launch);
  recording->replay();
  return true;
}

}  // namespace plait::gpu
