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


def test_ranks_share_the_quantised_weights_of_the_first():
    body = """
        layer = plait.nn.Linear(32, 2)
        plait.nn.init.constant_(layer.weight, rank + 1)
        model = plait.nn.parallel.DistributedDataParallel(plait.nn.quantize(layer, bits=4))
        assert layer.weight.is_quantized and (layer.weight.dequantize() == 1).all()
        for step in (1, 2):
            (model(plait.ones(32)).sum() * rank).backward()
            assert layer.bias.grad.tolist() == [step / 2] * 2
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
        if dist.get_rank() == 0:  # the words of two ranks could mix
            print("processors", int((counts > 0).sum()), "threads", int(threads), flush=True)
    """
    _, processors, _, threads = succeeds(run_python(2, body)).split()[:4]
    assert int(threads) == max(int(processors) // 2, 1) * 2
    assert "threads 10" in succeeds(run_python(2, body, before="plait.set_num_threads(5)"))


def test_joining_leaves_the_signal_handlers_as_they_were():
    before = """
import ctypes, signal
def handlers():
    actions = {number: (ctypes.c_void_p * 32)() for number in range(1, 32)}
    return {n: ctypes.CDLL(None).sigaction(n, None, action) or action[0] for n, action in actions.items()}
signal.signal(signal.SIGHUP, print)
signal.signal(signal.SIGABRT, print)
own = handlers()"""
    succeeds(run_python(2, "assert handlers() == own", before=before))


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


SEVERAL = [
    "WORLD_SIZE=4",
    "WORLD_SIZE=4 RANK=0 SLURM_STEP_NUM_TASKS=1",
    "WORLD_SIZE=2 OMPI_COMM_WORLD_SIZE=1 PMI_SIZE=1",
    "SLURM_STEP_NUM_TASKS=2 WORLD_SIZE=1 RANK=0",
    "SLURM_PROCID=3 SLURM_NTASKS=4",
    "RANK=1 WORLD_SIZE=1",
    "RANK=0 SLURM_STEP_NUM_TASKS=1",
    "PALS_LOCAL_SIZE=2 PALS_RANKID=0",
    *(f"{name}=2" for name in ["PMI_SIZE", "MV2_COMM_WORLD_SIZE", "FLUX_JOB_SIZE", "JSM_NAMESPACE_SIZE"]),
    *(f"{name}=2" for name in ["MPI_LOCALNRANKS", "LOCAL_WORLD_SIZE", "LOCAL_RANK", "NODE_RANK"]),
    *(
        f"{name}={n}"
        for name in ["PMI_RANK", "PMI_ID", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "RANK"]
        for n in "01"
    ),
]
ALONE = [
    "SLURM_JOB_ID=7 SLURM_NTASKS=4 SLURM_NPROCS=4 SLURM_PROCID=0 SLURM_LOCALID=0",
    "SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=4 SLURM_PROCID=0 PMIX_RANK=0",
    "OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0 PMIX_RANK=0",
    "PMI_SIZE=1 PMI_RANK=0",
    "WORLD_SIZE=1 RANK=0 LOCAL_RANK=0",
    "WORLD_SIZE= RANK=-1 LOCAL_RANK=-1",
]
# MPI starts once, as a world of one, before it could take any of the variables for those of a launcher of its own.
TRY_ENVIRONMENTS = """
def attempt(settings, **arguments):
    variables = dict(setting.split("=") for setting in settings.split())
    os.environ.update(variables)
    try:
        dist.init_process_group(**arguments)
        dist.destroy_process_group()
        return "alone"
    except dist.DistError as error:
        return str(error)
    finally:
        for name in variables:
            del os.environ[name]
"""


def test_one_of_several_processes_that_mpi_does_not_join_is_refused():
    before = f"""{TRY_ENVIRONMENTS}
assert "WORLD_SIZE is 4, but MPI has joined 1" in attempt("WORLD_SIZE=4")
os.unsetenv("PMIX_RANK")  # Open MPI has set it
for settings in {SEVERAL}:
    assert f": {{settings.partition('=')[0]}} is " in attempt(settings), settings
assert "RANK is 1" in attempt("RANK=1", world_size=1)
assert "world_size is 2" in attempt("", world_size=2, rank=0)
assert "world_size is 2" in attempt("", init_method="tcp://localhost:1?rank=0&world_size=2")
assert "rank is 1" in attempt("", rank=1)"""
    succeeds(run_python(0, "", before=before))


def test_a_single_process_runs_under_any_launcher_without_mpi():
    before = f"""{TRY_ENVIRONMENTS}
for settings in {ALONE}:
    assert attempt(settings) == "alone", settings
assert attempt("PALS_RANKID=0", backend="gloo", init_method="env://", world_size=1, rank=0) == "alone"
assert "libmpi" not in open("/proc/self/maps").read()"""
    succeeds(run_python(0, "", before=before))


def test_ranks_pass_over_a_schedulers_count_but_not_torchruns():
    body = """
        dist.destroy_process_group()
        assert "WORLD_SIZE is 4, but MPI has joined 2" in attempt("WORLD_SIZE=4")
        os.environ.update(SLURM_STEP_NUM_TASKS="5", SLURM_PROCID="4", PMI_SIZE="5")
        dist.init_process_group(rank=rank, world_size=2)
    """
    succeeds(run_python(2, body, before=TRY_ENVIRONMENTS))


def test_nothing_trains_or_deals_samples_without_the_other_ranks():
    body = """
        import copy, pytest

        wrap = plait.nn.parallel.DistributedDataParallel
        model = wrap(plait.nn.Linear(1, 1))
        dist.destroy_process_group()
        for attempt in (
            lambda: wrap(plait.nn.Linear(1, 1)),
            lambda: plait.utils.data.DistributedSampler(range(4)),
            lambda: model(plait.ones(1)).backward(),
            lambda: copy.deepcopy(model)(plait.ones(1)).backward(),
        ):
            pytest.raises(dist.DistError, attempt).match("call init_process_group")
    """
    succeeds(run_python(2, body))


def test_ranks_stay_in_step_after_python_refuses_an_argument():
    body = """
        import pytest

        x, wrap = plait.ones(1), plait.nn.parallel.DistributedDataParallel
        for call, good, bad in [
            (dist.all_reduce, [x], [1.0]),
            (dist.all_reduce, [x], [x, "sum"]),
            (dist.all_reduce, [x], [x.expand(2)]),
            (dist.broadcast, [x, 0], [x]),
            (dist.all_gather, [[x, x.clone()], x], [[x, None], x]),
            (dist.barrier, [], [1]),
            (wrap, [plait.nn.Linear(1, 1)], [x]),
        ]:
            if rank == 0:
                pytest.raises(dist.DistError, call, *good).match("rank 1 at an error")
            else:
                assert pytest.raises(Exception, call, *bad).type is not dist.DistError
            total = plait.ones(1)
            dist.all_reduce(total)
            assert total == 2 and x == 1
    """
    succeeds(run_python(2, body))


def test_pytorchs_idioms_for_a_wrapped_model():
    body = """
        import gc

        wrap = plait.nn.parallel.DistributedDataParallel
        layer, x = plait.nn.Linear(1, 1), plait.full((1,), 1.0 + rank)
        y = wrap(layer)(x)
        gc.collect()
        y.backward()
        assert layer.weight.grad == 1.5

        layer.zero_grad()
        layer._ddp_params_and_buffers_to_ignore = ["bias"]
        layer.bias.data.fill_(rank)
        model = wrap(layer)
        model.require_backward_grad_sync = False
        with model.no_sync():
            pass
        model(x).backward()
        assert layer.weight.grad == 1 + rank
        model.require_backward_grad_sync = True
        model(x).backward(x)
        assert (layer.weight.grad, layer.bias.grad, layer.bias) == (4, 2 + rank, rank)

        norm = wrap(plait.nn.BatchNorm1d(1)).eval()
        norm.module.running_mean.fill_(5 + rank)
        assert norm(plait.full((2, 1), 5.0)).sum() == 0

        told, assigned = (plait.utils.data.DistributedSampler(range(99)) for _ in range(2))
        told.set_epoch(3)
        assert list(told) != list(assigned)
        assigned.epoch = 3
        assert list(told) == list(assigned) and (told.num_samples, told.total_size) == (50, 100)
    """
    succeeds(run_python(2, body))


def test_a_returned_parameter_is_averaged_after_its_wrapper_has_gone():
    body = """
        import collections, dataclasses

        class Holder(plait.nn.Module):
            def forward(self):
                return self.packed

        Pair = collections.namedtuple("Pair", "count value")
        Box = dataclasses.make_dataclass("Box", ["value"], frozen=True)
        for pack, unpack in [
            (lambda p: p, lambda p: p),
            (lambda p: (None, [p]), lambda all: all[1][0]),
            (lambda p: collections.OrderedDict(pair=Pair(1, Box(p))), lambda all: all["pair"].value.value),
        ]:
            holder = Holder()
            holder.gain = plait.nn.Parameter(plait.ones(()))
            holder.packed = pack(holder.gain)
            result = plait.nn.parallel.DistributedDataParallel(holder)()
            (unpack(result) * (1 + rank)).backward()
            assert holder.gain.grad == 1.5 and unpack(holder.packed) is holder.gain

        holder.packed = [plait.ones(1), "text"]
        assert plait.nn.parallel.DistributedDataParallel(holder)() is holder.packed
    """
    succeeds(run_python(2, body))


@pytest.mark.skipif(not Path("/usr/share/datasets/fashion-mnist").is_dir(), reason="needs Debian's data set")
def test_the_demo_learns_on_two_ranks():
    output = succeeds(run(2, BIN / "fashion_mnist", "--epochs", "2"))
    assert "on each of 2 ranks" in output
    assert float(output.rpartition("test accuracy: ")[2]) > 0.85
