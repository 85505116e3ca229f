"""Running a WGSL shader of your own on plait's tensors."""

from ._webgpu import run as run
