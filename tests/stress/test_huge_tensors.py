"""Real tensors of more than 2^31 and 2^32 elements. They take up to 10 GB of memory, and 5 GB of temporary files.

Most of each is zero, and a few marks lie on both sides of each boundary. An index, count or offset that is cut to 32
bits misses a mark or finds the wrong one. NumPy writes and reads the memory, so that no fault can undo itself.
"""

import zipfile

import numpy as np
import pytest
import safetensors

import plait
import plait.nn.functional as F

ROWS, COLUMNS = 65_537, 65_600
SIZE = ROWS * COLUMNS
PLACES = [5, 2**31 - 1, 2**31 + 7, 2**32 - 1, 2**32 + 11, SIZE - 2]
VALUES = [1, 2, 3, 4, 9, 6]
MARKS = dict(zip(PLACES, VALUES, strict=True))


def marked(dtype=np.uint8, size=SIZE):
    array = np.zeros(size, dtype)
    for place, value in MARKS.items():
        if place < size:
            array[place] = value
    return plait.from_numpy(array)


def marks_of(x):
    """The elements that are not zero, by their row-major places."""
    flat = x.numpy().reshape(-1)
    words = flat.view(f"u{flat.itemsize}")
    step = 2**20
    busy = (start for start in range(0, flat.size, step) if words[start : start + step].max())
    return {
        start + i: flat[start + i].item() for start in busy for i in words[start : start + step].nonzero()[0].tolist()
    }


@pytest.fixture
def x():
    return marked()


@pytest.fixture
def file(tmp_path):
    yield tmp_path / "huge"
    for path in tmp_path.iterdir():
        path.unlink()


