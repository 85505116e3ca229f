#include "plait/quantized.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/shapes.h"
#include "plait/autograd.h"
#include "plait/evaluation.h"
#include "plait/indexing.h"
#include "plait/manipulation.h"
#include "plait/settings.h"
#include "quantized/access.h"
#include "tensor/access.h"
#include "tensor/mode.h"
#include "tensor/promotion.h"

namespace plait {
namespace {

using quantized::kPartNames;
using quantized::kParts;

/// Stored and row-major, as kernels want them.
Tensor settled_part(const Tensor& part) {
  Tensor own = contiguous(detach(part));
  eval(own);
  return own;
}

Tensors checked_parts(const quantized::Format& format, const std::map<std::string, Tensor>& given) {
  Tensors parts(kParts);
  std::size_t used = 0;
  for (int i = 0; i < kParts; ++i) {
    if (format.count(i) == 0) continue;
    const auto found = given.find(std::string(kPartNames[i]));
    if (found == given.end())
      fail<ValueError>("Quantized: {} needs a part named '{}'", format.name, kPartNames[i]);
    const Tensor& part = parts[i] = settled_part(found->second);
    if (part.dtype() != format.dtype(i)) {
      fail<DTypeError>("Quantized: the {} of {} are {}, not {}", kPartNames[i], format.name,
                       format.dtype(i), part.dtype());
    }
    check_same_device("Quantized", *node_of(parts.front()), *node_of(part));
    Shape wanted = parts.front().shape();
    if (!wanted.empty()) wanted.back() = wanted.back() / format.count(0) * format.count(i);
    if (part.shape() != wanted || (wanted.empty() && !format.is_float8())) {
      fail<ShapeError>("Quantized: {} of shape {} are not those of whole blocks of {}",
                       kPartNames[i], part.shape(), format.name);
    }
    ++used;
  }
  if (used != given.size())
    fail<ValueError>("Quantized: {} has {} parts, not {}", format.name, used, given.size());
  return parts;
}

}  // namespace

Quantized::Quantized(const quantized::Format& format, Tensors parts, DType dtype)
    : format_(&format), parts_(std::move(parts)), shape_(parts_.front().shape()), dtype_(dtype) {
  if (!is_real_floating(dtype))
    fail<DTypeError>("Quantized: {} unpacks to a real floating dtype, not to {}", format.name,
                     dtype);
  if (!shape_.empty())
    shape_.back() = shape_.back() / format.count(quantized::codes) * format.block;
  // A GPU that decodes waits for the host, and copying nodes is faster than recording them.
  const auto is_settled = [](const Tensor& part) {
    if (!part.has_value()) return true;
    const graph::Lock lock(node_of(part));
    return !node_of(part)->is_pending() && node_of(part)->home == nullptr;
  };
  if (fusion_enabled() && std::ranges::all_of(parts_, is_settled)) formula_ = dequantize(*this);
}

Quantized::Quantized(std::string_view format, const std::map<std::string, Tensor>& parts,
                     DType dtype)
    : Quantized(quantized::format_named("Quantized", format),
                checked_parts(quantized::format_named("Quantized", format), parts), dtype) {}

std::string_view Quantized::format() const { return format_->name; }
std::int64_t Quantized::size() const { return element_count(shape_); }
Device Quantized::device() const { return parts_.front().device(); }

std::int64_t Quantized::nbytes() const {
  std::int64_t bytes = 0;
  for (const Tensor& part : parts_) bytes += part.has_value() ? node_of(part)->bytes() : 0;
  return bytes;
}

std::map<std::string, Tensor> Quantized::parts() const {
  std::map<std::string, Tensor> named;
  for (int i = 0; i < kParts; ++i) {
    if (parts_[i].has_value()) named.emplace(kPartNames[i], parts_[i]);
  }
  return named;
}

Quantized Quantized::to(const Options& options) const {
  const Quantized cast(*format_, parts_, options.dtype.value_or(dtype_));
  return with_parts(cast,
                    [&](const Tensor& part) { return part.to(options.device.value_or(device())); });
}

Quantized Quantized::operator[](const Index& rows) const {
  if (ndim() < 2)
    fail<IndexError>("index: quantised weights of shape {} have no rows to pick", shape_);
  // With the last axis named, a mask cannot reach it.
  return with_parts(*this, [&](const Tensor& part) { return settled_part(part[{rows, Slice()}]); });
}

Quantized::operator Tensor() const { return dequantize(*this); }
Tensor Quantized::T() const { return dequantize(*this).T(); }

AllowInt8::AllowInt8(bool allowed) : outer_(std::exchange(tape::mode().allows_int8, allowed)) {}
AllowInt8::~AllowInt8() { tape::mode().allows_int8 = outer_; }

}  // namespace plait
