#include "backend/cpu/cpu_backend.h"

#include "backend/cpu/fourier.h"
#include "backend/cpu/gemm.h"
#include "backend/cpu/gemv.h"
#include "backend/cpu/host.h"
#include "backend/cpu/interpreter.h"
#include "backend/cpu/lapack.h"
#include "backend/cpu/scan.h"
#include "backend/cpu/scatter.h"
#include "backend/cpu/sort.h"
#include "backend/cpu/thread_pool.h"
#include "base/fail.h"
#include "kernel/unfusing.h"

namespace plait::cpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;
using kernel::Memory;

/// Up to this many multiplications a matrix, packing costs more than it saves.
constexpr std::int64_t kTinyProduct = 256;

/// Each operand is a stream to follow and a tile to keep in the cache.
constexpr int kMaxOperands = 32;

/// A tensor of this size is read from the cache, in whatever order.
constexpr std::int64_t kCachedBytes = 512 * kKiB;

bool is_worth_packing(const Contraction& product) {
  const std::int64_t m = product.m.size();
  const std::int64_t n = product.n.size();
  const std::int64_t k = product.k.size();
  return m > 1 && n > 1 && k > 1 && m * n > kTinyProduct / k;
}

class CpuBackend final : public kernel::Backend {
 public:
  const kernel::Properties& properties() const override { return properties_; }

  Memory allocate(std::int64_t bytes) override {
    // The system might promise more than it has, and kill the process once that is written to.
    return bytes > properties_.memory ? nullptr : allocate_host(bytes);
  }
  void free(Memory memory, std::int64_t bytes) noexcept override { free_host(memory, bytes); }

  void upload(Memory to, std::int64_t offset, std::span<const std::byte> from) override {
    parallel_copy(static_cast<std::byte*>(to) + offset, from.data(), std::ssize(from));
  }
  void download(std::span<std::byte> to, Memory from, std::int64_t offset) override {
    parallel_copy(to.data(), static_cast<std::byte*>(from) + offset, std::ssize(to));
  }
  void synchronize() override {}

  void run(const kernel::Program& program, kernel::Workspace /*workspace*/) override {
    interpreter_.run(program);
  }

  void run(const Contraction& product, kernel::Workspace workspace) override {
    if (product.is_fused()) {
      run_staged({product, kernel::fused_roles(product), workspace}, workspace);
      return;
    }
    if (try_gemv(product)) return;
    if (!is_complex(product.dtype) && !is_worth_packing(product)) {
      interpreter_.run(kernel::as_program(product));
      return;
    }
    // Packing takes one batch entry at a time, and would use one element of each line of these.
    kernel::RoleSet copied{};
    for (std::size_t i = 0; i < copied.size() && product.may_copy && product.batch.rank() > 0;
         ++i) {
      const kernel::Role& role = kernel::kRoles[i];
      copied[i] = role.fastest_group(product) == &Contraction::batch &&
                  role.size(product) * itemsize(product.dtype) > kCachedBytes;
    }
    if (copied == kernel::RoleSet{}) {
      multiply(product, workspace);
      return;
    }
    const kernel::Staged staged(product, copied, workspace);
    for (const kernel::Program& copy : staged.before) interpreter_.run(copy);
    multiply(staged.product, workspace);
    if (staged.after) interpreter_.run(*staged.after);
  }

  void run(const kernel::Scatter& kernel, kernel::Workspace workspace) override {
    scatter(kernel, workspace);
  }
  void run(const kernel::Attention& /*kernel*/, kernel::Workspace /*workspace*/) override {}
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
  void run_staged(const kernel::Staged& staged, kernel::Workspace workspace) {
    for (const kernel::Program& program : staged.before) interpreter_.run(program);
    run(staged.product, workspace);
    if (staged.after) interpreter_.run(*staged.after);
  }

  void multiply(const Contraction& product, kernel::Workspace workspace) {
    if (gemm_result_type(product.dtype) == product.result_dtype()) {
      gemm(product);
    } else {
      multiply_and_narrow(product, workspace);
    }
  }

  /// Sums in a wider dtype, and rounds once at the end.
  void multiply_and_narrow(const Contraction& product, kernel::Workspace workspace) {
    const DType wide = gemm_result_type(product.dtype);
    const Shape extents =
        joined(joined(product.batch.extents, product.m.extents), product.n.extents);
    const Strides dense = row_major(extents).strides;
    Contraction widened = product;
    widened.c = {workspace(element_count(extents) * itemsize(wide)), 0};
    int axis = 0;
    for (AxisGroup* group : {&widened.batch, &widened.m, &widened.n}) {
      group->c = sub_shape(dense, axis, axis + group->rank());
      axis += group->rank();
    }
    gemm(widened);
    interpreter_.run(
        kernel::copy_program(extents, {widened.c.memory, wide, 0, dense},
                             {product.c.memory, product.dtype, product.c.offset,
                              joined(joined(product.batch.c, product.m.c), product.n.c)}));
  }

  kernel::Properties properties_{.name = text("{} ({})", processor_name(), instruction_set()),
                                 .memory = usable_memory(),
                                 .dtypes = {all_dtypes.begin(), all_dtypes.end()},
                                 .is_host = true,
                                 .selects = true,
                                 .max_operands = kMaxOperands};
  Interpreter interpreter_;
  OnDemand<Lapack> lapack_;
};

}  // namespace

std::unique_ptr<kernel::Backend> make_backend() { return std::make_unique<CpuBackend>(); }

}  // namespace plait::cpu
