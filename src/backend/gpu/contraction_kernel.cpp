#include "backend/gpu/contraction_kernel.h"

#include <cstdlib>

#include "backend/gpu/source.h"
#include "base/arithmetic.h"
#include "base/dtypes.h"

namespace plait::gpu {
namespace {

using kernel::AxisGroup;
using kernel::Contraction;

/// A block takes kSide x kSide of the result and kDepth of k at a time; a thread, kOwn x kOwn.
constexpr int kSide = 64;
constexpr int kDepth = 16;
constexpr int kOwn = 4;
constexpr int kAcross = kSide / kOwn;

/// Sums are gathered in blocks of this much of k, which keeps their error down.
constexpr int kBlockDepth = 256;

bool is_faster(const Strides& these, const Strides& those) {
  return those.empty() || (!these.empty() && std::abs(these.back()) <= std::abs(those.back()));
}

bool spans_far(const Contraction& product, Strides AxisGroup::* strides) {
  Layout layout;
  for (const AxisGroup* group : {&product.batch, &product.m, &product.n, &product.k}) {
    for (int axis = 0; axis < group->rank(); ++axis) {
      if ((group->*strides)[axis] != 0)
        layout.append(group->extents[axis], (group->*strides)[axis]);
    }
    if (group->size() >= kNarrowIndexLimit) return true;
  }
  return needs_wide_index(layout);
}

class Writer {
 public:
  Writer(Source& out, const Contraction& product)
      : out_(out),
        product_(product),
        dtype_(real_type(product.dtype)),
        parts_(is_complex(product.dtype) ? 2 : 1),
        // Unsigned sums wrap around, and their low bits are those of the signed ones.
        sum_(type_name(is_floating(dtype_)     ? compute_type(dtype_)
                       : itemsize(dtype_) == 8 ? uint64
                                               : uint32)) {}

  void write(bool a_along_k, bool b_along_k) {
    out_.line("const idx n_tiles = (n_size + {}) / {}, m_tiles = (m_size + {}) / {};", kSide - 1,
              kSide, kSide - 1, kSide);
    out_.line("const idx n_first = block_index() % n_tiles * {};", kSide);
    out_.line("const idx m_first = block_index() / n_tiles % m_tiles * {};", kSide);
    out_.coordinates("batch_", 0, product_.batch.rank(), "block_index() / n_tiles / m_tiles");
    out_.line("const i32 x = thread % {0}, y = thread / {0};", kAcross);
    for (const char* operand : {"a", "b"}) {
      out_.line("{} {} {}_tile[{}][{}][{}];", out_.dialect().shared, sum_, operand, parts_, kDepth,
                kSide + 1);
    }
    out_.line("{} total[{}][{}] = {{}};", sum_, parts_, kOwn * kOwn);

    out_.open("for (idx k_block = 0; k_block < k_size; k_block += {})", kBlockDepth);
    out_.line("{} sum[{}][{}] = {{}};", sum_, parts_, kOwn * kOwn);
    out_.open("for (idx k_first = k_block; k_first < min(k_block + {}, k_size); k_first += {})",
              kBlockDepth, kDepth);
    stage("a", "m", product_.m.rank(), a_along_k);
    stage("b", "n", product_.n.rank(), b_along_k);
    out_.line("barrier();");
    multiply_tiles();
    out_.line("barrier();");
    out_.close();
    out_.open_unrolled("j", kOwn * kOwn);
    for (int part = 0; part < parts_; ++part) out_.line("total[{0}][j] += sum[{0}][j];", part);
    out_.close();
    out_.close();
    store();
  }

 private:
  static std::string dot(std::string_view group, int rank, std::string_view operand) {
    return Source::dot(text("{}_", group), rank, text("{}_in_{}", group, operand));
  }

  /// Copies an operand's tile to shared memory, with zeros past the edges.
  void stage(std::string_view operand, std::string_view group, int rank, bool along_k) {
    out_.open_unrolled("g", kSide * kDepth / ContractionKernel::kThreads);
    out_.line("const i32 e = g * {} + thread;", ContractionKernel::kThreads);
    if (along_k) {
      out_.line("const i32 deep = e % {0}, wide = e / {0};", kDepth);
    } else {
      out_.line("const i32 wide = e % {0}, deep = e / {0};", kSide);
    }
    out_.line("const bool inside = {0}_first + wide < {0}_size && k_first + deep < k_size;", group);
    out_.coordinates(text("{}_", group), 0, rank, text("inside ? {}_first + wide : 0", group));
    out_.coordinates("k_", 0, product_.k.rank(), "inside ? k_first + deep : 0");
    out_.line("const idx at = {} + {} + {};", dot("batch", product_.batch.rank(), operand),
              dot(group, rank, operand), dot("k", product_.k.rank(), operand));
    for (int part = 0; part < parts_; ++part) {
      out_.line("{}_tile[{}][deep][wide] = inside ? {}({}) : 0;", operand, part, sum_,
                widened(dtype_, text("{}[i64(at) * {} + {}]", operand, parts_, part)));
    }
    out_.close();
  }

