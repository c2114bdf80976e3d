"""Starts whole jobs under the launcher that the environment variable MPIEXEC names, and sees how they end."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

TRAIN = Path(__file__).with_name("train.py")
BIN = Path(os.environ["PLAIT_BIN"])


def run(ranks, *command, **environment):
    """With no ranks, there is no launcher. Only a hang takes as long as the timeout."""
    launcher = [os.environ["MPIEXEC"], "-n", str(ranks)] if ranks else []
    return subprocess.run(
        [*launcher, *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        env=os.environ | environment,
    )


def run_python(ranks, body, before="", arguments="", **environment):
    program = f"""
import datetime, os, sys, time
import plait
import plait.distributed as dist
{before}
dist.init_process_group({arguments})
rank, ranks = dist.get_rank(), dist.get_world_size()
{textwrap.dedent(body)}"""
    return run(ranks, sys.executable, "-B", "-c", program, **environment)


def succeeds(job):
    assert job.returncode == 0, job.stdout
    return job.stdout


def train(ranks, folder, *mishap):
    return run(ranks, sys.executable, "-B", TRAIN, folder, *mishap)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Each rank's weights, by the number of ranks."""
    weights = {}
    for ranks in (0, 2, 3):
        folder = tmp_path_factory.mktemp("job")
        succeeds(train(ranks, folder))
        weights[ranks] = [load_file(folder / f"{rank}.safetensors") for rank in range(max(ranks, 1))]
    return weights


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_end_alike_and_as_one_process_does(trained, ranks):
    for name, alone in trained[0][0].items():
        first, *others = (weights[name] for weights in trained[ranks])
        assert all(other.tobytes() == first.tobytes() for other in others), name
        np.testing.assert_allclose(first, alone, rtol=0, atol=2e-6, err_msg=name)


@pytest.mark.parametrize(("mishap", "message"), [("raise", "the data has gone"), ("kill", "signal 9")])
def test_a_rank_that_fails_ends_the_job_which_then_resumes(trained, tmp_path, mishap, message):
    failed = train(2, tmp_path, mishap, "5")
    assert failed.returncode != 0
    assert message in failed.stdout
    assert "resuming at step 5" in succeeds(train(2, tmp_path))
    for name, weight in load_file(tmp_path / "1.safetensors").items():
        assert weight.tobytes() == trained[2][0][name].tobytes(), name


def test_a_failure_ends_ranks_that_are_not_waiting_for_it():
    job = run_python(2, "time.sleep(1000) if rank == 0 else 1 / 0")
    assert job.returncode != 0
    assert "ZeroDivisionError" in job.stdout


def test_a_cpp_rank_that_throws_ends_the_job():
    demo = BIN / "fashion_mnist"
    job = run(1, demo, ":", "-n", "1", demo, "--data", "/no/such/folder")
    assert job.returncode != 0
    assert "cannot find train-images" in job.stdout


def test_a_rank_that_ends_early_is_named():
    job = run_python(3, "rank == 2 or dist.all_reduce(plait.ones(3))")
    assert job.returncode != 0
    assert "rank 2 at the end of its program" in job.stdout


def test_a_rank_that_does_not_answer_times_out():
    body = """
        dist.barrier()
        dist.destroy_process_group()
        dist.init_process_group(timeout=datetime.timedelta(seconds=0.2))
        if rank == 1:
            time.sleep(1000)
        try:
            dist.barrier()
        except dist.DistError as error:
            print(error, flush=True)
        dist.all_reduce(plait.ones(3))
    """
    job = run_python(2, body)
    assert job.returncode != 0
    assert "barrier: the other ranks did not answer in 0.2 s" in job.stdout
    assert "all_reduce: the ranks have been out of reach" in job.stdout


def test_a_rank_that_never_joins_times_out():
    sleeper = "os.environ['PMIX_RANK' if 'PMIX_RANK' in os.environ else 'PMI_RANK'] == '0' or time.sleep(1000)"
    job = run_python(2, "", before=sleeper, arguments="timeout=datetime.timedelta(seconds=0.5)")
    assert job.returncode != 0
    assert "did not join in 0.5 s" in job.stdout


