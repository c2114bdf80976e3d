// Elementwise operations and writes. They run on the slots as they lie, padding and undefined elements included, unless
// a gradient is being recorded: a zero gradient times whatever those slots hold may be NaN.

#include "named/layout.hpp"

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

Tensor operate(Unary op, const Tensor& x) {
  using Function = Tensor (*)(const Tensor&);
  constexpr std::array<Function, 7> kFunctions{plait::neg, plait::abs,  plait::relu, plait::exp,
                                               plait::log, plait::sqrt, plait::tanh};
  // The dtype is part of a named tensor's type, so autocast must not change it.
  return kFunctions[static_cast<std::size_t>(op)](x).to(x.dtype());
}

bool has_idle_slots(Source x) { return x.layout.is_padded || x.data.mask.defined(); }

/// `x` with a harmless value wherever the result is undefined, if a gradient will pass there.
Tensor guarded(Tensor x, const Tensor& mask, bool recorded) {
  return recorded && mask.defined() ? defined_or(mask, x, 1) : std::move(x);
}

template <class F>
Data elementwise(Source x, const F& f) {
  if (!has_idle_slots(x)) return {f(x.data.values).contiguous(), {}, x.data.extents};
  const bool recorded = is_recorded(x.data);
  const auto run = [&](const Data& data) {
    return Data{f(guarded(data.values, data.mask, recorded)).contiguous(),
                data.mask.defined() ? data.mask.clone() : Tensor(), data.extents};
  };
  if (!recorded || !x.layout.is_padded) return run(x.data);
  return arranged({plain(x.layout.axes), run(logical(x))}, x.layout, x.data.extents);
}

Tensor aligned_values(Source x, const Layout& to) {
  return ends_with(to, x.layout) ? x.data.values : aligned(x.data.values, x.layout, x.data.extents, to);
}
Tensor aligned_mask(Source x, const Layout& to) { return aligned(x.data.mask, x.layout, x.data.extents, to); }

Tensor joint_mask(Source a, Source b, const Layout& to, const Shape& extents) {
  if (a.data.mask.defined() && b.data.mask.defined())
    return logical_and(aligned_mask(a, to), aligned_mask(b, to)).contiguous();
  if (!a.data.mask.defined() && !b.data.mask.defined()) return {};
  return aligned_mask(a.data.mask.defined() ? a : b, to).expand(physical_shape(to, extents)).contiguous().clone();
}

Data combined(Binary op, Source a, Source b, const Layout& to, Shape extents, bool recorded) {
  Tensor mask = joint_mask(a, b, to, extents);
  Tensor values =
      operate(op, guarded(aligned_values(a, to), mask, recorded), guarded(aligned_values(b, to), mask, recorded));
  return {values.contiguous(), std::move(mask), std::move(extents)};
}

}  // namespace

Data unary(Unary op, Source x) {
  return elementwise(x, [&](const Tensor& values) { return operate(op, values); });
}

Data converted(Source x, DType dtype) {
  return elementwise(x,
                     [&](const Tensor& values) { return values.dtype() == dtype ? values.clone() : values.to(dtype); });
}

Data normalized(Source x, const AxisInfo* axis) {
  const Data input = logical(x);
  const std::size_t dim = place_of(x.layout.axes, axis);
  const Tensor mask = input.mask.defined() ? input.mask.all(dim, true).expand(input.extents).clone() : Tensor();
  Data result{softmax(guarded(input.values, mask, is_recorded(input)), dim, {input.values.dtype()}), mask,
              input.extents};
  return x.layout.is_plain() ? result : arranged({plain(x.layout.axes), result}, x.layout, input.extents);
}

Data binary(Binary op, Source a, Source b, const Layout& to) {
  Shape extents = resolve(name_of(op), to, {a, b});
  if (&a.layout == &to && ends_with(to, b.layout) && !has_idle_slots(a) && !has_idle_slots(b))
    return {operate(op, a.data.values, b.data.values).contiguous(), {}, std::move(extents)};
  const bool recorded = is_recorded(a.data) || is_recorded(b.data);
  if (!recorded || !to.is_padded) return combined(op, a, b, to, std::move(extents), recorded);
  const Layout whole = plain(to.axes);
  return arranged({whole, combined(op, a, b, whole, extents, recorded)}, to, extents);
}

Data binary(Binary op, Source a, Scalar b) {
  return elementwise(a, [&](const Tensor& values) { return operate(op, values, b); });
}

Data binary(Binary op, Scalar a, Source b) {
  return elementwise(b, [&](const Tensor& values) { return operate(op, a, values); });
}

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
