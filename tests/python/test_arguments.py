"""How calls are read, and what the module says about itself."""

import builtins
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import plait

OWNERS = (plait, plait.Tensor, plait.nn.functional, plait.autograd)
OPERATIONS = [value for owner in OWNERS for value in vars(owner).values() if hasattr(value, "_takes_out")]


def test_every_operation_has_a_docstring_and_refuses_an_unknown_keyword():
    assert len(OPERATIONS) > 300
    for operation in OPERATIONS:
        assert all(doc for _, doc, _ in operation.__nb_signature__), operation
        assert operation.__name__ in operation.__doc__
        assert pickle.loads(pickle.dumps(operation)) is operation
        with pytest.raises(TypeError, match="unexpected keyword argument 'dimm'"):
            operation(plait.ones(2), dimm=0)


def test_numpys_keywords():
    a = np.arange(6).reshape(2, 3)
    x = plait.tensor(a)
    assert x.sum(axis=1, keepdims=True).tolist() == a.sum(axis=1, keepdims=True).tolist()
    assert plait.flip(x, axis=1).tolist() == np.flip(a, axis=1).tolist()
    with pytest.raises(TypeError, match="multiple values"):
        x.sum(dim=0, axis=1)
    with pytest.raises(TypeError):
        x.sum(0, axis=1)
    with pytest.raises(TypeError, match="'axis'"):
        x.exp(axis=0)


def test_sizes_come_as_numbers_or_one_sequence():
    for size in [(2, 3), ((2, 3),), ([2, 3],), (np.int8(2), plait.tensor(3)), (np.array([2, 3]),), (range(2, 4),)]:
        assert plait.zeros(*size).shape == plait.arange(6).view(*size).shape == (2, 3)
    assert plait.zeros(size=(2,)).shape == (2,) and plait.zeros(()).shape == ()


@pytest.mark.parametrize(
    "call",
    [
        lambda x: plait.zeros(2.0),
        lambda x: plait.zeros((2,), 3),
        lambda x: plait.zeros(2, dtype=3),
        lambda x: plait.zeros(2, dtype="float32"),
        lambda x: x.sum(True),
        lambda x: x.sum(0, 1),
        lambda x: x.sum(0.0),
        lambda x: x.unsqueeze(plait.tensor(0.5)),
        lambda x: plait.cat(x),
        lambda x: plait.cat([x, None]),
        lambda x: plait.exp(None),
        lambda x: x + "1",
        lambda x: x + [1, 2],  # noqa: RUF005
        lambda x: x.add(x, alpha=plait.ones((), requires_grad=True)),
    ],
)
def test_an_argument_is_not_misread(call):
    with pytest.raises(TypeError):
        call(plait.ones(2, 2))


def test_out():
    x = plait.tensor([3.0, 1.0])
    out = plait.zeros(2, 2)
    column = out[:, 1]
    assert plait.add(x, 1, out=column) is column and out.tolist() == [[0, 4], [0, 2]]
    grown = plait.empty(0, dtype=plait.float64)
    assert plait.exp(x * 0, out=grown).tolist() == [1, 1] and grown.dtype is plait.float64
    pair = (plait.empty(2), plait.empty(2, dtype=plait.int64))
    assert [part.tolist() for part in plait.sort(x, out=pair)] == [[1, 3], [1, 0]]
    assert plait.neg(x, out=None).tolist() == [-3, -1]
    for bad, error in [(out, plait.ShapeError), (pair[1], plait.TypeError), (pair, plait.TypeError), (5, TypeError)]:
        with pytest.raises(error, match="out"):
            plait.neg(x, out=bad)
    with pytest.raises(plait.AutogradError):
        plait.neg(x.requires_grad_(), out=plait.empty(2))


@pytest.mark.parametrize(
    ("call", "name", "also"),
    [
        (lambda x: x + plait.ones(3), "ShapeError", (ValueError, RuntimeError)),
        (lambda x: x.sum(2), "DimensionError", (IndexError, RuntimeError)),
        (lambda x: x[2], "IndexError", (IndexError,)),
        (lambda x: ~x, "TypeError", (TypeError, RuntimeError)),
        (lambda x: x.long() // 0, "ValueError", (ValueError, RuntimeError)),
        (lambda x: x.as_strided((9,), (1,)), "StorageError", (RuntimeError,)),
        (lambda x: x.to("nowhere"), "DeviceError", (RuntimeError,)),
        (lambda x: x.backward(), "AutogradError", (RuntimeError,)),
    ],
)
def test_errors_are_also_the_built_in_ones(call, name, also):
    with pytest.raises(plait.Error) as caught:
        call(plait.ones(2))
    assert type(caught.value) is getattr(plait, name)
    assert all(isinstance(caught.value, kind) for kind in also)
    assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


def test_a_star_import_hides_no_built_in_error():
    names = {}
    exec("from plait import *", names)
    assert {"Tensor", "nn", "no_grad", "pi", "ShapeError"} <= names.keys()
    assert not [name for name in names if name.endswith("Error") and hasattr(builtins, name)]


def test_plait_works_without_numpy():
    program = "import sys, plait; print((plait.tensor([[1, 2]])[:, [1]] + 1).item(), 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "3 False\n"


def test_the_stubs_accept_a_program_and_catch_its_mistakes(tmp_path):
    program = """
        import plait
        from plait import Tensor

        @plait.no_grad()
        def scaled(x: Tensor) -> Tensor:
            return (2 * x.float()[0].view(2, -1) @ plait.ones(3, 4, dtype=plait.float)).sum(axis=1, keepdims=True)

        rows: int = scaled(plait.zeros((2, 6), device="cpu")).size(0)
        values, indices = plait.ones(3).sort()
        with plait.no_grad():
            values += plait.autograd.grad(values.sum(), [values])[0]
        plait.ones(3).sum(dimm=0)  # type: ignore[call-arg]
        plait.exp("1")  # type: ignore[arg-type]
        shape: str = values.shape  # type: ignore[assignment]
    """
    (tmp_path / "program.py").write_text(textwrap.dedent(program))
    done = subprocess.run([sys.executable, "-m", "mypy", "--strict", "program.py"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()


def test_out_sets_the_dtype_of_an_operation_that_takes_one():
    assert plait.full((1,), 0.1, out=plait.empty(1, dtype=plait.float64)).item() == 0.1
    assert plait.arange(0, 0.2, 0.1, out=plait.empty(2, dtype=plait.float64)).tolist() == [0, 0.1]
    assert plait.ones(1, 2, out=plait.empty(0, dtype=plait.int8)).tolist() == [[1, 1]]
    assert plait.sum(plait.full((3,), 60000.0).half(), 0, out=plait.empty(())).item() == 180000


def test_anything_with_index_is_an_integer():
    class Two:
        def __index__(self):
            return 2

    assert plait.zeros(Two(), 3).unsqueeze(Two()).shape == (2, 3, 1)
