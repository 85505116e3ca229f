#include "backend/cuda/solver.h"

#include <limits>
#include <tuple>
#include <vector>

#include "backend/cuda/data_type.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "base/interrupt.h"

namespace plait::cuda {
namespace {

using kernel::Factorisation;
using Method = Factorisation::Method;

/// From this many columns on, an SVD through the polar decomposition is faster than Jacobi's.
constexpr std::int64_t kLeastPolarSide = 128;
/// The most rows that the batched SVD takes.
constexpr std::int64_t kMaxBatchedSvdSide = 32;
/// The most elements that one batched call gets. cuSOLVER refuses some larger ones, and its
/// workspace grows with them.
constexpr std::int64_t kMaxBatchedElements = 1 << 22;
constexpr std::int64_t kMaxBatch = 1 << 14;
/// From so many matrices on, plait's own kernels, which take them all at once, are faster than a
/// call for each.
constexpr std::int64_t kLeastCrowd = 8;

void check(cusolverStatus_t status) {
  if (status == CUSOLVER_STATUS_ALLOC_FAILED)
    fail<OutOfMemoryError>("linalg: cuSOLVER has no room");
  if (status != CUSOLVER_STATUS_SUCCESS)
    fail<DeviceError>("linalg: cuSOLVER failed with status {}", static_cast<int>(status));
}

int narrowed(std::int64_t count) {
  if (count > std::numeric_limits<int>::max())
    fail<ShapeError>("linalg: the matrix is too large for cuSOLVER's 32-bit sizes");
  return static_cast<int>(count);
}

void copy_bytes(void* to, const void* from, std::int64_t bytes, CUstream stream) {
  const Driver& driver = Driver::get();
  driver.check(driver.copy_on_device(device_pointer(to), device_pointer(from), bytes, stream),
               "copying a matrix");
}

template <class Handle>
Owned<Handle, cusolverStatus_t> make(cusolverStatus_t (*create)(Handle*),
                                     cusolverStatus_t (*destroy)(Handle)) {
  Handle handle = nullptr;
  check(create(&handle));
  return {handle, destroy};
}

bool has_batched_svd(const Factorisation& job) {
  return job.rows <= kMaxBatchedSvdSide && (job.vectors == 0 || job.vectors == job.rows);
}

/// Workspace that the matrices of a batch use in turn.
class Room {
 public:
  explicit Room(kernel::Workspace workspace) : workspace_(workspace) {}

  void* reserve(std::int64_t bytes) {
    if (bytes > bytes_) memory_ = workspace_(bytes_ = std::max<std::int64_t>(bytes, 1));
    return memory_;
  }

 private:
  kernel::Workspace workspace_;
  void* memory_ = nullptr;
  std::int64_t bytes_ = -1;
};

}  // namespace

struct Solver::Library {
  CUstream stream;
  SharedLibrary library;
  PLAIT_FUNCTION(create, cusolverDnCreate);
  PLAIT_FUNCTION(destroy, cusolverDnDestroy);
  PLAIT_FUNCTION(set_stream, cusolverDnSetStream);
  PLAIT_FUNCTION(create_options, cusolverDnCreateParams);
  PLAIT_FUNCTION(destroy_options, cusolverDnDestroyParams);
  PLAIT_FUNCTION(create_jacobi, cusolverDnCreateGesvdjInfo);
  PLAIT_FUNCTION(destroy_jacobi, cusolverDnDestroyGesvdjInfo);

  Owned<cusolverDnHandle_t, cusolverStatus_t> handle = make(create, destroy);
  Owned<cusolverDnParams_t, cusolverStatus_t> options = make(create_options, destroy_options);
  Owned<gesvdjInfo_t, cusolverStatus_t> jacobi = make(create_jacobi, destroy_jacobi);
  std::vector<std::byte> host_work;
};

// A routine of the generic interface; and one with the function that sizes its workspace.
#define PLAIT_ROUTINE(name) api_.library.function<cuda::generic::name>(#name)
#define PLAIT_GENERIC(name) PLAIT_ROUTINE(name##_bufferSize), PLAIT_ROUTINE(name)

/// One batch. Each method takes the matrices from `entry_` on, and returns how many it has done.
class Solver::Run {
 public:
  Run(Library& api, const Factorisation& job, kernel::Workspace workspace)
      : api_(api), job_(job), work_(workspace), spare_(workspace) {}

  void all() {
    const Interrupt interrupt = Interrupt::current();
    for (; entry_ < job_.batch; entry_ += next()) interrupt.check();
  }

