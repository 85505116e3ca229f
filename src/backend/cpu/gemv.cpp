#include "backend/cpu/gemv.h"

#include <algorithm>
#include <vector>

#include "backend/cpu/scratch.h"
#include "backend/cpu/simd/simd.h"
#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;

/// With a shorter run of neighbours the interpreter, which takes several rows at once, is faster.
constexpr std::int64_t kLeastRun = 32;

/// Each lane of a vector adds its products in turn, so longer sums are left to the interpreter's
/// trees.
constexpr std::int64_t kMaxDepth = 16384;

/// Rows that are added in turn, into one partial result. They are also a thread's share.
constexpr std::int64_t kBlendedRows = 128;

/// Of a partial result, which should stay in L1.
constexpr std::int64_t kBlendedBytes = 16 * kKiB;

/// Of the matrix, in a thread's share of dot products.
constexpr std::int64_t kShareBytes = 256 * kKiB;

/// The least work, in multiplications, that pays for waking other threads.
constexpr std::int64_t kSharedWork = 64'000;

/// `a` is the vector.
template <class T>
class Gemv {
 public:
  explicit Gemv(const Contraction& product)
      : product_(product), n_(product.n.size()), k_(product.k.size()) {}

  void run() const { product_.k.b[0] == 1 ? run_dots() : run_blends(); }

 private:
  T* entry(const kernel::Origin& origin, Strides AxisGroup::* strides, std::int64_t index) const {
    return static_cast<T*>(origin.memory) +
           position_of({product_.batch.extents, product_.batch.*strides, origin.offset}, index);
  }
  const T* vector(std::int64_t index) const { return entry(product_.a, &AxisGroup::a, index); }
  const T* matrix(std::int64_t index) const { return entry(product_.b, &AxisGroup::b, index); }
  T* result(std::int64_t index) const { return entry(product_.c, &AxisGroup::c, index); }

  /// Calls `task(batch entry, part)`.
  template <class Task>
  void share(std::int64_t parts, const Task& task) const {
    const Interrupt interrupt = Interrupt::current();
    const std::int64_t count = product_.batch.size() * parts;
    const auto run_one = [&](std::int64_t i) { interrupt.check(), task(i / parts, i % parts); };
    if (product_.batch.size() * n_ * k_ >= kSharedWork) return parallel_for(count, run_one);
    for (std::int64_t i = 0; i < count; ++i) run_one(i);
  }

  void run_dots() const {
    const std::int64_t pitch = product_.n.b[0];
    const std::int64_t rows = round_up(ceil_div(kShareBytes, k_ * sizeof(T)), 16);
    share(ceil_div(n_, rows), [&](std::int64_t index, std::int64_t part) {
      const std::int64_t first = part * rows;
      loops_.dots(result(index) + first, matrix(index) + first * pitch, pitch, vector(index),
                  std::min(rows, n_ - first), k_);
    });
  }

  /// Threads take different rows, so that each reads whole ones, unless there are other tasks
  /// enough.
  void run_blends() const {
    const std::int64_t pitch = product_.k.b[0];
    const std::int64_t width = kBlendedBytes / sizeof(T);
    const std::int64_t strips = ceil_div(n_, width);
    const std::int64_t blocks = ceil_div(k_, kBlendedRows);
    const auto blend = [&](T* out, std::int64_t index, std::int64_t block, std::int64_t strip) {
      const std::int64_t row = block * kBlendedRows;
      loops_.blend(out, matrix(index) + row * pitch + strip * width, pitch, vector(index) + row,
                   std::min(kBlendedRows, k_ - row), std::min(width, n_ - strip * width));
    };
    thread_local Scratch partials;
    if (product_.batch.size() * strips >= 4L * thread_count()) {
      share(strips, [&](std::int64_t index, std::int64_t strip) {
        T* const out = result(index) + strip * width;
        T* const partial = partials.reserve<T>(width);
        blend(out, index, 0, strip);
        for (std::int64_t block = 1; block < blocks; ++block) {
          blend(partial, index, block, strip);
          add(out, partial, std::min(width, n_ - strip * width));
        }
      });
      return;
    }
    T* const all = partials.reserve<T>(product_.batch.size() * blocks * n_);
    share(blocks * strips, [&](std::int64_t index, std::int64_t part) {
      const std::int64_t block = part / strips;
      T* const out = block == 0 ? result(index) : all + (index * blocks + block) * n_;
      blend(out + part % strips * width, index, block, part % strips);
    });
    for (std::int64_t i = 0; i < product_.batch.size() * blocks; ++i) {
      if (i % blocks != 0) add(result(i / blocks), all + i * n_, n_);
    }
  }

  static void add(T* total, const T* part, std::int64_t count) {
    for (std::int64_t j = 0; j < count; ++j) total[j] += part[j];
  }

  const Contraction& product_;
  VectorLoops<T> loops_ = find_vector_loops<T>();
  std::int64_t n_;
  std::int64_t k_;
};

}  // namespace

bool try_gemv(const Contraction& product) {
  if (product.m.rank() > 0 && product.n.rank() == 0) return try_gemv(kernel::transposed(product));
  const auto& [dtype, a, b, c, batch, m, n, k, fused, may_copy, is_unrounded, allows_tf32] =
      product;
  if ((dtype != float32 && dtype != float64) || m.rank() > 0 || n.rank() != 1 || k.rank() != 1 ||
      k.a[0] != 1 || n.c[0] != 1 || k.size() > kMaxDepth) {
    return false;
  }
  if ((k.b[0] == 1 ? k.size() : n.b[0] == 1 ? n.size() : 0) < kLeastRun) return false;
  dtype == float32 ? Gemv<float>(product).run() : Gemv<double>(product).run();
  return true;
}

}  // namespace plait::cpu
