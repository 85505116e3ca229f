// What the libFuzzer targets share.
#pragma once

#include <plait/plait.h>

#include <string>
#include <string_view>

namespace plait::fuzz {

/// Each target defines this. It may throw an Error, unless that is an internal one.
void consume(std::string_view input);

/// Writes a file in a scratch folder, and returns its path.
std::string write_file(const std::string& name, std::string_view contents);

/// Loads each tensor of a file. Aborts unless it comes back the same from a file named `copy`.
void load_and_copy(const TensorFile& file, const std::string& copy);

}  // namespace plait::fuzz
