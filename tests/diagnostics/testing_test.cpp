#include <gtest/gtest.h>

#include <plait/plait.hpp>
#include <plait/testing.hpp>

namespace plait::testing {
namespace {

TEST(AssertClose, ComparesTensorsListsAndDictionaries) {
  const Tensor x = make_tensor({2, 3}, {.low = 1, .high = 2});
  assert_close(x, x + 1e-6);
  assert_close(x, x + 1, {.rtol = 0, .atol = 1.5});
  assert_close(x, x.cpu(), {.check_device = false});
  assert_close(std::vector{x, Tensor()}, std::vector{x, Tensor()});
  assert_close(TensorDict{{"a", x}, {"b", -x}}, TensorDict{{"b", -x}, {"a", x}});
  EXPECT_THROW(assert_close(x, x + 1e-3), AssertionError);
  EXPECT_THROW(assert_close(x, Tensor()), AssertionError);
  EXPECT_THROW(assert_close(x, x, {.rtol = 1}), ValueError);
  EXPECT_THROW(assert_close(std::vector{x}, std::vector{x, x}), AssertionError);
  EXPECT_THROW(assert_close(std::vector{x, x}, std::vector{x, -x}), AssertionError);
  EXPECT_THROW(assert_close(TensorDict{{"a", x}, {"b", x}}, TensorDict{{"a", x}}), AssertionError);
  EXPECT_THROW(assert_close(TensorDict{{"a", x}}, TensorDict{{"a", -x}}), AssertionError);
}

TEST(PrintOptions, SetTheDigits) {
  set_printoptions({.precision = 1});
  EXPECT_TRUE(to_string(full({1}, 0.375)).starts_with("tensor([0.4],"));
  set_printoptions({.profile = "default"});
  EXPECT_TRUE(to_string(full({1}, 0.375)).starts_with("tensor([0.3750],"));
}

}  // namespace
}  // namespace plait::testing
