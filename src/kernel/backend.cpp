#include "kernel/backend.h"

#include <concepts>

namespace plait::kernel {

void Backend::run_any(const AnyKernel& kernel, Workspace workspace) {
  std::visit(
      [&]<class Kernel>(const Kernel& each) {
        if constexpr (std::same_as<Kernel, Factorisation>) {
          factorise(each, workspace);
        } else if constexpr (std::same_as<Kernel, Fourier>) {
          transform(each, workspace);
        } else {
          run(each, workspace);
        }
      },
      kernel);
}

}  // namespace plait::kernel
