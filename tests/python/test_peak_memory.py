"""What work adds to the resident memory at its peak. Each limit counts the tensors that the work has to make."""

import pytest

import peaks
import plait
import plait.nn.functional as F
from sanitizer import needs_usual_allocator

pytestmark = [needs_usual_allocator, pytest.mark.usefixtures("measurable")]

MIB = 1 << 20
OPERAND = 32 * MIB
# For scratch space, and less than an operand.
SLACK = 24 * MIB


def peak_of(work):
    """Unlike `peaks.peak_of`, it leaves pending whatever `work` does."""

    def run():
        work()
        return []

    return peaks.peak_of(run)[0]


def noise(*shape, dtype=plait.float32):
    x = plait.rand(*shape, dtype=dtype, generator=plait.Generator().manual_seed(1))
    plait.eval(x)
    return x


def operand(dtype):
    return noise(OPERAND // 1024 // plait.ones(1, dtype=dtype).element_size(), 1024, dtype=dtype)


def places(high, *shape):
    index = plait.randint(0, high, shape, generator=plait.Generator().manual_seed(2))
    plait.eval(index)
    return index


HALF, SINGLE = plait.bfloat16, plait.float32

# The work, its operand's dtype, and how many tensors of that operand's size it needs.
FORWARD = {
    "median": (lambda x: x.median(), SINGLE, 0),
    "median of columns": (lambda x: x.median(0)[0], HALF, 0),
    "quantile": (lambda x: x.quantile(0.3), SINGLE, 0),
    "quantiles of rows": (lambda x: x.quantile(plait.linspace(0, 1, 5), 1), SINGLE, 0),
    "topk of columns": (lambda x: x.topk(5, 0)[0], SINGLE, 0),
    "sort of columns": (lambda x: x.sort(0)[0], SINGLE, 3),
    "variance": (lambda x: x.var(1), HALF, 0),
    "histc": (lambda x: x.histc(10), HALF, 0),
    "cumsum of a transpose": (lambda x: x.t().cumsum(1), SINGLE, 1),
    "cumsum_": (lambda x: x.cumsum_(1), SINGLE, 0),
    "nonzero": (lambda x: x.nonzero(), plait.float64, 2),
    "multinomial": (lambda x: x.multinomial(2, True), HALF, 0),
    "randperm": (lambda x: plait.randperm(OPERAND // 8), SINGLE, 1),
    "index_add_": (lambda x: x.index_add_(0, places(len(x), len(x)), x[:1].clone().expand_as(x), alpha=2), HALF, 0),
    "addmm": (lambda x: x[:, :4].addmm(x, x[:1024, :4], alpha=2), HALF, 0),
    "addmm_": (lambda x: x.addmm_(x[:, :4].clone(), x[:4].clone()), SINGLE, 0),
    "one output of a linear layer": (lambda x: F.linear(x, x[:1], x[0, :1]), HALF, 0),
    "product of an expanded batch": (lambda x: x[:64].expand(len(x) // 64, 64, 1024) @ x[:1024, :4], SINGLE, 0),
}


@pytest.mark.parametrize("name", FORWARD)
def test_an_operation_makes_no_copy_of_its_operand(name):
    work, dtype, tensors = FORWARD[name]
    x = operand(dtype)
    assert peak_of(lambda: plait.eval(work(x))) <= tensors * OPERAND + SLACK


def unrolled(weight, project):
    h = plait.ones(2, 1024)
    for _ in range(6):
        h = project(h, weight)[:, :1024].tanh()
    return h


BACKWARD = {
    "embedding": (lambda x: sum(F.embedding(i, x, padding_idx=0).sum() for i in places(len(x), 6, 32)), HALF, 1),
    "index": (lambda x: sum(x[i].sum() for i in places(len(x), 6, 32)), SINGLE, 1),
    "gather": (lambda x: sum(x.gather(1, i).sum() for i in places(1024, 6, len(x), 1)), SINGLE, 1),
    "linear": (lambda x: unrolled(x, F.linear), SINGLE, 2),
    "a transpose that is used again": (lambda x: unrolled(x.t(), plait.matmul), SINGLE, 2),
    "cumprod": (lambda x: x.cumprod(1), SINGLE, 2),
    "prod": (lambda x: x.prod(1), HALF, 1),
    "unfold": (lambda x: x.unfold(1, 4, 2), SINGLE, 1),
    "index_put": (lambda x: x.index_put((places(len(x), len(x)),), x[0]), SINGLE, 2),
}


@pytest.mark.parametrize("name", BACKWARD)
def test_a_backward_pass_holds_few_gradients(name):
    work, dtype, tensors = BACKWARD[name]
    x = operand(dtype).requires_grad_()
    assert peak_of(lambda: (work(x).sum().backward(), plait.eval(x.grad))) <= tensors * OPERAND + SLACK


def test_a_given_gradient_is_not_copied():
    x, w = noise(OPERAND // 4096, 4).requires_grad_(), noise(4, 1024)
    y, gradient = x @ w, operand(SINGLE)
    assert peak_of(lambda: y.backward(gradient)) <= SLACK


def test_gradients_are_added_to_existing_ones_as_they_come():
    weights = [noise(1024, 1024).requires_grad_() for _ in range(16)]

    def step():
        h = plait.ones(1, 1024)
        for weight in weights:
            h = F.linear(h, weight) / 1024
        h.sum().backward()

    step()
    first = weights[3].grad.clone()
    plait.eval(first)
    assert peak_of(step) <= SLACK
    assert plait.equal(weights[3].grad, 2 * first)


def test_an_in_place_function_does_not_store_its_result_twice():
    x = operand(SINGLE).requires_grad_()
    y = x * 1
    plait.eval(y)
    assert peak_of(y.sigmoid_) <= SLACK
    y.add_(1).sum().backward()
    assert plait.allclose(x.grad[:8], (lambda s: s * (1 - s))(x[:8].detach().sigmoid()))


# Each makes a result of 1 MiB from storages that it then drops.
PINNING = {
    "sums": lambda fresh: sum(fresh(1) for _ in range(8)) / 8,
    "slivers": lambda fresh: fresh(12)[:256] * 2,
    "gradients": lambda fresh: plait.autograd.grad(
        [(w := fresh(1).requires_grad_()) * fresh(1) * fresh(1) * fresh(1)], [w], [fresh(1)]
    )[0],
}


@pytest.mark.parametrize("name", PINNING)
def test_a_list_of_pending_results_takes_about_their_own_memory(name):
    def fresh(mebibytes):
        x = plait.ones(256 * mebibytes, 1024)
        plait.eval(x)
        return x

    assert peak_of(lambda: [PINNING[name](fresh) for _ in range(24)]) <= 24 * MIB + 16 * MIB + SLACK
