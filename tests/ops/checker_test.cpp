// The other tests mean something only if the comparisons that they rely on can fail.

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <plait/plait.hpp>

#include "support/cases.hpp"

namespace plait::test {
namespace {

TEST(Checker, SeesAResultThatIsOneUlpOff) {
  for (const DType dtype : kFloatingDTypes)
    EXPECT_NE(difference(ones({1}, {.dtype = dtype}), {dtype, {1}, {1 - ulp(dtype, 0.5)}}), "") << dtype;
  EXPECT_NE(difference(tensor({INT64_MAX}), {int64, {1}, {INT64_MAX - 1}}), "");
  EXPECT_NE(difference(tensor({kNaN}), {float32, {1}, {1}, {4}}), "");
  EXPECT_NE(difference(ones({1}), {float32, {1}, {1 + 6 * ulp(float32, 1)}, {4}}), "");
}

TEST(Checker, SeesAWrongDerivativeOfEitherOrder) {
  const std::vector<Values> x = {{float64, {2}, {1, 2}}};
  EXPECT_NE(gradient_difference([](In in) { return in[0].detach(); }, x, 1), "");
  // The value and the slope of a square, with no curvature.
  const Operation tangent = [](In in) { return in[0].detach() * (2 * in[0] - in[0].detach()); };
  EXPECT_EQ(gradient_difference(tangent, x, 1), "");
  EXPECT_NE(gradient_difference(tangent, x, 2), "");
}

TEST(Checker, SeesAnOperationThatIgnoresStrides) {
  if (!is_sampled("dense [2, 3] bool transposed")) GTEST_SKIP() << "the sample leaves this case out";
  const auto as_if_dense = [](In x) { return Tensor(x[0].storage(), {2, 3}, {3, 1}).clone(); };
  EXPECT_NONFATAL_FAILURE(check({"dense", {{{2, 3}}}, as_if_dense, [](Ref x) { return x[0]; }}), "transposed");
}

}  // namespace
}  // namespace plait::test
