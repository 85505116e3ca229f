#include "bindings.h"

namespace plait::python {

void bind_webgpu(nb::module_& m) {
  m.def(
      "run",
      [](std::string_view wgsl, TensorsLike inputs, TensorsLike outputs, ShapeLike workgroups) {
        return tensor_tuple(blocking([&, read = *inputs, written = *outputs, grid = *workgroups] {
          return webgpu::run(wgsl, read, written, grid);
        }));
      },
      "wgsl"_a, "inputs"_a, "outputs"_a, "workgroups"_a,
      "Runs the shader's one compute entry point over up to three axes of workgroups.\n\n"
      "Group 0 binds each tensor's row-major values: first the inputs, as `var<storage, read>`,\n"
      "and then copies of the outputs, as `var<storage, read_write>`. Returns those copies.");
}

}  // namespace plait::python