 private:
  std::int64_t next() {
    a_ = part(job_.matrices, m_ * n_, job_.dtype);
    status_ = static_cast<int*>(part(job_.status, 1, int32));
    switch (job_.method) {
      case Method::lu: return lu();
      case Method::cholesky: return cholesky();
      case Method::qr: return qr();
      case Method::eigh: return eigh();
      case Method::eig: return eig();
      case Method::svd: break;
    }
    return svd();
  }

  void* part(kernel::Memory all, std::int64_t count, DType dtype) const {
    return all == nullptr ? nullptr : static_cast<char*>(all) + entry_ * count * itemsize(dtype);
  }

  /// How many of the remaining matrices may go in one batched call.
  std::int64_t group() const {
    return std::min(job_.batch - entry_,
                    std::clamp(kMaxBatchedElements / (m_ * n_), 1L, kMaxBatch));
  }

  void copy(void* to, const void* from, std::int64_t count) const {
    copy_bytes(to, from, count * itemsize(job_.dtype), api_.stream);
  }

  /// Calls a routine of the generic interface. `sized` and `last` are the arguments that come after
  /// those that are shared: for the one function, and for the other.
  template <class Measure, class Routine, class Sized, class Last, class... Shared>
  void generic(Measure measure, Routine routine, const Sized& sized, const Last& last,
               Shared... shared) {
    std::size_t bytes = 0;
    std::size_t host_bytes = 0;
    const std::tuple first(api_.handle.get(), api_.options.get(), shared..., type_);
    check(std::apply(measure, std::tuple_cat(first, std::tuple(&bytes, &host_bytes), sized)));
    const std::tuple rooms(work_.reserve(bytes), bytes, host_room(host_bytes), host_bytes, status_);
    check(std::apply(routine, std::tuple_cat(first, rooms, last)));
  }

  void* host_room(std::size_t bytes) {
    if (bytes > api_.host_work.size()) {
      Driver::get().await(api_.stream);
      api_.host_work.resize(bytes);
    }
    return api_.host_work.data();
  }

  /// Calls a routine that has a version for each dtype. They differ only in the types of pointers.
  template <class... Last, class... Shared>
  void typed(const char* name, const std::tuple<Last...>& last, Shared... shared) {
    const char letter = "SDCZ"[static_cast<int>(job_.dtype) - static_cast<int>(float32)];
    const std::string full = text("cusolverDn{}{}", letter, name);
    using Measure = cusolverStatus_t(cusolverDnHandle_t, Shared..., int*, Last...);
    using Routine = cusolverStatus_t(cusolverDnHandle_t, Shared..., void*, int, int*, Last...);
    int count = 0;
    const std::tuple first(api_.handle.get(), shared...);
    check(std::apply(api_.library.function<Measure>((full + "_bufferSize").c_str()),
                     std::tuple_cat(first, std::tuple(&count), last)));
    void* work = work_.reserve(std::int64_t{count} * itemsize(job_.dtype));
    check(std::apply(api_.library.function<Routine>(full.c_str()),
                     std::tuple_cat(first, std::tuple(work, count, status_), last)));
  }

  std::int64_t lu() {
    auto* pivots = static_cast<std::int64_t*>(part(job_.values, n_, int64));
    // Alone of these routines, it takes an argument that its sizing does not.
    const auto [measure, getrf] = std::pair(PLAIT_GENERIC(cusolverDnXgetrf));
    const auto with_pivots = [&, routine = getrf](auto handle, auto options, auto m, auto n,
                                                  auto type, auto a, auto pitch, auto... rest) {
      return routine(handle, options, m, n, type, a, pitch, pivots, rest...);
    };
    generic(measure, with_pivots, kNone, kNone, n_, n_, type_, a_, n_);
    if (job_.vectors == 0) return 1;
    check(PLAIT_ROUTINE(cusolverDnXgetrs)(
        api_.handle.get(), api_.options.get(), CUBLAS_OP_N, n_, job_.vectors, type_, a_, n_, pivots,
        type_, part(job_.right, n_ * job_.vectors, job_.dtype), n_, status_));
    return 1;
  }

  std::int64_t cholesky() {
    generic(PLAIT_GENERIC(cusolverDnXpotrf), kNone, kNone, kLower, n_, type_, a_, n_);
    return 1;
  }

  std::int64_t qr() {
    const std::int64_t k = job_.diagonal();
    void* tau = spare_.reserve(k * itemsize(job_.dtype));
    void* q = part(job_.left, m_ * job_.vectors, job_.dtype);
    generic(PLAIT_GENERIC(cusolverDnXgeqrf), kNone, kNone, m_, n_, type_, a_, m_, type_, tau);
    copy(q, a_, m_ * k);
    typed(is_complex(job_.dtype) ? "ungqr" : "orgqr", kNone, narrowed(m_), narrowed(job_.vectors),
          narrowed(k), q, narrowed(m_), tau);
    return 1;
  }

