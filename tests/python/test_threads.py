import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import plait


def test_threads_share_pending_values_and_write_to_one_tensor(device):
    shared = plait.arange(1000) * 3
    table = plait.zeros((4, 50), dtype=plait.int64)

    def work(row):
        for column in range(50):
            table[row][column] = int((shared + row).sum())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert table.tolist() == [[1_498_500 + 1000 * row] * 50 for row in range(4)]


def long_sum(device):
    """Minutes of work on a CPU. A GPU finishes what it has started, so it gets seconds."""
    return plait.sin(plait.arange(10**12 if device == "cpu" else 10**11 * 4) * 1e-9).sum()


def test_other_threads_run_meanwhile_and_ctrl_c_stops_the_wait(device):
    pending = long_sum(device)
    # The timer needs the GIL to fire.
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        float(pending)
    timer.join()
    assert int(plait.arange(4).sum()) == 6


def test_work_resumes_if_the_handler_raises_nothing():
    calls = []
    before = signal.signal(signal.SIGINT, lambda *_: calls.append(1))
    pending = (plait.arange(10**9, device="cpu") & 1).sum()
    timer = threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    try:
        assert int(pending) == 10**9 // 2
    finally:
        timer.join()
        signal.signal(signal.SIGINT, before)
    assert calls == [1]


def test_a_forked_child_computes_on_the_cpu():
    def product():
        x = plait.ones((300, 300), device="cpu")
        return float((x @ x).max())

    assert product() == 300
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            os._exit(0 if product() == 300 else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
