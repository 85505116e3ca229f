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


@pytest.fixture
def sampled_device(device, request):
    """As `device`, for plait.numpy's tables. Of imitated GPUs, Vulkan alone runs a few tests."""
    if plait.float64 not in plait.device_info(device).dtypes:
        pytest.skip("NumPy's dtypes have 64 bits")
    is_picked = (
        str(device).startswith("vulkan") and zlib.crc32(request.node.name.encode()) % 40 == 0
    )
    if is_imitated() and not is_picked:
        pytest.skip("too slow to compile")
    return device
