// The language of `plait eval`. Results are recorded, and not computed: they may be of any size.
#include "fuzz.h"

namespace plait::fuzz {

void consume(std::string_view input) {
  static const Variables variables{{"x", asarray({{1.5, -2.0, 0.0}, {4.0, 5.0, 6.0}})},
                                   {"i", asarray({1, 0})},
                                   {"b", asarray({true, false})}};
  evaluate_expression(input, variables);
}

}  // namespace plait::fuzz
