#include <plait/nn/unpooling.hpp>

#include "nn/text.hpp"

namespace plait::nn {

MaxUnpool::MaxUnpool(int places, const Dims& kernel_size, const functional::MaxUnpoolOptions& options)
    : places_(places), kernel_size_(kernel_size), options_(options) {}

Tensor MaxUnpool::forward(const Tensor& input, const Tensor& indices, const Dims& output_size) const {
  const auto unpool = places_ == 1   ? functional::max_unpool1d
                      : places_ == 2 ? functional::max_unpool2d
                                     : functional::max_unpool3d;
  return unpool(input, indices, kernel_size_,
                {options_.stride, options_.padding, output_size.empty() ? options_.output_size : output_size});
}

std::string MaxUnpool::extra_repr() const { return text("kernel_size={}", kernel_size_); }

}  // namespace plait::nn
