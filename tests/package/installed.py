"""What any install of plait must do. Run it with the environment's Python, outside the checkout."""

import subprocess
import sys
from pathlib import Path

import plait

assert Path(plait.__file__).is_relative_to(sys.prefix)
command = [Path(sys.executable).with_name("plait"), "eval", "sum(arange(5))"]
assert subprocess.check_output(command) == b"10\n"

assert plait.sort(plait.sin(plait.arange(5)))[0] < 0
plait.save("x.npz", {"x": plait.arange(3)}, compress=True)
assert plait.load("x.npz", "x").tolist() == [0, 1, 2]

reasons = plait.unavailable_backends()
for backend in ["cuda", "rocm", "vulkan", "webgpu"]:
    assert "built without" not in reasons.get(backend, ""), reasons[backend]
