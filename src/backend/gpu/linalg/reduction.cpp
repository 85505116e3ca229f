#include "backend/gpu/linalg/reduction.h"

#include "backend/gpu/linalg/blas.h"

namespace plait::gpu::linalg {
namespace {

/// Reflecting a Hermitian A on both sides takes v * adjoint(y) and its adjoint from it. Given A * w
/// in the first column of `right`, this leaves (v, y) in `left` and (y, v) in `right`.
constexpr Routine kTwoSidedUpdate{R"(
F sum = F(0);
for (i32 i = lane; i < size; i += team) sum += real_part(times(conjugate(w[i]), right[i, 0]));
const F share = team_sum(sum) * F(0.5);
for (i32 i = lane; i < size; i += team) {
  const E own = v[i], y = right[i, 0] - scaled_by(own, share);
  left[i, 0] = own;
  left[i, 1] = y;
  right[i, 0] = y;
  right[i, 1] = own;
}
)"};

/// Putting off an update saves a pass over the matrix, and costs up to three launches. Those take
/// about as long as a pass over so many bytes for each of the device's threads.
constexpr std::int64_t kLeastDeferredBytes = 32;

/// The part of a matrix that is yet to be reduced. It is `a - left * adjoint(right)`, since updates
/// are put off until there is a block of them.
class Remainder {
 public:
  Remainder(Dispatcher& gpu, const Matrix& a)
      : gpu_(gpu),
        a_(a),
        left_(gpu.temporary(a, a.rows, std::min(gpu.block_side(a.dtype), 2 * a.columns))),
        right_(gpu.temporary(a, a.columns, left_.columns)) {}

  void take_adjoint() {
    a_ = a_.adjoint();
    std::swap(left_, right_);
  }

  /// Takes off the first column, and returns it.
  Matrix take_column() {
    Matrix column = a_.left(1);
    subtract_product(gpu_, column, left_.left(pending_), right_.block(0, 0, 1, pending_).adjoint());
    a_ = a_.from(0, 1);
    right_ = right_.from(1, 0);
    return column;
  }

  void drop_row() {
    a_ = a_.from(1, 0);
    left_ = left_.from(1, 0);
  }

  /// Where the next update's factors are to be written.
  Matrix next_left() const { return left_.from(0, pending_); }
  Matrix next_right() const { return right_.from(0, pending_); }

  /// Writes its adjoint times `w` to the first column of `next_right`.
  void multiply_adjoint(const Matrix& w) const {
    const Matrix product = right_.column(pending_);
    multiply(gpu_, product, a_.adjoint(), w);
    const Matrix overlaps = gpu_.temporary(w, pending_, 1);
    multiply(gpu_, overlaps, left_.left(pending_).adjoint(), w);
    subtract_product(gpu_, product, right_.left(pending_), overlaps);
  }

  /// Once so many more columns of the factors have been written.
  void update(std::int64_t rank) {
    pending_ += rank;
    const bool is_large =
        a_.size() * itemsize(a_.dtype) >= kLeastDeferredBytes * gpu_.limits().resident_threads;
    if (is_large && pending_ + rank <= left_.columns) return;
    subtract_product(gpu_, a_, left_.left(pending_), right_.left(pending_).adjoint());
    pending_ = 0;
  }

 private:
  Dispatcher& gpu_;
  Matrix a_;
  Matrix left_;
  Matrix right_;
  std::int64_t pending_ = 0;
};

}  // namespace

Tridiagonalised tridiagonalise(Dispatcher& gpu, const Matrix& a) {
  copy_upper(gpu, a, a.adjoint(), 1);
  if (is_complex(a.dtype)) set_zero(gpu, a.diagonal().imaginary_parts());
  const std::int64_t count = a.rows - 1;
  const Matrix beside = gpu.temporary(a, count, 1);
  Reflections q(gpu, a, count, count);
  Remainder rest(gpu, a);
  for (std::int64_t j = 0; j < count; ++j) {
    const Matrix below = rest.take_column().from(1, 0);
    rest.drop_row();
    q.add(below, beside.from(j, 0));
    rest.multiply_adjoint(q.w());
    gpu.run(kTwoSidedUpdate, {1, 1, gpu.large_team_for(a.batch, below.rows), 8 * below.rows},
            {output("left", rest.next_left()), output("right", rest.next_right()),
             input("v", q.v()), input("w", q.w()), number("size", below.rows)});
    rest.update(2);
  }
  rest.take_column();
  return {{a.diagonal().real_parts(), beside.real_parts()}, std::move(q)};
}

/// A row is reduced as a column of the adjoint.
Bidiagonalised bidiagonalise(Dispatcher& gpu, const Matrix& a) {
  const std::int64_t n = a.columns;
  const Matrix chain = gpu.temporary(a, 2 * n - 1, 1);
  Bidiagonalised result{chain.real_parts(), {gpu, a, a.rows, n}, {gpu, a, n - 1, n - 1}};
  Remainder rest(gpu, a);
  for (std::int64_t step = 0; step < chain.rows; ++step) {
    Reflections& side = step % 2 == 0 ? result.left : result.right;
    side.add(rest.take_column(), chain.from(step, 0));
    rest.multiply_adjoint(side.w());
    copy(gpu, rest.next_left().left(1), side.v());
    rest.update(1);
    rest.take_adjoint();
  }
  return result;
}

}  // namespace plait::gpu::linalg
