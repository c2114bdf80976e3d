#pragma once

// Between Python's objects and those of a .pt file. An object that appears twice stays one object.

#include "casters.hpp"
#include "io/objects.hpp"

namespace plait::python {

/// A subclass is taken as its plain type, and NumPy's arrays and numbers as tensors and Python's numbers. Throws
/// TypeError for anything else that the format lacks.
io::Graph graph_of_object(nb::handle value);

/// `encoding` is that of Python 2's strings, or "bytes" to leave them as they are.
nb::object object_of_graph(const io::Graph& graph, const char* encoding);

bool is_mapping(nb::handle object);
/// Undefined unless `value` is a tensor, or a NumPy array or scalar.
Tensor tensor_to_save(nb::handle value);

}  // namespace plait::python
