#include "plait/fft.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/dtypes.h"
#include "base/fail.h"
#include "fft/unscaled.h"
#include "plait/elementwise.h"
#include "plait/manipulation.h"
#include "plait/settings.h"
#include "tensor/promotion.h"

namespace plait::fft {
namespace {

/// The axes that are transformed, counted from the front, and the length of each.
struct Domain {
  Shape axes;
  Shape lengths;
};

Domain domain_of(std::string_view name, Form form, const Tensor& x, const Shape& s,
                 const Axes& axes) {
  Domain domain{axes.list(), s};
  if (axes.is_all()) {
    for (int axis = -(s.empty() ? x.ndim() : s.size()); axis < 0; ++axis)
      domain.axes.push_back(axis);
  }
  resolve_axes(name, Axes(domain.axes), x.ndim());
  const int rank = domain.axes.size();
  if (!s.empty() && s.size() != rank)
    fail<ShapeError>("{}: lengths {} do not pair with axes {}", name, s, domain.axes);
  if (rank == 0 && form >= Form::from_real)
    fail<ShapeError>("{}: there is no axis to transform", name);
  if (s.empty()) domain.lengths = Shape::filled(rank, -1);
  for (int i = 0; i < rank; ++i) {
    const int axis = resolve_axis(name, domain.axes[i], x.ndim());
    const bool is_halved = form == Form::to_real && i == rank - 1 && s.empty();
    std::int64_t& length = domain.lengths[i];
    if (length == -1) length = is_halved ? 2 * (x.shape(axis) - 1) : x.shape(axis);
    if (length < 1)
      fail<ShapeError>("{}: cannot transform {} points along axis {}", name, length, axis);
    domain.axes[i] = axis;
  }
  check_shape(name, domain.lengths);
  return domain;
}

/// Along the domain's axes from `first` up to `last`, which are few enough for one kernel.
Tensor along(Form form, Tensor x, const Domain& domain, int first, int last) {
  const Axes named(sub_shape(domain.axes, first, last));
  Shape at_end;
  for (int axis = first - last; axis < 0; ++axis) at_end.push_back(axis);
  Tensor result = unscaled(form, moveaxis(std::move(x), named, Axes(at_end)),
                           sub_shape(domain.lengths, first, last));
  return moveaxis(std::move(result), Axes(at_end), named);
}

Tensor transformed(std::string_view name, Form form, Tensor x, const Shape& s, const Axes& axes,
                   Norm norm) {
  if (form == Form::from_real && is_complex(x.dtype())) fail_dtype(name, x.dtype());
  const Domain domain = domain_of(name, form, x, s, axes);
  const int rank = domain.axes.size();
  const DType dtype = complex_type(floating(x.dtype()));
  x = astype(std::move(x), form == Form::from_real ? real_type(dtype) : dtype);
  for (int i = 0; i < rank; ++i) {
    const bool is_halved = form == Form::to_real && i == rank - 1;
    x = resized(std::move(x), static_cast<int>(domain.axes[i]),
                is_halved ? domain.lengths[i] / 2 + 1 : domain.lengths[i]);
  }

  // Real numbers come in with the first kernel, or go out with the last.
  const bool is_forward = form == Form::forward || form == Form::from_real;
  const Form plain = is_forward ? Form::forward : Form::backward;
  for (int last = form == Form::to_real ? rank - 1 : rank; last > 0;
       last -= kernel::Fourier::kMaxRank) {
    x = along(last == rank ? form : plain, std::move(x), domain,
              std::max(last - kernel::Fourier::kMaxRank, 0), last);
  }
  if (form == Form::to_real) x = along(form, std::move(x), domain, rank - 1, rank);

  if (norm == (is_forward ? Norm::backward : Norm::forward)) return x;
  const auto count = static_cast<double>(element_count(domain.lengths));
  return scaled(std::move(x), 1 / (norm == Norm::ortho ? std::sqrt(count) : count));
}

Tensor transformed(std::string_view name, Form form, Tensor x, Length n, int axis, Norm norm) {
  if (n && *n < 1) fail<ShapeError>("{}: cannot transform {} points", name, *n);
  return transformed(name, form, std::move(x), n ? Shape{*n} : Shape(), Axes(axis), norm);
}

Norm opposite(Norm norm) {
  return norm == Norm::ortho ? norm : norm == Norm::forward ? Norm::backward : Norm::forward;
}

/// Of the first `count` terms. Those from `wraps_at` on are negative.
Tensor frequencies(std::string_view name, std::int64_t n, double d, const Options& options,
                   std::int64_t count, std::int64_t wraps_at) {
  const DType dtype = options.dtype.value_or(default_float());
  if (!is_real_floating(dtype)) fail_dtype(name, dtype);
  if (n < 1) fail<ShapeError>("{}: there are no frequencies for {} points", name, n);
  if (d == 0) fail<ValueError>("{}: the samples cannot be zero apart", name);
  const Tensor k = arange(count, {std::nullopt, options.device});
  return astype(
      astype(where(k < wraps_at, k, k - n), compute_type(dtype)) / (static_cast<double>(n) * d),
      dtype);
}

Tensor shifted(std::string_view name, Tensor x, const Axes& axes, int direction) {
  const AxisSet named = resolve_axes(name, axes, x.ndim());
  Shape all;
  Shape shifts;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    all.push_back(axis);
    shifts.push_back(named.contains(axis) ? x.shape(axis) / 2 * direction : 0);
  }
  return all.empty() ? std::move(x) : roll(std::move(x), shifts, Axes(all));
}

}  // namespace

