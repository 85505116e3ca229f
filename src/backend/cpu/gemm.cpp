#include "backend/cpu/gemm.h"

#include <cstdlib>
#include <vector>

#include "backend/cpu/packing.h"
#include "backend/cpu/scratch.h"
#include "backend/cpu/thread_pool.h"
#include "base/dtypes.h"
#include "base/interrupt.h"
#include "kernel/arranging.h"

namespace plait::cpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;

/// A packed block of A stays in L2, and one of B in L3.
constexpr std::int64_t kBlockABytes = 192 * kKiB;
constexpr std::int64_t kBlockBBytes = 4 * kMiB;

/// With up to this many rows of A, a block of B is used too briefly to be worth sharing. Each
/// thread then packs blocks of its own, which stay in L2.
constexpr std::int64_t kFewRows = 192;
constexpr std::int64_t kOwnBlockBytes = 192 * kKiB;

/// Up to this depth the time goes into writing C, which is then done a few rows at a time.
constexpr std::int64_t kShallow = 64;

/// Rows of B that are packed together: enough to fill lines of the panels, few enough for the
/// processor to follow each as a stream.
constexpr std::int64_t kPackRows = 16;

/// The least work, in multiplications, that pays for handing a share to another thread.
constexpr double kWorkPerThread = 200'000;

/// Packing an element of B takes about as long as multiplying it by this many rows.
constexpr std::int64_t kRowsOfPacking = 16;

/// The largest tile of any microkernel.
constexpr std::size_t kMaxRows = 8;
constexpr std::size_t kMaxColumns = 64;

template <std::int64_t step>
constexpr auto kMultiples = [] {
  std::array<std::int64_t, kMaxColumns> multiples{};
  for (std::size_t i = 0; i < kMaxColumns; ++i) multiples[i] = i * step;
  return multiples;
}();

/// The size of the fewest equal parts of `total` that are at most `limit`, as a multiple of `unit`.
std::int64_t even_part(std::int64_t total, std::int64_t limit, std::int64_t unit) {
  const std::int64_t units = ceil_div(total, unit);
  return ceil_div(units, ceil_div(units, std::max<std::int64_t>(limit / unit, 1))) * unit;
}

/// Multiplies elements of `From` as `T`. Complex matrices count as real ones with k and n doubled.
template <class T, class From, bool complex = false>
class Gemm {
 public:
  explicit Gemm(const Contraction& product)
      : a_{operand<const From>(product.a), rows(product.batch, &AxisGroup::a),
           rows(product.m, &AxisGroup::a), parts(product.k, &AxisGroup::a)},
        b_{operand<const From>(product.b), rows(product.batch, &AxisGroup::b),
           parts(product.k, &AxisGroup::b), parts(product.n, &AxisGroup::b)},
        c_{operand<T>(product.c), rows(product.batch, &AxisGroup::c),
           rows(product.m, &AxisGroup::c), parts(product.n, &AxisGroup::c)},
        batch_(product.batch.size()),
        m_(product.m.size()),
        n_(product.n.size() * kParts),
        k_(product.k.size() * kParts) {}

