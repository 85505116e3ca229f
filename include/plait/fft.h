// Discrete Fourier transforms, with NumPy's conventions, in O(n log n) at any length. Integers
// become the default float, and 16-bit floats float32.
//
// A length that is given cuts the input or pads it with zeros. They throw ShapeError for a bad
// axis or a length below one, and DTypeError if a transform of real numbers is given complex ones.
#pragma once

#include <cstdint>
#include <optional>

#include "plait/creation.h"
#include "plait/tensor.h"

namespace plait::fft {

/// Which direction is divided by the length. With `ortho` both are, by its root.
enum class Norm : std::uint8_t { backward, ortho, forward };

using Length = std::optional<std::int64_t>;

Tensor fft(Tensor x, Length n = {}, int axis = -1, Norm norm = Norm::backward);
Tensor ifft(Tensor x, Length n = {}, int axis = -1, Norm norm = Norm::backward);

/// The first n / 2 + 1 terms of the transform of real numbers; the rest mirror them.
Tensor rfft(Tensor x, Length n = {}, int axis = -1, Norm norm = Norm::backward);
/// The `n` real numbers that have such terms. By default `n` is even.
Tensor irfft(Tensor x, Length n = {}, int axis = -1, Norm norm = Norm::backward);

/// The real spectrum of a Hermitian signal, from its first half; and back.
Tensor hfft(Tensor x, Length n = {}, int axis = -1, Norm norm = Norm::backward);
Tensor ihfft(Tensor x, Length n = {}, int axis = -1, Norm norm = Norm::backward);

/// Along several axes: by default all, or the last ones that `s` has lengths for. A length of -1
/// is the input's own. Of a real transform, the last axis named is the one that is halved.
Tensor fftn(Tensor x, const Shape& s = {}, const Axes& axes = {}, Norm norm = Norm::backward);
Tensor ifftn(Tensor x, const Shape& s = {}, const Axes& axes = {}, Norm norm = Norm::backward);
Tensor rfftn(Tensor x, const Shape& s = {}, const Axes& axes = {}, Norm norm = Norm::backward);
Tensor irfftn(Tensor x, const Shape& s = {}, const Axes& axes = {}, Norm norm = Norm::backward);

/// The frequency of each term of `fft` or `rfft`, for `n` samples that are `d` apart.
Tensor fftfreq(std::int64_t n, double d = 1, const Options& options = {});
Tensor rfftfreq(std::int64_t n, double d = 1, const Options& options = {});

/// Moves the term of frequency zero to the middle; and back.
Tensor fftshift(Tensor x, const Axes& axes = {});
Tensor ifftshift(Tensor x, const Axes& axes = {});

}  // namespace plait::fft
