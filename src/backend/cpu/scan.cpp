#include "backend/cpu/scan.h"

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>
#include <numeric>
#include <vector>

#include "backend/cpu/thread_pool.h"
#include "base/arithmetic.h"

namespace plait::cpu {
namespace {

/// Columns that advance together: enough for long vector loops, few enough for L1.
constexpr std::int64_t kColumns = 512;

/// Steps that are summed apart before they join the total, which keeps the error down.
constexpr std::int64_t kSteps = 256;

/// The least that is worth another thread's share, in elements.
constexpr std::int64_t kGrain = 1 << 16;

/// With fewer than one in this many bools set, searching for each beats looking at all.
constexpr std::int64_t kSparse = 24;

template <class T>
class Sum {
 public:
  T first(T value) {
    total_ = static_cast<Total>(-0.0);
    return recent_ = value;
  }
  T next(T value) { return static_cast<T>(total_ + (recent_ += value)); }
  void settle() { total_ += std::exchange(recent_, static_cast<T>(-0.0)); }

 private:
  using Total = std::conditional_t<std::floating_point<T>, double, T>;
  Total total_;
  T recent_;
};

template <class T>
class Product {
 public:
  T first(T value) { return total_ = value; }
  T next(T value) { return total_ *= value; }
  void settle() {}

 private:
  T total_;
};

/// Scans `width` neighbouring columns, whose rows are `pitch` apart.
template <class Running, std::size_t capacity, class T>
void scan_columns(T* to, const T* from, std::int64_t length, std::int64_t width,
                  std::int64_t pitch) {
  std::array<Running, capacity> columns;
  if (capacity == 1) width = 1;
  for (std::int64_t i = 0; i < width; ++i) to[i] = columns[i].first(from[i]);
  for (std::int64_t block = 1; block < length; block += kSteps) {
    for (std::int64_t step = block; step < std::min(block + kSteps, length); ++step) {
      const std::int64_t row = step * pitch;
      for (std::int64_t i = 0; i < width; ++i) to[row + i] = columns[i].next(from[row + i]);
    }
    for (std::int64_t i = 0; i < width; ++i) columns[i].settle();
  }
}

template <template <class> class Running, class T>
void scan_as(const kernel::Scan& scan) {
  const T* from = static_cast<const T*>(scan.from.memory) + scan.from.offset;
  const auto run =
      scan.inner == 1 ? scan_columns<Running<T>, 1, T> : scan_columns<Running<T>, kColumns, T>;
  const std::int64_t strips = ceil_div(scan.inner, kColumns);
  const std::int64_t count = scan.outer * strips;
  const std::int64_t share = ceil_div(kGrain, scan.length * std::min(scan.inner, kColumns));
  parallel_for(ceil_div(count, share), [&](std::int64_t part) {
    for (std::int64_t task = part * share; task < std::min(count, (part + 1) * share); ++task) {
      const std::int64_t column = task % strips * kColumns;
      const std::int64_t start = task / strips * scan.length * scan.inner + column;
      run(static_cast<T*>(scan.to) + start, from + start, scan.length,
          std::min(kColumns, scan.inner - column), scan.inner);
    }
  });
}

/// Counts each share's bools, so that all shares can then write their positions at once.
void find_set_positions(const kernel::Scan& scan) {
  const auto* mask = static_cast<const std::uint8_t*>(scan.from.memory) + scan.from.offset;
  const std::int64_t shares = ceil_div(scan.length, kGrain);
  std::vector<std::int64_t> starts(shares + 1);
  parallel_for(shares, [&](std::int64_t share) {
    starts[share + 1] = std::accumulate(mask + share * kGrain,
                                        mask + std::min((share + 1) * kGrain, scan.length), 0);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  parallel_for(shares, [&](std::int64_t share) {
    auto* to = static_cast<std::int64_t*>(scan.to) + starts[share];
    const std::int64_t* end = to + starts[share + 1] - starts[share];
    std::int64_t at = share * kGrain;
    if (end - to < kGrain / kSparse) {
      for (; to < end; ++to, ++at) {
        *to = at =
            static_cast<const std::uint8_t*>(std::memchr(mask + at, 1, scan.length - at)) - mask;
      }
    }
    // Every position is written and only a set one is kept, which needs no branch.
    for (; to < end; to += mask[at++]) *to = at;
  });
}

template <class T>
void scan_reals(const kernel::Scan& scan) {
  if (scan.op == kernel::Op::sum) {
    scan_as<Sum, T>(scan);
  } else if (scan.op == kernel::Op::prod) {
    scan_as<Product, T>(scan);
  } else if constexpr (std::floating_point<T>) {
    scan_as<Product, std::complex<T>>(scan);
  }
}

}  // namespace

void scan(const kernel::Scan& kernel) {
  if (kernel.set_count > 0) {
    find_set_positions(kernel);
    return;
  }
  switch (kernel.dtype) {
    case float32: scan_reals<float>(kernel); break;
    case float64: scan_reals<double>(kernel); break;
    default: scan_reals<std::uint64_t>(kernel);
  }
}

}  // namespace plait::cpu
