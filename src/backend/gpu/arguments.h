#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "backend/gpu/dialect.h"
#include "backend/gpu/limits.h"
#include "kernel/program.h"

namespace plait::gpu {

/// Positions below this may be 32-bit, with room for loops to step past their end.
inline constexpr std::int64_t kNarrowIndexLimit = std::int64_t{1} << 30;

/// Whether a layout's elements are too many, or too far apart, for 32-bit positions.
bool needs_wide_index(const Layout& layout);

/// What an access to memory counts for in an estimate of a kernel's operations.
inline constexpr int kOperationsPerAccess = 32;

/// A name in generated code: a stem, and up to two numbers.
struct Name {
  Name(const char* own) : stem(own) {}
  Name(std::string_view own, int a, int b = -1) : stem(own), first(a), second(b) {}

  std::string_view prefix;
  std::string_view stem;
  int first = -1;
  int second = -1;
};

/// The values that a kernel is launched with. The code that collects them also declares the
/// kernel's parameters, so the two cannot disagree. Names are put together only when there is
/// source to write.
class Arguments {
 public:
  void reset(bool wide, bool named);

  bool is_wide() const { return wide_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::span<const Parameter> parameters() const { return parameters_; }

  /// One for each address, and those of them that are not null.
  std::span<const Touch> addresses() const { return addresses_; }
  std::span<const Touch> touches() const { return touches_; }

  /// These point `offset` elements into `memory`, which may be null if the kernel does not use it.
  /// An output may be read too.
  void input(const Name& name, kernel::Memory memory, DType dtype, std::int64_t offset);
  void output(const Name& name, kernel::Memory memory, DType dtype, std::int64_t offset);
  void scalar(const Name& name, DType dtype, std::uint64_t bits);
  void map(const Name& name, const TensorMap& map);
  void index(const Name& name, std::int64_t value);

  /// `<name>0`, `<name>1` and so on.
  void strides(std::string_view name, const Strides& values);

  /// What `Source::coordinates` needs to divide by each extent.
  void extents(std::string_view name, const Shape& values);

 private:
  void add(const Name& name, std::string_view type, const void* value, int size, int alignment);
  void point(const Name& name, Touch touch, std::int64_t bytes);

  std::vector<std::byte> bytes_;
  std::vector<Parameter> parameters_;
  std::vector<Touch> addresses_;
  std::vector<Touch> touches_;
  bool wide_ = false;
  bool named_ = false;
};

}  // namespace plait::gpu
