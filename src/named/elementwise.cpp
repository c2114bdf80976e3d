// Functions of each element. They run on the slots as they lie, padding and undefined elements included, unless those
// could do harm: a zero gradient times whatever they hold may be NaN, and an integer division by it may throw.

#include "named/elementwise.hpp"

#include <functional>

namespace plait::detail::named {
namespace {

Shape joint_extents(const char* operation, const Arguments& arguments, const Layout& to) {
  InlineVector<const Argument*, kMostOperands> named;
  for (const Argument& x : arguments)
    if (x.is_named()) named.push_back(&x);
  if (named.size() == 1) return named[0]->data->extents;
  if (named.size() == 2) return resolve(operation, to, {named[0]->source(), named[1]->source()});
  return resolve(operation, to, {named[0]->source(), named[1]->source(), named[2]->source()});
}

/// `mask` with storage of its own, and a place for each slot.
Tensor own_mask(const Tensor& mask, const Layout& to, const Shape& extents) {
  return mask.expand(physical_shape(to, extents)).clone(MemoryFormat::contiguous_format);
}

Tensor joint_mask(const Arguments& arguments, const Layout& to, const Shape& extents) {
  Tensor joint;
  for (const Argument& x : arguments)
    if (x.is_optional())
      joint = joint.defined() ? logical_and(joint, aligned_mask(x.source(), to)) : aligned_mask(x.source(), to);
  return joint.defined() ? own_mask(joint, to, extents) : joint;
}

Data on_slots(Formula formula, const Arguments& arguments, const Layout& to, Shape extents, bool guards) {
  Tensor mask = joint_mask(arguments, to, extents);
  std::array<Tensor, kMostOperands> values;
  std::array<Bound, kMostOperands> operands;
  for (std::size_t i = 0; i < kMostOperands; ++i) {
    if (arguments[i].is_named()) values[i] = guarded(aligned_values(arguments[i].source(), to), mask, guards);
    operands[i] = arguments[i].is_named() ? Bound(values[i]) : arguments[i].number;
  }
  return {formula(Operands(operands)).contiguous(), std::move(mask), std::move(extents)};
}

Data in_logical_order(Formula formula, const Arguments& arguments, const Layout& to, const Shape& extents) {
  const Layout whole = plain(to.axes);
  return arranged({whole, on_slots(formula, arguments, whole, extents, true)}, to, extents);
}

}  // namespace

Tensor typed(const char* operation, Tensor result, DType dtype) {
  if (result.dtype() == dtype) return result;
  if (!result.is_floating_point() || !is_floating_point(dtype))
    fail<TypeError>("{}: these arguments give {}, but the elements are {}; cast the tensor", operation, result.dtype(),
                    dtype);
  return result.to(dtype);
}

Data elementwise(const char* operation, Formula formula, const Arguments& arguments, const Layout& to, bool guards) {
  Shape extents = joint_extents(operation, arguments, to);
  for (const Argument& x : arguments) guards = guards || (x.is_named() && is_recorded(*x.data));
  return guards && to.is_padded ? in_logical_order(formula, arguments, to, extents)
                                : on_slots(formula, arguments, to, std::move(extents), guards);
}

Data mapped(const char* operation, Formula formula, const Arguments& arguments, const Layout& to, DType dtype,
            Order order) {
  const auto checked = [&](Operands operands) { return typed(operation, formula(operands), dtype); };
  if (order == Order::logical && !to.is_plain())
    return in_logical_order(checked, arguments, to, joint_extents(operation, arguments, to));
  // A guard also keeps a function that returns its operand from giving one storage two masks.
  const bool is_optional = std::any_of(arguments.begin(), arguments.end(), std::mem_fn(&Argument::is_optional));
  const bool may_divide = arguments[1].is_named() && !is_floating_point(dtype) && dtype != bool_;
  return elementwise(operation, checked, arguments, to, is_optional || may_divide);
}

Data chosen(const char* operation, const Arguments& arguments, const Layout& to, DType dtype) {
  const auto& [a, b, condition] = arguments;
  Shape extents = joint_extents(operation, arguments, to);
  const Tensor picks = aligned_values(condition.source(), to);
  const auto pick = [&](const Tensor& first, const Tensor& second, const Bound& first_else, const Bound& second_else) {
    return where(picks, first.defined() ? first : *first_else, second.defined() ? second : *second_else);
  };
  const auto values_of = [&](const Argument& x) { return x.is_named() ? aligned_values(x.source(), to) : Tensor(); };
  const auto mask_of = [&](const Argument& x) { return x.is_optional() ? aligned_mask(x.source(), to) : Tensor(); };

  // Two numbers would give the default dtype.
  const Tensor first =
      a.is_named() || b.is_named() ? values_of(a) : full({}, a.number->number(), {dtype, picks.device()});
  Tensor values = typed(operation, pick(first, values_of(b), a.number, b.number), dtype).contiguous();
  if (!a.is_optional() && !b.is_optional() && !condition.is_optional())
    return {std::move(values), {}, std::move(extents)};
  Tensor mask = pick(mask_of(a), mask_of(b), true, true);
  if (condition.is_optional()) mask = logical_and(mask, mask_of(condition));
  return {std::move(values), own_mask(mask, to, extents), extents};
}

Tensor in_order_of(const char* operation, Source a, Source b) {
  resolve(operation, a.layout, {a, b});
  return aligned(b.data.values, b.layout, b.data.extents, plain(a.layout.axes));
}

}  // namespace plait::detail::named
