// Figures and places as reports print them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "plait/label.h"

namespace plait::inspection {

/// Three digits and a prefix, as in "12.5 MB" for the unit "B".
std::string with_prefix(double value, std::string_view unit);

/// As in "1 kernel" and "3 kernels".
std::string counted(std::int64_t count, std::string_view noun);

/// A list of names, cut after a comma to at most so many characters.
std::string shortened(const std::string& names, std::size_t most);

/// The place with a star for each number in its label, so that a model's layers are all one.
Place starred(Place place);

}  // namespace plait::inspection
