// Callers who flush subnormals to zero, or round in another direction.

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <thread>

#include <gtest/gtest.h>

#include <plait/nn/attention.hpp>
#include <plait/operators.hpp>
#include <plait/runtime.hpp>

#include "process/service.hpp"

namespace plait::test {
namespace {

// Enough for every worker to have a part.
constexpr int64_t kLarge = 1'000'000;

void flush_subnormals() {
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | 1U << 24));
#endif
}

struct Mode {
  void (*set)();
  /// An operation whose result shows the mode.
  float a, b;
};

const Mode kModes[] = {{flush_subnormals, 0x1p-100F, 0x1p-30F},
                       {[] { std::fesetround(FE_UPWARD); }, 1 + 0x1p-23F, 1 + 0x1p-23F},
                       {[] { std::fesetround(FE_DOWNWARD); }, -1 - 0x1p-23F, 1 + 0x1p-23F},
                       {[] { std::fesetround(FE_TOWARDZERO); }, 1 + 0x3p-13F, 1 + 0x1p-12F}};

/// By the processor itself, in the calling thread's mode.
float product(const Mode& mode) {
  const volatile float a = mode.a;
  const volatile float result = a * mode.b;
  return result;
}

/// The same for each of many elements, as pending work.
Tensor products(const Mode& mode) {
  const Tensor a = full({kLarge}, mode.a);
  eval(a);
  return a * mode.b;
}

bool are_all(const Tensor& x, float value) {
  return std::ranges::all_of(x.to_vector<float>(), [&](float element) {
    return std::bit_cast<std::uint32_t>(element) == std::bit_cast<std::uint32_t>(value);
  });
}

template <class F>
void on_a_thread_in(const Mode& mode, const F& f) {
  std::thread([&] {
    mode.set();
    f();
  }).join();
}

TEST(FloatModes, AreLeftAlone) {
  const Service service;
  for (const Mode& mode : kModes) {
    const float usual = product(mode);
    const Tensor pending = products(mode);
    on_a_thread_in(mode, [&] {
      const float before = product(mode);
      EXPECT_NE(std::bit_cast<std::uint32_t>(before), std::bit_cast<std::uint32_t>(usual));
      static_cast<void>(service.answers(6));
      eval(pending.exp());
      EXPECT_EQ(std::bit_cast<std::uint32_t>(product(mode)), std::bit_cast<std::uint32_t>(before));
    });
    EXPECT_EQ(product(mode), usual);
  }
}

TEST(FloatModes, AreTheCallersOnEveryWorker) {
  for (int threads = 4; const Mode& mode : kModes) {
    // The pool is started by a thread in this mode, and then used by one that is not.
    set_num_threads(threads++);
    const auto check = [&] {
      for (int round = 0; round < 4; ++round) EXPECT_TRUE(are_all(products(mode), product(mode)));
    };
    on_a_thread_in(mode, check);
    check();
    on_a_thread_in(mode, check);
  }
}

TEST(FloatModes, OfPendingWorkAreThoseOfItsCall) {
  for (const Mode& mode : kModes) {
    const float usual = product(mode);
    const Tensor read_directly = products(mode);
    const Tensor read_by_a_chain = products(mode);
    Tensor made_in_mode;
    float in_mode = 0;
    on_a_thread_in(mode, [&] {
      EXPECT_TRUE(are_all(read_directly, usual));
      eval(read_by_a_chain.abs());
      made_in_mode = products(mode);
      in_mode = product(mode);
    });
    EXPECT_TRUE(are_all(read_by_a_chain, usual));
    EXPECT_EQ(made_in_mode.max().item<float>(), in_mode);
  }
}

TEST(FloatModes, DoNotSpoilFunctions) {
  const std::pair<Tensor (*)(const Tensor&), double (*)(double)> functions[] = {
      {exp, std::exp}, {expm1, std::expm1}, {tanh, std::tanh}, {erf, std::erf}, {sin, std::sin}, {cos, std::cos}};
  for (const int64_t size : {7, 20'000}) {
    const Tensor x = linspace(-3, 3, size).pow(5) / 4;
    const std::vector<float> arguments = x.to_vector<float>();
    for (const auto& function : functions) {
      for (const Mode& mode : kModes) {
        std::vector<float> results;
        on_a_thread_in(mode, [&] { results = function.first(x).to_vector<float>(); });
        double worst = 0;
        for (int64_t i = 0; i < size; ++i) {
          const double exact = function.second(arguments[i]);
          worst = std::max(worst, std::abs(results[i] - exact) / (std::abs(exact) + 1e-30));
        }
        EXPECT_LT(worst, 4 * 0x1p-23);
      }
    }
  }
}

TEST(FloatModes, DoNotSpoilAttention) {
  const Tensor x = randn({2, 64, 16});
  const auto attend = [&] { return nn::functional::scaled_dot_product_attention(x, x, x).to_vector<float>(); };
  const std::vector<float> usual = attend();
  for (const Mode& mode : kModes) on_a_thread_in(mode, [&] { EXPECT_EQ(attend(), usual); });
}

}  // namespace
}  // namespace plait::test