def test_views_and_single_elements(x):
    assert SIZE > 2**32 and len(x) == x.numel() == x.nbytes == SIZE
    assert [x[place].item() for place in PLACES] == [x[place - SIZE].item() for place in PLACES] == VALUES
    assert x[2**32 + 10 :][:3].tolist() == [0, 9, 0]
    assert x[2**31 - 1 :: 2**31].tolist() == [2, 4]
    assert x[::-1][1].item() == 6
    assert x.view(ROWS, COLUMNS).T[(2**32 + 11) % COLUMNS, (2**32 + 11) // COLUMNS].item() == 9
    assert [part.numel() for part in x.split(2**31 + 1)] == [2**31 + 1, 2**31 + 1, SIZE - 2**32 - 2]
    assert "0, 6, 0]" in repr(x)


def test_gathers(x):
    places, grid = plait.tensor(PLACES), x.view(ROWS, COLUMNS)
    rows, columns = places // COLUMNS, places % COLUMNS
    for got in (x[places], x[places - SIZE], x.gather(0, places), x.index_select(0, places), grid[rows, columns]):
        assert got.tolist() == VALUES
    assert grid[rows].gather(1, columns[:, None]).flatten().tolist() == VALUES
    assert grid.T[columns].gather(1, rows[:, None]).flatten().tolist() == VALUES
    assert marks_of(grid[plait.arange(ROWS)]) == MARKS
    with pytest.raises(IndexError, match=str(SIZE)):
        x[plait.tensor([SIZE])]


def test_scatters(x):
    places = plait.tensor(PLACES)
    x[places + 1] = 20
    x.index_add_(0, places, plait.full((6,), 10, dtype=plait.uint8))
    x[2**32 + 20 : 2**32 + 22] = 30
    expected = {place: value + 10 for place, value in MARKS.items()} | {place + 1: 20 for place in PLACES}
    assert marks_of(x) == expected | {2**32 + 20: 30, 2**32 + 21: 30}


def test_reductions(x):
    assert (x.sum().item(), x.max().item(), x.argmax().item(), x.count_nonzero().item()) == (25, 9, 2**32 + 11, 6)
    assert x.mean(dtype=plait.float64).item() == 25 / SIZE
    assert x.bincount().tolist() == [SIZE - 6, 1, 1, 1, 1, 0, 1, 0, 0, 1]
    assert x.unique().tolist() == [0, 1, 2, 3, 4, 6, 9]
    assert [part.tolist() for part in x.topk(2)] == [[9, 6], [2**32 + 11, SIZE - 2]]


def test_reductions_of_pending_chains(x):
    x = x.clone()  # work on NumPy's memory is not deferred
    assert (x == 0).sum().item() == SIZE - 6
    assert (x + 200).sum().item() == 200 * SIZE + 25
    assert (100 - x).argmin().item() == 2**32 + 11
    assert (x == 6).any() and not (x == 7).any()
    assert (x.double() + 1).mean().item() == (SIZE + 25) / SIZE


def test_reductions_along_a_dimension(x):
    grid = x.view(ROWS, COLUMNS)
    rows, columns = np.zeros(ROWS, np.int64), np.zeros(COLUMNS, np.int64)
    np.add.at(rows, np.array(PLACES) // COLUMNS, VALUES)
    np.add.at(columns, np.array(PLACES) % COLUMNS, VALUES)
    assert grid.sum(1).tolist() == rows.tolist() and grid.sum(0).tolist() == columns.tolist()
    assert x.view(-1, 2).argmax(0).tolist() == [(SIZE - 2) // 2, (2**32 + 11) // 2]


def test_masks(x):
    mask = marked(bool)
    assert mask.nonzero().flatten().tolist() == PLACES
    assert x[mask].tolist() == VALUES
    x[mask] = plait.tensor(VALUES[::-1], dtype=plait.uint8)
    assert marks_of(x) == dict(zip(PLACES, VALUES[::-1], strict=True))


def test_a_mask_that_chooses_most(x):
    start = 2**31 - 100
    mask = plait.ones(SIZE - start, dtype=plait.bool)
    mask[0] = False
    assert marks_of(x[start:][mask]) == {place - start - 1: value for place, value in MARKS.items() if place > start}


def test_a_scan_and_a_search(x):
    totals = x.cumsum(0, dtype=plait.uint8)
    running = np.cumsum(VALUES).tolist()
    assert totals.numpy()[PLACES].tolist() == running
    assert plait.searchsorted(totals, plait.tensor(running, dtype=plait.uint8)).tolist() == PLACES


@pytest.mark.parametrize(
    ("copy", "move"),
    [
        (lambda x: (x * 3 - x - x).to(plait.int8), lambda place: place),
        (lambda x: x.flip(0), lambda place: SIZE - 1 - place),
        (lambda x: plait.cat([x[:0], x[-3:], x[:-3]]), lambda place: (place + 3) % SIZE),
        (lambda x: x.view(ROWS, COLUMNS).T.contiguous(), lambda place: place % COLUMNS * ROWS + place // COLUMNS),
        (lambda x: F.pad(x, (7, 1)), lambda place: place + 7),
    ],
    ids=["chain", "flip", "cat", "transpose", "pad"],
)
def test_copies(x, copy, move):
    assert marks_of(copy(x)) == {move(place): value for place, value in MARKS.items()}


def test_ranges_and_random_numbers_go_on_past_the_boundaries():
    assert marks_of(plait.arange(SIZE) == 2**32 + 11) == {2**32 + 11: True}
    size = 2**31 + 100
    generator = plait.Generator().manual_seed(1)
    whole = plait.randint(256, (size,), dtype=plait.uint8, generator=generator).numpy()
    generator.manual_seed(1)
    plait.randint(256, (size - 200,), dtype=plait.uint8, generator=generator)
    assert whole[-200:].tolist() == plait.randint(256, (200,), dtype=plait.uint8, generator=generator).tolist()
    assert whole[-100:].tolist() != whole[:100].tolist()


def test_integer_products(x):
    assert (x @ x).item() == sum(value * value for value in VALUES)
    grid = x.view(ROWS, COLUMNS)
    assert (grid @ plait.ones(COLUMNS, dtype=plait.uint8)).tolist() == grid.numpy().sum(1, dtype=np.uint8).tolist()


FLOAT_ROWS = 32_768
FLOAT_MARKS = {place: value for place, value in MARKS.items() if place < FLOAT_ROWS * COLUMNS}


def test_floating_kernels():
    x = marked(np.float32, FLOAT_ROWS * COLUMNS)
    assert x.numel() > 2**31
    grid = x.view(FLOAT_ROWS, COLUMNS)
    assert (x @ x).item() == 14
    assert marks_of(grid @ plait.ones(COLUMNS)) == {0: 1, 2**31 // COLUMNS: 5}
    assert marks_of(plait.ones(8, FLOAT_ROWS).matmul(grid)[7]) == {p % COLUMNS: v for p, v in FLOAT_MARKS.items()}
    assert F.embedding(plait.tensor([2**31 // COLUMNS]), grid).sum().item() == 5
    images = x.view(512, 64, 41, 1600)
    summed = F.conv2d(images, plait.ones(1, 64, 1, 1))
    assert marks_of(summed) == {p // (64 * COLUMNS) * COLUMNS + p % COLUMNS: v for p, v in FLOAT_MARKS.items()}
    assert marks_of(F.max_pool2d(images, (41, 1600))) == {0: 1, 2**31 // COLUMNS: 3}


def test_a_generated_loop_in_place():
    x = plait.zeros(FLOAT_ROWS * COLUMNS, dtype=plait.float16)
    x[plait.tensor(list(FLOAT_MARKS))] = plait.tensor(list(FLOAT_MARKS.values()), dtype=plait.float16)
    x.add_(x * x)
    assert marks_of(x) == {place: value * value + value for place, value in FLOAT_MARKS.items()}


def test_exchange(x):
    for array in (x.numpy(), np.from_dlpack(x), plait.from_dlpack(x.numpy()).numpy()):
        assert array.shape == (SIZE,) and array[PLACES].tolist() == VALUES
    assert np.from_dlpack(x[2**31 - 1 :: 2**31]).tolist() == plait.from_numpy(x.numpy()[2**31 - 1 :: 2**31]).tolist()
    assert np.from_dlpack(x[2**32 + 11 :])[0] == 9


def test_npy(x, file):
    path = file.with_suffix(".npy")
    plait.save(x, path)
    assert np.load(path, mmap_mode="r")[PLACES].tolist() == VALUES
    assert marks_of(plait.load(path)) == MARKS


def test_npz(x, file):
    path = file.with_suffix(".npz")
    plait.save({"huge": x, "last": plait.tensor([7, 8])}, path)
    with np.load(path) as archive:
        assert archive["huge"][PLACES].tolist() == VALUES and archive["last"].tolist() == [7, 8]
    loaded = plait.load(path)
    assert marks_of(loaded["huge"]) == MARKS and loaded["last"].tolist() == [7, 8]


def test_pt(x, file):
    path = file.with_suffix(".pt")
    plait.save({"huge": x, "last": plait.tensor([7, 8])}, path)
    with zipfile.ZipFile(path) as archive:
        assert archive.testzip() is None
    for mmap in False, True:
        loaded = plait.load(path, mmap=mmap)
        assert marks_of(loaded["huge"]) == MARKS and loaded["last"].tolist() == [7, 8]


def test_safetensors(x, file):
    path = file.with_suffix(".safetensors")
    plait.save({"huge": x, "last": plait.tensor([7, 8], dtype=plait.uint8)}, path)
    with safetensors.safe_open(path, "numpy") as stored:
        assert [stored.get_slice("huge")[place : place + 1].item() for place in PLACES] == VALUES
        assert stored.get_tensor("last").tolist() == [7, 8]
    loaded = plait.load(path)
    assert marks_of(loaded["huge"]) == MARKS and loaded["last"].tolist() == [7, 8]
