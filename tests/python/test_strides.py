"""The order in which a result's dimensions lie in memory, and what copies share."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import plait
from plait import nn

COPIES = {
    "clone": plait.clone,
    "tensor": plait.tensor,
    "to": lambda x: x.to(plait.float32, copy=True),
    "double": lambda x: x.double(),
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
    "Parameter": lambda x: copy.deepcopy(nn.Parameter(x)),
}
FACTORIES = ["empty_like", "zeros_like", "ones_like", "rand_like", "randn_like"]


def strides_of(array):
    return tuple(stride // array.itemsize for stride in array.strides)


@pytest.mark.parametrize("shape", [(2, 3, 4), (20, 30, 40)])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("key", [np.s_[:], np.s_[::-1, :, ::2]], ids=["dense", "sliced"])
def test_a_copy_is_dense_and_keeps_the_order_of_dimensions(shape, order, key):
    array = np.random.default_rng(0).random(shape, np.float32)
    x, array = plait.tensor(array)[key].permute(order), array[key].transpose(order)
    expected = strides_of(array.copy("K"))
    for name, make in COPIES.items():
        assert make(x).stride() == expected and make(x).tolist() == array.tolist(), name
    for name in FACTORIES:
        assert getattr(plait, name)(x).stride() == expected, name
    filled = plait.full_like(x, 3, requires_grad=True)
    assert filled.stride() == expected and filled.is_leaf and filled.requires_grad and (filled == 3).all()


def test_random_numbers_do_not_depend_on_strides():
    plait.manual_seed(0)
    expected = plait.rand(300, 200)
    plait.manual_seed(0)
    assert plait.equal(plait.rand_like(plait.empty(200, 300).T), expected)


@pytest.mark.parametrize("n", [3, 300])
def test_the_first_operand_that_has_an_order_gives_it_to_the_result(n):
    rows, columns, line = plait.rand(n, n + 1), plait.rand(n + 1, n).T, plait.rand(n + 1)
    for result in columns + rows, line + columns, line.expand(n, -1) * columns, plait.where(columns > 0, rows, rows):
        assert result.stride() == (1, n)
    for result in rows + columns, line + rows, line.expand(n, -1).clone():
        assert result.stride() == (n + 1, 1)
    np.testing.assert_array_equal((columns + rows).numpy(), columns.numpy() + rows.numpy())


def test_tensors_that_are_deep_copied_together_share_one_new_storage():
    base = plait.arange(6.0)
    whole, grid, backwards, repeated = copy.deepcopy([base, base.view(2, 3).T, base[4:0:-2], base[1].expand(3)])
    whole += 10
    assert (grid.tolist(), backwards.tolist(), repeated.tolist()) == (
        [[10, 13], [11, 14], [12, 15]],
        [14, 12],
        [11] * 3,
    )
    assert (grid.stride(), backwards.storage_offset(), base.tolist()) == ((1, 3), 4, [0, 1, 2, 3, 4, 5])
    assert copy.deepcopy(base).storage() != copy.deepcopy(base).storage()


def test_a_copied_module_keeps_its_buffers_on_one_storage():
    module = nn.Module()
    module.register_buffer("table", plait.zeros(2, 2))
    module.register_buffer("row", module.table[1])
    twin = copy.deepcopy(module)
    twin.row.fill_(1)
    assert twin.table.tolist() == [[0, 0], [1, 1]] and not module.table.any()


def test_images_that_are_all_channels_last_join_as_such():
    x = plait.rand(2, 4, 5, 3).permute(0, 3, 1, 2)
    joined = plait.cat([x, x[:, :2]], 1)
    assert joined.stride() == (100, 1, 25, 5) and plait.cat([x, x.contiguous()], 1).is_contiguous()
    np.testing.assert_array_equal(joined.numpy(), np.concatenate([x.numpy(), x.numpy()[:, :2]], 1))


@pytest.mark.parametrize("n", [3, 300])
def test_the_gradient_of_a_leaf_lies_as_the_leaf_does(n):
    w, rows = plait.rand(n, n + 1).T.requires_grad_(), plait.rand(n + 1, n)
    for passes in 1, 2:
        (rows * w).sum().backward()
        assert w.grad.stride() == w.stride() and plait.equal(w.grad, rows * passes)
