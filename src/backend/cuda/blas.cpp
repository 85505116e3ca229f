#include "backend/cuda/blas.h"

#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "backend/cuda/data_type.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"
#include "base/fail.h"

namespace plait::cuda {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;

/// What NVIDIA recommends for Hopper, and more than older devices need.
constexpr std::size_t kWorkspaceBytes = 32 * kMiB;

/// One batch axis is the library's. Each step along the others is a call, up to this many.
constexpr std::int64_t kMaxCalls = 256;
/// The multiplications that it takes for a call to fill the device.
constexpr double kLeastWorkPerCall = 1e8;

constexpr std::int64_t kBestAlignment = 256;
constexpr std::size_t kMaxPlans = 1024;

/// An operand as cuBLAS sees it, in column-major order.
struct Matrix {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t pitch;
  std::int64_t batch_stride;
  std::int64_t alignment;
  bool transposed;
  DType dtype = float32;

  auto operator<=>(const Matrix&) const = default;
};

struct Problem {
  DType dtype;
  std::int64_t batch;
  std::array<Matrix, 3> matrices;
  bool allows_tf32;

  auto operator<=>(const Problem&) const = default;
};

std::optional<Matrix> as_matrix(const AxisGroup& rows, const AxisGroup& columns,
                                Strides AxisGroup::* strides) {
  for (const bool transposed : {false, true}) {
    const AxisGroup& fast = transposed ? columns : rows;
    const AxisGroup& slow = transposed ? rows : columns;
    const std::int64_t pitch = slow.rank() == 0 ? fast.size() : (slow.*strides)[0];
    if ((fast.rank() == 0 || (fast.*strides)[0] == 1) && pitch >= fast.size() &&
        std::max(pitch, slow.size()) <= std::numeric_limits<int>::max()) {
      return Matrix{fast.size(), slow.size(), pitch, 0, 0, transposed};
    }
  }
  return std::nullopt;
}

/// The address of the operand's first matrix, and the distance to the first of each other call.
Layout call_layout(const Contraction& product, const kernel::Origin& origin,
                   Strides AxisGroup::* strides) {
  Layout calls{product.batch.extents, product.batch.*strides, origin.offset};
  if (calls.rank() > 0) calls.erase(calls.rank() - 1);
  const int size = itemsize(product.dtype_of(origin));
  for (std::int64_t& stride : calls.strides) stride *= size;
  calls.offset = static_cast<std::int64_t>(device_pointer(origin.memory, origin.offset * size));
  return calls;
}

void* as_pointer(std::int64_t address) { return std::bit_cast<void*>(address); }

}  // namespace

class Blas::Library : Pinned {
 public:
  explicit Library(int major) : api_{open_toolkit_library("cublasLt", major)} {
    cublasLtHandle_t handle = nullptr;
    check(api_.create(&handle));
    handle_.reset(handle);
    driver_.check(driver_.allocate(&workspace_, kWorkspaceBytes), "making room for cuBLASLt");
  }
  ~Library() { driver_.free(workspace_); }

  bool run(const Problem& problem, const std::array<Layout, 3>& calls, OnStream on_stream) {
    if (plans_.size() >= kMaxPlans) plans_.clear();
    auto found = plans_.find(problem);
    if (found == plans_.end()) found = plans_.emplace(problem, make_plan(problem)).first;
    const Plan& plan = found->second;
    if (!plan.algorithm) return false;

    // A real factor is the first half of the complex one.
    const std::complex<float> single_one = 1;
    const std::complex<double> double_one = 1;
    const std::complex<double> zero = 0;
    const void* one =
        real_type(problem.dtype) == float64 ? static_cast<const void*>(&double_one) : &single_one;
    on_stream([&](CUstream stream) {
      for (std::int64_t call = 0; call < element_count(calls[0].shape); ++call) {
        const auto at = [&](int operand) { return as_pointer(position_of(calls[operand], call)); };
        check(api_.multiply(handle_.get(), plan.operation.get(), one, at(0), plan.layouts[0].get(),
                            at(1), plan.layouts[1].get(), &zero, at(2), plan.layouts[2].get(),
                            at(2), plan.layouts[2].get(), &*plan.algorithm,
                            std::bit_cast<void*>(workspace_), kWorkspaceBytes, stream));
      }
    });
    return true;
  }

 private:
  struct Api {
    SharedLibrary library;
    PLAIT_FUNCTION(status_string, cublasLtGetStatusString);
    PLAIT_FUNCTION(create, cublasLtCreate);
    PLAIT_FUNCTION(destroy, cublasLtDestroy);
    PLAIT_FUNCTION(create_operation, cublasLtMatmulDescCreate);
    PLAIT_FUNCTION(destroy_operation, cublasLtMatmulDescDestroy);
    PLAIT_FUNCTION(set_operation, cublasLtMatmulDescSetAttribute);
    PLAIT_FUNCTION(create_layout, cublasLtMatrixLayoutCreate);
    PLAIT_FUNCTION(destroy_layout, cublasLtMatrixLayoutDestroy);
    PLAIT_FUNCTION(set_layout, cublasLtMatrixLayoutSetAttribute);
    PLAIT_FUNCTION(create_preference, cublasLtMatmulPreferenceCreate);
    PLAIT_FUNCTION(destroy_preference, cublasLtMatmulPreferenceDestroy);
    PLAIT_FUNCTION(set_preference, cublasLtMatmulPreferenceSetAttribute);
    PLAIT_FUNCTION(choose, cublasLtMatmulAlgoGetHeuristic);
    PLAIT_FUNCTION(multiply, cublasLtMatmul);
  };

  template <class Handle>
  using Held = Owned<Handle, cublasStatus_t>;

