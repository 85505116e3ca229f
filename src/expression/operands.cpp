#include "expression/operands.h"

#include <algorithm>
#include <optional>

#include "base/dtypes.h"
#include "graph/graph.h"
#include "plait/settings.h"

namespace plait::expression {
namespace {

using Kind = Scalar::Kind;

Kind kind_in(const Value& value) {
  if (!value.is<Value::List>()) return value.scalar().kind();
  Kind kind = Kind::boolean;
  for (const Value& item : value.list()) kind = std::max(kind, kind_in(item));
  return kind;
}

/// Nothing for the dtype that the numbers would have alone.
std::optional<DType> dtype_beside(std::optional<DType> typed, Kind kind, Use use) {
  if (typed && is_floating(*typed))
    return kind == Kind::complex ? complex_type(*typed) : real_type(*typed);
  if (use == Use::compared && kind >= Kind::real) {
    const DType wide = kind == Kind::complex ? complex128 : float64;
    return graph::Graph::of(default_device()).context().nearest(wide);
  }
  return use == Use::computed && typed && kind <= kind_of(*typed) ? typed : std::nullopt;
}

}  // namespace

void convert_lists(const std::vector<Value*>& operands, Use use, bool numbers_too) {
  std::optional<DType> typed;
  for (const Value* each : operands) {
    if (each->is<Tensor>())
      typed = result_type(typed.value_or(each->tensor_dtype()), each->tensor_dtype());
  }
  for (Value* each : operands) {
    if (each->is<Value::List>() || (numbers_too && each->is<Scalar>()))
      *each = Value(each->tensor_for(dtype_beside(typed, kind_in(*each), use)));
  }
}

}  // namespace plait::expression
