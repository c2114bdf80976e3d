#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include <plait/plait.hpp>

#include "support/expect.hpp"

namespace plait::test {
namespace {

/// The printed values alone.
std::string values_of(const Tensor& x) {
  const std::string text = to_string(x);
  return text.substr(0, text.find(", shape="));
}

TEST(Print, ShowsTheValuesWithShapeDTypeAndDevice) {
  std::ostringstream out;
  out << tensor({{1, -20}, {300, 4}}).t();
  EXPECT_EQ(out.str(), "tensor([[  1, 300],\n        [-20,   4]], shape=[2, 2], dtype=int64, device=" +
                           to_string(test_device()) + ")");
  const Tensor leaf = ones({1}, {.requires_grad = true});
  expect(to_string(leaf).ends_with(", requires_grad=true)") && to_string(leaf * 2).ends_with(", grad_fn=mul)"));
}

TEST(Print, ChoosesOneFormatForAllTheNumbers) {
  EXPECT_EQ(values_of(tensor({1., -2.})), "tensor([ 1., -2.]");
  EXPECT_EQ(values_of(tensor({0.5, kNaN, -kInf}, {.dtype = bfloat16})), "tensor([0.5000,    nan,   -inf]");
  EXPECT_EQ(values_of(tensor({1e-6, 1.})), "tensor([1.0000e-06, 1.0000e+00]");
  EXPECT_EQ(values_of(tensor({true, false})), "tensor([ true, false]");
  EXPECT_EQ(values_of(tensor({65}, {.dtype = int8})), "tensor([65]");
  EXPECT_EQ(values_of(tensor(UINT64_MAX)), "tensor(18446744073709551615");
  EXPECT_EQ(values_of(zeros({2, 0})), "tensor([]");
  EXPECT_EQ(values_of(arange(2).view({2, 1, 1})), "tensor([[[0]],\n\n        [[1]]]");
  EXPECT_EQ(to_string(Tensor()), "tensor(undefined)");
}

TEST(Print, ElidesTheMiddleOfALargeTensor) {
  EXPECT_EQ(values_of(arange(1001)), "tensor([   0,    1,    2, ...,  998,  999, 1000]");
  // Only what is shown may be read: all of this would not fit in memory.
  const std::string text = values_of(arange(2).expand({int64_t{1} << 40, 2}));
  EXPECT_EQ(std::count(text.begin(), text.end(), '\n'), 6);
  expect(text.find("\n        ...,\n") != std::string::npos);
}

TEST(Print, WrapsLongRows) {
  std::istringstream lines(values_of(arange(1000)));
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 80);
}

TEST(Print, SummaryIsOneLineWithoutValues) {
  EXPECT_EQ(ones({2, 3}, {.dtype = float16, .device = "cpu"}).summary(),
            "Tensor(shape=[2, 3], dtype=float16, device=cpu, numel=6)");
}

}  // namespace
}  // namespace plait::test
