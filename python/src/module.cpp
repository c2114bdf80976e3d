#include "define.hpp"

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
  bind_protocols(type, operations);
  bind_operators(type);
  bind_indexing(type, operations);
  bind_pickling(type);
  bind_numpy(type, operations);
  bind_dlpack(type, operations);
  bind_lists(type, operations);
  bind_autograd(type, operations);
  bind_amp(operations);
  bind_files(module);

  Operations functional = operations.submodule("functional", "plait.nn.functional");
  Operations init = operations.submodule("init", "plait.nn.init");
  // First, since the overloads that are written by hand are tried after these.
  bind_declared(operations, functional, init);
  bind_creation(operations);
  bind_random(operations);
  bind_writes(operations);
  bind_shape(operations);
  bind_selection(operations);
  bind_reduction(operations);
  bind_order(operations);
  bind_product(operations);
  bind_modules(operations);
  bind_search(operations);
  bind_functional(functional);
  bind_differentiation(operations.submodule("differentiation", "plait.autograd").module());
  bind_optim(operations.submodule("optim", "plait._core.optim"));
  bind_checkpoint(operations.submodule("checkpoint", "plait._core.checkpoint").module());
  bind_distributed(operations.submodule("distributed", "plait._core.distributed"));

  module.attr("__name__") = own_name;
}
