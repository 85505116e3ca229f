import json
import os
import sys
import threading

import numpy as np
import pytest

import plait
from plait import nn


def next_line():
    return sys._getframe(1).f_lineno + 1


def stored(*shape):
    return plait.asarray(np.ones(shape, np.float32))


def slices(profile, folder):
    """Reading the trace measures no limits."""
    profile.save(folder / "trace.json")
    events = json.loads((folder / "trace.json").read_bytes())["traceEvents"]
    return [event for event in events if event["ph"] == "X"]


def kernels(profile, folder):
    return [event for event in slices(profile, folder) if event["cat"] == "kernel"]


@pytest.fixture
def cpu():
    with plait.DeviceScope("cpu"):
        yield


class Block(nn.Module):
    def __init__(self):
        self.up = nn.Linear(32, 32)

    def forward(self, x):
        return plait.tanh(self.up(x))


class Net(nn.Module):
    def __init__(self):
        self.blocks = [Block() for _ in range(3)]

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x


def test_a_row_has_its_count_bytes_operations_and_line(device):
    x = stored(64, 48)
    with plait.profile() as p:
        for _ in range(3):
            line = next_line()
            y = plait.exp(x) + x
            plait.eval(y)
    (row,) = p.rows()
    assert (row.name, row.count, row.device) == ("exp, add", 3, device)
    assert (row.bytes, row.operations) == (3 * 2 * x.nbytes, 3 * 2 * x.size)
    assert (row.place.file, row.place.line) == (__file__, line)
    assert row.place.function == "test_a_row_has_its_count_bytes_operations_and_line"
    assert row.seconds > 0
    assert row.share_of_limit > 0
    assert f"test_profile.py:{line}" in str(p)
    has_clock = device.backend not in ("cpu", "webgpu")
    assert ("its own clock" in str(p)) == has_clock
    np.testing.assert_allclose(np.asarray(y), np.e + 1, rtol=1e-6)


def test_kernels_are_those_that_stats_counts_even_in_a_loop_that_was_replayed(device, tmp_path):
    x = stored(24, 24)

    def work():
        y = x
        for _ in range(5):
            y = y @ x / 24
        plait.synchronize(y)

    for _ in range(4):
        work()
    plait.reset_stats()
    with plait.profile() as p:
        work()
    assert len(kernels(p, tmp_path)) == plait.stats().kernels_launched == 5


def test_transfers_are_rows_without_a_limit(device, tmp_path):
    with plait.profile() as p:
        stored(100, 100).to("cpu")
    found = [(each["name"], each["args"]["bytes"]) for each in slices(p, tmp_path)]
    expected = [("copy from the host", 40_000), ("copy to the host", 40_000)]
    assert found == ([] if device == "cpu" else expected)
    assert all(row.limited_by == "" and row.place.file == __file__ for row in p.rows())


def test_backward_belongs_to_the_forward_line_and_layers_share_a_row(cpu):
    net, x = Net(), stored(16, 32).requires_grad_()
    plait.eval(*net.parameters())
    with plait.profile() as p:
        net(x).sum().backward()
        plait.eval(x.grad)
    products = [row for row in p.rows() if row.name.startswith("matmul")]
    assert {row.place.label for row in products} <= {f"Net.blocks.{i}.up" for i in "012*"}
    assert {row.place.line for row in products} == {Block.forward.__code__.co_firstlineno + 1}
    assert sum(row.count for row in products if not row.place.is_backward) == 3
    assert sum(row.count for row in products if row.place.is_backward) == 6
    assert sum(row.operations for row in products) == 9 * 2 * 16 * 32 * 32
    assert any(row.place.label == "Net.blocks.*.up" for row in products)


def test_the_share_is_of_the_limit_that_binds(cpu):
    x = stored(400, 400)
    with plait.profile() as p:
        plait.eval(x @ x, -x)
        plait.linalg.cholesky(plait.eye(50))
    limits = {row.name: row.limited_by for row in p.rows()}
    assert (limits["matmul"], limits["negative"], limits["cholesky"]) == (
        "arithmetic",
        "memory",
        "",
    )
    seconds = [row.seconds for row in p.rows()]
    assert seconds == sorted(seconds, reverse=True)
    assert "more rows" in p.table(1)


def test_many_shapes_at_one_place_share_a_row(cpu):
    x = stored(100)
    with plait.profile() as p:
        for length in range(50, 70):
            plait.eval(x[:length].sum())
    assert [(row.count, row.shape) for row in p.rows()] == [(20, "various")]


def test_spans_of_labels_nest_around_their_kernels(cpu, tmp_path):
    x = stored(8)

    @plait.label("inner")
    def inner():
        plait.eval(x + 1)

    with plait.profile() as p, plait.label("outer"):
        inner()
        plait.eval(x * 2)
    found = slices(p, tmp_path)
    assert [each["name"] for each in found] == ["outer", "inner", "add", "multiply"]
    outer, within, add, multiply = [(e["ts"], round(e["ts"] + e["dur"], 3)) for e in found]
    assert within == add
    assert outer == (add[0], multiply[1])
    assert add[1] <= multiply[0]


@pytest.mark.parametrize("name", ['a"b\\c\n\t\x01.py', "é☃.py", os.fsdecode(b"\xff\xfe.py")])
def test_a_trace_is_json_whatever_names_hold(cpu, tmp_path, name):
    code = compile("plait.eval(x + 1)", name, "exec")
    x = stored(8)
    with plait.profile() as p, plait.label(name):
        exec(code, {"plait": plait, "x": x})
    (kernel,) = kernels(p, tmp_path)
    assert kernel["args"]["lines"] == [name.encode(errors="backslashreplace").decode() + ":1"]
    assert "add" in str(p)


def test_each_thread_has_a_track_and_its_own_labels(cpu, tmp_path):
    x, together = stored(1000), threading.Barrier(3)

    def work(name):
        with plait.label(name):
            together.wait()
            for _ in range(20):
                plait.synchronize(plait.sin(x))
            together.wait()

    threads = [threading.Thread(target=work, args=(name,)) for name in "abc"]
    with plait.profile() as p:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len({each["tid"] for each in kernels(p, tmp_path)}) == 3
    assert {row.place.label: row.count for row in p.rows()} == dict.fromkeys("abc", 20)


def test_only_the_work_within_counts(cpu):
    x = stored(300, 300)
    earlier = x @ x
    with plait.profile() as outer:
        with plait.profile() as inner:
            queued = x @ earlier
        inner.rows()  # Measuring limits is no work of the program's.
        plait.eval(-queued)
    plait.eval(x + 1)
    assert [row.name for row in inner.rows()] == ["matmul"]
    assert sorted(row.name for row in outer.rows()) == ["matmul", "negative"]


def test_misuse_is_explained(cpu, tmp_path):
    p = plait.profile()
    with pytest.raises(ValueError, match=r"^profile: it has not begun"):
        p.rows()
    with pytest.raises(KeyError), p:
        raise KeyError
    assert "synchronize" in str(p)
    with pytest.raises(ValueError, match=r"^profile: it has been used"), p:
        pass
    with pytest.raises(FileNotFoundError):
        p.save(tmp_path / "missing" / "trace.json")
    with pytest.raises(TypeError, match=r"^save: "):
        p.save(3)
    with pytest.raises(ValueError, match=r"^profile: "):
        p.table(0)
    with pytest.raises(TypeError, match=r"^label: "):
        plait.label(3)
    assert slices(p, tmp_path) == []
