// Vector code works on several lines side by side. A long line is folded into a matrix, whose
// columns are such lines; one with a large prime factor becomes a convolution.
#include "backend/cpu/fourier.h"

#include <utility>

#include "backend/cpu/fourier_tables.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/thread_pool.h"
#include "base/interrupt.h"

namespace plait::cpu {
namespace {

using kernel::Fourier;
using Form = Fourier::Form;

/// Longer lines, side by side, would not stay in the second-level cache.
constexpr std::int64_t kMaxUnfolded = 4096;
/// From this length on, lines that are too few to fill a vector are folded too.
constexpr std::int64_t kLeastFolded = 256;
/// The elements that are worth another thread's share.
constexpr std::int64_t kGrain = 8192;
/// In additions, roughly.
constexpr double kWorkOfElement = 30;
/// The elements of the lines that are convolved at once. More would leave the cache.
constexpr std::int64_t kConvolvedElements = 1 << 17;
/// Each of their tables is several times the size of a line.
constexpr std::size_t kKeptChirps = 2;

/// Runs `work(first, last)` over `count` items of `size` elements each, on all threads.
template <class Work>
void in_shares(std::int64_t count, std::int64_t size, const Work& work) {
  const std::int64_t share = ceil_div(kGrain, size);
  const Interrupt interrupt =
      Interrupt::for_work(static_cast<double>(count * size) * kWorkOfElement);
  parallel_for(ceil_div(count, share), [&](std::int64_t task) {
    interrupt.check();
    work(task * share, std::min(count, (task + 1) * share));
  });
}

/// Runs `work(row, column)` over a matrix.
template <class Work>
void for_each(std::int64_t rows, std::int64_t columns, const Work& work) {
  in_shares(rows * columns, 1, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first / columns; row * columns < last; ++row) {
      const std::int64_t end = std::min(columns, last - row * columns);
      for (std::int64_t i = std::max(first - row * columns, 0L); i < end; ++i) work(row, i);
    }
  });
}

/// Lines in memory. They come in groups, whose members are neighbours: `step` lines to a group,
/// which is also the distance between a line's elements.
template <class T>
struct Lines {
  std::complex<T>* data;
  std::int64_t pitch;  // Between groups.
  std::int64_t step = 1;

  std::complex<T>* operator[](std::int64_t line) const {
    return step == 1 ? data + line * pitch : data + line / step * pitch + line % step;
  }
};

/// A line to be transformed, and where its terms go. Term k is multiplied by root `k * turn`.
template <class T>
struct Route {
  const std::complex<T>* from;
  std::complex<T>* to;
  std::int64_t turn = 0;
};

struct Sweep {
  std::int64_t count;
  std::int64_t length;
  std::int64_t from_step;
  std::int64_t to_step;
  // The backward transform is the forward one between two conjugations.
  bool conjugates_before;
  bool conjugates_after;
  const Roots* roots = nullptr;
};

/// Transforms the lines from `first` on that fill a vector. `buffer` has room for two lines.
template <class T, class Router>
void transform_abreast(const Sweep& sweep, const Passes<T>& passes, const Router& route_of,
                       std::int64_t first, Abreast<T>* buffer) {
  constexpr int kWidth = Abreast<T>::kWidth;
  const std::int64_t n = sweep.length;
  const auto used = static_cast<int>(std::min<std::int64_t>(kWidth, sweep.count - first));
  std::array<Route<T>, kWidth> routes;
  for (int i = 0; i < kWidth; ++i) routes[i] = route_of(first + std::min(i, used - 1));

  Abreast<T>* from = buffer;
  Abreast<T>* to = buffer + n;
  const T sign_before = sweep.conjugates_before ? -1 : 1;
  for (std::int64_t j = 0; j < n; ++j) {
    for (int i = 0; i < kWidth; ++i) {
      const std::complex<T> z = routes[i].from[j * sweep.from_step];
      from[j].re[i] = z.real();
      from[j].im[i] = z.imag() * sign_before;
    }
  }
  std::int64_t done = 1;
  for (const int radix : passes.radices) {
    run_pass(FourierPass<T>{radix, done, n, passes.roots.data(), from, to});
    std::swap(from, to);
    done *= radix;
  }

  const T sign_after = sweep.conjugates_after ? -1 : 1;
  const auto put = [&](int i, std::int64_t k) {
    // Adding zero turns a negative zero into zero.
    std::complex<T> z(from[k].re[i], from[k].im[i] * sign_after + 0);
    if (routes[i].turn > 0) z = times(z, sweep.roots->at<T>(k * routes[i].turn));
    routes[i].to[k * sweep.to_step] = z;
  };
  // In the order of memory, since strides that are powers of two share a few sets of the cache.
  if (sweep.to_step == 1) {
    for (int i = 0; i < used; ++i) {
      for (std::int64_t k = 0; k < n; ++k) put(i, k);
    }
  } else {
    for (std::int64_t k = 0; k < n; ++k) {
      for (int i = 0; i < used; ++i) put(i, k);
    }
  }
}

