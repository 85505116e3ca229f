import os
import signal
import subprocess
import sys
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
    is_software = "llvmpipe" in plait.device_info(device).name
    count = 10**12 if device == "cpu" else 10**8 if is_software else 10**11 * 4
    return plait.sin(plait.arange(count) * 1e-9).sum()


@pytest.fixture
def on_sigint():
    """Sets the handler for one test. A process in the background starts with none."""
    before = signal.getsignal(signal.SIGINT)
    yield lambda handler: signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGINT, before)


def test_other_threads_run_meanwhile_and_ctrl_c_stops_the_wait(device, on_sigint):
    on_sigint(signal.default_int_handler)
    pending = long_sum(device)
    # The timer needs the GIL to fire.
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        float(pending)
    timer.join()
    assert int(plait.arange(4).sum()) == 6


def test_work_resumes_if_the_handler_raises_nothing(on_sigint):
    calls = []
    on_sigint(lambda *_: calls.append(1))
    pending = (plait.arange(10**9, device="cpu") & 1).sum()
    timer = threading.Timer(0.02, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    assert int(pending) == 10**9 // 2
    timer.join()
    assert calls == [1]


def test_python_exits_cleanly_while_daemon_threads_compute():
    script = """
import threading, time, numpy, plait

def work(borrow):
    while True:
        float((borrow(numpy.ones(100_000)) * 2).sum())

for borrow in [plait.from_dlpack, lambda array: plait.asarray(array, copy=False)] * 2:
    threading.Thread(target=work, args=[borrow], daemon=True).start()
time.sleep(0.2)
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0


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


def test_the_cpu_is_the_default_in_a_forked_child(device):
    script = """
import os, plait
assert plait.ones(2).sum().item() == 2
if os.fork() == 0:
    print(plait.default_device(), plait.arange(3).sum().item(), flush=True)
    os._exit(0)
os.wait()
"""
    environment = os.environ | {"PLAIT_DEVICE": str(device)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed == "cpu 3\n"
