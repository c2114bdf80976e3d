"""What Python sets on a tensor lives as long as the tensor, and no longer."""

import gc
import weakref

import pytest

import plait
from plait.autograd import Function


class Note:
    pass


class Marked(plait.Tensor):
    pass


def with_gradient():
    w = plait.ones(2, requires_grad=True)
    w.sum().backward()
    return w


def test_a_gradient_keeps_its_attributes_and_class():
    w = with_gradient()
    w.grad.note = Note()
    note = weakref.ref(w.grad.note)
    w.sum().backward()
    gc.collect()
    assert w.grad.note is note() is not None
    w.grad = Marked([1, 2])
    assert note() is None and type(w.grad) is Marked and not hasattr(w.grad, "note")


def test_the_collector_spares_the_attributes_of_a_tensor_that_is_still_held():
    w = with_gradient()
    cycle = [w.grad]
    cycle.append(cycle)
    w.grad.itself = w.grad
    del cycle
    gc.collect()
    assert w.grad.itself is w.grad


@pytest.mark.parametrize("holder", [lambda w: w, lambda w: w.grad], ids=["tensor", "gradient"])
def test_an_attribute_that_refers_to_its_tensor_is_collected(holder):
    w = with_gradient()
    holder(w).owner = w
    gone = weakref.ref(w)
    del w
    gc.collect()
    assert gone() is None


class Spy(Function):
    @staticmethod
    def forward(ctx, x, other, seen):
        y = x * 1
        y.label = "output"
        ctx.save_for_backward(other, y)
        ctx.seen = seen
        return y

    @staticmethod
    def backward(ctx, gradient):
        ctx.seen.extend(ctx.saved_tensors)
        return gradient, None, None


@pytest.mark.parametrize("make", [lambda x: x, lambda x: x * 2, plait.zeros_like, lambda x: Marked(x * 2)])
@pytest.mark.parametrize("is_kept", [False, True])
def test_a_saved_tensor_comes_back_as_it_was_known(make, is_kept):
    x, seen = plait.ones(2, requires_grad=True), []
    other = make(x)
    y = Spy.apply(x, other, seen)
    other.label, kind = "input", type(other)
    if not is_kept:
        del other
    y.sum().backward()
    assert (y.label, seen[0].label, seen[1].label, type(seen[0])) == ("output", "input", "output", kind)
    assert not is_kept or seen[0] is other


def test_the_attributes_of_a_saved_tensor_are_freed_with_it():
    other, seen = plait.zeros(2), []
    other.note = Note()
    note, y = weakref.ref(other.note), Spy.apply(plait.ones(2, requires_grad=True), other, seen)
    del other
    assert note() is not None
    y.sum().backward()
    seen.clear()
    assert note() is None


def test_a_function_that_records_nothing_returns_a_view_as_a_view():
    class Flatten(Function):
        forward = staticmethod(lambda _, x: x.view(-1))

    x = plait.zeros(2, 2)
    Flatten.apply(x)[1] = 5
    assert x.tolist() == [[0, 5], [0, 0]]


@pytest.mark.parametrize("hook", ["__torch_function__", "__torch_dispatch__"])
def test_a_subclass_whose_hook_would_be_ignored_is_refused(hook):
    with pytest.raises(TypeError, match=hook):
        type("Logged", (plait.Tensor,), {hook: classmethod(lambda *_: None)})


def test_each_gradient_keeps_an_id_of_its_own():
    weights = [with_gradient() for _ in range(3)]
    ids = [id(w.grad) for w in weights]
    assert len(set(ids)) == 3 and [id(w.grad) for w in reversed(weights)] == ids[::-1]


def test_a_weak_reference_whose_callback_asks_for_the_gradient_gets_one_object():
    w, found = with_gradient(), []
    gradient = w.grad
    watcher = weakref.ref(gradient, lambda _: found.append(w.grad))
    del gradient
    assert watcher() is None and found[0] is w.grad and w.grad.tolist() == [1, 1]
