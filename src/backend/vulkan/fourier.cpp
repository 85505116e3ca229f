#include "backend/vulkan/fourier.h"

#include <algorithm>

#include "backend/gpu/disk_cache.h"
#include "backend/vulkan/adapted_shader.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::vulkan {
namespace {

using kernel::Fourier;
using kernel::Memory;

/// Making a plan compiles shaders, and keeping one holds its tables on the device. Past either of
/// these, the next new plan replaces all the others.
constexpr std::size_t kMaxPlans = 128;
constexpr std::int64_t kMaxTableBytes = 256 * kMiB;

/// The shaders' positions have 32 bits, and a driver may work out their bytes in as few.
constexpr std::int64_t kMaxArrayBytes = std::int64_t{1} << 31;

/// A pass loads and stores each number, and spends about as long on arithmetic.
constexpr double kOperationsPerNumber = 4 * gpu::kOperationsPerAccess;

constexpr int kWritten = 1;  // The binding.

/// Told before planning, which fills tables on the host: for a prime, of up to four times its
/// length.
bool is_too_large(const Fourier& fourier) {
  return std::max(fourier.size(), 4 * std::ranges::max(fourier.lengths)) >
         kMaxArrayBytes / itemsize(fourier.dtype);
}

}  // namespace

bool Transformer::fits(const Script& script) const {
  const auto runs = [&](const Script::Pass& pass) {
    return adapt(pass, capabilities_.limits).has_value();
  };
  return std::ranges::max(script.array_bytes) <=
             std::min(kMaxArrayBytes, capabilities_.max_allocation) &&
         std::ranges::all_of(script.passes, runs) &&
         std::ranges::all_of(script.setup, [&](const auto& step) {
           const auto* pass = std::get_if<Script::Pass>(&step);
           return pass == nullptr || runs(*pass);
         });
}

Transformer::Pass Transformer::compile(const Script::Pass& pass, double elements) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the script fits.
  const AdaptedShader shader = *adapt(pass, capabilities_.limits);
  std::unique_ptr<Pipeline>& pipeline = compiled_[shader.source];
  if (pipeline == nullptr) {
    const std::string identity = pipelines_.identity() + '\n' + shader.source;
    const gpu::DiskCache disk(gpu::cache_folder());
    if (const auto kept = disk.find(identity)) {
      pipeline = pipelines_.load(*kept, Author::library);
    } else {
      gpu::Compiled made = pipelines_.compile(shader.source, Author::library);
      disk.keep(identity, made.binary);
      pipeline.reset(static_cast<Pipeline*>(made.module.release()));
    }
    ++kernel::kernels_compiled();
  }
  return {pipeline.get(),
          {shader.blocks, shader.threads, elements * kOperationsPerNumber},
          pass.arrays};
}

Transformer::Block Transformer::allocate(std::int64_t bytes) {
  Block block(backend_.allocate(bytes), {&backend_, bytes});
  if (block == nullptr)
    fail<OutOfMemoryError>("fft: no room for a table of {} bytes on {}", bytes, capabilities_.name);
  return block;
}

Transformer::Plan Transformer::make_plan(const Script& script, DType dtype) {
  const auto compiled = [&](const Script::Pass& pass) {
    return compile(pass, static_cast<double>(script.array_bytes[pass.arrays[kWritten]]) /
                             static_cast<double>(itemsize(dtype)));
  };
  std::map<int, Block> blocks;
  const auto memory_of = [&](int array) {
    if (!blocks.contains(array)) blocks.emplace(array, allocate(script.array_bytes[array]));
    return blocks.at(array).get();
  };
  for (const auto& step : script.setup) {
    if (const auto* upload = std::get_if<Script::Upload>(&step)) {
      backend_.upload(memory_of(upload->array), 0, upload->bytes);
    } else {
      launch(compiled(std::get<Script::Pass>(step)), memory_of);
    }
  }

  Plan plan;
  for (const Script::Pass& pass : script.passes) {
    plan.passes.push_back(compiled(pass));
    if (const int written = pass.arrays[kWritten]; written > Script::kResult)
      plan.scratch_bytes[written] = script.array_bytes[written];
    for (const int array : pass.arrays) {
      if (array <= Script::kResult || plan.scratch_bytes.contains(array)) continue;
      plan.tables.insert(blocks.extract(array));
    }
  }
  return plan;
}

const std::optional<Transformer::Plan>& Transformer::plan_for(const Fourier& fourier) {
  std::vector<std::int64_t> key(fourier.lengths.begin(), fourier.lengths.end());
  key.insert(key.end(), {fourier.batch, static_cast<std::int64_t>(fourier.form),
                         static_cast<std::int64_t>(fourier.dtype)});
  if (const auto found = plans_.find(key); found != plans_.end()) return found->second;

  if (plans_.size() >= kMaxPlans || table_bytes_ > kMaxTableBytes) {
    backend_.synchronize();
    plans_.clear();
    compiled_.clear();
    table_bytes_ = 0;
  }
  std::optional<Plan> plan;
  const auto script =
      is_too_large(fourier) ? std::nullopt : ask_vkfft(fourier, capabilities_.limits);
  if (script && fits(*script)) {
    plan = make_plan(*script, fourier.dtype);
    for (const auto& [array, table] : plan->tables) table_bytes_ += script->array_bytes[array];
  }
  return plans_.emplace(std::move(key), std::move(plan)).first->second;
}

void Transformer::launch(const Pass& pass, FunctionRef<Memory(int array)> memory_of) {
  std::vector<Memory> addresses;
  std::vector<gpu::Touch> touches;
  for (const int array : pass.arrays) {
    const bool writes = addresses.size() == kWritten;
    touches.push_back({addresses.emplace_back(memory_of(array)), writes});
  }
  gpu::Launch launch = pass.launch;
  launch.arguments = std::as_bytes(std::span(addresses));
  launch.touches = touches;
  queue_.dispatch(*pass.pipeline, launch);
}

void Transformer::run(const Fourier& fourier, kernel::Workspace workspace) {
  const std::optional<Plan>& plan = plan_for(fourier);
  if (!plan) internal_error("a Fourier transform went to a device that had declined it");
  std::map<int, Memory> memory{{Script::kSource, fourier.source()}, {Script::kResult, fourier.to}};
  for (const auto& [array, table] : plan->tables) memory[array] = table.get();
  for (const auto& [array, bytes] : plan->scratch_bytes) memory[array] = workspace(bytes);
  for (const Pass& pass : plan->passes) launch(pass, [&](int array) { return memory.at(array); });
}

}  // namespace plait::vulkan
