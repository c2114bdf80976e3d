// Single operations that run without a Program, against plain loops.

#include "fusion/direct.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "fusion/support.hpp"

namespace plait::test {
namespace {

using Numbers = std::vector<double>;

/// Where each element of `x` lies in its storage, once it is broadcast to `shape`.
std::vector<int64_t> places_of(const Tensor& x, const Shape& shape) {
  const Tensor wide = x.expand(shape);
  std::vector<int64_t> places{wide.offset()};
  for (std::size_t d = 0; d < shape.size(); ++d) {
    std::vector<int64_t> longer;
    for (const int64_t place : places)
      for (int64_t i = 0; i < shape[d]; ++i) longer.push_back(place + i * wide.strides()[d]);
    places = std::move(longer);
  }
  return places;
}

Numbers storage_of(const Tensor& x) {
  const Buffer& buffer = *array_of(x).buffer;
  eval(x);
  Numbers all(array_of(x).capacity());
  for (std::size_t i = 0; i < all.size(); ++i)
    all[i] = load_scalar(static_cast<char*>(buffer.memory()) + i * x.element_size(), x.dtype()).to<double>();
  return all;
}

Numbers elements_of(const Tensor& x, const Shape& shape) {
  const Numbers all = storage_of(x);
  Numbers elements;
  for (const int64_t place : places_of(x, shape)) elements.push_back(all[place]);
  return elements;
}

/// Operands of one shape and dtype: dense, padded, stepped, reversed, permuted or broadcast.
class Samples {
 public:
  Samples(Shape shape, DType dtype, unsigned seed) : shape_(std::move(shape)), dtype_(dtype), random_(seed) {}

  Tensor target() { return laid_out(shape_); }
  Tensor operand() {
    Shape shape = shape_;
    for (int64_t& size : shape) size = below(5) == 0 ? 1 : size;
    while (!shape.empty() && shape[0] == 1 && below(2) == 0) shape.erase_at(0);
    return below(3) == 0 ? laid_out(shape).expand(shape_) : laid_out(shape);
  }
  /// One of the layout of `x`, on the same storage, that lies on it or one element further.
  Tensor beside(const Tensor& x) { return x.as_strided(x.shape(), x.strides(), x.offset() + below(2)); }

 private:
  int64_t below(int64_t count) { return random_() % count; }

  Tensor laid_out(const Shape& shape) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (below(4) == 0) std::shuffle(order.begin(), order.end(), random_);
    Shape strides = shape;
    int64_t size = below(4) == 0 ? 2 : 1;
    int64_t offset = 0;
    for (const std::size_t d : order) {
      strides[d] = below(6) == 0 ? -size : size;
      if (strides[d] < 0) offset += size * std::max<int64_t>(shape[d] - 1, 0);
      size = size * std::max<int64_t>(shape[d], 1) + (below(3) == 0 ? 1 : 0);
    }
    Numbers numbers(size + 1);
    for (double& number : numbers) number = is_floating_point(dtype_) && below(50) == 0 ? NAN : below(41) - 20.0;
    const Tensor all = tensor(numbers).to(dtype_);
    eval(all);
    return all.as_strided(shape, strides, offset);
  }

