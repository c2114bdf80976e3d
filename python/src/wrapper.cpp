#include "wrapper.hpp"

#include <mutex>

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

/// The Python object that a tensor keeps for itself while nothing else refers to that: it has its address, class and
/// attributes, and no Wrapper. Null if there is none.
PyObject* shell_of(const detail::TensorImpl& impl) {
  const void* kept = impl.extras_if_any ? impl.extras_if_any->python_state.get() : nullptr;
  return kept != nullptr ? static_cast<const nb::object*>(kept)->ptr() : nullptr;
}

/// Whether the tensor would be freed with this object, and so all that it holds.
bool is_sole_owner(PyObject* self) {
  // The collector asks twice, and would finalise what is live if a graph has taken hold of the tensor in between.
  if (MayReleaseGil::is_any_released()) return false;
  const Tensor* x = tensor_in(self);
  return x == nullptr || record_of(*x).references == 1;
}

std::span<const std::shared_ptr<autograd::Hook>> own_hooks(const detail::TensorImpl& impl) {
  const autograd::Listeners* listeners = impl.extras_if_any ? &impl.extras_if_any->listeners : nullptr;
  if (impl.grad_fn) listeners = impl.grad_fn->is_shared() ? nullptr : impl.grad_fn->find_listeners(impl.output);
  if (listeners == nullptr) return {};
  return listeners->hooks;
}

auto accumulation_hooks(const detail::TensorImpl& impl) {
  using Hooks = std::span<const std::shared_ptr<std::function<void(const Tensor&)>>>;
  return impl.extras_if_any ? Hooks(impl.extras_if_any->accumulation_hooks) : Hooks();
}

PyObject* own_shell_of_grad(const detail::TensorImpl& impl) {
  const Tensor* gradient = impl.extras_if_any ? impl.extras_if_any->grad.get() : nullptr;
  if (gradient == nullptr || !gradient->defined() || record_of(*gradient).references != 1) return nullptr;
  return shell_of(record_of(*gradient));
}

// An attribute, a hook or an attribute of the gradient may refer back to the tensor, and make a cycle.

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (!is_sole_owner(self)) return 0;
  Py_VISIT(attributes_of(self));
  const Tensor* x = tensor_in(self);
  if (x == nullptr) return 0;
  for (const auto& hook : own_hooks(record_of(*x)))
    if (const auto* own = hook->target<PythonHook>()) Py_VISIT(own->function->ptr());
  for (const auto& hook : accumulation_hooks(record_of(*x)))
    if (const auto* own = hook->target<PythonHook>()) Py_VISIT(own->function->ptr());
  if (PyObject* shell = own_shell_of_grad(record_of(*x))) Py_VISIT(attributes_of(shell));
  return 0;
}

int clear(PyObject* self) {
  if (!is_sole_owner(self)) return 0;
  Py_CLEAR(attributes_of(self));
  const Tensor* x = tensor_in(self);
  if (x == nullptr) return 0;
  const auto hooks = own_hooks(record_of(*x));
  for (const auto& hook : std::vector(hooks.begin(), hooks.end())) *hook = nullptr;
  const auto later_hooks = accumulation_hooks(record_of(*x));
  for (const auto& hook : std::vector(later_hooks.begin(), later_hooks.end())) *hook = nullptr;
  return 0;
}

destructor usual_dealloc = nullptr;

