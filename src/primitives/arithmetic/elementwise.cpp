#include "backends/registry.hpp"
#include "fusion/long_chain.hpp"
#include "primitives/common.hpp"

namespace plait {
namespace {

struct Elementwise {
  using Inputs = std::array<Tensor, 3>;

  const char* name;
  const Formula& formula;
  /// For their numbers.
  const Operands& operands;

  Tensor run(const Inputs& x) const {
    InlineVector<Argument, 3> arguments(operands.begin(), operands.end());
    for (std::size_t i = 0; i < arguments.size(); ++i)
      if (x[i].defined()) arguments[i].array = &array_of(x[i]);
    return wrap(fusion::map(name, formula, arguments));
  }

  Tensor batched(const Batcher& batch, Inputs x) const {
    Shape shape;
    Device device;
    for (const Tensor& input : x) {
      if (!input.defined()) continue;
      shape = broadcast_shapes(name, shape, input.shape());
      if (!input.device().is_cpu()) device = input.device();
    }
    // An example of no dimensions on the CPU goes with any device.
    for (Tensor& input : x)
      if (batch.has(input))
        input = batch.aligned(input.ndim() == 0 && input.device().is_cpu() ? input.to(device) : input, shape.size());
    return compute(*this, x);
  }
};

}  // namespace

Tensor batched_elementwise(const char* operation, const Formula& formula, const Operands& operands) {
  Elementwise::Inputs inputs;
  for (std::size_t i = 0; const Argument& argument : operands) {
    if (argument.array != nullptr)
      inputs[i] = wrap_batched(BatchedArray(static_cast<const BatchedArray&>(*argument.array)));
    ++i;
  }
  return compute(Elementwise{operation, formula, operands}, inputs);
}

Tensor in_one_pass(const std::function<Tensor()>& compute) {
  const fusion::LongChain chain;
  Tensor y = compute();
  if (fusion::LongChain::depth() == 1) eval(y);
  return y;
}

bool is_at_hand(In x) {
  const BatchedArray& array = example_of(x);
  return array.device().is_cpu() && !array.buffer->is_pending() && !array.batch;
}

DType mixed_result_type(const Operands& operands) {
  std::optional<DType> tiers[3];
  for (const auto& [array, number] : operands) {
    DType dtype = number.dtype();
    int tier = 2;
    if (array != nullptr) {
      dtype = array->dtype();
      tier = array->rank() > 0 ? 0 : 1;
    } else if (dtype == float64) {
      dtype = get_default_dtype();
    }
    tiers[tier] = !tiers[tier] || *tiers[tier] == dtype ? dtype : promote_types(*tiers[tier], dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType>& tier : tiers)
    if (tier && (!result || category(*tier) > category(*result))) result = tier;
  return result.value_or(bool_);
}

DType operand_type(const char* operation, DType dtype, const Operands& operands) {
  if (!is_narrow_float(dtype) && !is_integer(dtype)) return dtype;
  for (const auto& [array, number] : operands) {
    if (array != nullptr) {
      if (array->rank() > 0 || array->dtype() == dtype) continue;
      dtype = is_floating_point(dtype) ? float32 : promote_types(dtype, array->dtype());
    } else if (is_integer(dtype) && !holds(compute_type(dtype), number)) {
      if (dtype == uint64 || !holds(int64, number)) check_fits(operation, number, dtype);
      dtype = int64;
    }
  }
  return dtype;
}

DType widest_float(Device device) { return backend_of(device).supports(float64) ? float64 : float32; }

}  // namespace plait
