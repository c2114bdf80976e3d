// Writing several tensors in one pass, as an optimiser's step does.

#include "fusion/update.hpp"

#include <gtest/gtest.h>

#include "fusion/support.hpp"

namespace plait::test {
namespace {

using fusion::Value;

/// `a, b = b + source, a * 2`, each from the other's old value.
void cross(const Tensor& a, const Tensor& b, const Tensor& source) {
  const Array* const targets[] = {&array_of(a), &array_of(b)};
  fusion::update("cross", targets, array_of(source), float32, [](std::span<Value> values, Value x) {
    const Value old = values[0];
    values[0] = values[1] + x;
    values[1] = old * 2;
  });
}

TEST(Update, PendingWorkSeesTheOldValuesAndAPendingSourceJoinsThePass) {
  const Settings fused(true);
  const Tensor a = wholes(), b = wholes() + 1;
  eval(b);
  const Tensor source = a * b, reads_a = a + 5, reads_b = b + 5;
  EXPECT_EQ(count([&] { cross(a, b, source); }).programs, 3);
  EXPECT_TRUE(holds(a, [](int64_t i) { return (whole(i) + 1) * (whole(i) + 1); }));
  EXPECT_TRUE(holds(b, [](int64_t i) { return whole(i) * 2; }));
  EXPECT_TRUE(holds(source, [](int64_t i) { return whole(i) * (whole(i) + 1); }));
  EXPECT_TRUE(holds(reads_a, [](int64_t i) { return whole(i) + 5; }));
  EXPECT_TRUE(holds(reads_b, [](int64_t i) { return whole(i) + 6; }));
}

TEST(Update, TheSourceMayOverlapATarget) {
  for (const bool is_computed : {false, true}) {
    const Tensor a = wholes(), storage = wholes(kLarge + 1);
    const Tensor b = storage.narrow(0, 1, kLarge), shifted = storage.narrow(0, 0, kLarge);
    cross(a, b, is_computed ? shifted * 1 : shifted);
    EXPECT_TRUE(holds(a, [](int64_t i) { return whole(i + 1) + whole(i); }));
    EXPECT_TRUE(holds(b, [](int64_t i) { return whole(i) * 2; }));
  }
}

TEST(Update, AnOptimiserStepIsOneProgramForEachParameterWithTheSameBitsUnfused) {
  std::vector<std::vector<float>> results;
  for (const bool fuses : {true, false}) {
    const Settings settings(fuses, fuses ? 2 : 1);
    const std::vector<Tensor> params{wholes().requires_grad_(), wholes(7).requires_grad_()};
    optim::AdamW optimizer(params, {.amsgrad = true});
    for (int step = 0; step < 3; ++step) {
      for (const Tensor& p : params) p.set_grad(p.detach() * 0.3 + 1);
      const int64_t programs = count([&] { optimizer.step(); }).programs;
      // The first step also fills the moments.
      EXPECT_TRUE(step == 0 || programs == 2) << programs;
    }
    results.push_back(cat(params).to_vector<float>());
  }
  EXPECT_TRUE(results[0] == results[1]);
}

}  // namespace
}  // namespace plait::test
