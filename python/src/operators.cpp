#include <plait/ops/product.hpp>

#include "define.hpp"
#include "primitives/precision.hpp"

namespace plait::python {
namespace {

using Compute = Tensor (*)(const Operand&, const Operand&);
using Update = In (*)(In, const Operand&);

template <class F>
void bind_operator(TensorClass& type, const std::string& name, const F& f) {
  type.def(("__" + name + "__").c_str(), f, nb::is_operator(), nb::call_guard<MayReleaseGil>());
}

void bind_binary(TensorClass& type, const std::string& name, Compute compute, Update update = nullptr) {
  bind_operator(type, name, [compute](In x, const Operand& other) { return compute(x, other); });
  if (update == nullptr) return;
  bind_operator(type, 'r' + name, [compute, divides = name == "truediv"](In x, const Operand& other) {
    // PyTorch's `number / x` is a reciprocal, and has its policy.
    if (divides && is_autocasting()) return compute(other, Autocaster(kSingleOnGpu)(x));
    return compute(other, x);
  });
  bind_operator(type, 'i' + name, update);
}

}  // namespace

void bind_operators(TensorClass& type) {
#define PLAIT_ARITHMETIC(name, function)                                             \
  bind_binary(                                                                       \
      type, name, [](const Operand& a, const Operand& b) { return function(a, b); }, \
      [](In x, const Operand& b) -> In { return x.function##_(b); })
  PLAIT_ARITHMETIC("add", add);
  PLAIT_ARITHMETIC("sub", sub);
  PLAIT_ARITHMETIC("mul", mul);
  PLAIT_ARITHMETIC("truediv", div);
  PLAIT_ARITHMETIC("floordiv", floor_divide);
  PLAIT_ARITHMETIC("mod", remainder);
  PLAIT_ARITHMETIC("pow", pow);
  PLAIT_ARITHMETIC("and", bitwise_and);
  PLAIT_ARITHMETIC("or", bitwise_or);
  PLAIT_ARITHMETIC("xor", bitwise_xor);
  PLAIT_ARITHMETIC("lshift", bitwise_left_shift);
  PLAIT_ARITHMETIC("rshift", bitwise_right_shift);
#undef PLAIT_ARITHMETIC
  for (const auto& [name, compare] :
       {std::pair<const char*, Compute>{"eq", eq}, {"ne", ne}, {"lt", lt}, {"le", le}, {"gt", gt}, {"ge", ge}})
    bind_binary(type, name, compare);
  bind_operator(type, "matmul", [](In x, In other) { return matmul(x, other); });
  bind_operator(type, "rmatmul", [](In x, In other) { return matmul(other, x); });
  bind_operator(
      type, "pos", +[](In x) { return x; });
  bind_operator(
      type, "neg", +[](In x) { return neg(x); });
  bind_operator(
      type, "abs", +[](In x) { return abs(x); });
  bind_operator(
      type, "invert", +[](In x) { return bitwise_not(x); });
}

}  // namespace plait::python
