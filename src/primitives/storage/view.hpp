#pragma once

#include "autograd/views.hpp"
#include "primitives/common.hpp"

namespace plait {

/// The view of `x` that `cut` makes of its layout. `cut` must depend on the shape alone, since it is also applied to a
/// dense layout to find where each gradient goes.
template <class Cut>
Tensor cut_view(const char* operation, const Tensor& x, const Cut& cut) {
  Tensor view = autograd::changed_view(x, [&](Layout& layout) {
    cut(layout);
    // Nothing is read through an empty view, but its offset must stay within the storage.
    if (layout.numel() == 0) layout.offset = example_of(x).layout.offset;
  });
  if (is_recorded(x)) {
    Layout part = Layout::dense(x.shape());
    cut(part);
    const auto again = [&](const Tensor& t) { return cut_view(operation, t, cut); };
    autograd::record_part(operation, view, x, std::move(part), TangentRule::of(tangents(again)));
  }
  return view;
}

/// `dim` counted from the front; unlike `wrap_dim`, it refuses a 0-d tensor.
std::size_t existing_dim(const char* operation, const Tensor& x, int64_t dim);

/// Throws ValueError if so many views would take too much memory.
void check_piece_count(const char* operation, int64_t count);

// Cuts.

/// Keeps place `index` of `dim`, which may count from the end, and drops that dimension. Throws IndexError.
void take_place(const char* operation, Layout& layout, std::size_t dim, int64_t index);
void take_range(Layout& layout, std::size_t dim, int64_t start, int64_t length, int64_t step = 1);
void insert_dim(const char* operation, Layout& layout, std::size_t dim);

}  // namespace plait
