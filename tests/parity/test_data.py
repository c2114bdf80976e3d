"""Data sets, samplers, collation and loaders beside PyTorch's. Random orders differ, so those are compared as sets."""

import collections

import numpy as np
import pytest
import torch

import plait

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

Point = collections.namedtuple("Point", "x y")
SAMPLES = [
    "i",
    "i / 2",
    "i > 2",
    "str(i)",
    "np.float32(i)",
    "np.int16(i)",
    "np.full((2, 3), i, np.uint8)",
    "np.full((100, 100), i, np.float32).T",
    "library.full((2,), i)",
    "(i, [i / 2, str(i)])",
    "Point(i, {'a': np.ones(2) * i, 'b': (b'x', i)})",
    "collections.OrderedDict(k=range(i, i + 2))",
]
PROGRAMS = """
    DataLoader(rows, 3)
    DataLoader(rows, 3, drop_last=True)
    DataLoader(rows, None)
    DataLoader(rows, 2, sampler=[4, -1, 0])
    DataLoader(rows, batch_sampler=[[1], [5, 2]], num_workers=2)
    DataLoader(rows, None, sampler=BatchSampler(SequentialSampler(rows), 3, False))
    DataLoader(rows, 4, collate_fn=len, num_workers=1, persistent_workers=True, prefetch_factor=1)
    DataLoader(Subset(rows, library.tensor([5, 1, 3])), 2)
    DataLoader(Subset(Subset(rows, range(6, 0, -1)), np.array([0, 2, 4])), 2)
    DataLoader(rows + Subset(rows, [2]), 5)
    DataLoader(ConcatDataset([[1, 2], [], [3]]), 2)
    DataLoader(StackDataset(rows, range(7)), 4)
    DataLoader(StackDataset(a=rows, b=range(7)), 4)
    DataLoader(Stream(7), 2)
    DataLoader(Stream(7), 2, num_workers=3)
    DataLoader(Stream(7), 2, num_workers=2, drop_last=True)
    DataLoader(Stream(5), None, num_workers=2)
    DataLoader(ChainDataset([Stream(2), Stream(3)]), 2)
    DataLoader(Stream(2) + Stream(3), 4)
    DataLoader(rows, 2, sampler=DistributedSampler(rows, 3, 1, shuffle=False))
    DataLoader(rows, 2, sampler=DistributedSampler(rows, 3, 2, shuffle=False, drop_last=True))
    sorted(RandomSampler(rows, num_samples=14))
    sorted(SubsetRandomSampler([7, 3, 5]))
    sorted(WeightedRandomSampler([0, 1, 0, 9], 2, replacement=False))
    sorted(DataLoader(range(7), None, shuffle=True, num_workers=2, in_order=False))
    [len(part) for part in random_split(rows, [0.3, 0.3, 0.4])]
    sorted(i for part in random_split(range(7), [2, 5]) for i in part)
"""


def plain(value):
    if isinstance(value, torch.Tensor | plait.Tensor):
        return str(value.dtype).rpartition(".")[2], value.tolist()
    if isinstance(value, dict):
        return type(value), {key: plain(item) for key, item in value.items()}
    return (type(value), [plain(item) for item in value]) if isinstance(value, list | tuple) else value


def outcome(library, code):
    data = library.utils.data

    class Stream(data.IterableDataset):
        def __init__(self, size):
            self.size = size

        def __len__(self):
            return self.size

        def __iter__(self):
            worker = data.get_worker_info()
            return iter(range(worker.id, self.size, worker.num_workers) if worker else range(self.size))

    rows = data.TensorDataset(library.arange(14.0).reshape(7, 2), library.arange(7))
    made = eval(code, globals() | vars(data) | {"np": np, "library": library, "rows": rows, "Stream": Stream})
    return len(made), plain(list(made)), plain(list(made))


@pytest.mark.parametrize("code", [line.strip() for line in PROGRAMS.strip().splitlines()])
def test_a_program(code):
    assert outcome(plait, code) == outcome(torch, code)


@pytest.mark.parametrize("options", ["2", "None", "3, num_workers=1"])
@pytest.mark.parametrize("sample", SAMPLES)
def test_collation(sample, options):
    code = f"DataLoader([{sample} for i in range(5)], {options})"
    assert outcome(plait, code) == outcome(torch, code)
