#include "backends/gpu/region.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace plait::gpu::test {
namespace {

struct View {
  Access access;
  Shape shape;

  Region region() const { return {access, shape}; }
  std::set<int64_t> places() const {
    std::set<int64_t> all = {access.offset};
    for (std::size_t d = 0; d < shape.size(); ++d)
      for (const int64_t place : std::set(all))
        for (int64_t i = 0; i < shape[d]; ++i) all.insert(place + i * access.strides[d]);
    return all;
  }
  bool meets(const View& other) const {
    return std::ranges::any_of(places(), [others = other.places()](int64_t place) { return others.contains(place); });
  }
};

TEST(Region, NeverMissesAnOverlapOrClaimsTooMuch) {
  std::mt19937_64 engine(7);
  const auto pick = [&](int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(engine); };
  const auto random_view = [&] {
    View view{{nullptr, int16, pick(100, 112), {}}, {}};
    for (int64_t d = pick(0, 3); d > 0; --d) {
      view.shape.push_back(pick(1, 4));
      view.access.strides.push_back(pick(-4, 8));
    }
    return view;
  };
  for (int trial = 0; trial < 20'000 && !HasFailure(); ++trial) {
    const View a = random_view();
    const View b = random_view();
    EXPECT_TRUE(a.region().covers(a.region())) << trial;
    EXPECT_TRUE(a.region().may_meet(b.region()) || !a.meets(b)) << trial;
    EXPECT_TRUE(!a.region().covers(b.region()) || std::ranges::includes(a.places(), b.places())) << trial;
    View beside = a;
    beside.access.offset = b.access.offset;
    if (const auto both = a.region().joined(beside.region()); both && both->covers(b.region())) {
      std::set<int64_t> places = a.places();
      places.merge(beside.places());
      EXPECT_TRUE(std::ranges::includes(places, b.places())) << trial;
    }
  }
}

TEST(Region, TellsApartSlicesAlongAnyDimension) {
  const Shape shape = {4, 5, 6};
  const Shape strides = dense_strides(shape);
  for (std::size_t d = 0; d < shape.size(); ++d) {
    const auto slice = [&](int64_t start, int64_t length) {
      Shape part = shape;
      part[d] = length;
      return Region({nullptr, float32, start * strides[d], strides}, part);
    };
    EXPECT_FALSE(slice(0, 2).may_meet(slice(2, 2)));
    EXPECT_FALSE(slice(3, 1).may_meet(slice(0, 3)));
    EXPECT_TRUE(slice(1, 3).covers(slice(2, 1)));
    EXPECT_TRUE(slice(1, shape[d] - 1).joined(slice(0, 1)).value_or(slice(0, 1)).covers(slice(0, shape[d])));
  }
}

}  // namespace
}  // namespace plait::gpu::test
