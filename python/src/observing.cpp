#include "observing.hpp"

#include <algorithm>

#include "autograd/tensor_impl.hpp"
#include "define.hpp"
#include "fusion/observation.hpp"

namespace plait::python {
namespace {

/// An Observation of tensors.
class WholeCall {
 public:
  WholeCall(std::string_view name, std::span<const Tensor> inputs) {
    const std::vector<Array> arrays = arrays_of(inputs);
    std::vector<const Array*> places;
    places.reserve(arrays.size());
    for (const Array& array : arrays) places.push_back(&array);
    observation_.emplace(name, places, fusion::Observation::Extent::whole);
  }

  void finish(std::span<const Tensor> outputs) { observation_->finish(arrays_of(outputs)); }
  void mark_idle() { observation_->mark_idle(); }

 private:
  static std::vector<Array> arrays_of(std::span<const Tensor> tensors) {
    std::vector<Array> arrays;
    for (const Tensor& x : tensors)
      if (x.defined()) arrays.push_back(example_of(x).whole());
    return arrays;
  }

  std::optional<fusion::Observation> observation_;
};

/// Adds the tensor that `object` is, or those in the list or tuple that it is.
void gather_tensors(nb::handle object, std::vector<Tensor>& found) {
  if (const Tensor* x = tensor_in(object)) return found.push_back(*x);
  if (!PyList_Check(object.ptr()) && !PyTuple_Check(object.ptr())) return;
  for (PyObject* item : std::span(PySequence_Fast_ITEMS(object.ptr()), PySequence_Fast_GET_SIZE(object.ptr())))
    if (const Tensor* x = tensor_in(item)) found.push_back(*x);
}

/// Others that give no tensor only ask for a size or change a setting, and would clutter a profile.
bool reads_elements(std::string_view name) { return name == "item" || name == "equal" || name == "allclose"; }

}  // namespace

Tensor observe(std::string_view name, const Tensor& x, const Tensor* other, const std::function<Tensor()>& compute) {
  const Tensor inputs[] = {x, other != nullptr ? *other : Tensor()};
  return observe(name, inputs, [&] { return std::vector{compute()}; })[0];
}

std::vector<Tensor> observe(std::string_view name, std::span<const Tensor> inputs,
                            const std::function<std::vector<Tensor>()>& compute) {
  WholeCall call(name, inputs);
  std::vector<Tensor> outputs = compute();
  call.finish(outputs);
  return outputs;
}

PyObject* observe_call(std::string_view name, vectorcallfunc function, PyObject* self, PyObject* const* arguments,
                       std::size_t count_and_flag, PyObject* names) try {
  std::vector<Tensor> tensors;
  const std::size_t count = PyVectorcall_NARGS(count_and_flag) + (names != nullptr ? PyTuple_GET_SIZE(names) : 0);
  for (PyObject* argument : std::span(arguments, count)) gather_tensors(argument, tensors);
  WholeCall call(name, tensors);
  tensors.clear();
  nb::object result = nb::steal(function(self, arguments, count_and_flag, names));
  if (!result.is_valid()) return nullptr;
  gather_tensors(result, tensors);
  if (tensors.empty() && !reads_elements(name)) call.mark_idle();
  without_python([&] { call.finish(tensors); });
  return result.release().ptr();
} catch (...) {
  return raise_current_exception();
}

}  // namespace plait::python
