#include "define.hpp"

namespace plait::python {

// Each is defined in the file of its subject.
using BindModule = void(nb::module_& module);
using BindClass = void(TensorClass& type);
using BindMethods = void(TensorClass& type, Operations& operations);
using BindOperations = void(Operations& operations);
using BindSubmodule = void(Operations operations);

BindModule bind_errors, bind_dtypes, bind_size, bind_files, bind_checkpoint, bind_module_tools, bind_differentiation;
BindClass bind_operators, bind_pickling;
BindMethods bind_properties, bind_attributes, bind_storage, bind_formats, bind_protocols, bind_indexing, bind_numpy,
    bind_dlpack, bind_autograd, bind_lists, bind_quantization;
BindOperations bind_devices, bind_declared_basic, bind_declared_families, bind_creation, bind_random, bind_writes,
    bind_shape, bind_selection, bind_reduction, bind_statistics, bind_order, bind_product, bind_search, bind_modules,
    bind_functional, bind_pooling, bind_diagnostics, bind_amp;
BindSubmodule bind_optim, bind_data, bind_distributed;
void bind_declared_nn(Operations& functional, Operations& init);
void bind_pointwise(TensorClass& type, Operations& operations, Operations& functional);
void bind_sequences(Operations& operations, Operations& functional);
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
  bind_quantization(type, operations);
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
