// Two steps of floating arithmetic in one loop. Each is rounded by itself; what is saved is a store and a load.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pairs.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {

// Each loop costs build time and size, so only the targets that are built for speed have them.
#if PLAIT_AVX2_OR_BETTER || PLAIT_NEON
namespace {

constexpr bool takes_splat(Link link) {
  return link == Link::add_splat || link == Link::mul_splat || link == Link::sub_from_splat || link == Link::div_splat;
}

template <Link kLink, class V>
HWY_INLINE V apply(V v, V x) {
  if constexpr (kLink == Link::add || kLink == Link::add_splat) return hn::Add(v, x);
  if constexpr (kLink == Link::mul || kLink == Link::mul_splat) return hn::Mul(v, x);
  if constexpr (kLink == Link::sub) return hn::Sub(v, x);
  if constexpr (kLink == Link::sub_from || kLink == Link::sub_from_splat) return hn::Sub(x, v);
  if constexpr (kLink == Link::div || kLink == Link::div_splat) return hn::Div(v, x);
}

template <class T, Link kFirst, Link kSecond>
struct Pair {
  template <class D>
  HWY_INLINE hn::Vec<D> at(D d, size_t i) const {
    return apply<kSecond>(apply<kFirst>(a.load(d, i), b.load(d, i)), c.load(d, i));
  }

  Operand<T, false> a;
  Operand<T, takes_splat(kFirst)> b;
  Operand<T, takes_splat(kSecond)> c;
};

template <class T, Link kFirst, Link kSecond>
void pair_loop(void* out, const void* a, const void* b, const void* c, size_t count) {
  write_vectors(static_cast<T*>(out), count, Pair<T, kFirst, kSecond>{a, b, c});
}

template <class T, Link kFirst, Link... kSeconds>
void install_after(Kernels& table) {
  ((table.pair[dtype_of<T>][kFirst][kSeconds] = pair_loop<T, kFirst, kSeconds>), ...);
}

template <class T, Link... kFirsts>
void install_firsts(Kernels& table) {
  using enum Link;
  (install_after<T, kFirsts, add, add_splat, mul, mul_splat, sub, sub_from, sub_from_splat, div, div_splat>(table),
   ...);
}

}  // namespace

void install_pairs(Kernels& table) {
  using enum Link;
  install_firsts<float, add, add_splat, mul, mul_splat, sub, sub_from_splat>(table);
  install_firsts<double, add, add_splat, mul, mul_splat, sub, sub_from_splat>(table);
}
#else
void install_pairs(Kernels&) {}
#endif

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
