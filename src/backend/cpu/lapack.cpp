#include "backend/cpu/lapack.h"

#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <memory>
#include <vector>

#include "backend/cpu/scratch.h"
#include "backend/cpu/thread_pool.h"
#include "base/dtypes.h"
#include "base/fail.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

using kernel::Factorisation;
using Method = Factorisation::Method;

/// Below this many multiplications a matrix, OpenBLAS's threads cost more than they save.
constexpr double kLeastThreadedWork = 1e7;
/// The multiplications that are worth waking one of plait's threads for.
constexpr double kWorkPerTask = 2e4;
/// Each of OpenBLAS's eliminations takes a buffer from a pool. Below this many multiplications,
/// threads would spend their time waiting for its lock.
constexpr double kLeastSharedElimination = 200;
/// That pool has room for only so many callers at once.
constexpr std::int64_t kMaxTasks = 32;
/// From this many rows on, eigenvectors are found in padded columns, at the cost of a copy.
constexpr int kLeastPaddedSide = 256;
constexpr std::int64_t kCacheLine = 64;

SharedLibrary open_lapack() {
  const std::array<std::string, 3> candidates{
      in_packages("scipy_openblas32/lib/libscipy_openblas.so"), "libopenblas.so.0",
      "liblapack.so.3"};
  check_room_to_load_openblas();
  try {
    return {"LAPACK", candidates};
  } catch (const DeviceError& error) {
    fail<DeviceError>("{}; install the system's OpenBLAS, or the Python package scipy-openblas32",
                      error.what());
  }
}

int narrowed(std::int64_t count) {
  if (count > std::numeric_limits<int>::max())
    fail<ShapeError>("linalg: the matrix is too large for LAPACK's 32-bit sizes");
  return static_cast<int>(count);
}

/// Fortran takes everything by address, and then the length of each string.
class Routine {
 public:
  explicit Routine(void* address) : address_(address) {}

  /// Adds the last argument, `info`, and returns it.
  template <class... Arguments>
  int operator()(const Arguments&... arguments) const {
    using Function =
        void(decltype(by_address(arguments))..., int*, std::size_t, std::size_t, std::size_t);
    int info = 0;
    reinterpret_cast<Function*>(address_)(by_address(arguments)..., &info, 1, 1, 1);
    return info;
  }

 private:
  template <class T>
  static const void* by_address(const T& value) {
    if constexpr (std::is_pointer_v<T>) {
      return value;
    } else {
      return &value;
    }
  }

  void* address_;
};

/// Factorises one matrix after another, on one of plait's threads. Each method returns `info`.
template <class T>
class Worker {
 public:
  Worker(const Lapack& lapack, const Factorisation& job) : lapack_(lapack), job_(job) {}

  void run(std::int64_t entry) {
    entry_ = entry;
    a_ = part<T>(job_.matrices, job_.rows * job_.columns);
    *part<int>(job_.status, 1) = factorise();
  }

 private:
  using Real = decltype(std::abs(T()));
  static constexpr bool kIsComplex = is_complex(dtype_of<T>);

  template <class Element>
  Element* part(kernel::Memory all, std::int64_t count) const {
    return all == nullptr ? nullptr : static_cast<Element*>(all) + entry_ * count;
  }

  Routine find(const char* real_name, const char* complex_name = nullptr) const {
    const char letter = "sdcz"[static_cast<int>(dtype_of<T>) - static_cast<int>(float32)];
    const char* name = kIsComplex && complex_name != nullptr ? complex_name : real_name;
    return Routine(lapack_.routine(letter + std::string(name)));
  }

  /// Asks `call` how much room it wants, and then gives it that.
  template <class Call>
  int with_work(const Call& call) {
    T wanted{};
    call(&wanted, -1);
    // A float may have rounded the count down.
    const Real size = std::nextafter(std::real(wanted), std::numeric_limits<Real>::infinity());
    const int count = narrowed(std::max<std::int64_t>(saturate<std::int64_t>(size), 1));
    return call(work_.reserve<T>(count), count);
  }

