// Runs of floating arithmetic, interpreted on a handful of vectors that stay in registers.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/chain.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "backends/cpu/simd/loops-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu::HWY_NAMESPACE {
namespace {

// Enough independent vectors to hide an operation's latency and the jump to it, and to leave registers for operands.
constexpr size_t kVectors = 8;

template <class T>
struct Running {
  static constexpr size_t kSize = kVectors * kLanes<T>;
  static_assert(kSize <= kShortestChain);

  hn::Vec<hn::ScalableTag<T>> v[kVectors];

  template <LinkOp kOp, bool kSplat>
  HWY_INLINE void apply(const T* address, size_t at) {
    const Operand<T, kSplat> operand(address);
    PLAIT_UNROLLED
    for (size_t k = 0; k < kVectors; ++k) {
      const auto x = operand.load(hn::ScalableTag<T>(), at + k * kLanes<T>);
      if constexpr (kOp == LinkOp::add) v[k] = hn::Add(v[k], x);
      if constexpr (kOp == LinkOp::sub) v[k] = hn::Sub(v[k], x);
      if constexpr (kOp == LinkOp::sub_from) v[k] = hn::Sub(x, v[k]);
      if constexpr (kOp == LinkOp::mul) v[k] = hn::Mul(v[k], x);
      if constexpr (kOp == LinkOp::div) v[k] = hn::Div(v[k], x);
      if constexpr (kOp == LinkOp::div_into) v[k] = hn::Div(x, v[k]);
    }
  }

  template <bool kSplat>
  HWY_INLINE void apply(LinkOp op, const T* address, size_t at) {
    if (op == LinkOp::mul) return apply<LinkOp::mul, kSplat>(address, at);
    if (op == LinkOp::add) return apply<LinkOp::add, kSplat>(address, at);
    if (op == LinkOp::sub) return apply<LinkOp::sub, kSplat>(address, at);
    if (op == LinkOp::sub_from) return apply<LinkOp::sub_from, kSplat>(address, at);
    if (op == LinkOp::div) return apply<LinkOp::div, kSplat>(address, at);
    apply<LinkOp::div_into, kSplat>(address, at);
  }
};

/// Computes elements [begin, end), a whole number of Running sizes, into `out`.
template <class T>
HWY_NOINLINE void run_links(T* out, const T* first, std::span<const Link> links, void* const* addresses, size_t begin,
                            size_t end) {
  const hn::ScalableTag<T> d;
  for (size_t at = begin; at < end; at += Running<T>::kSize, out += Running<T>::kSize) {
    Running<T> running;
    PLAIT_UNROLLED
    for (size_t k = 0; k < kVectors; ++k) running.v[k] = hn::LoadU(d, first + at + k * kLanes<T>);
    for (const Link link : links) {
      const T* operand = static_cast<const T*>(addresses[link.operand]);
      if (link.splat) {
        running.template apply<true>(link.op, operand, at);
      } else {
        running.template apply<false>(link.op, operand, at);
      }
    }
    PLAIT_UNROLLED
    for (size_t k = 0; k < kVectors; ++k) hn::StoreU(running.v[k], d, out + k * kLanes<T>);
  }
}

template <class T>
void chain_loop(void* out, const void* first, std::span<const Link> links, void* const* addresses, size_t count) {
  constexpr size_t kSize = Running<T>::kSize;
  T* to = static_cast<T*>(out);
  const T* from = static_cast<const T*>(first);
  if (count % kSize == 0) return run_links(to, from, links, addresses, 0, count);
  // The end overlaps what comes before it, so it is computed before `out` can have overwritten its operands.
  T last[kSize];
  run_links(last, from, links, addresses, count - kSize, count);
  run_links(to, from, links, addresses, 0, count - count % kSize);
  const hn::ScalableTag<T> d;
  PLAIT_UNROLLED
  for (size_t k = 0; k < kSize; k += kLanes<T>) hn::StoreU(hn::LoadU(d, last + k), d, to + count - kSize + k);
}

}  // namespace

void install_chains(Kernels& table) {
  table.chain[float32] = chain_loop<float>;
  table.chain[float64] = chain_loop<double>;
}

}  // namespace plait::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
