#include "autograd/stand_ins.hpp"

#include "autograd/record.hpp"

namespace plait::autograd {

StandIns::~StandIns() {
  for (const Tensor& x : tensors_) detail::Internals::impl(x)->extras_if_any->original.reset();
}

Tensor StandIns::add(Tensor stand_in, const Tensor& original, std::function<Tensor(const Tensor&)> to_original) {
  impl_of(stand_in).extras().original = std::make_unique<Original>(Original{original, std::move(to_original)});
  // A dual level may be given any number of tensors, and must not keep them all.
  if (tensors_.size() == tensors_.capacity())
    std::erase_if(tensors_, [](const Tensor& x) { return impl_of(x).references == 1; });
  tensors_.push_back(stand_in);
  return stand_in;
}

Tensor StandIns::original_under(const Tensor& y) const {
  const Tensor& root = root_of(y);
  for (const Tensor& x : tensors_)
    if (x.is_same(root)) return impl_of(x).extras().original->tensor;
  return {};
}

const Tensor& root_of(const Tensor& x) { return current(x).base.defined() ? impl_of(x).base : x; }

Tensor as_view_of(Tensor y, const Tensor& other, bool is_untracked) {
  if (!y.is_floating_point()) return y;
  detail::TensorImpl& impl = impl_of(y);
  impl.base = root_of(other);
  impl.rewrites = impl_of(impl.base).rewrites.load();
  impl.is_untracked_view = is_untracked || impl_of(other).is_untracked_view || !detail::modes.grad;
  return y;
}

Tensor leaf_like(const Tensor& x) {
  Tensor leaf = x.detach();
  impl_of(leaf).tangents = current(x).tangents;
  leaf.requires_grad_();
  return leaf;
}

Tensor recorded_alias(const char* operation, const Tensor& x) {
  Tensor alias = x.detach();
  record_elementwise(operation, alias, wrt(x, pass_through));
  return alias;
}

}  // namespace plait::autograd