  std::int64_t eigh() {
    void* values = part(job_.values, n_, real_);
    if (const std::tuple count(group());
        group() > 1 && api_.library.has("cusolverDnXsyevBatched")) {
      generic(PLAIT_GENERIC(cusolverDnXsyevBatched), count, count, mode_, kLower, n_, type_, a_, n_,
              data_type(real_), values);
      return group();
    }
    generic(PLAIT_GENERIC(cusolverDnXsyevd), kNone, kNone, mode_, kLower, n_, type_, a_, n_,
            data_type(real_), values);
    return 1;
  }

  std::int64_t eig() {
    const DType complex = complex_type(job_.dtype);
    generic(PLAIT_GENERIC(cusolverDnXgeev), kNone, kNone, CUSOLVER_EIG_MODE_NOVECTOR, mode_, n_,
            type_, a_, n_, data_type(complex), part(job_.values, n_, complex), type_, nullptr, n_,
            type_, part(job_.right, n_ * n_, job_.dtype), n_);
    return 1;
  }

  std::int64_t svd() {
    const bool is_reduced = job_.vectors < m_;
    const bool is_batched = has_batched_svd(job_) && group() > 1;
    const std::int64_t count = is_batched ? group() : 1;
    const std::int64_t size = itemsize(job_.dtype);
    void* s = part(job_.values, n_, real_);
    void* u = part(job_.left, m_ * job_.vectors, job_.dtype);
    void* v = part(job_.right, n_ * n_, job_.dtype);

    // Room for a copy of the matrix; and for vectors, which are written even if not wanted.
    const std::int64_t u_size = count * m_ * (is_batched ? m_ : n_);
    const std::int64_t unwanted = job_.vectors == 0 ? u_size + count * n_ * n_ : 0;
    char* spare = static_cast<char*>(spare_.reserve((m_ * n_ + unwanted) * size));
    if (job_.vectors == 0) {
      u = spare + m_ * n_ * size;
      v = spare + (m_ * n_ + u_size) * size;
    }

    const int m = narrowed(m_);
    const int n = narrowed(n_);
    if (is_batched) {
      typed("gesvdjBatched", std::tuple(api_.jacobi.get(), narrowed(count)), mode_, m, n, a_, m, s,
            u, m, v, n);
      return count;
    }
    if (n_ >= kLeastPolarSide) {
      // It perturbs a matrix that is close to singular, and says by how much.
      double perturbation = 0;
      copy(spare, a_, m_ * n_);
      generic(PLAIT_GENERIC(cusolverDnXgesvdp), kNone, std::tuple(&perturbation), mode_,
              int{is_reduced}, m_, n_, type_, spare, m_, data_type(real_), s, type_, u, m_, type_,
              v, n_);
      if (perturbation == 0) return 1;
    }
    typed("gesvdj", std::tuple(api_.jacobi.get()), mode_, int{is_reduced}, m, n, a_, m, s, u, m, v,
          n);
    return 1;
  }

  static constexpr std::tuple<> kNone{};
  static constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;

  Library& api_;
  const Factorisation& job_;
  Room work_;
  Room spare_;
  std::int64_t m_ = job_.rows;
  std::int64_t n_ = job_.columns;
  cudaDataType type_ = data_type(job_.dtype);
  DType real_ = real_type(job_.dtype);
  cusolverEigMode_t mode_ =
      job_.vectors > 0 ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
  std::int64_t entry_ = 0;
  void* a_ = nullptr;
  int* status_ = nullptr;
};

Solver::Solver(const Queue& queue, int major)
    : library_(std::make_unique<Library>(
          Library{queue.stream(), open_toolkit_library("cusolver", major, 1)})) {
  check(library_->set_stream(library_->handle.get(), queue.stream()));
}

Solver::~Solver() = default;

bool Solver::is_slow_at(const Factorisation& job) {
  const bool takes_turns =
      job.method <= Method::qr || (job.method == Method::svd && !has_batched_svd(job));
  return takes_turns && job.batch >= kLeastCrowd;
}

kernel::Memory Solver::copy_matrices(const Factorisation& job, kernel::Workspace workspace) {
  const std::int64_t bytes = job.batch * job.rows * job.columns * itemsize(job.dtype);
  kernel::Memory copy = workspace(bytes);
  copy_bytes(copy, job.matrices, bytes, library_->stream);
  return copy;
}

void Solver::run(const Factorisation& job, kernel::Workspace workspace) {
  Run(*library_, job, workspace).all();
}

}  // namespace plait::cuda
