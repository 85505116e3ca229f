#include "linalg/library.h"

#include <optional>
#include <string>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "graph/calls.h"
#include "linalg/matrices.h"
#include "plait/dtype_info.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/reduction.h"
#include "tensor/access.h"
#include "tensor/mapping.h"
#include "tensor/primitives.h"

namespace plait::linalg {
namespace {

graph::Ref column_major(Tensor x) {
  if (!x.has_value()) return {};
  x = matrix_transpose(std::move(x));
  return take_node(x);
}

Tensor as_matrices(graph::Ref node) {
  return node.get() == nullptr ? Tensor() : matrix_transpose(wrap(std::move(node)));
}

/// For each matrix, a power of two near its largest element.
Tensor scale_of(const Tensor& x) {
  const Tensor largest = max(largest_part(x), {-2, -1});
  return where(largest == 0, 1, pow(2, trunc(log2(largest) * 0.99)));
}

std::optional<std::string> lacks_library(const Tensor& x) {
  return graph::lacks(node_of(x), kernel::Extra::factorisation);
}

bool is_on_host(const Tensor& x) { return node_of(x)->graph->context().properties().is_host; }

Factors eig_on_host(std::string_view name, const Tensor& x, std::int64_t vectors) {
  const Factors found = factorise(name, Method::eig, x.to("cpu"), vectors);
  return {.values = found.values.to(x.device()),
          .right = vectors > 0 ? found.right.to(x.device()) : Tensor()};
}

Factors run(std::string_view name, Method method, Tensor x, std::int64_t vectors, Tensor sides) {
  auto [matrices, values, left, right, status] =
      graph::factorise(method, column_major(std::move(x)), vectors, column_major(std::move(sides)));
  if (const bool iterates = method >= Method::eigh; iterates || method == Method::cholesky) {
    refuse_any(name, wrap(std::move(status)) != 0,
               iterates ? "did not converge" : "is not positive definite");
  }
  return {as_matrices(std::move(matrices)), wrap(std::move(values)), as_matrices(std::move(left)),
          as_matrices(std::move(right))};
}

/// cuSOLVER's reflections go wrong where a column is so small that its squares underflow, which
/// shows in the vectors' lengths. Such a matrix gets noise below its rounding, so that no column
/// is.
Factors checked_eigh(std::string_view name, const Tensor& x, std::int64_t vectors) {
  constexpr double kRoundingsAllowed = 64;
  Factors found = run(name, Method::eigh, x, vectors, {});
  const auto size = static_cast<double>(x.shape(-1));
  const double epsilon = finfo(x.dtype()).eps;
  const Tensor errors = abs(sum(square(abs(found.matrices)), -2) - 1);
  const Tensor is_wrong = max(errors, -1) > kRoundingsAllowed * size * epsilon;
  if (!any(is_wrong).item<bool>()) return found;
  const Tensor row = astype(primitive::iota(x.device(), {x.shape(-1)}), real_type(x.dtype()));
  const Tensor noise = cos(expand_dims(row, 1) * row) * (epsilon / size);
  return run(name, Method::eigh, where(as_matrix(is_wrong), x + noise, x), vectors, {});
}

}  // namespace

bool can_factorise(const Tensor& x) { return !is_on_host(x) || !lacks_library(x); }

Factors factorise(std::string_view name, Method method, Tensor x, std::int64_t vectors,
                  Tensor sides) {
  if (is_mapped(x) || is_mapped(sides)) {
    const Tensors found =
        mapping::over_examples({std::move(x), std::move(sides)}, [&](Tensors all) {
          const Factors own =
              factorise(name, method, std::move(all[0]), vectors, std::move(all[1]));
          return Tensors{own.matrices, own.values, own.left, own.right};
        });
    return {found[0], found[1], found[2], found[3]};
  }
  if (const auto reason = is_on_host(x) ? lacks_library(x) : std::nullopt) {
    fail<DeviceError>("{}: {} cannot factorise {} matrices of shape {}: {}", name, x.device(),
                      x.dtype(), x.shape(), *reason);
  }
  if (method == Method::eig && lacks_library(x)) return eig_on_host(name, x, vectors);
  if (method != Method::lu && method != Method::qr) check_finite(name, x);

  // LAPACK's iterations guard against overflow and underflow by themselves; a GPU's do not.
  const bool iterates = method >= Method::eigh;
  const Tensor scale = iterates && !is_on_host(x) ? scale_of(x) : Tensor();
  if (scale.has_value()) x = std::move(x) / as_matrix(scale);

  Factors factors = method == Method::eigh && vectors > 0 && !is_on_host(x)
                        ? checked_eigh(name, x, vectors)
                        : run(name, method, std::move(x), vectors, std::move(sides));
  if (scale.has_value()) factors.values *= as_column(scale);
  return factors;
}

}  // namespace plait::linalg