  int factorise() {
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

  int lu() {
    static const Routine getrf = find("getrf");
    static const Routine getrs = find("getrs");
    int* pivots = integers_.reserve<int>(n_);
    const int info = getrf(n_, n_, a_, n_, pivots);
    std::copy_n(pivots, n_, part<std::int64_t>(job_.values, n_));
    if (vectors_ == 0) return info;
    return getrs('N', n_, vectors_, a_, n_, pivots, part<T>(job_.right, n_ * job_.vectors), n_);
  }

  int cholesky() {
    static const Routine potrf = find("potrf");
    return potrf('L', n_, a_, n_);
  }

  int qr() {
    static const Routine geqrf = find("geqrf");
    static const Routine orgqr = find("orgqr", "ungqr");
    const int k = std::min(m_, n_);
    T* tau = reals_.reserve<T>(k);
    T* q = part<T>(job_.left, m_ * job_.vectors);
    with_work([&](T* work, int size) { return geqrf(m_, n_, a_, m_, tau, work, size); });
    std::copy_n(a_, job_.rows * k, q);
    return with_work(
        [&](T* work, int size) { return orgqr(m_, vectors_, k, q, m_, tau, work, size); });
  }

  int eigh() {
    static const Routine syevd = find("syevd", "heevd");
    Real* values = part<Real>(job_.values, n_);
    if (vectors_ >= kLeastPaddedSide && !needs_scaling()) return eigh_in_steps(values);
    return divide_and_conquer(syevd, vectors_ > 0 ? 'V' : 'N', 'L', n_, a_, n_, values);
  }

  /// Adds the kinds of room that these routines take.
  template <class... Arguments>
  int divide_and_conquer(const Routine& routine, const Arguments&... arguments) {
    const int integer_count = 3 + 5 * vectors_;
    const int real_count = narrowed(1 + 5 * job_.columns + 2 * job_.vectors * n_);
    int* integers = integers_.reserve<int>(integer_count);
    return with_work([&](T* work, int size) {
      if constexpr (kIsComplex) {
        return routine(arguments..., work, size, reals_.reserve<Real>(real_count), real_count,
                       integers, integer_count);
      } else {
        return routine(arguments..., work, size, integers, integer_count);
      }
    });
  }

  /// Whether squares of the lower triangle's largest elements would overflow, or lose digits.
  bool needs_scaling() const {
    Real largest = 0;
    for (std::int64_t j = 0; j < n_; ++j) {
      for (const T& x : std::span(a_ + j * n_ + j, n_ - j))
        largest = std::max({largest, std::abs(std::real(x)), std::abs(std::imag(x))});
    }
    using Limits = std::numeric_limits<Real>;
    const Real least = std::sqrt(Limits::min() / Limits::epsilon());
    return largest < least || largest > 1 / least;
  }

  /// What syevd does, but with columns an odd number of cache lines apart. The last step walks
  /// along rows, whose elements would otherwise crowd into a few of the cache's sets.
  int eigh_in_steps(Real* values) {
    static const Routine sytrd = find("sytrd", "hetrd");
    static const Routine stedc = find("stedc");
    static const Routine ormtr = find("ormtr", "unmtr");
    constexpr std::int64_t kPerLine = kCacheLine / sizeof(T);
    const std::int64_t n = n_;
    const int pitch = narrowed((ceil_div(n, kPerLine) | 1) * kPerLine);
    T* z = spare_.reserve<T>(n * pitch);
    std::vector<T> tau(n);
    std::vector<Real> beside(n);
    with_work([&](T* work, int size) {
      return sytrd('L', n_, a_, n_, values, beside.data(), tau.data(), work, size);
    });
    if (const int info = divide_and_conquer(stedc, 'I', n_, values, beside.data(), z, pitch))
      return info;
    // Its own estimate leaves out the triangle that a whole block needs.
    const int room = narrowed(n * n);
    ormtr('L', 'L', 'N', n_, n_, a_, n_, tau.data(), z, pitch, work_.reserve<T>(room), room);
    for (std::int64_t j = 0; j < n; ++j) std::copy_n(z + j * pitch, n, a_ + j * n);
    return 0;
  }

  int eig() {
    static const Routine geev = find("geev");
    const char mode = vectors_ > 0 ? 'V' : 'N';
    auto* values = part<std::complex<Real>>(job_.values, n_);
    T* right = part<T>(job_.right, job_.columns * n_);
    T* no_left = nullptr;
    Real* reals = reals_.reserve<Real>(2 * job_.columns);
    const int info = with_work([&](T* work, int size) {
      if constexpr (kIsComplex) {
        return geev('N', mode, n_, a_, n_, values, no_left, 1, right, n_, work, size, reals);
      } else {
        return geev('N', mode, n_, a_, n_, reals, reals + n_, no_left, 1, right, n_, work, size);
      }
    });
    for (int i = 0; i < n_ && !kIsComplex; ++i) values[i] = {reals[i], reals[n_ + i]};
    return info;
  }

  int svd() {
    static const Routine gesdd = find("gesdd");
    const char mode = vectors_ == 0 ? 'N' : vectors_ == n_ ? 'S' : 'A';
    const std::int64_t n = n_;
    Real* values = part<Real>(job_.values, n);
    T* u = part<T>(job_.left, m_ * job_.vectors);
    T* v = part<T>(job_.right, n * n);
    int* integers = integers_.reserve<int>(8 * n);
    narrowed(vectors_ == 0 ? 8 * n : n * (4 * n + 7) + m_);  // The query would overflow.
    T* original = spare_.reserve<T>(m_ * n);
    std::copy_n(a_, m_ * n, original);
    int info = with_work([&](T* work, int size) {
      if constexpr (kIsComplex) {
        const std::int64_t count = n * (vectors_ == 0 ? 7 : 5 + 2 * n + std::max(3 * n, 2L * m_));
        return gesdd(mode, m_, n_, a_, m_, values, u, m_, v, n_, work, size,
                     reals_.reserve<Real>(count), integers);
      } else {
        return gesdd(mode, m_, n_, a_, m_, values, u, m_, v, n_, work, size, integers);
      }
    });
    if (info > 0) info = svd_by_qr_iteration(mode, original, values, u, v);
    if (v != nullptr) take_adjoint(v, n);
    return info;
  }

  /// Slower than divide and conquer, but it converges on the rare matrices where that does not.
  int svd_by_qr_iteration(char mode, T* a, Real* values, T* u, T* v) {
    static const Routine gesvd = find("gesvd");
    return with_work([&](T* work, int size) {
      if constexpr (kIsComplex) {
        return gesvd(mode, mode, m_, n_, a, m_, values, u, m_, v, n_, work, size,
                     reals_.reserve<Real>(5 * job_.columns));
      } else {
        return gesvd(mode, mode, m_, n_, a, m_, values, u, m_, v, n_, work, size);
      }
    });
  }

  static void take_adjoint(T* square, std::int64_t n) {
    for (std::int64_t i = 0; i < n; ++i) {
      for (std::int64_t j = 0; j < i; ++j) std::swap(square[i * n + j], square[j * n + i]);
    }
    if constexpr (kIsComplex) {
      for (T& z : std::span(square, n * n)) z = std::conj(z);
    }
  }

  const Lapack& lapack_;
  const Factorisation& job_;
  int m_ = narrowed(job_.rows);
  int n_ = narrowed(job_.columns);
  int vectors_ = narrowed(job_.vectors);
  std::int64_t entry_ = 0;
  T* a_ = nullptr;
  Scratch work_;
  Scratch reals_;
  Scratch integers_;
  Scratch spare_;
};

}  // namespace