  void multiply_tiles() {
    out_.open_unrolled("deep", kDepth);
    out_.open_unrolled("j", kOwn * kOwn);
    const auto add = [&](int to, std::string_view sign, int a_part, int b_part) {
      const std::string a =
          text("{}a_tile[{}][deep][j / {} * {} + y]", sign, a_part, kOwn, kAcross);
      const std::string b = text("b_tile[{}][deep][j % {} * {} + x]", b_part, kOwn, kAcross);
      if (is_floating(dtype_)) {
        out_.line("sum[{0}][j] = fma({1}, {2}, sum[{0}][j]);", to, a, b);
      } else {
        out_.line("sum[{}][j] += {} * {};", to, a, b);
      }
    };
    add(0, "", 0, 0);
    if (parts_ == 2) {
      add(0, "-", 1, 1);
      add(1, "", 0, 1);
      add(1, "", 1, 0);
    }
    out_.close();
    out_.close();
  }

  void store() {
    out_.open_unrolled("j", kOwn * kOwn);
    out_.line("const idx row = m_first + j / {0} * {1} + y, column = n_first + j % {0} * {1} + x;",
              kOwn, kAcross);
    out_.open("if (row < m_size && column < n_size)");
    out_.coordinates("m_", 0, product_.m.rank(), "row");
    out_.coordinates("n_", 0, product_.n.rank(), "column");
    out_.line("const idx at = {} + {} + {};", dot("batch", product_.batch.rank(), "c"),
              dot("m", product_.m.rank(), "c"), dot("n", product_.n.rank(), "c"));
    for (int part = 0; part < parts_; ++part) {
      out_.line("c[i64(at) * {} + {}] = {}({});", parts_, part, type_name(dtype_),
                narrowed(dtype_, text("total[{}][j]", part)));
    }
    out_.close();
    out_.close();
  }

  Source& out_;
  const Contraction& product_;
  DType dtype_;
  int parts_;
  std::string_view sum_;
};

}  // namespace

ContractionKernel::ContractionKernel(const Contraction& product)
    : product_(product),
      wide_(spans_far(product, &AxisGroup::a) || spans_far(product, &AxisGroup::b) ||
            spans_far(product, &AxisGroup::c)),
      a_along_k_(is_faster(product.k.a, product.m.a)),
      b_along_k_(is_faster(product.k.b, product.n.b)) {}

std::int64_t ContractionKernel::blocks() const {
  return product_.batch.size() * ceil_div(product_.m.size(), kSide) *
         ceil_div(product_.n.size(), kSide);
}

void ContractionKernel::add_to(kernel::Key& key) const {
  key.add(product_.dtype, wide_, a_along_k_, b_along_k_, product_.batch.rank(), product_.m.rank(),
          product_.n.rank(), product_.k.rank());
}

void ContractionKernel::collect(Arguments& arguments) const {
  const DType dtype = real_type(product_.dtype);
  const int parts = is_complex(product_.dtype) ? 2 : 1;
  arguments.pointer("a", product_.a.memory, dtype, product_.a.offset * parts);
  arguments.pointer("b", product_.b.memory, dtype, product_.b.offset * parts);
  arguments.pointer("c", product_.c.memory, dtype, product_.c.offset * parts);
  const auto add = [&](const AxisGroup& group, std::array<const char*, 5> names) {
    arguments.extents(names[0], group.extents);
    arguments.index(names[1], group.size());
    arguments.strides(names[2], group.a);
    arguments.strides(names[3], group.b);
    arguments.strides(names[4], group.c);
  };
  add(product_.batch, {"batch_", "batch_size", "batch_in_a", "batch_in_b", "batch_in_c"});
  add(product_.m, {"m_", "m_size", "m_in_a", "m_in_b", "m_in_c"});
  add(product_.n, {"n_", "n_size", "n_in_a", "n_in_b", "n_in_c"});
  add(product_.k, {"k_", "k_size", "k_in_a", "k_in_b", "k_in_c"});
}

std::string ContractionKernel::emit(const Dialect& dialect, const Arguments& arguments) const {
  Source out(dialect, arguments, kThreads);
  Writer(out, product_).write(a_along_k_, b_along_k_);
  return std::move(out).finish();
}

}  // namespace plait::gpu
