// `linalg.py` names the parts of the functions that give several tensors.
#include "bindings.h"

namespace plait::python {
namespace {

using linalg::Basis;
using linalg::Triangle;

Triangle triangle_of(std::string_view uplo) { return choice<Triangle>(uplo, {"L", "U"}); }

std::optional<Operand> tolerance_of(TensorLike x, TensorLike rtol) {
  if (rtol.object.is_none()) return {};
  return operands_of(x.object, rtol.object, Use::apart).second;
}

template <Tensor function(Tensor)>
Tensor of_matrices(TensorLike x) {
  return blocking([value = *x] { return function(value); });
}

template <Tensor function(Tensor, std::optional<Operand>)>
Tensor with_tolerance(TensorLike x, TensorLike rtol) {
  return blocking([value = *x, least = tolerance_of(x, rtol)] { return function(value, least); });
}

TensorTuple parts_of(const linalg::Eig& found) {
  return tensor_tuple(std::array{found.eigenvalues, found.eigenvectors});
}

void bind_systems(nb::module_& m) {
  m.def(
      "solve",
      [](TensorLike x1, TensorLike x2) {
        return blocking([both = tensors_of(x1, x2, Use::fractional)] {
          return linalg::solve(both.first, both.second);
        });
      },
      "x1"_a, "x2"_a,
      "The x for which `x1 @ x` is x2. An x2 with one axis is a vector; otherwise batches "
      "broadcast.");
  m.def("inv", of_matrices<linalg::inv>, "x"_a, "The inverse of each matrix.");
  m.def("det", of_matrices<linalg::det>, "x"_a, "The determinant of each matrix.");
  m.def("_slogdet", [](TensorLike x) {
    auto [sign, size] = blocking([value = *x] { return linalg::slogdet(value); });
    return tensor_tuple(std::array{sign, size});
  });
  m.def(
      "matrix_power",
      [](TensorLike x, std::int64_t n) {
        return blocking([n, value = *x] { return linalg::matrix_power(value, n); });
      },
      "x"_a, "n"_a, "Each matrix to an integer power. A negative one is a power of the inverse.");
  m.def(
      "matrix_rank", with_tolerance<linalg::matrix_rank>, "x"_a, nb::kw_only(),
      "rtol"_a = nb::none(),
      "How many singular values are above `rtol` times the largest: by default, max(m, n) * eps.");
  m.def("pinv", with_tolerance<linalg::pinv>, "x"_a, nb::kw_only(), "rtol"_a = nb::none(),
        "The pseudo-inverse of each matrix. `rtol` is as for `matrix_rank`.");
  m.def(
      "_lstsq",
      [](TensorLike a, TensorLike b, TensorLike rtol) {
        auto [x, residuals, rank, s] =
            blocking([both = tensors_of(a, b, Use::fractional), least = tolerance_of(a, rtol)] {
              return linalg::lstsq(both.first, both.second, least);
            });
        return tensor_tuple(std::array{x, residuals, rank, s});
      },
      "a"_a, "b"_a, "rtol"_a = nb::none());
}

void bind_factorisations(nb::module_& m) {
  m.def(
      "cholesky",
      [](TensorLike x, bool upper) {
        return blocking([upper, value = *x] {
          return linalg::cholesky(value, upper ? Triangle::upper : Triangle::lower);
        });
      },
      "x"_a, nb::kw_only(), "upper"_a = false,
      "The lower or upper factor of a Hermitian matrix, of which only that triangle is read.");
  m.def("_qr", [](TensorLike x, std::string_view mode) {
    auto [q, r] = blocking([value = *x, basis = choice<Basis>(mode, {"reduced", "complete"})] {
      return linalg::qr(value, basis);
    });
    return tensor_tuple(std::array{q, r});
  });
  m.def("_svd", [](TensorLike x, bool full) {
    auto [u, s, vh] = blocking(
        [full, value = *x] { return linalg::svd(value, full ? Basis::complete : Basis::reduced); });
    return tensor_tuple(std::array{u, s, vh});
  });
  m.def("svdvals", of_matrices<linalg::svdvals>, "x"_a,
        "The singular values, in descending order.");
  m.def("_eigh", [](TensorLike x, std::string_view uplo) {
    return parts_of(
        blocking([value = *x, read = triangle_of(uplo)] { return linalg::eigh(value, read); }));
  });
  m.def(
      "eigvalsh",
      [](TensorLike x, std::string_view uplo) {
        return blocking(
            [value = *x, read = triangle_of(uplo)] { return linalg::eigvalsh(value, read); });
      },
      "x"_a, "UPLO"_a = "L",
      "The eigenvalues of a Hermitian matrix, ascending. Only one triangle is read.");
  m.def("_eig", [](TensorLike x) {
    return parts_of(blocking([value = *x] { return linalg::eig(value); }));
  });
  m.def("eigvals", of_matrices<linalg::eigvals>, "x"_a,
        "The complex eigenvalues, in no set order.");
}

void bind_composites(nb::module_& m) {
  m.def(
      "vector_norm",
      [](TensorLike x, AxesLike axis, bool keep, double ord) {
        return linalg::vector_norm(*x, *axis, {keep}, ord);
      },
      "x"_a, nb::kw_only(), "axis"_a = nb::none(), "keepdims"_a = false, "ord"_a = 2.0,
      "The norm over the given axes, or all. `ord` may be infinite, zero or negative.");
  m.def(
      "matrix_norm",
      [](TensorLike x, bool keep, Like<double, "float | str"> ord) {
        const Tensor value = *x;
        if (nb::isinstance<nb::str>(ord.object)) {
          const auto named =
              choice<linalg::Norm>(nb::cast<std::string_view>(ord.object), {"fro", "nuc"});
          return blocking([&] { return linalg::matrix_norm(value, {keep}, named); });
        }
        const double order = convert<Scalar>(ord.object).real();
        return blocking([&] { return linalg::matrix_norm(value, {keep}, order); });
      },
      "x"_a, nb::kw_only(), "keepdims"_a = false, "ord"_a = "fro",
      "The norm of each matrix. `ord` is 'fro', 'nuc', 1, 2, inf, or a negative of those numbers.");
  m.def(
      "cross",
      [](TensorLike x1, TensorLike x2, int axis) {
        return blocking([axis, both = tensors_of(x1, x2)] {
          return linalg::cross(both.first, both.second, axis);
        });
      },
      "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1,
      "The cross products of vectors of three elements along an axis.");
  m.def(
      "trace",
      [](TensorLike x, Offset offset, DTypeLike dtype) {
        return linalg::trace(tensor_for(x, dtype), *offset, dtype.optional());
      },
      "x"_a, nb::kw_only(), "offset"_a = 0, "dtype"_a = nb::none(),
      "The sum along a diagonal of the last two axes.");
}

}  // namespace

void bind_linalg(nb::module_& m) {
  bind_systems(m);
  bind_factorisations(m);
  bind_composites(m);
}

}  // namespace plait::python