Tensor fft(Tensor x, Length n, int axis, Norm norm) {
  return transformed("fft", Form::forward, std::move(x), n, axis, norm);
}
Tensor ifft(Tensor x, Length n, int axis, Norm norm) {
  return transformed("ifft", Form::backward, std::move(x), n, axis, norm);
}
Tensor rfft(Tensor x, Length n, int axis, Norm norm) {
  return transformed("rfft", Form::from_real, std::move(x), n, axis, norm);
}
Tensor irfft(Tensor x, Length n, int axis, Norm norm) {
  return transformed("irfft", Form::to_real, std::move(x), n, axis, norm);
}
Tensor hfft(Tensor x, Length n, int axis, Norm norm) {
  return transformed("hfft", Form::to_real, conj(std::move(x)), n, axis, opposite(norm));
}
Tensor ihfft(Tensor x, Length n, int axis, Norm norm) {
  return conj(transformed("ihfft", Form::from_real, std::move(x), n, axis, opposite(norm)));
}

Tensor fftn(Tensor x, const Shape& s, const Axes& axes, Norm norm) {
  return transformed("fftn", Form::forward, std::move(x), s, axes, norm);
}
Tensor ifftn(Tensor x, const Shape& s, const Axes& axes, Norm norm) {
  return transformed("ifftn", Form::backward, std::move(x), s, axes, norm);
}
Tensor rfftn(Tensor x, const Shape& s, const Axes& axes, Norm norm) {
  return transformed("rfftn", Form::from_real, std::move(x), s, axes, norm);
}
Tensor irfftn(Tensor x, const Shape& s, const Axes& axes, Norm norm) {
  return transformed("irfftn", Form::to_real, std::move(x), s, axes, norm);
}

Tensor fftfreq(std::int64_t n, double d, const Options& options) {
  return frequencies("fftfreq", n, d, options, n, n - n / 2);
}
Tensor rfftfreq(std::int64_t n, double d, const Options& options) {
  return frequencies("rfftfreq", n, d, options, n / 2 + 1, n);
}

Tensor fftshift(Tensor x, const Axes& axes) { return shifted("fftshift", std::move(x), axes, 1); }
Tensor ifftshift(Tensor x, const Axes& axes) {
  return shifted("ifftshift", std::move(x), axes, -1);
}

}  // namespace plait::fft
