// Arithmetic and writes.

#include "named/elementwise.hpp"

namespace plait::detail::named {
namespace {

struct Arithmetic {
  const char* name;
  Tensor (*result)(const Operand& a, const Operand& b);
  void (*in_place)(const Tensor& target, const Operand& b);
};

const Arithmetic& arithmetic(Binary op) {
  static constexpr Arithmetic kAll[] = {
      {"add", [](auto& a, auto& b) { return add(a, b); }, [](auto& a, auto& b) { a.add_(b); }},
      {"sub", [](auto& a, auto& b) { return sub(a, b); }, [](auto& a, auto& b) { a.sub_(b); }},
      {"mul", [](auto& a, auto& b) { return mul(a, b); }, [](auto& a, auto& b) { a.mul_(b); }},
      {"div", [](auto& a, auto& b) { return div(a, b); }, [](auto& a, auto& b) { a.div_(b); }}};
  return kAll[static_cast<std::size_t>(op)];
}

Data combined(Binary op, const Argument& a, const Argument& b, const Layout& to) {
  return elementwise(
      arithmetic(op).name, [op](Operands x) { return arithmetic(op).result(x.operand(0), x.operand(1)); }, {a, b}, to);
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
  Shape extents = resolve(arithmetic(op).name, to, {a, b});
  return {arithmetic(op).result(a.data.values, b.data.values).contiguous(), {}, std::move(extents)};
}

Data binary(Binary op, Source a, Scalar b) { return combined(op, Argument(a), Argument(b), a.layout); }
Data binary(Binary op, Scalar a, Source b) { return combined(op, Argument(a), Argument(b), b.layout); }

void update(Binary op, Source target, Source b) {
  resolve(arithmetic(op).name, target.layout, {target, b});
  if (has_idle_slots(target) && (is_recorded(target.data) || is_recorded(b.data))) {
    // The gradient may need the operands as they were before the write.
    const Data result = binary(op, {target.layout, cloned(target.data)}, {b.layout, cloned(b.data)}, target.layout);
    return assign(target, {target.layout, result});
  }
  arithmetic(op).in_place(target.data.values, aligned_values(b, target.layout));
  if (b.data.mask.defined()) target.data.mask.logical_and_(aligned_mask(b, target.layout));
}

void update(Binary op, Source target, Scalar b) {
  if (has_idle_slots(target) && is_recorded(target.data)) return assign(target, {target.layout, binary(op, target, b)});
  arithmetic(op).in_place(target.data.values, b);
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
