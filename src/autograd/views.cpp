#include "autograd/views.hpp"

#include <algorithm>
#include <mutex>

#include "autograd/batching.hpp"
#include "autograd/stand_ins.hpp"
#include "core/fail.hpp"

namespace plait::autograd {
namespace {

/// Zeros that stand in for the part of a storage that two layouts reach.
class Scratch {
 public:
  Scratch(const Tensor& like, const Layout& base, const Layout& view) {
    Layout::Reach reach{0, -1};
    for (const Layout* layout : {&base, &view}) {
      if (layout->numel() == 0) continue;
      const Layout::Reach own = layout->reach();
      reach = reach.last < reach.first
                  ? own
                  : Layout::Reach{std::min(reach.first, own.first), std::max(reach.last, own.last)};
    }
    first_ = reach.first;
    elements_ = like.new_zeros({reach.last - reach.first + 1});
  }

  Tensor at(const Layout& layout) const {
    return elements_.as_strided(layout.shape, layout.strides, layout.numel() == 0 ? 0 : layout.offset - first_);
  }

  void add(const Layout& layout, const Tensor& values) const {
    if (!layout.may_overlap_itself()) {
      at(layout).copy_(values);
      return;
    }
    add_overlapping(layout, values.expand(layout.shape));
  }

 private:
  void add_overlapping(const Layout& layout, const Tensor& values) const {
    // A position takes more memory than the element that it stands for, so a large view goes in halves.
    constexpr int64_t kMostPositions = 1 << 19;
    if (layout.numel() > kMostPositions && values.device().is_cpu() && !is_recorded(values)) {
      const std::size_t d =
          std::find_if(layout.shape.begin(), layout.shape.end(), [](int64_t size) { return size > 1; }) -
          layout.shape.begin();
      Layout half = layout;
      half.shape[d] /= 2;
      add_overlapping(half, values.narrow(d, 0, half.shape[d]));
      half.offset += half.shape[d] * half.strides[d];
      half.shape[d] = layout.shape[d] - half.shape[d];
      return add_overlapping(half, values.narrow(d, layout.shape[d] / 2, half.shape[d]));
    }
    const auto [first, last] = layout.reach();
    const Layout places{layout.shape, layout.strides, layout.offset - first};
    const Tensor sums = elements_.narrow(0, first - first_, last - first + 1);
    sums.index_put_({wrap(fusion::positions(places, elements_.device()))}, values, true);
  }

  int64_t first_;
  Tensor elements_;
};

bool lies_within_dense(const Layout& base, const Layout& view) {
  return base.is_contiguous() && base.offset == 0 && view.numel() > 0 && view.reach().last < base.numel();
}

/// The gradient of a tensor laid out as `base`, given that of its view laid out as `view`.
Tensor gradient_through_view(const Tensor& gradient, const Layout& base, const Layout& view) {
  const Scratch sums(gradient, base, view);
  sums.add(view, gradient);
  if (!base.may_overlap_itself()) return sums.at(base);
  // Elements of the base that share a position share its gradient.
  const Scratch counts(gradient, base, view);
  counts.add(base, gradient.new_ones({}));
  return div(sums.at(base), counts.at(base));
}

/// The elements at `view` of a tensor that is laid out as `base`, given its `values` in any layout.
Tensor values_in_view(const Tensor& values, const Layout& base, const Layout& view) {
  if (lies_within_dense(base, view)) {
    const Tensor dense = values.contiguous();
    Tensor part = make_view(dense, {view.shape, view.strides, dense.offset() + view.offset});
    const auto again = [&](const Tensor& t) { return values_in_view(t, base, view); };
    if (is_recorded(dense)) record_part("as_strided", part, dense, Layout(view), TangentRule::of(tangents(again)));
    return part;
  }
  const Scratch scratch(values, base, view);
  scratch.add(base, values);
  if (!base.may_overlap_itself()) return scratch.at(view);
  const Scratch counts(values, base, view);
  counts.add(base, values.new_ones({}));
  return div(scratch.at(view), counts.at(view).clamp(1));
}

class PartNode final : public Node {
 public:
  PartNode(const char* name, Layout&& part) : Node(name), part_(std::move(part)) {}

  void backward(std::span<const Tensor> gradients, std::span<const bool>, std::span<Tensor> results) override {
    results[0] = gradient_through_view(gradients[0], Layout::dense(inputs()[0].shape), part_);
  }
  bool adds_to_part() const override { return part_.numel() > 0 && !part_.may_overlap_itself(); }
  void add_gradient(const Tensor& gradient, const Tensor& total) override {
    make_view(total, Layout(part_)).add_(gradient);
  }

 private:
  Layout part_;
};

/// A write to a view. Its inputs are the base as it was, and the value.
class WriteNode final : public Node {
 public:
  WriteNode(const Layout& base, const Layout& view) : Node("write_to_view"), base_(base), view_(view) {}

  void backward(std::span<const Tensor> gradients, std::span<const bool> wanted, std::span<Tensor> results) override {
    const Tensor& g = gradients[0];
    // Filling a tensor row by row would otherwise copy the whole of its gradient for each row.
    if (wanted[0] && !is_grad_enabled() && lies_within_dense(base_, view_) && is_private(g)) {
      const Tensor written = values_in_view(g, base_, view_);
      if (wanted[1]) results[1] = written.clone();
      written.zero_();
      results[0] = g;
      return;
    }
    if (wanted[0]) results[0] = outside_view(g);
    if (wanted[1]) results[1] = values_in_view(g, base_, view_);
  }

