#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "plait/tensor.h"

namespace plait {

using Variables = std::map<std::string, Tensor, std::less<>>;

/// The value of an expression in Python's spelling, such as "softmax(x @ w.T + b, axis=-1)". Throws
/// ParseError for a mistake in the text, and otherwise what the failing operation threw. Either way
/// the message's first line gives the fault, and two more point at its place.
Tensor evaluate_expression(std::string_view expression, const Variables& variables);

}  // namespace plait
