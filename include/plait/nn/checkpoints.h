// Stopping a run, and going on from there with the same bits.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "plait/nn/optimizers.h"
#include "plait/random.h"

namespace plait::nn {

/// All that a run needs in order to go on.
struct Run {
  State model;
  std::vector<Optimizer*> optimizers = {};
  /// Any besides `random::default_generator()`, which is always included.
  std::vector<random::Generator*> generators = {};
  /// Saving leaves these out, except any that one of the optimizers has trained. Loading such a
  /// file leaves them as they are.
  std::vector<Parameter> frozen = {};
};

/// Writes one file as `save` does, atomically. `extra` is your own, such as the epoch.
void save_checkpoint(const std::string& path, const Run& run,
                     const std::map<std::string, Tensor>& extra = {});

/// Returns the extra tensors, on the CPU. Throws, and changes nothing, unless the file is that of
/// such a run. Memory is spared as by `load_weights`.
std::map<std::string, Tensor> load_checkpoint(const std::string& path, const Run& run);

}  // namespace plait::nn
