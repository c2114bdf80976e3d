#include "wrapper.hpp"

#include "autograd/tensor_impl.hpp"
#include "core/fail.hpp"
#include "gil.hpp"

namespace plait::python {
namespace {

PyTypeObject* tensor_class = nullptr;

detail::TensorImpl& record_of(const Tensor& x) { return *detail::Internals::impl(x); }

PyObject*& attributes_of(PyObject* self) {
  return *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(self) + tensor_class->tp_dictoffset);
}

/// The hooks that would go with this object. One that refers back to it, as a bound method may, makes a cycle.
std::span<const std::shared_ptr<autograd::Hook>> own_hooks(PyObject* self) {
  // The collector asks twice, and would finalise a live hook if a graph has taken hold of the tensor in between.
  if (MayReleaseGil::is_any_released()) return {};
  const Tensor* x = tensor_in(self);
  if (x == nullptr || record_of(*x).references != 1) return {};
  const detail::TensorImpl& impl = record_of(*x);
  const autograd::Listeners* listeners = impl.extras_if_any ? &impl.extras_if_any->listeners : nullptr;
  if (impl.grad_fn) listeners = impl.grad_fn->is_shared() ? nullptr : impl.grad_fn->find_listeners(impl.output);
  if (listeners == nullptr) return {};
  return listeners->hooks;
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(attributes_of(self));
  for (const auto& hook : own_hooks(self))
    if (const auto* own = hook->target<PythonHook>()) Py_VISIT(own->function->ptr());
  return 0;
}

int clear(PyObject* self) {
  Py_CLEAR(attributes_of(self));
  const auto hooks = own_hooks(self);
  for (const auto& hook : std::vector(hooks.begin(), hooks.end())) *hook = nullptr;
  return 0;
}

const PyType_Slot kSlots[] = {
    {Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {Py_tp_clear, reinterpret_cast<void*>(clear)}, {0, nullptr}};

}  // namespace

Wrapper::Wrapper(nb::handle self, Tensor tensor) noexcept : tensor_(std::move(tensor)) {
  record_of(tensor_).wrapper = self.ptr();
}

Wrapper::~Wrapper() {
  void*& registered = record_of(tensor_).wrapper;
  if (registered != nullptr && nb::inst_ptr<Wrapper>(static_cast<PyObject*>(registered)) == this) registered = nullptr;
}

TensorClass make_tensor_class(nb::module_& module) {
  const char* doc = R"(An array of numbers and its gradient history; `plait.tensor` makes one.

Operators work on each element and broadcast, and `@` is `matmul`. Indexing is NumPy's: integers, slices, `...` and None
give a view, and masks and index tensors give a copy. A method whose name ends in an underscore writes in place.)";
  TensorClass type(module, "Tensor", doc, nb::dynamic_attr(), nb::is_weak_referenceable(), nb::pooled(),
                   nb::type_slots(kSlots));
  tensor_class = reinterpret_cast<PyTypeObject*>(type.ptr());
  return type;
}

const Tensor* tensor_in(nb::handle object) noexcept {
  if (!PyObject_TypeCheck(object.ptr(), tensor_class) || !nb::inst_ready(object)) return nullptr;
  return &nb::inst_ptr<Wrapper>(object)->tensor();
}

nb::object to_python(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  // One with no references is being destroyed, and has set off this call through a finaliser.
  if (auto* known = static_cast<PyObject*>(record_of(tensor).wrapper); known != nullptr && Py_REFCNT(known) > 0)
    return nb::borrow(known);
  nb::object self = nb::inst_alloc(reinterpret_cast<PyObject*>(tensor_class));
  new (nb::inst_ptr<Wrapper>(self)) Wrapper(self, std::move(tensor));
  nb::inst_mark_ready(self);
  return self;
}

Tensor PythonHook::operator()(const Tensor& gradient) const {
  const HoldGil gil;
  const nb::object result = call_python(*function, nb::make_tuple(to_python(gradient)));
  if (result.is_none()) return {};
  if (const Tensor* replacement = tensor_in(result)) return *replacement;
  fail<TypeError>("backward: a hook must return a tensor or None, not {}", nb::inst_name(result).c_str());
}

}  // namespace plait::python
