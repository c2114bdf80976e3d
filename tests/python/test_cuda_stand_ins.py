"""The CUDA backend on stand-ins for NVIDIA's libraries, which show what it loads and what it waits for."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import plait

SOURCES = Path(__file__).with_name("stand_ins")
MAJORS = [12, 13]


def has_backend():
    try:
        return bool(plait.device_name("cuda"))
    except plait.DeviceError as error:
        return "libplait_cuda" not in str(error)


pytestmark = pytest.mark.skipif(not has_backend() or not shutil.which("cc"), reason="needs the CUDA backend and cc")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("stand_ins")

    def build(folder, name, source, *libraries):
        (root / folder).mkdir(exist_ok=True)
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", root / folder / name, SOURCES / source]
        subprocess.run([*command, *libraries], check=True, env={**os.environ, "LD_PRELOAD": ""})
        return root / folder / name

    build("driver", "libcuda.so.1", "libcuda.c")
    build("cuda_nvrtc", "libnvrtc-builtins.so.99.1", "companion.c")
    for major in MAJORS:
        build("cuda_nvrtc", f"libnvrtc.so.{major}", "libnvrtc.c", "-ldl")
        build(
            "cublas", f"libcublas.so.{major}", "libcublas.c", build("cublas", f"libcublasLt.so.{major}", "companion.c")
        )
    return root


@pytest.fixture
def run(built, tmp_path):
    def run(code, gpus="8", folders=lambda package: [package]):
        for package in ("cuda_nvrtc", "cublas"):
            for folder in folders(package):
                shutil.copytree(built / package, tmp_path / "nvidia" / folder / "lib", dirs_exist_ok=True)
        environment = {
            **os.environ,
            "LD_LIBRARY_PATH": os.pathsep.join([str(built / "driver"), *filter(None, [os.getenv("LD_LIBRARY_PATH")])]),
            "PYTHONPATH": os.pathsep.join([*sys.path, str(tmp_path)]),
            "PLAIT_CACHE_DIR": str(tmp_path / "kernels"),
            "OCL_ICD_VENDORS": str(built / "driver"),  # no OpenCL, which is slow to load
            "STAND_IN_GPUS": gpus,
        }
        command = [sys.executable, "-uc", "import plait\n" + textwrap.dedent(code)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


@pytest.mark.parametrize(
    "folders", [lambda package: [package], lambda _: [f"cu{major}" for major in MAJORS]], ids=["CUDA 12", "CUDA 13"]
)
def test_libraries_are_found_where_wheels_put_them(run, tmp_path, folders):
    code = """
        x = plait.ones(2, 2, device="cuda")
        x @ x
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libcublas" in line or "libnvrtc" in line})
    """
    product, loaded = run(code, folders=folders)
    assert product == "product" and len(loaded.split()) == 4
    assert all(Path(library).is_relative_to(tmp_path.resolve()) for library in loaded.split())


TRY_THE_FIRST = """
    print(plait.cuda.is_available(), plait.cuda.device_count(), *[d for d in plait.devices() if d.type == "cuda"])
    try:
        plait.ones(1, device="cuda")
    except plait.DeviceError as error:
        print(error)
"""


def test_a_gpu_that_is_too_old_for_the_compiler_is_not_available(run):
    listed, error = run(TRY_THE_FIRST, gpus="6")
    assert listed == "False 0" and "sm_75 and later, not for sm_60" in error


def test_the_others_keep_their_numbers(run):
    listed, error, best = run(TRY_THE_FIRST + "    print(plait.device('gpu'), plait.device_name('gpu'))", gpus="789")
    assert listed == "True 2 cuda:1 cuda:2" and "cuda:1 is" in error and best == "cuda:1 GPU 1"


def test_a_loan_orders_the_stream_that_it_is_told_of_and_ends_only_when_any_other_has_finished(run):
    code = """
        x = plait.ones(2, device="cuda")
        for stream in (None, 1, -1, 2, 4096):
            capsule = x.__dlpack__(stream=stream)
            print("lent to", stream)
            del capsule
    """
    assert run(code) == [
        *["lent to None", "lent to 1"],
        *["lent to -1", "wait for all streams"],
        *["order stream 2", "lent to 2", "wait for all streams"],
        *["order stream 4096", "lent to 4096", "wait for all streams"],
    ]


def test_managed_memory_is_cudas_and_the_producer_orders_its_work(run):
    code = """
        import numpy as np
        from dlpack_structs import CUDA, CUDA_MANAGED, Producer

        for kind, device in [(CUDA_MANAGED, None), (CUDA_MANAGED, "cuda"), (CUDA, "cuda"), (CUDA, "cpu")]:
            producer = Producer(np.arange(2), kind)
            x = plait.from_dlpack(producer, device=device)
            print(x.device, x.tolist(), *producer.requests)
            del x
    """
    assert run(code) == [
        *["cuda:0 [0, 1] {'stream': 1}", "wait for all streams"],
        *["cuda:0 [0, 1] {'stream': 1, 'dl_device': (13, 0)}", "wait for all streams"],
        *["cuda:0 [0, 1] {'stream': 1, 'dl_device': (2, 0)}", "wait for all streams"],
        "cpu [0, 1] {'dl_device': (1, 0)}",
    ]


def test_what_a_bad_index_has_spoilt_reaches_no_other_library(run):
    code = """
        table = plait.ones(2, device="cuda")
        spoilt = table[plait.tensor([7], device="cuda")]
        lent = table.__dlpack__()
        for share in (spoilt.__dlpack__, lambda: table.copy_(spoilt)):
            try:
                share()
            except IndexError:
                print("refused")
    """
    assert run(code) == ["refused", "refused"]
