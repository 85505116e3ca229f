// Formatting text, and throwing errors made of it.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "plait/error.h"

namespace plait {

/// plait's own types are formatted through their `to_string`.
template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (!std::is_arithmetic_v<T> && !std::is_convertible_v<T, std::string_view>) {
    return to_string(value);
  } else {
    return (value);
  }
}

template <class... Args>
using FormatFor = fmt::format_string<decltype(printable(std::declval<const Args&>()))...>;

template <class... Args>
std::string text(FormatFor<Args...> format, const Args&... args) {
  return fmt::format(format, printable(args)...);
}

template <class E, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(FormatFor<Args...> format, const Args&... args) {
  throw E(text(format, args...));
}

/// For broken invariants, which no input should be able to cause.
[[noreturn]] inline void internal_error(std::string_view what) {
  fail<Error>("internal error, please report it: {}", what);
}

}  // namespace plait
