# Extras that Debian 12 lacks. ./run installs them into build/extras if it finds a conda client;
# without them plait still builds and passes its tests.
name: plait
channels:
  - conda-forge
dependencies:
  # Vulkan's cooperative matrices, and a software driver and a validation layer that know them.
  - glslang=16
  - libvulkan-headers=1.4
  - mesa-lavapipe=26
  - vulkan-validation-layers=1.4
  # WebGPU.
  - wgpu-native=27
  - webgpu-headers
  # ROCm's compiler, which the tests use without a GPU.
  - hip-runtime-amd=6.3
  - rocm-comgr
  - rocm-device-libs
  # It skips system headers, and so lints six times as fast as version 19.
  - clang-22
  - clang-tools=22
