// A JSON or MessagePack document, with each nest of lists flattened as it is read.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/numbers.h"
#include "plait/shape.h"

namespace plait::io {

struct DocumentValue {
  /// Null if there is no such member.
  const DocumentValue* find(std::string_view name) const;

  std::string key;  // Under which its object has it.

  bool is_object = false;
  std::vector<DocumentValue> members;

  std::optional<std::string> string;

  /// A number, or nested lists of them. If `fault` is not empty, it says why this is neither.
  std::vector<Number> numbers;
  Shape shape;
  std::string fault;
};

/// Each throws ParseError, saying what is wrong but not with which file.
DocumentValue parse_json_document(std::string_view json);
DocumentValue parse_message_pack_document(std::string_view bytes);

}  // namespace plait::io
