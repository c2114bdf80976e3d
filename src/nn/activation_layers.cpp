#include <plait/nn/activation.hpp>
#include <plait/nn/activation_layers.hpp>

#include "nn/text.hpp"
#include "primitives/common.hpp"

namespace plait::nn {

PReLU::PReLU(int64_t num_parameters, const PReLUOptions& options)
    : weight(register_parameter("weight", full({num_parameters}, options.init, {options.dtype, options.device}))) {}

Tensor PReLU::forward(In x) const {
  check_parameters();
  return functional::prelu(x, weight);
}

std::string PReLU::extra_repr() const { return text("num_parameters={}", weight.numel()); }

RReLU::RReLU(Number lower, Number upper) : lower_(lower), upper_(upper) {}
Tensor RReLU::forward(In x) const { return functional::rrelu(x, {lower_, upper_, is_training()}); }
std::string RReLU::extra_repr() const { return text("lower={}, upper={}", lower_, upper_); }

}  // namespace plait::nn
