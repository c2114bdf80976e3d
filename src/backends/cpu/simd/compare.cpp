// Making masks and choosing by them. A mask is bytes throughout, as it is in a tensor.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/compare.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

template <Op kOp>
struct Comparison {
  static constexpr int kArity = 2;
  static constexpr bool kCommutes = kOp == Op::eq || kOp == Op::ne;

  template <class T>
  static HWY_INLINE std::uint8_t apply(T a, T b) {
    if constexpr (kOp == Op::eq) return a == b;
    if constexpr (kOp == Op::ne) return a != b;
    if constexpr (kOp == Op::lt) return a < b;
    if constexpr (kOp == Op::le) return a <= b;
  }
};

template <class Bits, bool kSplatA, bool kSplatB>
void select_loop(void* out, const void* condition, const void* a, const void* b, size_t count) {
  const auto* mask = static_cast<const std::uint8_t*>(condition);
  const Operand<Bits, kSplatA> x(a);
  const Operand<Bits, kSplatB> y(b);
  PLAIT_INDEPENDENT
  for (size_t i = 0; i < count; ++i) {
    const Bits chosen = -static_cast<Bits>(mask[i] != 0);
    static_cast<Bits*>(out)[i] = (x[i] & chosen) | (y[i] & ~chosen);
  }
}

template <class Bits>
void install_selects(TernaryLoop (&loops)[2][2]) {
  loops[0][0] = select_loop<Bits, false, false>;
  loops[0][1] = select_loop<Bits, false, true>;
  loops[1][0] = select_loop<Bits, true, false>;
  loops[1][1] = select_loop<Bits, true, true>;
}

template <class Signed>
void install_width(Kernels& table) {
  using enum Op;
  using Unsigned = std::make_unsigned_t<Signed>;
  install<Comparison, Signed, eq, ne, lt, le>(table);
  for (const Op op : {eq, ne}) loops_of<Unsigned>(table, op) = loops_of<Signed>(table, op);
  if constexpr (sizeof(Signed) == 8 || PLAIT_AVX2_OR_BETTER || PLAIT_NEON) install<Comparison, Unsigned, lt, le>(table);
  for (const DType dtype : {dtype_of<Signed>, dtype_of<Unsigned>}) install_selects<Unsigned>(table.select[dtype]);
}

}  // namespace

void install_comparisons(Kernels& table) {
  using enum Op;
  install<Comparison, float, eq, ne, lt, le>(table);
  install<Comparison, double, eq, ne, lt, le>(table);
  install_selects<std::uint32_t>(table.select[float32]);
  install_selects<std::uint64_t>(table.select[float64]);
  install_width<std::int32_t>(table);
  install_width<std::int64_t>(table);
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
  install_width<std::int8_t>(table);
  install_width<std::int16_t>(table);
  for (const Op op : {eq, ne, lt, le}) table.narrow[op][bool_] = table.narrow[op][int8];
  install_selects<std::uint8_t>(table.select[bool_]);
#endif
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
