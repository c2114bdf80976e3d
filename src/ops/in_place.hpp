#pragma once

// An in-place operation is its ordinary form followed by a write. Deferral makes the two one pass.

#include <plait/ops/product.hpp>

#include "primitives/storage/write.hpp"

namespace plait {

/// Stands clones in for the operands that are about to be overwritten, since a gradient may need their old values. A
/// large clone that no gradient saves is never computed.
class Originals {
 public:
  Originals(In target, bool recorded) : target_(recorded ? &target : nullptr) {}

  In operator()(In x) { return target_ != nullptr && shares_storage(x, *target_) ? clones_[count_++] = x.clone() : x; }
  Operand operator()(const Operand& x) { return x.tensor() != nullptr ? (*this)(*x.tensor()) : x; }
  Bound operator()(const Bound& x) { return x ? (*this)(*x) : x; }

 private:
  const Tensor* target_;
  std::array<Tensor, 3> clones_;
  std::size_t count_ = 0;
};

inline Operand as_operand(In x) { return x; }
inline Operand as_operand(const Operand& x) { return x; }
inline Operand as_operand(const Bound& x) { return x.value_or(0); }

template <class F, class... Arguments>
In in_place(const char* name, In x, const F& compute, const Arguments&... arguments) {
  const LongChain chain;  // the write computes it
  Tensor result;
  {
    const NoAutocast no_autocast;
    Originals original(x, is_recorded(x, as_operand(arguments)...));
    result = compute(original(x), original(arguments)...);
  }
  return store_result(name, x, std::move(result));
}

// Quicker ways for a few of them. One that returns false has done nothing.

template <class... Options>
bool try_shortcut(std::string_view, In, const Options&...) {
  return false;
}
inline bool try_shortcut(std::string_view name, In x, const Operand& b) {
  return name == "mul" && try_arithmetic("mul_", Op::mul, x, b);
}
inline bool try_shortcut(std::string_view name, In x, const Operand& b, const AlphaOption& options) {
  return is_one(options.alpha) &&
         (name == "add" ? try_arithmetic("add_", Op::add, x, b) : try_arithmetic("sub_", Op::sub, x, b));
}
inline bool try_shortcut(std::string_view, In x, const Operand& b, const DivOptions& options) {
  return options.rounding_mode.empty() && try_arithmetic("div_", Op::div, x, b);
}
/// `addmm_` adds the product into `x` as it is computed, if a kernel can.
bool try_shortcut(std::string_view, In x, In a, In b, const AddmmOptions& options);

}  // namespace plait
