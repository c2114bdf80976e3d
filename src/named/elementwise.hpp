#pragma once

#include "named/layout.hpp"

namespace plait::detail::named {

inline bool has_idle_slots(Source x) { return x.layout.is_padded || x.data.mask.defined(); }

/// `x`, and if it `guards`, with a harmless value wherever the result is undefined.
inline Tensor guarded(Tensor x, const Tensor& mask, bool guards) {
  return guards && mask.defined() ? defined_or(mask, x, true) : std::move(x);
}

inline Tensor aligned_values(Source x, const Layout& to) {
  return ends_with(to, x.layout) ? x.data.values : aligned(x.data.values, x.layout, x.data.extents, to);
}
inline Tensor aligned_mask(Source x, const Layout& to) { return aligned(x.data.mask, x.layout, x.data.extents, to); }

/// `result` as `dtype`, which is part of a named tensor's type, so autocast must not change it. Throws TypeError for
/// any other difference.
Tensor typed(const char* operation, Tensor result, DType dtype);

/// `formula` of the arguments, aligned with `to`. If it `guards`, or a gradient is being recorded, the formula meets no
/// padding and no undefined element.
Data elementwise(const char* operation, Formula formula, const Arguments& arguments, const Layout& to,
                 bool guards = false);

}  // namespace plait::detail::named
