"""The package's side of plait.distributed, and how jobs start and end. tests/distributed has the
collectives themselves."""

import importlib.util
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import plait
from plait import distributed

LAUNCH = Path(__file__).parents[1] / "distributed" / "launch.sh"
IMPORTS = "import os, signal, sys, time, plait; from plait import distributed, nn\n"

needs_mpi4py = pytest.mark.skipif(not importlib.util.find_spec("mpi4py"), reason="no mpi4py")


def run(ranks, script, attempts=2, **environment):
    """With no ranks there is no launcher. A job that hangs fails by its timeout."""
    launcher = [LAUNCH, str(ranks)] if ranks else []
    command = [*launcher, sys.executable, "-c", IMPORTS + textwrap.dedent(script)]
    variables = os.environ | {"PLAIT_DEVICE": "cpu"} | environment
    with subprocess.Popen(
        command, env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as job:
        try:
            output = job.communicate(timeout=100)[0]
        except subprocess.TimeoutExpired:
            job.kill()
            if attempts == 1:
                raise
            # Now and then Open MPI 4's mpirun deadlocks in aborting, with all of its ranks dead.
            return run(ranks, script, attempts - 1, **environment)
    if job.returncode == 77:
        pytest.skip(output)
    return job.returncode, output


def passes(ranks, script, **environment):
    status, output = run(ranks, textwrap.dedent(script) + "print('finished')", **environment)
    assert (status, output.count("finished")) == (0, max(ranks, 1)), output


def fails(ranks, script, message, **environment):
    status, output = run(ranks, script, **environment)
    assert status != 0 and message in output, output


COLLECTIVES = """
    import numpy as np
    group = distributed.init()
    rank, size = group.rank, group.size
    assert distributed.init() is group and repr(group) == f"Group(rank={rank}, size={size})"
    data = np.random.default_rng(0).integers(-9, 9, (size, 2 * size, size)).astype("float32")
    x = plait.asarray(data[rank].T).T

    def check(result, expected):
        np.testing.assert_allclose(np.asarray(result), expected, rtol=1e-6, strict=True)

    for op in ["sum", "mean", "min", "max"]:
        whole = getattr(data, op)(0)
        check(group.all_reduce(x, op), whole)
        check(group.reduce_scatter(x, op, axis=1), np.split(whole, size, 1)[rank])
    check(group.broadcast(x, root=size - 1), data[-1])
    check(group.all_gather(x, axis=1), np.concatenate(data, 1))
    check(group.all_gather(rank), np.arange(size))
    check(group.all_to_all(x, 0, 1), np.split(np.concatenate(data, 1), size)[rank])
    group.send(x, (rank + 1) % size)
    check(group.recv((rank - 1) % size, device="cpu"), data[rank - 1])
    group.barrier()
    assert group.split(0, key=-rank).rank == size - 1 - rank

    group.broadcast(x)[...] = 100
    check(x, data[rank])
    x = x.detach().requires_grad_()
    (group.all_reduce(x) * (rank + 1)).sum().backward()
    check(x.grad, np.full_like(data[0], size * (size + 1) / 2))

    a, stages = data[0], set()
    expected = a.T @ a @ a.T
    watch = lambda stage, done, flops: stages.add(stage)
    check(distributed.einsum(group, "ji,jk,lk", a, a, a, memory_limit=3, progress=watch), expected)
    assert size == 1 or stages == {"contracting"}
    check(distributed.einsum(group, a, [1, 0], a, [1, 2], a, [3, 2], [3, 0]), expected.T)
"""


@pytest.mark.parametrize("ranks", [0, 3])
def test_collectives_give_numpys_answers(ranks):
    passes(ranks, COLLECTIVES)


def test_training_on_two_ranks_matches_one_with_the_whole_batch(device):
    script = """
        import copy
        group = distributed.init()
        plait.random.seed(0)
        model = nn.Sequential(nn.Linear(4, 6), plait.tanh, nn.Linear(6, 1))
        model.register_buffer("unsaved", [group.rank], persistent=False)
        first = group.all_gather(model.parameters()[0][0, 0].detach())
        assert first[0] != first[1]
        distributed.broadcast_parameters(group, model)
        assert model.unsaved.tolist() == [0]
        serial = copy.deepcopy(model)

        inputs = plait.random.default_rng(1).normal(size=(16, 4))
        def train(network, rows, synchronise):
            optimizer = nn.SGD(network.parameters(), 0.1, momentum=0.9)
            for _ in range(10):
                optimizer.zero_grad()
                nn.mse_loss(network(rows), rows[:, :1] * rows[:, 1:2]).backward()
                synchronise()
                optimizer.step()
        train(model, inputs[group.rank :: 2], lambda: distributed.average_gradients(group, model))
        train(serial, inputs, lambda: None)
        for own, whole in zip(model.parameters(), serial.parameters()):
            assert abs(own - whole).max() < 1e-5
        assert model.parameters()[0][0, 0] != first[0]
    """
    passes(2, script, PLAIT_DEVICE=str(device))


def test_bad_arguments_are_named():
    group, x = distributed.init(), plait.ones(2, device="cpu")
    with pytest.raises(ValueError, match="'prod'"):
        group.all_reduce(x, "prod")
    with pytest.raises(ValueError, match="no rank 1 in a group of 1"):
        group.send(x, 1)
    with pytest.raises(TypeError, match="tensor"):
        distributed.average_gradients(group, [1.0])
    with pytest.raises(distributed.DistributedError, match="itself"):
        group.recv(0)


@pytest.mark.parametrize("variables", [{}, {"SLURM_NTASKS": "4"}, {"SLURM_STEP_NUM_TASKS": "1"}])
def test_a_program_on_its_own_loads_no_mpi(variables):
    script = """
        assert distributed.init().size == 1
        assert "libmpi" not in open("/proc/self/maps").read()
    """
    passes(0, script, **variables)


@pytest.mark.parametrize(
    "variable", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK", "SLURM_STEP_NUM_TASKS"]
)
def test_a_launcher_with_no_mpi_is_an_error(variable):
    variables = {variable: "2", "PLAIT_MPI_LIBRARY": "/absent/libmpi.so"}
    fails(0, "distributed.init()", "cannot load MPI (/absent/libmpi.so", **variables)


def test_a_library_that_is_no_mpi_is_an_error():
    fails(0, "distributed.init()", "lacks MPI_", PMI_SIZE="2", PLAIT_MPI_LIBRARY="libm.so.6")


def test_an_mpi_that_finds_too_few_ranks_is_an_error():
    script = """
        for name in ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"]:
            os.environ.pop(name, None)
        os.environ["SLURM_STEP_NUM_TASKS"] = "2"
        distributed.init()
    """
    fails(1, script, "srun started at least 2 ranks, but MPI finds 1")


def test_ranks_share_the_cores_unless_told_otherwise():
    script = """
        whole = plait.num_threads()
        if os.environ.get("OMPI_COMM_WORLD_RANK", os.environ.get("PMI_RANK")) == "1":
            plait.set_num_threads(5)
        rank = distributed.init().rank
        assert plait.num_threads() == [max(whole // 2, 1), 5][rank]
    """
    passes(2, script, PLAIT_NUM_THREADS="")


def test_dropped_groups_are_freed_and_a_child_of_fork_leaves_the_job_alone():
    script = """
        group = distributed.init()
        # MPICH has room for 2,048 at once.
        for _ in range(2200):
            assert group.split(0).size == 2
        if (child := os.fork()) == 0:
            try:
                group.barrier()
            except distributed.DistributedError as error:
                sys.exit(3 if "child of fork" in str(error) else 1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
        group.barrier()
    """
    passes(2, script)


@pytest.mark.parametrize(
    ("ending", "waiting", "message"),
    [
        ("raise KeyError('lost')", "time.sleep(999)", "rank 1 ends the job"),
        ("sys.exit(3)", "group.barrier()", "exiting with status 3"),
        ("sys.exit(0)", "group.all_reduce(1)", "all_reduce: rank 1 has exited"),
        ("sys.exit(0)", "group.recv(1)", "recv: rank 1 has exited"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "group.barrier()", "signal 9"),
    ],
)
def test_a_rank_that_ends_early_ends_the_job(ending, waiting, message):
    script = f"group = distributed.init()\nif group.rank == 1: {ending}\nelse: {waiting}"
    fails(2, script, message)


def test_the_others_go_on_in_a_group_that_a_rank_which_has_exited_was_not_in():
    script = """
        group = distributed.init()
        pair = group.split(group.rank // 2)
        if pair.size == 2:
            for _ in range(2):
                try:
                    group.barrier()
                    assert False
                except distributed.DistributedError as error:
                    assert "rank 2 has exited" in str(error)
            assert pair.all_reduce(1) == 2
    """
    passes(3, script)


@needs_mpi4py
@pytest.mark.parametrize(
    "start",
    [
        "from mpi4py import MPI; group = distributed.init()",
        "group = distributed.init(); from mpi4py import MPI",
    ],
)
def test_it_lives_alongside_mpi4py(start):
    script = f"""
        {start}
        world = MPI.COMM_WORLD
        assert (world.rank, world.size) == (group.rank, group.size)
        assert world.allreduce(world.rank + 1) == group.all_reduce(group.rank + 1) == 3
    """
    passes(2, script)


@needs_mpi4py
def test_it_keeps_to_the_threads_and_the_lifetime_that_mpi4py_chose():
    script = """
        import concurrent.futures, mpi4py
        mpi4py.rc.thread_level = "funneled"
        from mpi4py import MPI
        group = distributed.init()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            assert "main thread only" in str(pool.submit(group.barrier).exception())
        MPI.Finalize()
        group.barrier()
    """
    fails(1, script, "barrier: MPI has been finalized")


@needs_mpi4py
def test_an_exception_ends_a_job_that_mpi4py_started():
    script = """
        from mpi4py import MPI
        if distributed.init().rank == 1:
            raise KeyError("lost")
        MPI.COMM_WORLD.barrier()
    """
    fails(2, script, "KeyError: 'lost'")