  void run() const {
    const double work = static_cast<double>((m_ + kRowsOfPacking) * n_) * static_cast<double>(k_);
    const auto threads_for = [](double total) {
      return static_cast<int>(std::clamp<double>(total / kWorkPerThread, 1, thread_count()));
    };
    const std::int64_t threads = threads_for(work * static_cast<double>(batch_));
    const std::int64_t depth = even_part(k_, Microkernel<T>::kDepth, kParts);
    const auto width_for = [&](std::int64_t bytes) {
      return even_part(n_, bytes / (depth * sizeof(T)), kernel_.columns);
    };
    const bool is_small = m_ <= kFewRows || k_ <= kShallow;
    std::int64_t width = width_for(is_small ? kOwnBlockBytes : kBlockBBytes);
    // Each thread then finds its columns of B in its own cache the next time.
    const bool deals_columns = batch_ == 1 &&
                               n_ >= threads * std::max<std::int64_t>(m_, kernel_.columns) &&
                               m_ <= kFewRows;
    if (deals_columns)
      width = round_up(ceil_div(n_, round_up(ceil_div(n_, width), threads)), kernel_.columns);
    const std::int64_t blocks = ceil_div(n_, width);
    const std::int64_t tasks = batch_ * blocks;
    const auto run_tasks = [&](std::int64_t first, std::int64_t last, int helpers) {
      for (std::int64_t task = first; task < last; ++task) {
        const std::int64_t n = task % blocks * width;
        multiply(task / blocks, n, std::min(width, n_ - n), depth, helpers);
      }
    };
    if (threads == 1 || (!is_small && blocks > 1) ||
        (!deals_columns && tasks % threads != 0 && tasks < 4 * threads)) {
      run_tasks(0, tasks, threads_for(work / static_cast<double>(blocks)));
      return;
    }
    parallel_for(threads, [&](std::int64_t part) {
      run_tasks(tasks * part / threads, tasks * (part + 1) / threads, 1);
    });
  }

 private:
  static constexpr std::int64_t kParts = complex ? 2 : 1;
  static constexpr std::int64_t kPitch = Microkernel<T>::kPitch;

  template <class Element>
  struct Matrices {
    Element* data;
    Layout batch;
    Layout rows;
    Layout columns;
  };

  /// A packed block of B, with all that multiplying by it takes.
  struct Block {
    const From* a;
    T* c;
    T* packed_b;
    Offsets a_columns;
    Offsets c_columns;
    bool accumulate;
  };

  template <class Element>
  static Element* operand(const kernel::Origin& origin) {
    return static_cast<Element*>(origin.memory) + origin.offset * kParts;
  }

  static Layout rows(const AxisGroup& group, Strides AxisGroup::* strides) {
    Layout layout{group.extents, group.*strides};
    for (std::int64_t& stride : layout.strides) stride *= kParts;
    return layout;
  }

  static Layout parts(const AxisGroup& group, Strides AxisGroup::* strides) {
    Layout layout = rows(group, strides);
    layout.append(kParts, 1);
    return collapsed(layout);
  }

  static void share(int threads, std::int64_t count, FunctionRef<void(std::int64_t)> task) {
    if (threads > 1) {
      parallel_for(count, task);
    } else {
      for (std::int64_t i = 0; i < count; ++i) task(i);
    }
  }

  /// One batch entry's columns from `n` on.
  void multiply(std::int64_t entry, std::int64_t n, std::int64_t width, std::int64_t depth,
                int threads) const {
    thread_local Scratch packed;
    thread_local Scratch tables;
    T* packed_b = packed.reserve<T>(depth * round_up(width, kernel_.columns));
    auto* table = tables.reserve<std::int64_t>(2 * (depth + width));
    const From* b = b_.data + position_of(b_.batch, entry);
    const auto columns = static_cast<std::size_t>(width);
    const Offsets b_columns = fill_offsets({table, columns}, b_.columns, n);
    const Offsets c_columns = fill_offsets({table + width, columns}, c_.columns, n);
    for (std::int64_t k = 0; k < k_; k += depth) {
      const auto steps = static_cast<std::size_t>(std::min(depth, k_ - k));
      pack_b(packed_b, b, fill_offsets({table + 2 * width, steps}, b_.rows, k), b_columns, threads);
      multiply_block(
          {a_.data + position_of(a_.batch, entry), c_.data + position_of(c_.batch, entry), packed_b,
           fill_offsets({table + 2 * width + depth, steps}, a_.columns, k), c_columns, k > 0},
          threads);
    }
  }

