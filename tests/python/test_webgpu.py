import pytest

import plait

SCALE = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < arrayLength(&y) { y[id.x] += 2 * x[id.x]; }
}
"""


def test_a_shader_runs_between_kernels_and_changes_no_argument(device):
    x, y = plait.arange(3.0), plait.ones(3)
    if device != "webgpu":
        with pytest.raises(plait.DeviceError, match="not a WebGPU device"):
            plait.webgpu.run(SCALE, [x], [y], 1)
        return
    [result] = plait.webgpu.run(SCALE, [x + 1], [y], 1)
    assert (result * 10).tolist() == [30, 50, 70]
    assert y.tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="nonsense"):
        plait.webgpu.run("nonsense", [x], [y], 1)
