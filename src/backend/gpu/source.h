// Writing kernel source.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "backend/gpu/arguments.h"
#include "backend/gpu/dialect.h"
#include "backend/gpu/spelling.h"
#include "base/fail.h"

namespace plait::gpu {

/// A kernel's body. It may use `thread`, `block_index`, the arguments, and the type `idx` of
/// positions.
class Source {
 public:
  explicit Source(bool wide) : wide_(wide) {}

  bool is_wide() const { return wide_; }
  /// See `Signature::resident_blocks`.
  void expect_resident(int blocks) { resident_blocks_ = blocks; }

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
  void close(int levels = 1);

  /// Declares an array that a block shares. False if it has been declared already.
  bool share(std::string_view type, std::string_view name, int size);

  /// Declares coordinates `<name>c<first>` up to `<name>c<last - 1>` of the row-major position
  /// `position`. The extents are those of `Arguments::extents` under the same name.
  void coordinates(std::string_view name, int first, int last, std::string_view position);
  void coordinates(std::string_view name, const Shape& axes, std::string_view position);
  /// The sum of those coordinates, each times its entry of the argument `strides`.
  static std::string dot(std::string_view name, int rank, std::string_view strides);

  /// The whole program. The arguments must have been collected with their names.
  std::string finish(const Dialect& dialect, const Arguments& arguments, int threads) const;

 private:
  void append(std::string_view line);

  bool wide_;
  int resident_blocks_ = 0;
  std::set<std::string> shared_;
  std::string body_;
  int depth_ = 1;
};

}  // namespace plait::gpu
