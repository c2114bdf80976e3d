"""On a GPU, a bad index is an error of the results that it spoilt, and of no others."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import plait
import plait.nn.functional as F

pytestmark = pytest.mark.parametrize("device", plait.devices()[1:], ids=str)

ROWS = [[1, 2], [3, 4], [5, 6]]


@pytest.fixture
def table(device):
    yield plait.tensor(ROWS, dtype=plait.float32, device=device)
    plait.synchronize(device)  # every error has been raised already


def rows(table, *indices):
    return F.embedding(plait.tensor(indices, device=table.device), table)


def is_spoilt(x):
    try:
        x.tolist()
    except IndexError as error:
        assert "index 7 is out of range" in str(error)
        return True
    return False


def elsewhere(f, *arguments):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(f, *arguments).result()


def test_the_result_raises_on_every_thread_and_no_other_does(table):
    before, bad, after = rows(table, 0, 1), rows(table, 0, 7), rows(table, 2, 1)
    assert elsewhere(before.tolist) == ROWS[:2] and after.tolist() == [ROWS[2], ROWS[1]]
    elsewhere(plait.synchronize, table.device)
    assert elsewhere(is_spoilt, bad) and is_spoilt(bad) and is_spoilt(bad)
    assert table.tolist() == ROWS


def test_whatever_is_computed_from_it_raises(table):
    def derived(x):
        index = plait.tensor([0, 1], device=x.device)
        return [
            x[1],
            x.t(),
            x + 1,
            x.sum(),
            x[None].expand(2, 2, 2) @ table[:2].expand(2, 2, 2).clone(),
            x.cumsum(0),
            x.argsort(),
            x[index],
            table[x.argsort()[0]],
            table.clone().index_add_(0, index, x),
        ]

    early, sound = derived(rows(table, 0, 7)), derived(rows(table, 0, 1))
    assert all(map(is_spoilt, early)) and not any(map(is_spoilt, sound))
    assert all(map(is_spoilt, derived(early[2])))


def test_every_way_of_reading_raises(table, tmp_path):
    bad = rows(table, 0, 7)
    for read in (
        repr,
        pickle.dumps,
        plait.Tensor.cpu,
        lambda x: x[0, 0].item(),
        lambda x: x.numpy(force=True),
        lambda x: x.__dlpack__(dl_device=(1, 0)),
        lambda x: plait.zeros(2, 2).copy_(x),
        lambda x: plait.save({"x": x}, tmp_path / "x.safetensors"),
    ):
        with pytest.raises(IndexError, match="embedding"):
            read(bad)
    assert not list(tmp_path.iterdir())


def test_a_write_spoils_only_its_target_until_that_is_overwritten(table):
    bad = rows(table, 7, 0)
    for part, rest in [(1, 2), ((slice(0, 2), 0), (slice(None), 1))]:
        target = table.clone()
        target[part] = bad[0]
        assert is_spoilt(target) and is_spoilt(target[part]) and not is_spoilt(target[rest])
        target[part] += 1
        assert is_spoilt(target[part])
        target[part] = table[0]
        assert not is_spoilt(target)

    bad[:, 0] = table[0]
    assert not is_spoilt(bad[:, 0]) and is_spoilt(bad[:, 1])
    bad[0] = table[0]
    assert not is_spoilt(bad[0]) and is_spoilt(bad)
    bad[1] = table[1]
    assert bad.tolist() == ROWS[:2]

    wide = rows(table, 7, 0, 1).view(2, 3)
    for column in (0, 2, 1):
        assert is_spoilt(wide)
        wide[:, column] = table[column]
    assert wide.t().tolist() == ROWS


def test_a_scatter_spoils_its_target(table):
    target, source = table.clone(), table[:2].clone()
    target.index_add_(0, plait.tensor([0, 7], device=table.device), source)
    assert is_spoilt(target) and not is_spoilt(source)
    assert target.copy_(table).tolist() == ROWS


def test_gradients_and_the_weights_that_they_move_are_spoilt(table):
    weight, other = table.clone().requires_grad_(), table.clone().requires_grad_()
    (rows(weight, 0, 7).sum() + rows(other, 0, 1).sum()).backward()
    assert is_spoilt(weight.grad) and not is_spoilt(weight)
    plait.optim.SGD([weight, other], lr=1).step()
    assert is_spoilt(weight) and other.tolist() == [[0, 1], [2, 3], [5, 6]]


@pytest.mark.parametrize("loss", [F.nll_loss, F.cross_entropy])
def test_a_bad_class_spoils_the_gradient_though_the_loss_is_never_read(table, loss):
    for last, spoilt in [(7, True), (1, False)]:
        scores = table.clone().requires_grad_()
        loss(scores, plait.tensor([0, 1, last], device=table.device)).backward()
        assert is_spoilt(scores.grad) == spoilt


def test_synchronize_raises_what_its_own_thread_has_not_been_told(table):
    rows(table, 7, 0)
    elsewhere(plait.synchronize, table.device)
    with pytest.raises(IndexError, match="index 7"):
        plait.synchronize(table.device)
    kept = rows(table, 7, 0)
    with pytest.raises(IndexError):
        plait.synchronize(table.device)
    assert is_spoilt(kept)


def test_an_empty_result_cannot_carry_the_error_so_the_call_raises(table):
    with pytest.raises(IndexError):
        table[:, :0].index_select(0, plait.tensor([7], device=table.device))
