import gc
import weakref

import numpy as np
import pytest
from checks import assert_same

import plait

VIEWS = [lambda a: a, lambda a: a.T, lambda a: a[1:, ::2], lambda a: a[:, 3], lambda a: a[:0]]


def grid(xp, **options):
    return xp.reshape(xp.arange(24, dtype=xp.float32, **options), (4, 6))


@pytest.mark.parametrize("view", [*VIEWS, lambda a: a[::-1, ::-2]])
def test_numpys_memory_comes_in_with_no_copy(view):
    array = view(grid(np))
    plait.reset_stats()
    x = plait.from_dlpack(array)
    assert plait.stats().bytes_written == 0
    assert_same(x, array)


@pytest.mark.parametrize("view", [*VIEWS, lambda a: a[::-1]])
def test_numpy_reads_any_view(device, view):
    assert_same(np.from_dlpack(view(grid(plait)), device="cpu"), view(grid(np)))


def test_an_export_shares_memory_unless_told_to_copy():
    x = grid(plait, device="cpu")
    whole = np.from_dlpack(x)
    assert np.shares_memory(whole, np.from_dlpack(x.T[::-2], copy=False))
    assert not np.shares_memory(whole, np.from_dlpack(x, copy=True))
    assert not np.from_dlpack(plait.broadcast_to(x, (2, 4, 6))).flags.writeable
    x[0] = -1
    assert whole[0, 1] == -1


def test_a_consumers_write_reaches_no_other_tensor():
    x = plait.asarray([1, 2], device="cpu")
    pending, twin = x * 2, x.astype(x.dtype)
    np.from_dlpack(x)[0] = 9
    assert (pending.tolist(), twin.tolist()) == ([2, 4], [1, 2])


def test_copy_says_whether_memory_is_shared(device):
    array = np.ones(3)
    copied = plait.from_dlpack(array, device=device, copy=True)
    shared = plait.asarray(array, copy=False)
    array[0] = 5
    assert (copied[0], shared[0]) == (1, 5)
    if device != "cpu":
        with pytest.raises(BufferError):
            plait.from_dlpack(array, device=device, copy=False)
        with pytest.raises(BufferError):
            np.from_dlpack(copied, device="cpu", copy=False)


def test_the_owner_lives_just_as_long_as_it_is_needed():
    array = np.ones(1000)
    owner = weakref.ref(array)
    x = plait.from_dlpack(array)
    total = x.sum()
    del array
    gc.collect()
    assert owner() is not None
    del x
    assert owner() is None
    assert total.item() == 1000


def test_the_owner_may_write_once_a_loan_ends():
    frame = np.zeros(4)
    results = []
    for i in range(3):
        frame[:] = i
        with plait.borrow(frame) as x:
            results += [x, x[1:] + 1]
    assert [float(x.max()) for x in results] == [0, 1, 1, 2, 2, 3]


def test_the_unversioned_protocol(device):
    class Old:
        def __init__(self, x):
            self.x = x

        def __dlpack__(self, stream=None):
            return self.x.__dlpack__(stream=stream)

        def __dlpack_device__(self):
            return self.x.__dlpack_device__()

    assert_same(plait.from_dlpack(Old(grid(np))), grid(np))
    assert_same(plait.from_dlpack(Old(grid(plait).T)), grid(np).T)


def peer(name, device):
    if device in ("vulkan", "webgpu"):
        pytest.skip(f"{name} has no such backend")
    return pytest.importorskip(name)


def test_an_unused_capsule_frees_its_memory(device):
    before = plait.stats().bytes_in_use
    plait.ones(1000).__dlpack__(max_version=(1, 0))
    plait.ones(1000).__dlpack__()
    assert plait.stats().bytes_in_use == before


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "bool", "complex64"])
def test_pytorch_both_ways(device, view, dtype):
    torch = peer("torch", device)
    theirs = view(grid(torch, device=str(device)).to(getattr(torch, dtype)))
    ours = plait.from_dlpack(theirs)
    assert (ours.device, ours.dtype.name, ours.tolist()) == (device, dtype, theirs.tolist())
    assert torch.equal(torch.from_dlpack(view(grid(plait).astype(dtype))), theirs)
    assert plait.asarray(theirs).tolist() == theirs.tolist()


def test_jax_both_ways(device):
    jax = peer("jax", device)
    theirs = jax.numpy.from_dlpack(grid(plait) * 2)
    assert theirs.device.platform == ("cpu" if device == "cpu" else "gpu")
    ours = plait.from_dlpack(theirs + 1)
    assert ours.device == device
    assert_same(ours, grid(np) * 2 + 1)


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_work_on_other_streams_is_ordered(device, library):
    if device == "cpu":
        pytest.skip("the CPU has no streams")
    xp = peer(library, device)
    stream = (
        xp.cuda.stream(xp.cuda.Stream())
        if library == "torch"
        else xp.cuda.Stream(non_blocking=True)
    )
    with stream:
        # Each product takes long enough that an unordered read would come too soon.
        for scale in range(1, 5):
            ours = plait.full((4096, 4096), scale, dtype="float32") @ plait.ones((4096, 4096))
            theirs = xp.from_dlpack(ours)
            del ours
            product = theirs @ (theirs * 0 + 1)
            del theirs
            plait.eval(plait.zeros((4096, 4096)).copy())
            assert plait.from_dlpack(product).min().item() == scale * 4096**2


def test_misaligned_memory_can_be_copied():
    odd = np.frombuffer(bytearray(b"\0" + np.arange(3.0).tobytes()), offset=1)
    assert plait.from_dlpack(odd, copy=True).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="aligned"):
        plait.from_dlpack(odd, copy=False)