  struct Plan {
    Held<cublasLtMatmulDesc_t> operation;
    std::vector<Held<cublasLtMatrixLayout_t>> layouts;
    std::optional<cublasLtMatmulAlgo_t> algorithm;
  };

  void check(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_ALLOC_FAILED)
      fail<OutOfMemoryError>("matmul: cuBLASLt has no room");
    if (status != CUBLAS_STATUS_SUCCESS)
      fail<DeviceError>("matmul: cuBLASLt: {}", api_.status_string(status));
  }

  template <class Setter, class Handle, class Attribute, class Value>
  void set(Setter* setter, Handle handle, Attribute attribute, const Value& value) const {
    check(setter(handle, attribute, &value, sizeof value));
  }

  Plan make_plan(const Problem& problem) const {
    const bool is_double = real_type(problem.dtype) == float64;
    cublasLtMatmulDesc_t operation = nullptr;
    check(api_.create_operation(&operation,
                                is_double             ? CUBLAS_COMPUTE_64F
                                : problem.allows_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                      : CUBLAS_COMPUTE_32F,
                                data_type(compute_type(problem.dtype))));
    Plan plan{{operation, api_.destroy_operation}};
    const auto& [a, b, c] = problem.matrices;
    set(api_.set_operation, operation, CUBLASLT_MATMUL_DESC_TRANSA,
        a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(api_.set_operation, operation, CUBLASLT_MATMUL_DESC_TRANSB,
        b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);

    for (const Matrix& matrix : problem.matrices) {
      cublasLtMatrixLayout_t layout = nullptr;
      check(api_.create_layout(&layout, data_type(matrix.dtype), matrix.rows, matrix.columns,
                               matrix.pitch));
      plan.layouts.emplace_back(layout, api_.destroy_layout);
      set(api_.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
          static_cast<std::int32_t>(problem.batch));
      set(api_.set_layout, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
          matrix.batch_stride);
    }

    cublasLtMatmulPreference_t preference = nullptr;
    check(api_.create_preference(&preference));
    const Held<cublasLtMatmulPreference_t> owner(preference, api_.destroy_preference);
    const auto prefer = [&](auto attribute, std::int64_t value) {
      set(api_.set_preference, preference, attribute, static_cast<std::uint32_t>(value));
    };
    set(api_.set_preference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kWorkspaceBytes);
    // The other schemes add partial sums in the output's dtype.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, is_half(problem.dtype)
                                                           ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
                                                           : CUBLASLT_REDUCTION_SCHEME_MASK);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, a.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, b.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, c.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, c.alignment);

    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const cublasStatus_t status =
        api_.choose(handle_.get(), operation, plan.layouts[0].get(), plan.layouts[1].get(),
                    plan.layouts[2].get(), plan.layouts[2].get(), preference, 1, &best, &count);
    if (status == CUBLAS_STATUS_SUCCESS && count > 0) plan.algorithm = best.algo;
    return plan;
  }

  const Driver& driver_ = Driver::get();
  Api api_;
  Held<cublasLtHandle_t> handle_{nullptr, api_.destroy};
  CUdeviceptr workspace_ = 0;
  std::map<Problem, Plan> plans_;
};

Blas::Blas(int major) : major_(major) {}
Blas::~Blas() = default;

bool Blas::multiply(const Contraction& product, OnStream on_stream) {
  if (!may_take(product.dtype) ||
      std::max({product.m.rank(), product.n.rank(), product.k.rank()}) > 1) {
    return false;
  }
  // The library's result is column-major, so a row-major one is had as the transposed product.
  const bool is_row_major = product.n.rank() > 0 && product.n.c[0] == 1;
  const Contraction own = is_row_major ? kernel::transposed(product) : product;
  const auto a = as_matrix(own.m, own.k, &AxisGroup::a);
  const auto b = as_matrix(own.k, own.n, &AxisGroup::b);
  const auto c = as_matrix(own.m, own.n, &AxisGroup::c);
  const std::int64_t batch = own.batch.rank() == 0 ? 1 : own.batch.extents.back();
  if (!a || !b || !c || c->transposed || own.batch.size() / batch > kMaxCalls ||
      batch > std::numeric_limits<int>::max()) {
    return false;
  }

  const double work =
      static_cast<double>(batch * own.m.size() * own.n.size()) * static_cast<double>(own.k.size());
  if (own.batch.rank() > 1 && work < kLeastWorkPerCall) return false;

  Problem problem{own.dtype, batch, {*a, *b, *c}, own.allows_tf32};
  const std::array calls{call_layout(own, own.a, &AxisGroup::a),
                         call_layout(own, own.b, &AxisGroup::b),
                         call_layout(own, own.c, &AxisGroup::c)};
  const std::array batch_strides{&own.batch.a, &own.batch.b, &own.batch.c};
  for (std::size_t i = 0; i < calls.size(); ++i) {
    Matrix& matrix = problem.matrices[i];
    matrix.dtype = i < 2 ? own.dtype : own.result_dtype();
    matrix.batch_stride = batch == 1 ? 0 : batch_strides[i]->back();
    if (matrix.batch_stride < 0) return false;
    std::int64_t bits =
        kBestAlignment | calls[i].offset | (matrix.batch_stride * itemsize(matrix.dtype));
    for (const std::int64_t stride : calls[i].strides) bits |= stride;
    matrix.alignment = bits & -bits;
  }

  try {
    if (library_ == nullptr) library_ = std::make_unique<Library>(major_);
  } catch (const DeviceError&) {
    is_missing_ = true;
    return false;
  }
  return library_->run(problem, calls, on_stream);
}

}  // namespace plait::cuda