template <class T, class Router>
void run_sweep(const Sweep& sweep, const Router& route_of) {
  constexpr int kWidth = Abreast<T>::kWidth;
  const auto passes = table_for<Passes<T>>(sweep.length);
  in_shares(ceil_div(sweep.count, kWidth), kWidth * sweep.length,
            [&](std::int64_t first, std::int64_t last) {
              thread_local Scratch scratch;
              auto* buffer = scratch.reserve<Abreast<T>>(2 * sweep.length);
              for (std::int64_t i = first; i < last; ++i)
                transform_abreast<T>(sweep, *passes, route_of, i * kWidth, buffer);
            });
}

/// The largest factor that is not above the root.
std::int64_t fold_of(std::int64_t n) {
  auto factor = static_cast<std::int64_t>(std::sqrt(static_cast<double>(n)));
  while (n % factor != 0) --factor;
  return factor;
}

/// The least number from `n` on that is a power of two times 1, 3, 5 or 15.
std::int64_t quick_length(std::int64_t n) {
  const auto with = [&](std::int64_t odd) {
    return odd * static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(ceil_div(n, odd)));
  };
  return std::min({with(1), with(3), with(5), with(15)});
}

/// For a length whose factors are small. If it is folded, `from` and `to` must differ.
template <class T>
void transform_smooth(Lines<T> from, Lines<T> to, std::int64_t count, std::int64_t n, bool backward,
                      bool folds) {
  if (!folds) {
    run_sweep<T>({count, n, from.step, to.step, backward, backward},
                 [&](std::int64_t line) { return Route<T>{from[line], to[line]}; });
    return;
  }
  const std::int64_t rows = fold_of(n);
  const std::int64_t columns = n / rows;
  const auto roots = table_for<Roots>(n);
  run_sweep<T>({count * columns, rows, columns * from.step, to.step, backward, false, roots.get()},
               [&](std::int64_t i) {
                 const auto [line, column] = std::div(i, columns);
                 return Route<T>{from[line] + column * from.step,
                                 to[line] + column * rows * to.step, column};
               });
  run_sweep<T>({count * rows, columns, rows * to.step, rows * to.step, false, backward},
               [&](std::int64_t i) {
                 std::complex<T>* start = to[i / rows] + i % rows * to.step;
                 return Route<T>{start, start};
               });
}

template <class T>
bool should_fold(std::int64_t count, std::int64_t n) {
  return n > kMaxUnfolded || (n >= kLeastFolded && count < Abreast<T>::kWidth);
}

/// Bluestein's: since 2jk is j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp.
template <class T>
struct Chirp {
  explicit Chirp(std::int64_t n) : length(quick_length(2 * n - 1)), chirp(n), spectrum(length) {
    const Roots roots(2 * n);
    std::vector<std::complex<T>> filter(length);
    for (std::int64_t k = 0, square = 0; k < n; square = (square + 2 * k + 1) % (2 * n), ++k) {
      chirp[k] = roots.at<T>(square);
      filter[k] = filter[(length - k) % length] = std::conj(chirp[k]) / static_cast<T>(length);
    }
    transform_smooth<T>({filter.data(), length}, {spectrum.data(), length}, 1, length, false,
                        should_fold<T>(1, length));
  }

  std::int64_t length;
  std::vector<std::complex<T>> chirp;
  std::vector<std::complex<T>> spectrum;
};

template <class T>
class Transformer {
 public:
  Transformer(const Fourier& fourier, kernel::Workspace workspace)
      : fourier_(fourier), workspace_(workspace) {}

  void run() const {
    const Shape& lengths = fourier_.lengths;
    const std::int64_t n = lengths.back();
    const std::int64_t count = fourier_.size() / n;
    const bool backward = fourier_.form == Form::backward;
    auto* from = static_cast<Complex*>(fourier_.source());
    auto* to = static_cast<Complex*>(fourier_.to);
    if (fourier_.form == Form::from_real) {
      from_real(reinterpret_cast<T*>(from), {to, fourier_.terms()}, count, n);
    } else if (fourier_.form == Form::to_real) {
      to_real({from, fourier_.terms()}, reinterpret_cast<T*>(to), count, n);
    } else {
      transform({from, n}, {to, n}, count, n, backward);
    }
    std::int64_t step = fourier_.terms();
    for (int axis = lengths.size() - 2; axis >= 0; step *= lengths[axis--]) {
      const Lines<T> lines{to, lengths[axis] * step, step};
      transform(lines, lines, count * fourier_.terms() / lengths[axis], lengths[axis], backward);
    }
  }

