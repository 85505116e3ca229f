// Generated code, taken apart again.
#pragma once

#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace plait::gpu {

bool is_in_name(char c);

/// Calls `each` with every name, every number, and every character between them.
void for_tokens(std::string_view code, FunctionRef<void(std::string_view)> each);

/// A parser's place among the names, numbers and operators of some code, which must outlive it.
/// Code that is not as expected is an internal error.
class Tokens {
 public:
  explicit Tokens(std::string_view code);

  bool are_left() const { return place < tokens_.size(); }
  /// Empty past the end.
  std::string_view peek() const { return are_left() ? tokens_[place] : ""; }
  std::string_view next();
  /// Steps over the token, if it is next.
  bool accept(std::string_view token);
  void expect(std::string_view token);

  std::size_t place = 0;

 private:
  std::vector<std::string_view> tokens_;
};

}  // namespace plait::gpu
