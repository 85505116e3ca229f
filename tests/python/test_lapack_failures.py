"""A LAPACK whose iterations fail, which no known matrix brings about, or that has no room."""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest

# Each routine answers a query for room, and fails on a matrix that begins with 7. Divide and
# conquer fails on 6 too, and spoils the matrix.
MOCK = """
static int outcome(double* a, double* work, int* room) {
  *work = 1;
  return *room != -1 && *a == 7;
}
typedef void* Any;
void dsyevd_(Any job, Any triangle, Any n, Any a, Any pitch, Any values, Any work, Any room,
             Any integers, Any count, int* info) {
  *info = outcome(a, work, room);
}
void dgesdd_(Any job, Any m, Any n, Any a, Any pitch, Any values, Any u, Any u_pitch, Any v,
             Any v_pitch, Any work, int* room, Any integers, int* info) {
  *info = outcome(a, work, room) || (*room != -1 && *(double*)a == 6);
  if (*room != -1) *(double*)a = 0;
}
void dgesvd_(Any left, Any right, Any m, Any n, Any a, Any pitch, double* values, Any u,
             Any u_pitch, Any v, Any v_pitch, Any work, Any room, int* info) {
  *info = outcome(a, work, room);
  *values = *(double*)a;
}
void dgeev_(Any left, Any right, Any n, Any a, Any pitch, Any real, Any imaginary, Any u,
            Any u_pitch, Any v, Any v_pitch, Any work, Any room, int* info) {
  *info = outcome(a, work, room);
}
"""

SCRIPT = """
import plait
from plait import linalg

x = plait.ones((2, 3, 4, 4), dtype=plait.float64, device="cpu")
x[1, 2, 0, 0] = 7
for function, a in [(linalg.eigh, x), (linalg.svd, x), (linalg.eigvals, x[1, 2]), (linalg.qr, x)]:
    try:
        function(a)
    except (linalg.LinAlgError, plait.DeviceError) as error:
        print(type(error).__name__, error)
print(linalg.svdvals(6 * x[0, 0, :1, :1]).tolist())
"""


def test_an_svd_is_retried_and_a_matrix_that_did_not_converge_is_named(tmp_path):
    if importlib.util.find_spec("scipy_openblas32") or not shutil.which("cc"):
        pytest.skip("the mock needs a C compiler, and no LAPACK that comes before it")
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libopenblas.so.0"]
    subprocess.run(command, input=MOCK, text=True, check=True)
    folders = filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")])
    environment = {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(folders)}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    assert output.splitlines() == [
        "LinAlgError eigh: the matrix at (1, 2) of the batch did not converge",
        "LinAlgError svd: the matrix at (1, 2) of the batch did not converge",
        "LinAlgError eigvals: the matrix did not converge",
        "DeviceError LAPACK is too old: it lacks dgeqrf_",
        "[6.0]",
    ]


CRAMPED = """
import resource, sys
import plait

x = plait.random.normal(size=(8, 300, 300), dtype=plait.float64, device="cpu")
x.sum().item()
if sys.argv[2] == "loaded":
    plait.linalg.svdvals(x[0, :2, :2])
with open("/proc/self/statm") as file:
    used = int(file.read().split()[0]) * resource.getpagesize()
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (used + int(sys.argv[1]) * 2**20, limits[1]))
for a in [x[0], x]:
    try:
        plait.linalg.svdvals(a)
    except MemoryError:
        pass
resource.setrlimit(resource.RLIMIT_AS, limits)
print(plait.linalg.svdvals(plait.eye(2, device="cpu")).tolist())
"""


@pytest.mark.parametrize("state", ["fresh", "loaded"])
@pytest.mark.parametrize("megabytes", [20, 100, 200, 300, 400, 500])
def test_a_factorisation_without_room_ends_and_can_be_tried_again(megabytes, state):
    command = [sys.executable, "-c", CRAMPED, str(megabytes), state]
    assert subprocess.check_output(command, text=True, timeout=120) == "[1.0, 1.0]\n"
