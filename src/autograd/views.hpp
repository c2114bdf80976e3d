#pragma once

// Gradients through views and in-place writes. A recorded write to a view rewrites the history of its base, and every
// view of that base rebuilds its own when it is next used.

#include "autograd/record.hpp"

namespace plait::autograd {

/// A tensor on the storage of `x`, for which the caller records a gradient. `lay_out` is given a layout with the offset
/// of `x` and no dimensions to fill in, which spares moving one into place.
template <std::invocable<Layout&> F>
[[gnu::always_inline]] inline Tensor make_view(const Tensor& x, const F& lay_out) {
  const detail::TensorImpl& source = current(x);
  auto* impl = new (allocate_block(sizeof(detail::TensorImpl)))
      detail::TensorImpl(source.array.buffer.get(), source.array.dtype());
  Tensor view = detail::Internals::adopt(impl);
  impl->array.layout.offset = source.array.layout.offset;
  impl->array.batch = source.array.batch;
  lay_out(impl->array.layout);
  if (!is_floating_point(source.array.dtype())) return view;
  detail::TensorImpl* base = detail::Internals::impl(source.base.defined() ? source.base : x);
  base->references.fetch_add(1, std::memory_order_relaxed);
  impl->base = detail::Internals::adopt(base);
  impl->rewrites.store(base->rewrites, std::memory_order_relaxed);
  impl->is_untracked_view = source.is_untracked_view || !detail::modes.grad;
  return view;
}

/// As `make_view`, with `change` given the layout of `x`.
template <class F>
[[gnu::always_inline]] inline Tensor changed_view(const Tensor& x, const F& change) {
  return make_view(x, [&](Layout& layout) {
    layout = example_of(x).layout;
    change(layout);
  });
}

inline Tensor make_view(const Tensor& x, Layout&& given) {
  return make_view(x, [&](Layout& layout) { layout = std::move(given); });
}

/// Records that `view` is the elements of `x` that would lie at `part` if `x` were dense.
void record_part(const char* operation, const Tensor& view, const Tensor& x, Layout&& part, const TangentRule& tangent);

/// Records that `view` lies wherever it does on the storage of `base`.
void record_strided(const Tensor& view, const Tensor& base);

/// Whether `x` is all of its storage, has no history or tangent, and can be reached only through this handle.
bool is_exclusive(const Tensor& x);
/// As `is_exclusive`, and row-major.
inline bool is_private(const Tensor& x) { return example_of(x).layout.is_contiguous() && is_exclusive(x); }

/// Whether a write to `target` is to be recorded, for a gradient or for a tangent. Throws AutogradError if it cannot
/// be.
bool check_write(const char* operation, const Tensor& target, bool is_source_recorded);

/// The history of a write. Making it takes the memory that it needs, and `commit`, after the write, cannot fail: so a
/// write never happens without its history.
class Rewrite {
 public:
  /// `target` is to hold `value`, which has its shape and dtype and was made by a recorded operation.
  Rewrite(const Tensor& target, const Tensor& value) : Rewrite(target, value, nullptr, false) {}
  void commit() noexcept;

 private:
  /// Passes on a write that was made to the stand-in `writer`, or to the original of `target`.
  Rewrite(const Tensor& target, const Tensor& value, const Tensor* writer, bool is_from_original);

  /// The target, or its base.
  Tensor root_;
  /// Null if only the tangents change.
  Ref<Node> node_;
  std::uint32_t output_ = 0;
  /// Where the root is to retain its gradient, if it does.
  std::shared_ptr<Tensor> retained_;
  Ref<Tangent> tangents_;
  /// Of the tensor that the root stands in for, and of those that stand in for it.
  std::vector<Rewrite> of_aliases_;
};

}  // namespace plait::autograd
