#pragma once

#include <memory>

#include <plait/tensor.hpp>

namespace plait::distributed {

/// As in `float32 [2, 3]`.
std::string kind_of(const Tensor& x);

/// The elements of a contiguous CPU tensor. Nothing pending reads them while the pointer lives.
std::shared_ptr<void> expose(const Tensor& x);

/// `broadcast`, for another operation that says in `subject` what the tensor is.
void broadcast(const char* operation, const std::string& subject, const Tensor& x, int source);

}  // namespace plait::distributed