Lapack::Lapack() : library_(open_lapack()), prefix_(library_.has("scipy_dgetrf_") ? "scipy_" : "") {
  const std::string getter = prefix_ + "openblas_get_num_threads";
  if (!library_.has(getter.c_str())) return;
  thread_count_ = library_.function<int()>(getter.c_str());
  set_thread_count_ = library_.function<void(int)>((prefix_ + "openblas_set_num_threads").c_str());
  buffers_.emplace(library_, thread_count_());
}

void* Lapack::routine(const std::string& name) const {
  return library_.function<void>((prefix_ + name + '_').c_str());
}

void Lapack::run(const Factorisation& job) {
  const double work = static_cast<double>(job.rows * job.diagonal()) *
                      static_cast<double>(std::max(job.columns, job.vectors));
  const bool takes_turns =
      set_thread_count_ == nullptr || (work >= kLeastThreadedWork && job.batch < thread_count());

  // Other code in the process may share the library, and gets its own setting back.
  int before = 0;
  const auto restore = [&](const int* count) { set_thread_count_(*count); };
  std::unique_ptr<int, decltype(restore)> restorer(nullptr, restore);
  if (buffers_) {
    const int threads = buffers_->reserve_threads(takes_turns ? thread_count() : 1);
    before = thread_count_();
    restorer.reset(&before);
    set_thread_count_(threads);
  }

  const bool is_tiny = job.method <= Method::cholesky && work < kLeastSharedElimination;
  std::int64_t share = takes_turns || is_tiny
                           ? job.batch
                           : std::max(static_cast<std::int64_t>(kWorkPerTask / work),
                                      ceil_div(job.batch, kMaxTasks));
  if (buffers_) {
    const auto wanted =
        static_cast<int>(std::min<std::int64_t>(ceil_div(job.batch, share), thread_count()));
    const int callers = buffers_->reserve_callers(wanted);
    if (callers < wanted) share = ceil_div(job.batch, callers);
  }
  const Interrupt interrupt = Interrupt::for_work(work * static_cast<double>(job.batch));
  with_type(job.dtype, [&]<class T>() {
    if constexpr (dtype_of<T> >= float32) {
      parallel_for(ceil_div(job.batch, share), [&](std::int64_t task) {
        Worker<T> worker(*this, job);
        for (std::int64_t i = task * share; i < std::min(job.batch, (task + 1) * share); ++i) {
          interrupt.check();
          worker.run(i);
        }
      });
    }
  });
}

}  // namespace plait::cpu
