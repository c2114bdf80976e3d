// Arithmetic and writes.

#include "named/elementwise.hpp"

namespace plait::detail::named {
namespace {

const char* name_of(Binary op) { return std::array{"add", "sub", "mul", "div"}[static_cast<std::size_t>(op)]; }

Tensor operate(Binary op, const Operand& a, const Operand& b) {
  switch (op) {
    case Binary::add: return add(a, b);
    case Binary::sub: return sub(a, b);
    case Binary::mul: return mul(a, b);
    default: return div(a, b);
  }
}

const Tensor& operate_in_place(Binary op, const Tensor& target, const Operand& b) {
  switch (op) {
    case Binary::add: return target.add_(b);
    case Binary::sub: return target.sub_(b);
    case Binary::mul: return target.mul_(b);
    default: return target.div_(b);
  }
}

Data combined(Binary op, const Argument& a, const Argument& b, const Layout& to) {
  return elementwise(
      name_of(op), [op](Operands x) { return operate(op, x.operand(0), x.operand(1)); }, {a, b}, to);
}

}  // namespace

Data converted(Source x, DType dtype) {
  const auto formula = [&](Operands operands) {
    const Tensor& values = operands.tensor(0);
    return values.dtype() == dtype ? values.clone() : values.to(dtype);
  };
  return elementwise("cast", formula, {Argument(x)}, x.layout);
}

Data normalized(Tensor (*function)(const Tensor&, Dim, DTypeOption), Source x, const AxisInfo* axis) {
  const Data input = logical(x);
  const std::size_t dim = place_of(x.layout.axes, axis);
  const Tensor mask = input.mask.defined() ? input.mask.all(dim, true).expand(input.extents).clone() : Tensor();
  Data result{function(guarded(input.values, mask, is_recorded(input)), dim, {input.values.dtype()}), mask,
              input.extents};
  return x.layout.is_plain() ? result : arranged({plain(x.layout.axes), result}, x.layout, input.extents);
}

Data binary(Binary op, Source a, Source b, const Layout& to) {
  if (&a.layout != &to || !ends_with(to, b.layout) || has_idle_slots(a) || has_idle_slots(b))
    return combined(op, Argument(a), Argument(b), to);
  Shape extents = resolve(name_of(op), to, {a, b});
  return {operate(op, a.data.values, b.data.values).contiguous(), {}, std::move(extents)};
}

Data binary(Binary op, Source a, Scalar b) { return combined(op, Argument(a), Argument(b), a.layout); }
Data binary(Binary op, Scalar a, Source b) { return combined(op, Argument(a), Argument(b), b.layout); }

void update(Binary op, Source target, Source b) {
  resolve(name_of(op), target.layout, {target, b});
  if (has_idle_slots(target) && (is_recorded(target.data) || is_recorded(b.data))) {
    // The gradient may need the operands as they were before the write.
    const Data result = binary(op, {target.layout, cloned(target.data)}, {b.layout, cloned(b.data)}, target.layout);
    return assign(target, {target.layout, result});
  }
  operate_in_place(op, target.data.values, aligned_values(b, target.layout));
  if (b.data.mask.defined()) target.data.mask.logical_and_(aligned_mask(b, target.layout));
}

void update(Binary op, Source target, Scalar b) {
  if (has_idle_slots(target) && is_recorded(target.data)) return assign(target, {target.layout, binary(op, target, b)});
  operate_in_place(op, target.data.values, b);
}

void assign(Source target, Source source) {
  resolve("copy_from", target.layout, {target, source});
  // The values go first, since only their write can be refused.
  target.data.values.copy_(aligned_values(source, target.layout));
  if (source.data.mask.defined()) {
    target.data.mask.copy_(aligned_mask(source, target.layout));
  } else if (target.data.mask.defined()) {
    target.data.mask.fill_(true);
  }
}

}  // namespace plait::detail::named
