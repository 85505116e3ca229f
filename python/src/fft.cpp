#include "bindings.h"

namespace plait::python {
namespace {

using NormName = std::optional<std::string_view>;

fft::Norm norm_of(NormName name) {
  return choice<fft::Norm>(name.value_or("backward"), {"backward", "ortho", "forward"});
}

void bind_along_one_axis(nb::module_& m) {
  const auto def = [&](const char* name, decltype(&fft::fft) function, const char* doc) {
    m.def(
        name,
        [function](TensorLike x, fft::Length n, int axis, NormName norm) {
          const Tensor value = *x;
          return blocking(
              [&, scaling = norm_of(norm)] { return function(value, n, axis, scaling); },
              watch_for(value.device()));
        },
        "x"_a, "n"_a = nb::none(), "axis"_a = -1, "norm"_a.none() = "backward", doc);
  };
  def("fft", fft::fft, "The Fourier transform along an axis, which is first cut or padded to `n`.");
  def("ifft", fft::ifft, "The inverse of `fft`.");
  def("rfft", fft::rfft, "The first n // 2 + 1 terms of the transform of real numbers.");
  def("irfft", fft::irfft, "The `n` real numbers that have these terms. By default `n` is even.");
  def("hfft", fft::hfft, "The real spectrum of a Hermitian signal, from its first half.");
  def("ihfft", fft::ihfft, "The inverse of `hfft`.");
}

void bind_along_several_axes(nb::module_& m) {
  // Each comes again with NumPy's name and default for two axes.
  const auto def = [&](const std::string& stem, decltype(&fft::fftn) function, const char* doc) {
    const auto call = [function](TensorLike x, ShapeLike s, AxesLike axes, NormName norm) {
      const Tensor value = *x;
      return blocking(
          [&, lengths = s.optional().value_or(Shape()), named = *axes, scaling = norm_of(norm)] {
            return function(value, lengths, named, scaling);
          },
          watch_for(value.device()));
    };
    m.def((stem + 'n').c_str(), call, "x"_a, "s"_a = nb::none(), "axes"_a = nb::none(),
          "norm"_a.none() = "backward", doc);
    m.def((stem + '2').c_str(), call, "x"_a, "s"_a = nb::none(),
          "axes"_a.none() = nb::make_tuple(-2, -1), "norm"_a.none() = "backward", doc);
  };
  def("fft", fft::fftn, "The Fourier transform along several axes, cut or padded to lengths `s`.");
  def("ifft", fft::ifftn, "The inverse transform along several axes.");
  def("rfft", fft::rfftn, "The transform of real numbers along several axes. The last is halved.");
  def("irfft", fft::irfftn, "The real numbers, of lengths `s`, that have this transform.");
}

}  // namespace

void bind_fft(nb::module_& m) {
  bind_along_one_axis(m);
  bind_along_several_axes(m);

  const auto def_frequencies = [&](const char* name, decltype(&fft::fftfreq) function,
                                   const char* doc) {
    m.def(
        name,
        [function](std::int64_t n, double d, DTypeLike dtype, DeviceLike device) {
          return function(n, d, options_of(dtype, device));
        },
        "n"_a, "d"_a = 1.0, nb::kw_only(), "dtype"_a = nb::none(), "device"_a = nb::none(), doc);
  };
  def_frequencies("fftfreq", fft::fftfreq, "The frequencies of `fft`, for `n` samples `d` apart.");
  def_frequencies("rfftfreq", fft::rfftfreq,
                  "The frequencies of `rfft`, for `n` samples `d` apart.");

  const auto def_shift = [&](const char* name, decltype(&fft::fftshift) function, const char* doc) {
    m.def(
        name, [function](TensorLike x, AxesLike axes) { return function(*x, *axes); }, "x"_a,
        "axes"_a = nb::none(), doc);
  };
  def_shift("fftshift", fft::fftshift, "Moves the term of frequency zero to the middle.");
  def_shift("ifftshift", fft::ifftshift, "The inverse of `fftshift`.");
}

}  // namespace plait::python