 private:
  using Complex = std::complex<T>;

  Lines<T> spare(std::int64_t count, std::int64_t n) const {
    return {static_cast<Complex*>(workspace_(count * n * sizeof(Complex))), n};
  }

  /// `from` and `to` may be the same.
  void transform(Lines<T> from, Lines<T> to, std::int64_t count, std::int64_t n,
                 bool backward) const {
    if (n > 1 && radices_of(n).empty()) {
      convolve(from, to, count, n, backward);
      return;
    }
    const bool folds = should_fold<T>(count, n);
    if (folds && from.data == to.data) {
      const Lines<T> copy = spare(count, n);
      for_each(count, n, [&](auto line, auto j) { copy[line][j] = from[line][j * from.step]; });
      from = copy;
    }
    transform_smooth(from, to, count, n, backward, folds);
  }

  void convolve(Lines<T> from, Lines<T> to, std::int64_t count, std::int64_t n,
                bool backward) const {
    const auto table = table_for<Chirp<T>, kKeptChirps>(n);
    const std::int64_t m = table->length;
    const std::int64_t most = std::min(count, ceil_div(kConvolvedElements, m));
    const Lines<T> signal = spare(most, m);
    const Lines<T> spectrum = spare(most, m);
    const auto oriented = [&](Complex z) { return backward ? std::conj(z) : z; };
    for (std::int64_t first = 0; first < count; first += most) {
      const std::int64_t lines = std::min(most, count - first);
      for_each(lines, m, [&](auto line, auto j) {
        signal[line][j] =
            j < n ? times(oriented(from[first + line][j * from.step]), table->chirp[j]) : Complex();
      });
      transform(signal, spectrum, lines, m, false);
      for_each(lines, m, [&](auto line, auto k) {
        spectrum[line][k] = times(spectrum[line][k], table->spectrum[k]);
      });
      transform(spectrum, signal, lines, m, true);
      for_each(lines, n, [&](auto line, auto k) {
        to[first + line][k * to.step] = oriented(times(signal[line][k], table->chirp[k]));
      });
    }
  }

  /// An even number of real numbers are half as many complex ones, whose terms k and n / 2 - k mix
  /// those of the even and the odd samples. This goes from the one spectrum to the other, or back.
  static void remix(Lines<T> lines, std::int64_t count, std::int64_t n, bool backward) {
    const auto roots = table_for<Roots>(n);
    const T scale = backward ? 1 : 0.5;
    for_each(count, n / 4 + 1, [&](auto line, auto k) {
      Complex& low = lines[line][k];
      Complex& high = lines[line][n / 2 - k];
      const Complex mirror = std::conj(k == 0 && !backward ? low : high);
      const Complex root = roots->at<T>(k);
      const Complex even = low + mirror;
      const Complex odd =
          times(low - mirror, Complex(root.imag(), backward ? root.real() : -root.real()));
      high = Complex(even.real() - odd.real(), odd.imag() - even.imag() + 0) * scale;
      low = (even + odd) * scale;
    });
  }

  void from_real(T* from, Lines<T> to, std::int64_t count, std::int64_t n) const {
    if (n % 2 == 0) {
      transform({reinterpret_cast<Complex*>(from), n / 2}, to, count, n / 2, false);
      remix(to, count, n, false);
      return;
    }
    const Lines<T> whole = spare(count, n);
    for_each(count, n, [&](auto line, auto j) { whole[line][j] = from[line * n + j]; });
    transform(whole, whole, count, n, false);
    for_each(count, n / 2 + 1, [&](auto line, auto k) {
      to[line][k] = k == 0 ? whole[line][k].real() : whole[line][k];
    });
  }

  void to_real(Lines<T> from, T* to, std::int64_t count, std::int64_t n) const {
    if (n % 2 == 0) {
      remix(from, count, n, true);
      transform(from, {reinterpret_cast<Complex*>(to), n / 2}, count, n / 2, true);
      return;
    }
    const Lines<T> whole = spare(count, n);
    for_each(count, n, [&](auto line, auto k) {
      whole[line][k] = k <= n / 2 ? from[line][k] : std::conj(from[line][n - k]);
    });
    transform(whole, whole, count, n, true);
    for_each(count, n, [&](auto line, auto j) { to[line * n + j] = whole[line][j].real(); });
  }

  const Fourier& fourier_;
  kernel::Workspace workspace_;
};

}  // namespace

void transform(const Fourier& fourier, kernel::Workspace workspace) {
  if (fourier.dtype == complex64) {
    Transformer<float>(fourier, workspace).run();
  } else {
    Transformer<double>(fourier, workspace).run();
  }
}

}  // namespace plait::cpu
