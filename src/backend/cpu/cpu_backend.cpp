#include "backend/cpu/cpu_backend.h"

#include "backend/cpu/attention/attention.h"
#include "backend/cpu/direct/loops.h"
#include "backend/cpu/fourier.h"
#include "backend/cpu/interpreter.h"
#include "backend/cpu/lapack.h"
#include "backend/cpu/products/multiplier.h"
#include "backend/cpu/scan.h"
#include "backend/cpu/scatter.h"
#include "backend/cpu/sort.h"
#include "backend/cpu/thread_pool.h"
#include "base/fail.h"
#include "base/scoped_value.h"
#include "os/machine.h"
#include "os/memory.h"

namespace plait::cpu {
namespace {

using kernel::Memory;

/// Each operand is a stream to follow and a tile to keep in the cache.
constexpr int kMaxOperands = 32;

// NOLINTNEXTLINE(misc-multiple-inheritance): the graph finds the direct loops through the backend.
class CpuBackend final : public kernel::Backend, public DirectLoops {
 public:
  const kernel::Properties& properties() const override { return properties_; }

  Memory allocate(std::int64_t bytes) override {
    // The system might promise more than it has, and kill the process once that is written to.
    return bytes > properties_.memory ? nullptr : os::allocate(bytes);
  }
  void free(Memory memory, std::int64_t bytes) noexcept override { os::deallocate(memory, bytes); }

  void upload(Memory to, std::int64_t offset, std::span<const std::byte> from) override {
    parallel_copy(static_cast<std::byte*>(to) + offset, from.data(), std::ssize(from));
  }
  void download(std::span<std::byte> to, Memory from, std::int64_t offset) override {
    parallel_copy(to.data(), static_cast<std::byte*>(from) + offset, std::ssize(to));
  }
  void synchronize() override {}

  void run(const kernel::Program& program, kernel::Workspace /*workspace*/) override {
    idle_->run(program);
  }
  void run_beside(const kernel::Program& program, kernel::Workspace /*workspace*/,
                  FunctionRef<void()> edges) override {
    const ScopedValue while_at_work(idle_, &of_edges_);
    interpreter_.run(program, edges);
  }

  void run(const kernel::Contraction& product, kernel::Workspace workspace) override {
    multiplier_.run(product, workspace);
  }
  void run(const kernel::Scatter& kernel, kernel::Workspace workspace) override {
    scatter(kernel, workspace);
  }
  void run(const kernel::Attention& kernel, kernel::Workspace /*workspace*/) override {
    attention::run(kernel, interpreter_);
  }
  void run(const kernel::Scan& kernel, kernel::Workspace /*workspace*/) override { scan(kernel); }
  void run(const kernel::Sort& kernel, kernel::Workspace workspace) override {
    sort(kernel, workspace);
  }

  std::optional<std::string> lacks(kernel::Extra extra) override {
    return extra == kernel::Extra::factorisation ? lapack_.lack() : std::nullopt;
  }
  void factorise(const kernel::Factorisation& job, kernel::Workspace /*workspace*/) override {
    lapack_->run(job);
  }
  void transform(const kernel::Fourier& fourier, kernel::Workspace workspace) override {
    cpu::transform(fourier, workspace);
  }

 private:
  kernel::Properties properties_{.name = text("{} ({})", os::processor_name(), instruction_set()),
                                 .memory = os::usable_memory(),
                                 .dtypes = {all_dtypes.begin(), all_dtypes.end()},
                                 .is_host = true,
                                 .selects = true,
                                 .max_operands = kMaxOperands};
  Interpreter interpreter_;
  Interpreter of_edges_;
  Interpreter* idle_ = &interpreter_;
  Multiplier multiplier_{interpreter_};
  OnDemand<Lapack> lapack_;
};

}  // namespace

std::unique_ptr<kernel::Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace plait::cpu
