#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "plait/tensor.h"

namespace plait::distributed {

/// What ranks must agree on about a call, as text that can be shown if they do not.
class Description {
 public:
  explicit Description(std::string_view operation);

  std::string_view operation() const { return operation_; }

  /// `what` follows the words "the ranks disagree on".
  template <class Value>
  void add(std::string_view what, const Value& value) {
    text_ += text("{}{}{}{}", what, '\0', value, '\0');
  }
  /// Its shape, dtype and backend. `whose` tells it from other tensors of the call.
  void add_tensor(const Tensor& x, std::string_view whose = {});

  const std::string& str() const { return text_; }
  std::int64_t hash() const;

 private:
  std::string_view operation_;
  std::string text_;
};

/// The first difference between the ranks' descriptions. One that stops short differs in nothing.
std::optional<std::string> first_difference(std::span<const std::string> descriptions);

}  // namespace plait::distributed
