#include <plait/ops/product.hpp>

#include "define.hpp"
#include "observing.hpp"
#include "primitives/precision.hpp"

namespace plait::python {
namespace {

using Compute = Tensor (*)(const Operand&, const Operand&);
using Update = In (*)(In, const Operand&);

template <class F>
void bind_operator(TensorClass& type, const std::string& name, const F& f) {
  type.def(("__" + name + "__").c_str(), f, nb::is_operator(), nb::call_guard<MayReleaseGil>());
}

/// What the profiler and anomaly mode call an operator, and its in-place form.
struct Names {
  const char* plain;
  const char* in_place = nullptr;
};

void bind_binary(TensorClass& type, const std::string& name, Names names, Compute compute, Update update = nullptr) {
  bind_operator(type, name, [compute, operation = names.plain](In x, const Operand& other) {
    return as_operation(operation, x, other.tensor(), [&] { return compute(x, other); });
  });
  if (update == nullptr) return;
  bind_operator(type, 'r' + name,
                [compute, operation = names.plain, divides = name == "truediv"](In x, const Operand& other) {
                  return as_operation(operation, x, other.tensor(), [&] {
                    // PyTorch's `number / x` is a reciprocal, and has its policy.
                    if (divides && is_autocasting()) return compute(other, Autocaster(kSingleOnGpu)(x));
                    return compute(other, x);
                  });
                });
  bind_operator(type, 'i' + name, [update, operation = names.in_place](In x, const Operand& other) {
    return as_operation(operation, x, other.tensor(), [&]() -> Tensor { return update(x, other); });
  });
}

void bind_unary(TensorClass& type, const char* name, const char* operation, Tensor (*compute)(In)) {
  bind_operator(type, name,
                [compute, operation](In x) { return as_operation(operation, x, nullptr, [&] { return compute(x); }); });
}

Tensor multiply(In a, In b) {
  return as_operation("matmul", a, &b, [&] { return matmul(a, b); });
}

}  // namespace

void bind_operators(TensorClass& type) {
#define PLAIT_ARITHMETIC(name, function)                                                                         \
  bind_binary(                                                                                                   \
      type, name, {#function, #function "_"}, [](const Operand& a, const Operand& b) { return function(a, b); }, \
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
    bind_binary(type, name, {name}, compare);
  bind_operator(type, "matmul", [](In x, In other) { return multiply(x, other); });
  bind_operator(type, "rmatmul", [](In x, In other) { return multiply(other, x); });
  bind_operator(
      type, "pos", +[](In x) { return x; });
  bind_unary(type, "neg", "neg", [](In x) { return neg(x); });
  bind_unary(type, "abs", "abs", [](In x) { return abs(x); });
  bind_unary(type, "invert", "bitwise_not", [](In x) { return bitwise_not(x); });
}

}  // namespace plait::python