  /// Packs B as panels, each as wide as the microkernel and stored row by row.
  void pack_b(T* to, const From* b, Offsets rows, Offsets columns, int threads) const {
    const std::int64_t panels = ceil_div(std::ssize(columns), kernel_.columns);
    const std::int64_t panel_stride = std::ssize(rows) * kernel_.columns;
    share(threads, std::min<std::int64_t>(threads, panels), [&](std::int64_t part) {
      const std::int64_t shares = std::min<std::int64_t>(threads, panels);
      std::int64_t panel = panels * part / shares;
      const std::int64_t last = panels * (part + 1) / shares;
      if constexpr (std::same_as<T, From> && !complex) {
        const std::int64_t whole = std::min(last, std::ssize(columns) / kernel_.columns) - panel;
        const auto stride = even_stride(rows);
        if (stride && even_stride(columns) == 1) {
          for (std::int64_t k = 0; k < std::ssize(rows); k += kPackRows) {
            kernel_.pack_panels(to + panel * panel_stride + k * kernel_.columns, panel_stride,
                                b + rows[k] + columns[panel * kernel_.columns], *stride,
                                std::min(kPackRows, std::ssize(rows) - k), whole);
          }
          panel += whole;
        }
      }
      if (panel == last) return;
      if (last * kernel_.columns > std::ssize(columns))
        std::fill_n(to + (last - 1) * panel_stride, panel_stride, T{});
      const Offsets own =
          columns.first(std::min<std::size_t>(last * kernel_.columns, columns.size()))
              .subspan(panel * kernel_.columns);
      const Packed packed{kernel_.columns, kernel_.columns, panel_stride};
      if constexpr (complex) {
        pack_complex(to + panel * panel_stride, packed, b, rows, own);
      } else {
        pack(to + panel * panel_stride, packed, b, rows, own);
      }
    });
  }

  Offsets panel_of(Offsets columns, std::int64_t panel) const {
    const Offsets rest = columns.subspan(panel * kernel_.columns);
    return rest.first(std::min<std::size_t>(rest.size(), kernel_.columns));
  }

  /// Threads take blocks of A's rows and, when those are too few, share the panels of B.
  void multiply_block(const Block& block, int threads) const {
    const std::int64_t most_rows = kBlockABytes / (kPitch * sizeof(T));
    const std::int64_t row_units = ceil_div(m_, kernel_.rows);
    const std::int64_t panels = ceil_div(std::ssize(block.c_columns), kernel_.columns);
    std::int64_t row_parts = ceil_div(row_units, most_rows / kernel_.rows);
    if (row_units >= 4L * threads) row_parts = round_up(row_parts, threads);
    const std::int64_t column_parts = std::min(panels, ceil_div(threads, row_parts));
    share(threads, row_parts * column_parts, [&](std::int64_t task) {
      const std::int64_t row_part = task / column_parts;
      const std::int64_t column_part = task % column_parts;
      const std::int64_t first = row_units * row_part / row_parts * kernel_.rows;
      const std::int64_t last = std::min(m_, row_units * (row_part + 1) / row_parts * kernel_.rows);
      multiply_rows(block, first, last - first, panels * column_part / column_parts,
                    panels * (column_part + 1) / column_parts);
    });
  }

