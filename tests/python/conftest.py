import hypothesis
import pytest

import plait

hypothesis.settings.register_profile("plait", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("plait")


@pytest.fixture(params=["cpu", "cuda", "rocm", "vulkan", "webgpu"], scope="module")
def device(request):
    """Makes each backend the default in turn, or skips the test if it has no device."""
    if reason := plait.unavailable_backends().get(request.param):
        pytest.skip(reason)
    with plait.DeviceScope(request.param):
        yield plait.Device(request.param)
