#pragma once

#include <functional>
#include <optional>

#include <plait/tensor.hpp>

namespace plait {

/// A tensor whose first element is at `data`. Unless this throws, `release` is called when its last view has gone.
Tensor borrow(const char* name, void* data, const Shape& shape, const std::optional<Shape>& strides, DType dtype,
              Device device, std::function<void()> release);

}  // namespace plait
