// The options of loading, as the caller would type them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "plait/io.h"

namespace plait::io {

class OptionSpeller {
 public:
  explicit OptionSpeller(TableOptions::Syntax syntax) : syntax_(syntax) {}

  /// The option alone, with no value.
  std::string name(std::string_view option) const;
  std::string flag(std::string_view option, bool value) const;
  std::string character(std::string_view option, char value) const;
  std::string missing(std::string_view word) const;
  std::string skip_lines(std::span<const std::int64_t> lines) const;
  std::string skip_line(std::int64_t line) const { return skip_lines({&line, 1}); }
  std::string dtype(DType value) const;

  /// What to do about text that is not UTF-8. `example` is the name of an encoding.
  std::string encoding_advice(std::string_view example = "cp1252") const;

 private:
  std::string with_value(std::string_view option, std::string_view value) const;
  std::string with_list(std::string_view option, std::string_view items) const;
  std::string string_literal(std::string_view value) const;

  TableOptions::Syntax syntax_;
};

}  // namespace plait::io