def test_a_model_may_be_copied_on_one_rank_and_return_anything():
    body = """
        import copy, types

        class Scale(plait.nn.Module):
            def __init__(self):
                super().__init__()
                self.gain = plait.nn.Parameter(plait.ones(1))

            def forward(self, x):
                return types.SimpleNamespace(y=x * self.gain if rank == 0 else x * 2)

        wrap = plait.nn.parallel.DistributedDataParallel
        first = wrap(Scale(), bucket_cap_mb=None, process_group=None, static_graph=True)
        average = copy.deepcopy(first) if rank == 0 else None
        for model in (wrap(Scale()), copy.deepcopy(first), first):
            model(plait.ones(1, requires_grad=True)).y.backward()
            assert model.module.gain.grad == 0.5
    """
    succeeds(run_python(2, body))


@pytest.mark.parametrize("ranks", [0, 3])
def test_collectives_take_pytorchs_arguments(ranks):
    body = """
        import numpy as np
        values = np.arange(6.0).reshape(2, 3)
        shared = (values + rank).T
        dist.all_reduce(plait.from_numpy(shared), op=dist.ReduceOp.AVG)
        assert (shared == values.T + (ranks - 1) / 2).all()
        parts = [plait.zeros(2, dtype=plait.int64) for _ in range(ranks)]
        dist.all_gather(tensor_list=parts, tensor=plait.tensor([rank, -rank]))
        assert [part.tolist() for part in parts] == [[other, -other] for other in range(ranks)]
        own, whole = plait.zeros(2, dtype=plait.int64), plait.zeros(2 * ranks, dtype=plait.int64)
        dist.reduce_scatter(output=own, input_list=parts)
        dist.all_gather_into_tensor(output_tensor=whole, input_tensor=own)
        dist.reduce_scatter_tensor(own, whole, dist.ReduceOp.MAX)
        assert own.tolist() == [rank * ranks, -rank * ranks]
        dist.broadcast(own, src=ranks - 1)
        assert own[0] == (ranks - 1) * ranks
        assert list(plait.utils.data.DistributedSampler(range(6), shuffle=False)) == list(range(rank, 6, ranks))
        for wrong in (plait.ones(2 + rank), plait.ones(2, dtype=plait.float64 if rank else plait.float32)):
            try:
                dist.all_reduce(wrong)
            except dist.DistError as error:
                print(error)
    """
    assert succeeds(run_python(ranks, body, arguments="'gloo'")).count("the ranks disagree") == 2 * ranks


def test_ranks_on_a_host_share_its_processors_unless_told():
    body = """
        counts, own = plait.zeros(os.cpu_count() + 64), list(os.sched_getaffinity(0))
        counts[own] = 1
        dist.all_reduce(counts)
        threads = plait.tensor([plait.get_num_threads()])
        dist.all_reduce(threads)
        print("processors", int((counts > 0).sum()), "threads", int(threads), flush=True)
    """
    _, processors, _, threads = succeeds(run_python(2, body)).split()[:4]
    assert int(threads) == max(int(processors) // 2, 1) * 2
    assert "threads 10" in succeeds(run_python(2, body, before="plait.set_num_threads(5)"))


def test_a_forked_child_neither_joins_in_nor_ends_the_job():
    body = """
        if (child := os.fork()) == 0:
            try:
                dist.barrier()
            except dist.DistError:
                sys.exit(0)
            sys.exit(1)
        assert os.waitpid(child, 0)[1] == 0
        dist.barrier()
    """
    succeeds(run_python(2, body))


def test_a_program_alone_loads_no_mpi():
    succeeds(run_python(0, "assert (rank, ranks) == (0, 1) and 'libmpi' not in open('/proc/self/maps').read()"))


def test_a_launcher_that_mpi_does_not_know_is_refused():
    job = run_python(0, "", WORLD_SIZE="4")
    assert job.returncode != 0
    assert "WORLD_SIZE is 4, but MPI has joined 1" in job.stdout


@pytest.mark.skipif(not Path("/usr/share/datasets/fashion-mnist").is_dir(), reason="needs Debian's data set")
def test_the_demo_learns_on_two_ranks():
    output = succeeds(run(2, BIN / "fashion_mnist", "--epochs", "2"))
    assert "on each of 2 ranks" in output
    assert float(output.rpartition("test accuracy: ")[2]) > 0.85