/// Hands the dying object to its tensor, if that will outlive it.
[[gnu::noinline]] bool leave_as_shell(PyObject* self) noexcept try {
  const Tensor* held = tensor_in(self);
  if (held == nullptr || record_of(*held).references == 1) return false;
  // Callbacks of weak references run here, and may give the tensor another object.
  PyObject_GC_UnTrack(self);
  PyObject_ClearWeakRefs(self);
  const Tensor x = *held;
  detail::TensorImpl& impl = record_of(x);
  if (impl.wrapper != self) return false;
  std::shared_ptr<nb::object> shell = share_with_library(nb::object());
  // A pass that has made the extras may hold this lock while it waits for the GIL.
  if (!impl.extras_if_any) {
    const std::lock_guard lock(impl.mutex);
    impl.extras();
  }
  impl.extras().python_state = shell;
  nb::inst_destruct(self);
  Py_SET_REFCNT(self, 1);
  *shell = nb::steal(self);
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

void dealloc(PyObject* self) {
  const bool is_plain = attributes_of(self) == nullptr && Py_IS_TYPE(self, tensor_class);
  if (is_plain || !leave_as_shell(self)) usual_dealloc(self);
}

void fill(nb::handle self, Tensor&& tensor) {
  new (nb::inst_ptr<Wrapper>(self)) Wrapper(self, std::move(tensor));
  nb::inst_mark_ready(self);
}

[[gnu::noinline]] nb::object revive(Tensor tensor) {
  nb::object self = nb::borrow(shell_of(record_of(tensor)));
  record_of(tensor).extras().python_state.reset();
  fill(self, std::move(tensor));
  PyObject_GC_Track(self.ptr());
  return self;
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

Operators work on each element and broadcast, and `@` is `matmul`. In an index, integers, slices, `...` and None
give a view, and masks and index tensors give a copy. A method whose name ends in an underscore writes in place.)";
  TensorClass type(module, "Tensor", doc, nb::dynamic_attr(), nb::is_weak_referenceable(), nb::pooled(),
                   nb::type_slots(kSlots));
  tensor_class = reinterpret_cast<PyTypeObject*>(type.ptr());
  usual_dealloc = std::exchange(tensor_class->tp_dealloc, dealloc);
  const auto check_subclass = [](nb::handle subclass) {
    for (const char* hook : {"__torch_function__", "__torch_dispatch__"})
      if (nb::hasattr(subclass, hook))
        fail<TypeError>("{} defines {}, which plait would never call", nb::type_name(subclass).c_str(), hook);
  };
  type.attr("__init_subclass__") = nb::steal(PyClassMethod_New(nb::cpp_function(check_subclass).ptr()));
  return type;
}

const Tensor* tensor_in(nb::handle object) noexcept {
  if (is_extremes(object) && PyTuple_GET_SIZE(object.ptr()) == 2) object = PyTuple_GET_ITEM(object.ptr(), 0);
  if (!PyObject_TypeCheck(object.ptr(), tensor_class) || !nb::inst_ready(object)) return nullptr;
  return &nb::inst_ptr<Wrapper>(object)->tensor();
}

nb::object new_wrapper(nb::handle type, Tensor tensor) {
  nb::object self = nb::inst_alloc(type);
  fill(self, std::move(tensor));
  return self;
}

nb::object to_lasting_python(Tensor tensor) {
  nb::object self = to_python(std::move(tensor));
  // An object with a dictionary is one that its tensor keeps.
  if (!self.is_none() && attributes_of(self.ptr()) == nullptr) nb::getattr(self, "__dict__");
  return self;
}

nb::object to_python(Tensor tensor) {
  if (!tensor.defined()) return nb::none();
  // One with no references is being destroyed, and has set off this call through a finaliser.
  if (auto* known = static_cast<PyObject*>(record_of(tensor).wrapper); known != nullptr && Py_REFCNT(known) > 0)
    return nb::borrow(known);
  if (shell_of(record_of(tensor)) != nullptr) return revive(std::move(tensor));
  const bool is_quantized = record_of(tensor).array.buffer->is_encoded();
  return new_wrapper(is_quantized ? quantized_class.ptr() : reinterpret_cast<PyObject*>(tensor_class),
                     std::move(tensor));
}

Tensor PythonHook::operator()(const Tensor& gradient) const {
  const HoldGil gil;
  const nb::object result = call_python(*function, nb::make_tuple(to_python(gradient)));
  if (result.is_none()) return {};
  if (const Tensor* replacement = tensor_in(result)) return *replacement;
  fail<TypeError>("backward: a hook must return a tensor or None, not {}", nb::inst_name(result).c_str());
}

}  // namespace plait::python
