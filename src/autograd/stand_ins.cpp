#include "autograd/stand_ins.hpp"

#include "autograd/views.hpp"

namespace plait::autograd {
namespace {

thread_local std::shared_ptr<std::vector<const StandIns*>> living;

}  // namespace

StandIns::StandIns() {
  if (!living) living = std::make_shared<std::vector<const StandIns*>>();
  living_ = living;
  living_->push_back(this);
}

StandIns::~StandIns() {
  std::erase(*living_, this);
  for (const Entry& entry : entries_) detail::Internals::impl(entry.tensor)->extras_if_any->original.reset();
}

Tensor StandIns::add(Tensor stand_in, const Tensor& original, Conversion to_original, Renewal from_original) {
  impl_of(stand_in).extras().original = std::make_unique<Original>(Original{original, std::move(to_original)});
  // A dual level may be given any number of tensors, and must not keep them all.
  if (entries_.size() == entries_.capacity())
    std::erase_if(entries_, [](const Entry& entry) { return impl_of(entry.tensor).references == 1; });
  entries_.push_back({stand_in, std::move(from_original)});
  return stand_in;
}

std::vector<std::pair<Tensor, Tensor>> StandIns::affected(const Tensor& root, const Tensor& value,
                                                          const Tensor* writer) {
  std::vector<std::pair<Tensor, Tensor>> found;
  if (!living) return found;
  for (const StandIns* transform : *living) {
    for (const auto& [x, from_original] : transform->entries_) {
      if (example_of(x).buffer != example_of(root).buffer || (writer != nullptr && x.is_same(*writer))) continue;
      const Tensor& original = impl_of(x).original()->tensor;
      if (!from_original || !root_of(original).is_same(root)) continue;
      const GradMode mode(is_grad_enabled() && !impl_of(original).is_untracked_view);
      const Tensor whole = root.detach(), part = original.is_same(root) ? whole : original.detach();
      record_elementwise("write", whole, wrt(value, pass_through));
      if (!part.is_same(whole) && is_recorded(whole)) record_strided(part, whole);
      found.emplace_back(x, from_original(x, part));
    }
  }
  return found;
}

bool StandIns::is_original(const Tensor& x) {
  if (!living) return false;
  for (const StandIns* transform : *living)
    for (const Entry& entry : transform->entries_)
      if (impl_of(entry.tensor).original()->tensor.is_same(x)) return true;
  return false;
}

Tensor StandIns::original_under(const Tensor& y) const {
  const Tensor& root = root_of(y);
  for (const Entry& entry : entries_)
    if (entry.tensor.is_same(root)) return impl_of(root).extras().original->tensor;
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
