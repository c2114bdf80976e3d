#pragma once

#include <functional>
#include <span>
#include <vector>

#include <plait/tensor.hpp>

namespace plait::autograd {

/// Adds, in place, the gradient that `gradient` gives to some elements of `total`.
using AddRule = std::function<void(const Tensor& total, const Tensor& gradient, const std::vector<Tensor>& saved)>;

/// Records, if that is wanted, that `picked` is made of elements of `table`. However often a table is looked up, the
/// backward pass then keeps one gradient for it, and each lookup costs only what it picked.
void record_picked(const char* name, const Tensor& picked, const Tensor& table, std::span<const Tensor> saved,
                   AddRule add, const TangentRule& tangent = {});

}  // namespace plait::autograd
