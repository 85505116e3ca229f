import gc
import os
import zlib

import hypothesis
import pytest
from checks import is_imitated

import plait
from plait import _arrays

hypothesis.settings.register_profile("plait", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("plait")


@pytest.fixture(autouse=True)
def scalars_as_at_first():
    """SciPy's use of plait.numpy makes them lazy for the rest of the process."""
    _arrays.keep_scalars_lazy(False)


@pytest.fixture(params=["cpu", "cuda", "rocm", "vulkan", "webgpu"], scope="module")
def device(request):
    """Makes each backend the default in turn, or skips the test if it has no device."""
    if reason := plait.unavailable_backends().get(request.param):
        pytest.skip(reason)
    with plait.DeviceScope(request.param):
        yield plait.Device(request.param)


def is_picked(request, one_in):
    return zlib.crc32(request.node.name.encode()) % one_in == 0


@pytest.fixture(autouse=True)
def sample_of_imitated_gpus(request):
    """They compile slowly, and the C++ suite runs on them too. PLAIT_TEST_LARGE=1 runs all."""
    if "device" not in request.fixturenames or "PLAIT_TEST_LARGE" in os.environ:
        return
    one_in = {"vulkan": 2, "webgpu": 8}.get(request.getfixturevalue("device").backend, 1)
    if is_imitated() and not is_picked(request, one_in):
        pytest.skip("not in the sample for an imitated GPU")


@pytest.fixture
def sampled_device(device, request):
    """As `device`, for plait.numpy's tables. Of imitated GPUs, Vulkan alone runs a few tests."""
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("NumPy's dtypes have 64 bits")
    is_sampled = device.backend == "vulkan" and is_picked(request, 40)
    if is_imitated() and not is_sampled and "PLAIT_TEST_LARGE" not in os.environ:
        pytest.skip("too slow to compile")
    return device


@pytest.fixture
def ready_to_fetch(device):
    """How soon a GPU's pages are fetched depends on earlier work, which many waits outweigh."""
    gc.collect()
    x = plait.arange(3, dtype="int32")
    for _ in range(70):
        x.sum().item()
