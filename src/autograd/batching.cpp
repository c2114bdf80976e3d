#include "autograd/batching.hpp"

#include <algorithm>

#include "autograd/record.hpp"
#include "core/fail.hpp"

namespace plait::autograd {

Tensor expose(const Tensor& x, Level level, int64_t size) {
  Tensor y = wrap_batched(example_of(x).exposed(level, size));
  const auto rule = [level](const Tensor& g) {
    SummedLevels::enter(level);
    return hide(g, level);
  };
  record("vmap", y, tangents([&](const Tensor& t) { return expose(t, level, size); }), wrt(x, rule));
  return y;
}

Tensor hide(const Tensor& x, Level level) {
  Tensor y = wrap_batched(example_of(x).hidden(level));
  const auto rule = [level, size = x.size(0)](const Tensor& g) {
    if (!SummedLevels::has(level))
      fail<AutogradError>(
          "backward: a pass that starts inside vmap cannot reach a tensor that was mapped over; use func.grad, or "
          "start from what vmap returns");
    return expose(g, level, size);
  };
  record("vmap", y, tangents([&](const Tensor& t) { return hide(t, level); }), wrt(x, rule));
  return y;
}

Tensor spread_over(Tensor x, const Ref<Batch>& batch) {
  if (covers(example_of(x).batch, batch)) return x;
  BatchedArray array = example_of(x);
  for (const BatchDim& dim : batch->dims) array = array.exposed(dim.level, dim.size).hidden(dim.level);
  Tensor y = wrap_batched(std::move(array));
  record_elementwise("expand", y, wrt(x, pass_through));
  return y;
}

void SummedLevels::enter(Level level) {
  if (!has(level)) innermost_->levels_.push_back(level);
}

bool SummedLevels::has(Level level) {
  return innermost_ != nullptr && std::ranges::count(innermost_->levels_, level) > 0;
}

Tensor SummedLevels::conform(const Tensor& gradient, const Ref<Batch>& operand, Level level) {
  const BatchDim *own = find_level(example_of(gradient).batch, level), *wanted = find_level(operand, level);
  if (own != nullptr) return wanted != nullptr ? gradient : expose(gradient, level, own->size).sum(0);
  return wanted != nullptr ? hide(expose(gradient, level, wanted->size), level) : gradient;
}

void SharedOperand::join_examples(Tensor& a, Tensor& b, int64_t dim) const {
  const Ref<Batch> batch = example_of(a).batch;
  for (const BatchDim& own : dims_in(batch)) {
    if (!SummedLevels::has(own.level) || find_level(batch_, own.level) || !find_level(example_of(b).batch, own.level))
      continue;
    for (Tensor* x : {&a, &b}) {
      const auto d = static_cast<int64_t>(wrap_dim("vmap", dim, x->ndim()));
      *x = expose(*x, own.level, own.size).movedim(0, d).flatten(d, d + 1);
    }
  }
}

}  // namespace plait::autograd
