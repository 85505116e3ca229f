// Settings of the whole process. Each starts from the environment variable named beside it.
#pragma once

#include <optional>
#include <string>

#include "plait/dtype.h"

namespace plait {

/// The dtype of weak floats, and of the quotient or mean of integers (PLAIT_DEFAULT_FLOAT;
/// float32).
DType default_float();

/// Throws DTypeError unless `dtype` is a real floating one.
void set_default_float(DType dtype);

/// Sets the default float of this thread while it lives.
class [[nodiscard]] FloatScope {
 public:
  explicit FloatScope(DType dtype);
  ~FloatScope();
  FloatScope(const FloatScope&) = delete;
  FloatScope& operator=(const FloatScope&) = delete;

 private:
  std::optional<DType> outer_;
};

/// The threads that share large work on the CPU (PLAIT_NUM_THREADS; what affinity and cgroup
/// allow).
int num_threads();

/// Throws ValueError unless `count` is from 1 to 1,024.
void set_num_threads(int count);

/// With fusion off each operation is a kernel of its own, run at once (PLAIT_FUSION=0).
bool fusion_enabled();
void set_fusion_enabled(bool enabled);

/// The folder of compiled GPU kernels (PLAIT_CACHE_DIR; plait under the user's cache folder). An
/// empty string means that none are kept.
std::string cache_dir();
void set_cache_dir(std::string folder);

}  // namespace plait
