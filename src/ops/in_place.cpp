// The in-place form of each operation that has one.

#include "ops/in_place.hpp"

namespace plait {

// IN_PLACE(name, (parameters), (operands), options...) defines `name_`.
#define PLAIT_EXPAND(...) __VA_OPT__(, ) __VA_ARGS__
#define PLAIT_IN_PLACE(name, parameters, operands, ...)                                                     \
  In Tensor::name##_ parameters const {                                                                     \
    if (try_shortcut(#name, *this PLAIT_EXPAND operands PLAIT_EXPAND(__VA_ARGS__))) return *this;           \
    const auto compute = [&](const auto&... all) { return plait::name(all... PLAIT_EXPAND(__VA_ARGS__)); }; \
    return in_place(#name "_", *this, compute PLAIT_EXPAND operands);                                       \
  }
#define PLAIT_UNARY(name) PLAIT_IN_PLACE(name, (), ())
#define PLAIT_BINARY(name) PLAIT_IN_PLACE(name, (const Operand& b), (b))

PLAIT_UNARY_FUNCTIONS(PLAIT_UNARY)
PLAIT_BINARY_FUNCTIONS(PLAIT_BINARY)
PLAIT_IN_PLACE(add, (const Operand& b, AlphaOption options), (b), options)
PLAIT_IN_PLACE(sub, (const Operand& b, AlphaOption options), (b), options)
PLAIT_IN_PLACE(div, (const Operand& b, DivOptions options), (b), options)
PLAIT_IN_PLACE(round, (RoundOptions options), (), options)
PLAIT_IN_PLACE(clamp, (const Bound& min, const Bound& max), (min, max))
PLAIT_IN_PLACE(clip, (const Bound& min, const Bound& max), (min, max))
PLAIT_IN_PLACE(lerp, (In end, const Operand& weight), (end, weight))
PLAIT_IN_PLACE(addcmul, (In a, In b, ValueOption options), (a, b), options)
PLAIT_IN_PLACE(addcdiv, (In a, In b, ValueOption options), (a, b), options)
PLAIT_IN_PLACE(addmm, (In a, In b, AddmmOptions options), (a, b), options)
PLAIT_IN_PLACE(nan_to_num, (const NanToNumOptions& options), (), options)
PLAIT_IN_PLACE(leaky_relu, (double negative_slope), (), negative_slope)
PLAIT_IN_PLACE(masked_fill, (In mask, const Operand& value), (mask, value))
PLAIT_IN_PLACE(triu, (int64_t diagonal), (), diagonal)
PLAIT_IN_PLACE(tril, (int64_t diagonal), (), diagonal)

}  // namespace plait
