#pragma once

#include <plait/io.h>

#include <optional>
#include <string>

#include "commands.h"

namespace plait::cli {

/// A file, and the tensor that FILE:NAME picks of it.
struct Source {
  bool is_single() const { return name || !file.has_names(); }
  Tensor load() const { return name ? file.load(*name) : file.load(); }

  TensorFile file;
  std::optional<std::string> name;
};

Source open_source(const std::string& given, const Reading& reading, std::optional<Device> device);

}  // namespace plait::cli