  /// Given those of the base as it was and of the value, either of which may be undefined.
  Tensor tangent(const Tensor& old, const Tensor& value) const {
    const Tensor like = old.defined() && value.defined() ? spread_over(old, example_of(value).batch)
                        : old.defined()                  ? old
                                                         : value;
    const Scratch scratch(like, base_, view_);
    if (old.defined()) scratch.add(base_, old);
    value.defined() ? scratch.at(view_).copy_(value) : scratch.at(view_).zero_();
    return scratch.at(base_);
  }

 private:
  Tensor outside_view(const Tensor& g) const {
    const Scratch scratch(g, base_, view_);
    scratch.add(base_, g);
    scratch.at(view_).zero_();
    return scratch.at(base_);
  }

  Layout base_;
  Layout view_;
};

}  // namespace

void record_part(const char* operation, const Tensor& view, const Tensor& x, Layout&& part,
                 const TangentRule& tangent) {
  const auto node = Ref<Node>::adopt(new PartNode(operation, std::move(part)));
  node->add_input(x);
  node->set_outputs({&view, 1}, tangent);
}

bool is_exclusive(const Tensor& x) {
  const auto is_sole_handle = [](const Tensor& handle) { return impl_of(handle).references.load() == 1; };
  const detail::TensorImpl& impl = impl_of(x);
  const bool is_view = impl.base.defined();
  if (!is_sole_handle(x) || (is_view && !is_sole_handle(impl.base)) ||
      impl.array.buffer->references() != (is_view ? 2 : 1) || impl.array.buffer->exports != 0 || impl.requires_grad ||
      has_tangent(current(x)))
    return false;
  const auto fills_storage = [](const Array& array) {
    return array.is_as_large_as_storage() && (array.layout.is_contiguous() || !array.layout.may_overlap_itself());
  };
  return impl.array.batch ? fills_storage(impl.array.whole()) : fills_storage(impl.array);
}

void record_strided(const Tensor& view, const Tensor& base) {
  const Layout &whole = example_of(base).layout, &own = example_of(view).layout;
  const auto tangent = tangents([&](const Tensor& t) { return values_in_view(t, whole, own); });
  if (lies_within_dense(whole, own))
    return record_part("as_strided", view, base, Layout(own), TangentRule::of(tangent));
  record("as_strided", view, tangent,
         wrt(base, [whole, own](const Tensor& g) { return gradient_through_view(g, whole, own); }));
}

void refresh_view(const Tensor& view) {
  detail::TensorImpl& impl = impl_of(view);
  const std::lock_guard lock(impl.mutex);
  const std::uint64_t rewrites = impl_of(impl.base).rewrites;
  if (impl.rewrites == rewrites) return;
  if (example_of(impl.base).buffer != impl.array.buffer) {  // `set_data` has taken the base elsewhere
    impl.base = Tensor();
    return;
  }
  const WithModes modes({.grad = !impl.is_untracked_view});
  const Tensor fresh = view.detach();
  if (is_recorded(impl.base)) record_strided(fresh, impl.base);
  if (const detail::TensorImpl& made = impl_of(fresh); made.grad_fn) impl.set_history(made.grad_fn, made.output);
  impl.tangents = impl_of(fresh).tangents;
  impl.rewrites = rewrites;
}

bool check_write(const char* operation, const Tensor& target, bool is_source_recorded) {
  const detail::TensorImpl& impl = current(target);
  const detail::TensorImpl& root = impl.base.defined() ? impl_of(impl.base) : impl;
  const bool records = detail::modes.grad;
  if (!(is_source_recorded || (records && (root.requires_grad || impl.requires_grad)) || has_tangent(root)) ||
      !is_floating_point(impl.array.dtype()))
    return false;
  if (records && root.requires_grad && !root.grad_fn)
    fail<AutogradError>("{}: cannot write to a leaf that requires a gradient, or to a view of one; do it under NoGrad",
                        operation);
  if (records && impl.is_untracked_view)
    fail<AutogradError>("{}: cannot record a write to a view that was made under NoGrad; make the view again",
                        operation);
  if (&root != &impl && root.array.layout.may_overlap_itself())
    fail<AutogradError>("{}: cannot record a write to a view of a tensor that overlaps itself; clone() that first",
                        operation);
  if (const Original* original = root.original()) check_write(operation, original->tensor, true);
  return true;
}

Rewrite::Rewrite(const Tensor& target, const Tensor& value, const Tensor* writer, bool is_from_original)
    : root_(target) {
  Tensor after = value;
  if (const detail::TensorImpl& impl = impl_of(target); impl.base.defined()) {
    root_ = impl.base;
    after = root_.detach();
    const auto node = Ref<WriteNode>::adopt(new WriteNode(example_of(root_).layout, impl.array.layout));
    node->add_input(root_);
    node->add_input(value);
    const auto tangent = [&](std::span<const Tensor> given, std::span<Tensor> results) {
      results[0] = node->tangent(given[0], given[1]);
    };
    node->set_outputs({&after, 1}, TangentRule::of(tangent));
  }
  const detail::TensorImpl& made = current(after);
  node_ = made.grad_fn;
  output_ = made.output;
  tangents_ = made.tangents;
  if (node_) retained_ = impl_of(root_).retain_at(*node_, output_);
  if (const Original* original = impl_of(root_).original(); original != nullptr && !is_from_original)
    of_aliases_.push_back({original->tensor, original->from_stand_in(after), &root_, false});
  for (const auto& [stand_in, held] : StandIns::affected(root_, after, writer))
    of_aliases_.push_back({stand_in, held, nullptr, true});
}

void Rewrite::commit() noexcept {
  detail::TensorImpl& root = *detail::Internals::impl(root_);
  if (node_) root.set_history(std::move(node_), output_, std::move(retained_));
  std::swap(root.tangents, tangents_);
  ++root.rewrites;
  for (Rewrite& alias : of_aliases_) alias.commit();
}

}  // namespace plait::autograd
