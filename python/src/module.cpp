#include "define.hpp"

namespace plait::python {

void bind_errors(nb::module_& module);
void bind_dtypes(nb::module_& module);
void bind_size(nb::module_& module);
void bind_files(nb::module_& module);
void bind_checkpoint(nb::module_& module);
void bind_devices(Operations& operations);
void bind_properties(TensorClass& type, Operations& operations);
void bind_attributes(TensorClass& type, Operations& operations);
void bind_storage(TensorClass& type, Operations& operations);
void bind_formats(TensorClass& type, Operations& operations);
void bind_protocols(TensorClass& type, Operations& operations);
void bind_operators(TensorClass& type);
void bind_indexing(TensorClass& type, Operations& operations);
void bind_pickling(TensorClass& type);
void bind_numpy(TensorClass& type, Operations& operations);
void bind_dlpack(TensorClass& type, Operations& operations);
void bind_autograd(TensorClass& type, Operations& operations);
void bind_lists(TensorClass& type, Operations& operations);
void bind_declared_basic(Operations& operations);
void bind_declared_families(Operations& operations);
void bind_declared_nn(Operations& functional, Operations& init);
void bind_creation(Operations& operations);
void bind_pointwise(TensorClass& type, Operations& operations, Operations& functional);
void bind_random(Operations& operations);
void bind_writes(Operations& operations);
void bind_shape(Operations& operations);
void bind_selection(Operations& operations);
void bind_reduction(Operations& operations);
void bind_statistics(Operations& operations);
void bind_order(Operations& operations);
void bind_product(Operations& operations);
void bind_search(Operations& operations);
void bind_modules(Operations& operations);
void bind_module_tools(nb::module_& module);
void bind_sequences(Operations& operations, Operations& functional);
void bind_functional(Operations& operations);
void bind_pooling(Operations& operations);
void bind_differentiation(nb::module_& module);
void bind_diagnostics(Operations& operations);
void bind_amp(Operations& operations);
void bind_optim(Operations operations);
void bind_data(Operations operations);
void bind_distributed(Operations operations);
void bind_distributions(nb::module_& module, nb::handle error);

}  // namespace plait::python

NB_MODULE(_core, module) {
  using namespace plait::python;

  // Tensors that outlive the interpreter, as in a daemon thread, are no fault of the user's.
  nb::set_leak_warnings(false);
  MayReleaseGil::listen();

  // What is defined here takes the name under which the package offers it, so that it prints and pickles by that.
  const nb::object own_name = module.attr("__name__");
  module.attr("__name__") = "plait";
  module.attr("__version__") = PLAIT_VERSION;

  bind_errors(module);
  bind_dtypes(module);
  bind_size(module);
  bind_result_types(module);
  TensorClass type = make_tensor_class(module);
  Operations operations(module, type, true);
  bind_devices(operations);

  bind_properties(type, operations);
  bind_storage(type, operations);
  bind_protocols(type, operations);
  bind_operators(type);
  bind_indexing(type, operations);
  bind_pickling(type);
  bind_numpy(type, operations);
  bind_dlpack(type, operations);
  bind_lists(type, operations);
  bind_autograd(type, operations);
  bind_amp(operations);

  Operations functional = operations.submodule("functional", "plait.nn.functional");
  Operations init = operations.submodule("init", "plait.nn.init");
  // First, since the overloads that are written by hand are tried after these.
  bind_declared_basic(operations);
  bind_declared_families(operations);
  bind_declared_nn(functional, init);
  bind_creation(operations);
  bind_random(operations);
  bind_writes(operations);
  bind_shape(operations);
  bind_formats(type, operations);
  bind_attributes(type, operations);
  bind_selection(operations);
  bind_reduction(operations);
  bind_statistics(operations);
  bind_order(operations);
  bind_product(operations);
  bind_modules(operations);
  bind_module_tools(operations.submodule("module_tools", "plait._core.module_tools").module());
  bind_pointwise(type, operations, functional);
  bind_sequences(operations, functional);
  bind_search(operations);
  bind_functional(functional);
  bind_pooling(functional);
  bind_diagnostics(operations);
  bind_differentiation(operations.submodule("differentiation", "plait.autograd").module());
  bind_optim(operations.submodule("optim", "plait._core.optim"));
  bind_data(operations.submodule("data", "plait._core.data"));
  bind_files(operations.submodule("files", "plait._core.files").module());
  bind_checkpoint(operations.submodule("checkpoint", "plait._core.checkpoint").module());
  bind_distributed(operations.submodule("distributed", "plait._core.distributed"));
  bind_distributions(operations.submodule("distributions", "plait._core.distributions").module(), module.attr("Error"));

  module.attr("__name__") = own_name;
}
