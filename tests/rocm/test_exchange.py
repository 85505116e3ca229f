"""DLPack's numbers for ROCm's devices and streams, on the fake HIP library."""

import pytest

import plait

plait.set_cache_dir("")


class Producer:
    """Another library's array, which notes the stream that it is asked to come before."""

    def __init__(self, x):
        self.x = x

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()

    def __dlpack__(self, *, stream, **options):
        self.stream = stream
        return self.x.__dlpack__(stream=stream, **options)


def test_an_import_names_plaits_stream():
    producer = Producer(plait.arange(3, device="rocm:1") * 2)
    assert producer.__dlpack_device__() == (10, 1)
    shared = plait.from_dlpack(producer)
    assert producer.stream == plait.native_stream("rocm:1") != 0
    assert (shared.device, shared.tolist()) == ("rocm:1", [0, 2, 4])


@pytest.mark.parametrize("stream", [None, -1, 0])
def test_an_export_takes_the_standards_streams(stream):
    assert "dltensor" in repr(plait.ones(1, device="rocm").__dlpack__(stream=stream))


@pytest.mark.parametrize("stream", [1, 2, -2])
def test_an_export_refuses_streams_that_rocm_lacks(stream):
    with pytest.raises(ValueError, match=f"rocm:0 has no stream {stream}"):
        plait.ones(1, device="rocm").__dlpack__(stream=stream)


def test_the_caveat_reaches_python():
    assert "has not been run on hardware" in plait.device_info("rocm").caveat
    assert plait.device_info("cpu").caveat == ""