  Shape shape_;
  DType dtype_;
  std::mt19937 random_;
};

bool same(const Numbers& a, const Numbers& b) {
  return std::ranges::equal(a, b, [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

template <class Check>
void for_each_sample(const Check& check) {
  const Shape shapes[] = {{},      {1},     {0, 3},    {7},          {33},   {1500},    {3, 5},   {17, 3},
                          {9, 31}, {40, 1}, {2, 3, 9}, {2, 1, 3, 4}, {8192}, {130, 65}, {32'767}, {32'768}};
  unsigned seed = 0;
  for (const Shape& shape : shapes) {
    for (const DType dtype : {float32, float64, int64, int8, float16}) {
      for (int round = 0; round < (numel(shape) < 2000 ? 12 : 1); ++round) {
        SCOPED_TRACE(to_string(shape) + " " + to_string(dtype) + " seed " + std::to_string(++seed));
        Samples samples(shape, dtype, seed);
        check(samples);
      }
    }
  }
}

template <class F>
void expect_elements(const Tensor& result, const Tensor& a, const Tensor& b, const F& f) {
  Numbers expected = elements_of(a, result.shape());
  std::ranges::transform(expected, elements_of(b, result.shape()), expected.begin(), f);
  EXPECT_TRUE(same(elements_of(result, result.shape()), expected));
}

/// Also checks that the rest of the target's storage is left alone.
template <class Write, class F>
void expect_write(const Tensor& target, const Tensor& source, const Write& write, const F& f) {
  Numbers expected = storage_of(target);
  const Numbers given = elements_of(source, target.shape());
  const std::vector<int64_t> places = places_of(target, target.shape());
  for (std::size_t i = 0; i < places.size(); ++i) expected[places[i]] = f(expected[places[i]], given[i]);
  write();
  EXPECT_TRUE(same(storage_of(target), expected));
}

TEST(Direct, OperationsMatchPlainLoops) {
  for_each_sample([](Samples& samples) {
    const Tensor a = samples.operand();
    const Tensor b = samples.operand();
    expect_elements(a - b, a, b, std::minus());
    expect_elements(a < b, a, b, std::less());
    expect_elements(3 - a, a, a, [](double x, double) { return 3 - x; });
    expect_elements(a >= 2, a, a, [](double x, double) { return x >= 2; });
    expect_elements(-a, a, a, [](double x, double) { return -x; });
    expect_elements(a.clone(), a, a, [](double x, double) { return x; });
    expect_elements(a.to(float32), a, a, [](double x, double) { return x; });
    expect_elements(full_like(a, -7), a, a, [](double, double) { return -7; });
  });
}

TEST(Direct, ANumberGoesWithAnExpandedOperandOfAnySize) {
  for (const int64_t size : {2, 1024, 1025, 8191, 20'000}) {
    EXPECT_TRUE(holds(3 - wholes(1).expand({size}), [](int64_t) { return 3 - whole(0); }));
    EXPECT_TRUE(holds(3 - wholes(2).view({2, 1}).expand({2, size}), [&](int64_t i) { return 3 - whole(i / size); }));
  }
}

TEST(Direct, WritesMatchPlainLoops) {
  for_each_sample([](Samples& samples) {
    const Tensor x = samples.target();
    for (const Tensor& y : {samples.operand(), samples.beside(x)}) {
      const auto second = [](double, double given) { return given; };
      expect_write(
          x, y, [&] { x.sub_(y); }, std::minus());
      expect_write(
          x, y, [&] { x.mul_(-1); }, [](double own, double) { return -own; });
      expect_write(
          x, y, [&] { x.copy_(y); }, second);
      const Tensor wide = y.to(float64);
      expect_write(
          x, wide, [&] { x.copy_(wide); }, second);
    }
    expect_write(
        x, x, [&] { x.fill_(5); }, [](double, double) { return 5; });
  });
}

TEST(Direct, AWriteSparesPendingReadersAndIsNoticedByAutograd) {
  const Settings settings(true);
  const Tensor x = wholes(10'000);
  const Tensor before = x + 1;
  x.mul_(2);
  EXPECT_TRUE(holds(before, [](int64_t i) { return whole(i) + 1; }));
  EXPECT_TRUE(holds(x, [](int64_t i) { return whole(i) * 2; }));

  const Tensor w = wholes(4).requires_grad_();
  for (const bool fills : {false, true}) {
    const Tensor factor = wholes(4);
    const Tensor y = (w * factor).sum();
    fills ? factor.zero_() : factor.add_(1);
    EXPECT_THROW(y.backward(), AutogradError);
  }
}

TEST(Direct, AWriteSeesThatTwoStoragesShareMemory) {
  std::vector<float> memory = table(41, whole);
  from_blob(memory.data() + 1, {40}).add_(from_blob(memory.data(), {40}));
  EXPECT_EQ(memory, table(41, [](int64_t i) { return whole(i) + (i > 0 ? whole(i - 1) : 0); }));
}

TEST(Direct, ServesSmallStridedAndBroadcastOperands) {
  const Tensor x = wholes(64).view({8, 8});
  const auto work = [&] {
    (void)(x(slice(1), slice(1)) + x.t()(slice(1), slice(1)) < x(0, slice(1)));
    x(all, 0) = x(all, 1);
    x[2] *= 2;
    x(slice(1, 3), slice(1, 3)) = 0;
  };
  EXPECT_EQ(count(work).programs, 0);
}

}  // namespace
}  // namespace plait::test
