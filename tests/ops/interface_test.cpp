// The interface as a user's program meets it: what compiles, what does not, and what is printed.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>
#include <sstream>

#include <plait/plait.hpp>

#include "support/expect.hpp"

// These are outside namespace plait, to show that this directive is safe beside the standard headers.
using namespace plait;
using namespace plait::test;

namespace {

#define COMPILES(...)                                     \
  [](auto x) {                                            \
    return std::bool_constant < requires { __VA_ARGS__; } \
    > ();                                                 \
  }
#define ACCEPTS(...) static_assert(std::invoke_result_t<decltype(COMPILES(__VA_ARGS__)), Tensor>::value)
#define REFUSES(...) static_assert(!std::invoke_result_t<decltype(COMPILES(__VA_ARGS__)), Tensor>::value)

ACCEPTS(x[0] = 1);
ACCEPTS(x(all, 1) = x);
ACCEPTS(x[x > 5] += 1);
REFUSES(x.t() = x);
REFUSES(x + x = x);
REFUSES(x = 1);
ACCEPTS(x.sum({0, 1}, true));
REFUSES(x.sum(0, 1));
REFUSES(x.sum(true));
REFUSES(x.sum(1.0));
REFUSES(x.std(false));
REFUSES(x.max(0.5));
REFUSES(x.sort(true));
REFUSES(x.softmax(1.0));
REFUSES(x.reshape(2.0, 3.0));
REFUSES(x[1.0]);
REFUSES(x[true]);
REFUSES(x.add(x, 2, 3));

REFUSES(x.norm({0}));
REFUSES(x.var(1, {true}));
REFUSES(eye(x.numel(), {}));
REFUSES(logspace(0, 2, x.numel(), {}));
REFUSES(randint(x.numel(), {5}, {}));
static_assert(!std::is_convertible_v<Tensor, bool> && !std::is_convertible_v<Tensor, double>);
static_assert(!std::is_convertible_v<int, Tensor> && !std::is_convertible_v<int, Shape>);
static_assert(std::ranges::input_range<Tensor> && std::ranges::contiguous_range<Shape>);

template <class... Classes>
constexpr bool kAreErrors = (std::is_base_of_v<Error, Classes> && ...) && std::is_base_of_v<std::exception, Error>;
static_assert(kAreErrors<ShapeError, DimensionError, IndexError, TypeError, ValueError, StorageError, DeviceError,
                         AutogradError, FileError>);

TEST(Interface, StandardNamesKeepTheirMeaning) {
  using std::numbers::pi;
  expect(std::isnan(nan("")) && sqrt(4.0) == 2 && abs(-3) == 3 && pow(2.0, 3) == 8 && round(pi) == 3);
  expect_elements(plait::std(tensor({1., 2., 3.})), {1});
}

TEST(Interface, BuildsAndCombinesTensors) {
  const Tensor a = tensor({{1.F, 2.F, 3.F}, {4.F, 5.F, 6.F}});
  const Tensor b = tensor(std::vector<float>{1, 0, 0, 1, 1, 1}, {3, 2});
  expect_values(from_fn({2, 3}, [](auto index) { return float(index[0] + index[1]); }),
                {float32, {2, 3}, {0, 1, 2, 1, 2, 3}});
  expect(normal({2, 3}, 0.0, 0.02).shape() == Shape{2, 3});
  expect_filled(full({3}, 7.0), float32, {3}, 7);

  const Tensor y = (a.matmul(b).t().reshape({-1}) + 100).relu();
  eval(y);
  expect_elements(y, {104, 110, 105, 111});
  expect_elements(a.sum(1), {6, 15});
  expect_filled(a.sum({0, 1}, /*keepdim=*/true), float32, {1, 1}, 21);
  expect_close(a.std(1), {1, 1});
  expect_elements(a.max(1), {3, 6});
  const auto [values, where] = a.max_with_indices(1);
  expect_elements(values, {3, 6});
  expect_elements(where, {2, 2});
  expect(a.sum() < 30 && static_cast<double>(a.sum()) == 21);
  expect(a.transpose().shape() == Shape{3, 2});
}

TEST(Interface, IndexesAndWritesThrough) {
  const Tensor t = arange(12).reshape({3, 4});
  expect_elements(t[0], {0, 1, 2, 3});
  expect_elements(t(all, 1), {1, 5, 9});
  expect_elements(t(0, -1), {3});
  expect(t(ellipsis, newaxis).shape() == Shape{3, 4, 1});
  expect_elements(t[t > 5], {6, 7, 8, 9, 10, 11});
  expect_elements(t(slice(1), slice(0, 3, 2)), {4, 6, 8, 10});
  t(all, 1) = 0;
  t[t > 5] += 1;
  t.set({0, 1}, 5);
  expect(t.get<int>({0, 1}) == 5 && t(0, 0).item<int>() == 0);
  expect(t.to_vector<int>() == std::vector{0, 5, 2, 3, 4, 0, 7, 8, 9, 0, 11, 12});
  expect(t.strides() == Shape{4, 1} && t.offset() == 0 && t.ndim() == 2 && t.numel() == 12 &&
         t.storage().dtype() == int64);
  expect_elements(Tensor(t.storage(), {4, 3}, {1, 4}, 0)[2], {2, 7, 11});
}

TEST(Interface, TakesAGradientStep) {
  Tensor w = randn({3, 4}, {.dtype = float64, .device = "cpu", .requires_grad = true});
  expect(!w.grad().defined());
  w.square().sum().backward();
  expect(equal(w.grad(), 2 * w));
  {
    const NoGrad guard;
    w -= 0.5 * w.grad();
  }
  expect_filled(w, float64, {3, 4}, 0);
  w.zero_grad();
  expect(!w.grad().defined());
  (w * 3).backward();
  expect_filled(w.grad(), float64, {3, 4}, 3);
  expect(!w.detach().requires_grad());
}

TEST(Interface, CopiesShareDataAndClonesDoNot) {
  const Tensor x = zeros({2});
  auto shared = x;
  const auto cloned = x.clone();
  shared += 1;
  shared = shared + 1;
  expect_elements(stack({x, shared, cloned}), {1, 1, 2, 2, 0, 0});
}

TEST(Interface, IteratesOverTheFirstDimension) {
  const Tensor x = arange(6).reshape({2, 3}).t();
  for (const Tensor& row : x) row += row[0].item<int>();
  expect_elements(x, {0, 3, 2, 5, 4, 7});
  expect(std::ranges::distance(x) == 3 && std::ranges::distance(zeros({0, 2})) == 0 &&
         std::ranges::distance(tensor(5)) == 1);
  expect_values(*tensor(5).begin(), {int64, {}, {5}});
}

TEST(Interface, AnUndefinedTensorIsRefused) {
  const Tensor none;
  EXPECT_ERROR(ValueError, none.shape(), "undefined");
  EXPECT_ERROR(ValueError, none.sum(), "undefined");
  EXPECT_ERROR(ValueError, none[0], "undefined");
  EXPECT_ERROR(ValueError, ones({1})[none], "undefined");
  EXPECT_ERROR(ValueError, cat({ones({1}), none}), "undefined");
  EXPECT_ERROR(ValueError, ones({1}).copy_(none), "undefined");
}

TEST(Interface, NamesDevices) {
  expect(devices().front() == Device("cpu") && get_default_device() == test_device());
  for (const char* name : {"cuda:-0", "cuda:01", "cuda:2147483648", "cpu:1"})
    EXPECT_ERROR(DeviceError, Device(name), name);
  EXPECT_ERROR(DeviceError, Device(std::string_view("cpu\0", 4)), "cpu\\x00", "not a device");
  expect(Device("cpu:0") == Device());
  EXPECT_ERROR(DeviceError, Device("metal"), "opencl");
  EXPECT_ERROR(DeviceError, Device("tpu"), "tpu");
  EXPECT_ERROR(DeviceError, zeros({1}, {.device = "cuda:99"}), "cuda");
  if (on_gpu()) {
    EXPECT_ERROR(DeviceError, ones({2}) + ones({2}).cpu(), "add", "cpu");
  }
}

}  // namespace