  void multiply_rows(const Block& block, std::int64_t first, std::int64_t count,
                     std::int64_t first_panel, std::int64_t last_panel) const {
    interrupt_.check();
    const std::int64_t padded = round_up(count, kernel_.rows);
    const std::int64_t depth = std::ssize(block.a_columns);
    thread_local Scratch packed;
    thread_local Scratch tables;
    T* a = packed.reserve<T>(padded * kPitch);
    const std::span table(tables.reserve<std::int64_t>(count), count);
    pack(a, {kPitch}, block.a, fill_offsets(table, a_.rows, first), block.a_columns);
    for (std::int64_t row = count; row < padded; ++row) std::fill_n(a + row * kPitch, depth, T{});
    const Offsets c_rows = fill_offsets(table, c_.rows, first);

    thread_local Scratch flags;
    bool* const is_direct = flags.reserve<bool>(last_panel);
    for (std::int64_t panel = first_panel; panel < last_panel; ++panel) {
      is_direct[panel] = is_in_vectors(panel_of(block.c_columns, panel));
    }
    const auto multiply_tile = [&](std::int64_t row, std::int64_t panel) {
      const T* b = block.packed_b + panel * depth * kernel_.columns;
      const Offsets rows = c_rows.subspan(row, std::min<std::int64_t>(kernel_.rows, count - row));
      const Offsets columns = panel_of(block.c_columns, panel);
      if (is_direct[panel] && std::ssize(rows) == kernel_.rows) {
        kernel_.run(depth, a + row * kPitch, b, block.c, rows.data(), columns.data(),
                    block.accumulate);
      } else {
        multiply_scattered(block, a + row * kPitch, b, rows, columns);
      }
    };
    const std::int64_t rows_at_once = k_ <= kShallow ? kernel_.rows : count;
    for (std::int64_t top = 0; top < count; top += rows_at_once) {
      for (std::int64_t panel = first_panel; panel < last_panel; ++panel) {
        for (std::int64_t row = top; row < top + rows_at_once; row += kernel_.rows)
          multiply_tile(row, panel);
      }
    }
  }

  bool is_in_vectors(Offsets columns) const {
    if (std::ssize(columns) < kernel_.columns) return false;
    for (std::size_t first = 0; first < columns.size(); first += kernel_.lanes) {
      if (even_stride(columns.subspan(first, kernel_.lanes)) != 1) return false;
    }
    return true;
  }

  /// For a tile of C that is cut short by an edge, or whose rows are not in whole vectors.
  void multiply_scattered(const Block& block, const T* a, const T* b, Offsets rows,
                          Offsets columns) const {
    std::array<T, kMaxRows * kMaxColumns> tile;
    kernel_.run(std::ssize(block.a_columns), a, b, tile.data(), kMultiples<kMaxColumns>.data(),
                kMultiples<1>.data(), false);
    const bool is_run = even_stride(columns) == 1;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      T* const out = block.c + rows[i];
      const T* const in = &tile[i * kMaxColumns];
      if (is_run && !block.accumulate) {
        std::copy_n(in, columns.size(), out + columns[0]);
        continue;
      }
      for (std::size_t j = 0; j < columns.size(); ++j)
        out[columns[j]] = block.accumulate ? out[columns[j]] + in[j] : in[j];
    }
  }

  Microkernel<T> kernel_ = find_microkernel<T>();
  Interrupt interrupt_ = Interrupt::current();
  Matrices<const From> a_;
  Matrices<const From> b_;
  Matrices<T> c_;
  std::int64_t batch_;
  std::int64_t m_;
  std::int64_t n_;
  std::int64_t k_;
};

void dispatch(const Contraction& product) {
  // The low bits of a product do not depend on signs, so integers are multiplied as unsigned.
  switch (product.dtype) {
    case float16: Gemm<float, Float16>(product).run(); break;
    case bfloat16: Gemm<float, BFloat16>(product).run(); break;
    case float32: Gemm<float, float>(product).run(); break;
    case float64: Gemm<double, double>(product).run(); break;
    case complex64: Gemm<float, float, true>(product).run(); break;
    case complex128: Gemm<double, double, true>(product).run(); break;
    default:
      switch (itemsize(product.dtype)) {
        case 1: Gemm<std::uint32_t, std::uint8_t>(product).run(); break;
        case 2: Gemm<std::uint32_t, std::uint16_t>(product).run(); break;
        case 4: Gemm<std::uint32_t, std::uint32_t>(product).run(); break;
        default: Gemm<std::uint64_t, std::uint64_t>(product).run();
      }
  }
}

}  // namespace

DType gemm_result_type(DType dtype) {
  return is_integer(dtype) && itemsize(dtype) < 4 ? uint32 : compute_type(dtype);
}

void gemm(const Contraction& contraction) { dispatch(kernel::arranged_for_tiles(contraction)); }

}  // namespace plait::cpu
