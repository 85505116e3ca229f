// Writing kernel source.
#pragma once

#include <string>
#include <string_view>

#include "backend/gpu/arguments.h"
#include "backend/gpu/dialect.h"
#include "base/fail.h"

namespace plait::gpu {

/// The type that a real dtype has in memory.
std::string_view type_name(DType dtype);

/// `value`, which was read from memory, as its compute type; and the reverse.
std::string widened(DType dtype, std::string_view value);
std::string narrowed(DType dtype, std::string_view value);

class Source {
 public:
  /// Begins a kernel. The arguments must have been collected with their names.
  Source(const Dialect& dialect, const Arguments& arguments, int max_threads);

  const Dialect& dialect() const { return dialect_; }

  template <class... Args>
  void line(FormatFor<Args...> format, const Args&... args) {
    append(text(format, args...));
  }

  /// A line that ends in an opening brace.
  template <class... Args>
  void open(FormatFor<Args...> format, const Args&... args) {
    append(text(format, args...) + " {");
    ++depth_;
  }
  void open_unrolled(std::string_view counter, int count);
  void close();

  /// Declares coordinates `<name>c<first>` up to `<name>c<last - 1>` of the row-major position
  /// `flat`. The extents are those of `Arguments::extents` under the same name.
  void coordinates(std::string_view name, int first, int last, std::string_view flat);

  /// The sum of those coordinates, each times its entry of the argument `strides`.
  static std::string dot(std::string_view name, int rank, std::string_view strides);

  std::string finish() &&;

 private:
  void append(std::string_view line);

  const Dialect& dialect_;
  bool wide_;
  std::string text_;
  int depth_ = 0;
};

}  // namespace plait::gpu
