// A side that does the least that a row could, in loops that share nothing with plait. limits.py has the method.
//
//   fma32 FLOPS, fma64 FLOPS   so many operations, as multiply-adds in registers
//   read BYTES                 one pass over so much memory, by the fastest loop that only reads
//   move BYTES                 the same, by the fastest loop of all

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <limits>
#include <memory>
#include <thread>

#include "serve.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sides/limits.cpp"
#include <hwy/foreach_target.h>
// Only after foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Returns a value that depends on all the work, so that the compiler keeps it.
template <class T>
double multiply_add(std::int64_t flops) {
  // Enough independent chains to hide the latency, and few enough to stay in registers.
  constexpr int kChains = HWY_ARCH_X86 ? 12 : 24;
  const hn::ScalableTag<T> d;
  const auto factor = hn::Set(d, T{0.75}), term = hn::Set(d, T{0.3});
  hn::Vec<decltype(d)> chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(d, static_cast<T>(i));
  for (; flops > 0; flops -= 2 * kChains * hn::Lanes(d))
    for (auto& chain : chains) chain = hn::MulAdd(chain, factor, term);
  auto total = hn::Zero(d);
  for (const auto& chain : chains) total = hn::Add(total, chain);
  return hn::GetLane(hn::SumOfLanes(d, total));
}

double fma32(std::int64_t flops) { return multiply_add<float>(flops); }
double fma64(std::int64_t flops) { return multiply_add<double>(flops); }

enum class Stores : std::uint8_t { none, cached, streaming };

/// Cuts `words` into equal streams, and goes along them together: it reads `kReads`, and may write their sum to one.
template <int kReads, Stores kStores>
double pass(std::uint32_t* words, std::int64_t count) {
  constexpr int kUnroll = 4;
  constexpr int kStreams = kReads + (kStores != Stores::none);
  const hn::ScalableTag<std::uint32_t> d;
  const std::int64_t lanes = hn::Lanes(d), step = kUnroll * lanes, length = count / kStreams / step * step;
  auto total = hn::Zero(d);
  for (std::int64_t i = 0; i < length; i += step) {
    auto block = hn::Zero(d);
    for (int j = 0; j < kUnroll; ++j) {
      std::uint32_t* at = words + i + j * lanes;
      auto sum = hn::Set(d, 1);  // or a copy might become a call of memcpy, which chooses its own stores
      for (int stream = 0; stream < kReads; ++stream) sum = hn::Add(sum, hn::Load(d, at + stream * length));
      if constexpr (kStores == Stores::none) block = hn::Add(block, sum);
      if constexpr (kStores == Stores::cached) hn::Store(sum, d, at + kReads * length);
      if constexpr (kStores == Stores::streaming) hn::Stream(sum, d, at + kReads * length);
    }
    total = hn::Add(total, block);
  }
  if constexpr (kStores == Stores::streaming) hwy::FlushStream();
  return hn::GetLane(hn::SumOfLanes(d, total));
}

std::vector<double (*)(std::uint32_t*, std::int64_t)> passes(bool may_write) {
  using enum Stores;
  if (!may_write) return {pass<1, none>, pass<2, none>, pass<4, none>};
  return {pass<1, none>,   pass<2, none>,      pass<4, none>,     pass<1, cached>,
          pass<2, cached>, pass<1, streaming>, pass<2, streaming>};
}

const char* target_name() { return hwy::TargetName(HWY_TARGET); }

}  // namespace bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bench {
namespace {

HWY_EXPORT(fma32);
HWY_EXPORT(fma64);
HWY_EXPORT(passes);
HWY_EXPORT(target_name);

using Words = std::unique_ptr<std::uint32_t[], decltype([](void* memory) { std::free(memory); })>;

/// In huge pages, and written to: pages that have only been read are all the same page of zeros.
Words touched_words(std::int64_t count) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::size_t bytes = (count * sizeof(std::uint32_t) / kHugePage + 1) * kHugePage;
  Words words(static_cast<std::uint32_t*>(std::aligned_alloc(kHugePage, bytes)));
  if (!words) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(words.get(), bytes, MADV_HUGEPAGE);
#endif
  std::iota(words.get(), words.get() + count, 0U);
  return words;
}

class Limits {
 public:
  Limits(const std::string& /*device*/, int threads) : threads_(threads) {}

  [[nodiscard]] static std::string description() {
    return std::string("limits in ") + HWY_DYNAMIC_DISPATCH(target_name)();
  }

  void prepare(const Row& row) {
    const std::int64_t each = row.shapes.at(0).at(0) / threads_;
    if (row.work == "fma32") {
      share_ = [each](int) { return HWY_DYNAMIC_DISPATCH(fma32)(each); };
    } else if (row.work == "fma64") {
      share_ = [each](int) { return HWY_DYNAMIC_DISPATCH(fma64)(each); };
    } else if (row.work == "read" || row.work == "move") {
      choose_fastest_pass(each / sizeof(std::uint32_t), row.work == "move");
    } else {
      throw std::invalid_argument("no limit is called " + row.work);
    }
  }

  /// A thread repeats its own share until enough are done in all, so a slow one holds nobody up.
  void repeat(std::int64_t calls) const {
    std::atomic<std::int64_t> shares_left = calls * threads_;
    const auto work = [&](int thread) {
      while (shares_left-- > 0) share_(thread);
    };
    std::vector<std::thread> others;
    for (int thread = 1; thread < threads_; ++thread) others.emplace_back(work, thread);
    work(0);
    for (std::thread& other : others) other.join();
  }

  [[nodiscard]] Result result() const { return {{}, {share_(0)}}; }

 private:
  using Share = std::function<double(int thread)>;

  void choose_fastest_pass(std::int64_t count, bool may_write) {
    constexpr int kTrials = 3;
    constexpr std::int64_t kWordsPerTrial = std::int64_t{1} << 24;
    memory_.clear();
    for (int thread = 0; thread < threads_; ++thread) memory_.push_back(touched_words(count));
    Share fastest;
    double least = std::numeric_limits<double>::infinity();
    for (int trial = 0; trial < kTrials; ++trial) {
      for (const auto pass : HWY_DYNAMIC_DISPATCH(passes)(may_write)) {
        share_ = [this, pass, count](int thread) { return pass(memory_[thread].get(), count); };
        const double seconds = seconds_for(*this, 1 + kWordsPerTrial / (count + 1));
        if (seconds >= least) continue;
        least = seconds;
        fastest = share_;
      }
    }
    share_ = fastest;
  }

  int threads_;
  std::vector<Words> memory_;
  Share share_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::serve<bench::Limits>(argc, argv); }
#endif
