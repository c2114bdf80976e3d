#include "autograd/views.hpp"

#include <algorithm>
#include <mutex>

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
    const Layout shifted{layout.shape, layout.strides, layout.offset - first_};
    elements_.index_put_({wrap(fusion::positions(shifted, elements_.device()))}, values, true);
  }

 private:
  int64_t first_;
  Tensor elements_;
};

void take_history(detail::TensorImpl& impl, const Tensor& from) {
  impl.set_history(current(from).grad_fn, current(from).output);
}

}  // namespace

Tensor make_view(const Tensor& x, Layout&& layout) {
  const detail::TensorImpl& source = current(x);
  Tensor view = detail::Internals::adopt(new detail::TensorImpl(source.array.buffer, std::move(layout)));
  if (!is_floating_point(source.array.dtype())) return view;
  detail::TensorImpl& impl = impl_of(view);
  impl.base = source.base.defined() ? source.base : x;
  impl.rewrites.store(impl_of(impl.base).rewrites, std::memory_order_relaxed);
  impl.is_untracked_view = source.is_untracked_view || !is_grad_enabled();
  return view;
}

Tensor gradient_through_view(const Tensor& gradient, const Layout& base, const Layout& view) {
  const Scratch sums(gradient, base, view);
  sums.add(view, gradient);
  if (!base.may_overlap_itself()) return sums.at(base);
  // Elements of the base that share a position share its gradient.
  const Scratch counts(gradient, base, view);
  counts.add(base, gradient.new_ones({}));
  return div(sums.at(base), counts.at(base));
}

void refresh_view(const Tensor& view) {
  detail::TensorImpl& impl = impl_of(view);
  const std::lock_guard lock(impl);
  const std::uint64_t rewrites = impl_of(impl.base).rewrites;
  if (impl.rewrites == rewrites) return;
  if (array_of(impl.base).buffer != impl.array.buffer) {  // `set_data` has taken the base elsewhere
    impl.base = Tensor();
    return;
  }
  if (!impl.is_untracked_view && impl_of(impl.base).requires_grad) {
    const Tensor fresh = view.detach();
    record_always("as_strided", fresh,
                  wrt(impl.base, [base = array_of(impl.base).layout, own = impl.array.layout](const Tensor& g) {
                    return gradient_through_view(g, base, own);
                  }));
    take_history(impl, fresh);
  }
  impl.rewrites = rewrites;
}

bool check_write(const char* operation, const Tensor& target, bool sources_require_grad) {
  const detail::TensorImpl& impl = current(target);
  const detail::TensorImpl& root = impl.base.defined() ? impl_of(impl.base) : impl;
  if (!(sources_require_grad || root.requires_grad) || !is_grad_enabled() || !is_floating_point(impl.array.dtype()))
    return false;
  if (root.requires_grad && !root.grad_fn)
    fail<AutogradError>("{}: cannot write to a leaf that requires a gradient, or to a view of one; do it under NoGrad",
                        operation);
  if (impl.is_untracked_view)
    fail<AutogradError>("{}: cannot record a write to a view that was made under NoGrad; make the view again",
                        operation);
  if (&root != &impl && root.array.layout.may_overlap_itself())
    fail<AutogradError>("{}: cannot record a write to a view of a tensor that overlaps itself; clone() that first",
                        operation);
  return true;
}

void record_write(const Tensor& target, const Tensor& value) {
  detail::TensorImpl& impl = impl_of(target);
  if (!impl.base.defined()) {
    take_history(impl, value);
    ++impl.rewrites;
    return;
  }
  const Layout& base = array_of(impl.base).layout;
  const Layout& view = impl.array.layout;
  const auto outside_view = [base, view](const Tensor& g) {
    const Scratch scratch(g, base, view);
    scratch.add(base, g);
    scratch.at(view).zero_();
    return scratch.at(base);
  };
  const auto inside_view = [base, view](const Tensor& g) {
    if (base.is_contiguous() && base.offset == 0 && view.numel() > 0 && view.reach().last < base.numel()) {
      const Tensor dense = g.contiguous();
      return dense.as_strided(view.shape, view.strides, dense.offset() + view.offset);
    }
    const Scratch scratch(g, base, view);
    scratch.add(base, g);
    return scratch.at(view);
  };
  const Tensor after = impl.base.detach();
  record_always("write_to_view", after, wrt(impl.base, outside_view), wrt(value, inside_view));
  record_write(impl.base, after);
}

}  // namespace plait::autograd
