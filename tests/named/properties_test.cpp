// Seeded random tensors in pairs of layouts, against plain loops. The values are small whole numbers, so every result
// is exact, and the padding holds NaN.

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "named/axes.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

PLAIT_AXIS(I);
PLAIT_AXIS(J);
PLAIT_AXIS(K);
PLAIT_AXIS(L);

using Int = std::int64_t;
/// An index, or an extent, for each of I, J, K and L.
using Point = std::array<Int, 4>;
using Formula = std::function<Maybe(Point)>;

std::size_t number_of(char axis) { return axis - 'I'; }

template <class X>
std::string axes_of() {
  std::string axes;
  for (const std::string_view name : X::axis_names) axes += name;
  return axes;
}

/// Extents, and random tensors of them that plain loops can read.
class World {
 public:
  explicit World(unsigned seed) : random_(seed) {
    const auto extent = [&] { return below(12) == 0 ? 0 : 1 + below(4); };
    extents = {extent(), 6 * extent(), extent(), extent()};
  }

  Int below(Int limit) { return static_cast<Int>(random_() % limit); }

  /// The points that differ from `start` along `axes`, in row-major order.
  [[nodiscard]] std::vector<Point> points(const std::string& axes, Point start = {}) const {
    std::vector<Point> all{start};
    for (const char axis : axes) {
      std::vector<Point> longer;
      for (Point point : all)
        for (Int& i = point[number_of(axis)] = 0; i < extents[number_of(axis)]; ++i) longer.push_back(point);
      all = longer;
    }
    return all;
  }

  [[nodiscard]] Maybes tabulate(const std::string& axes, const Formula& f) const {
    Maybes values;
    for (const Point point : points(axes)) values.push_back(f(point));
    return values;
  }

  /// Whole numbers below `limit` that vary along `axes`.
  Formula draw(const std::string& axes, bool has_holes, Int limit = 9) {
    const auto value = [&](Point) { return has_holes && below(40) == 0 ? Maybe() : Maybe(below(limit)); };
    return [axes, extents = extents, values = tabulate(axes, value)](Point point) {
      Int place = 0;
      for (const char axis : axes) place = place * extents[number_of(axis)] + point[number_of(axis)];
      return values.at(place);
    };
  }

  [[nodiscard]] Formula fold(const Formula& f, const std::string& axes, float start,
                             float (*step)(float, float)) const {
    return [=, this](Point point) {
      Maybe total = start;
      for (const Point each : points(axes, point)) total = total && f(each) ? step(*total, *f(each)) : Maybe();
      return total;
    };
  }

  /// `f` as a tensor of type `X`.
  template <class X, auto... A>
  [[nodiscard]] X make(const Formula& f) const {
    using T = typename X::value_type;
    const Maybes values = tabulate(axes_of<X>(), f);
    std::size_t next = 0;
    const auto element = [&](auto...) { return values[next++] ? T(*values[next - 1]) : T(); };
    auto slots = X::from_fn(element, A(extent(A))...).to_buffer();
    const auto used = X::full(1, A(extent(A))...).to_buffer();
    if constexpr (!std::is_integral_v<T>)
      for (std::size_t i = 0; i < slots.size(); ++i) slots[i] = used[i] == 1 ? slots[i] : NAN;
    return X::from_buffer(slots, A(extent(A))...);
  }

  template <class X>
  void check(const X& x, const Formula& f, Here here = {}) const {
    const auto got = x.to_vector();
    expect(Maybes(got.begin(), got.end()) == tabulate(axes_of<X>(), f), here);
  }

  template <class Axis>
  [[nodiscard]] Int extent(Axis) const {
    return extents[number_of(Axis::Tag::info.name[0])];
  }

  Point extents{};

 private:
  std::mt19937 random_;
};

Formula both(const Formula& a, const Formula& b, float (*op)(float, float)) {
  return [=](Point point) { return a(point) && b(point) ? op(*a(point), *b(point)) : Maybe(); };
}
float plus(float a, float b) { return a + b; }
float minus(float a, float b) { return a - b; }
float times(float a, float b) { return a * b; }
float larger(float a, float b) { return std::max(a, b); }

template <class X>
constexpr bool kHasHoles = std::is_same_v<typename X::value_type, Maybe>;

/// `x` is the tensor under test, and `Us...` another layout of its axes.
template <class X, auto... Us>
void check_layouts_and_arithmetic(World& world, const X& x, const Formula& f) {
  world.check(x, f);
  world.check(transpose<Us...>(x), f);
  world.check(broadcast_to<L, Us...>(x, L(world.extent(L))), f);
  world.check(reshape<Us...>(reshape<I, Pick>(transpose<Us...>(x), Pick(world.extent(J) * world.extent(K))),
                             J(world.extent(J)), K(world.extent(K))),
              f);
  if (x.size() > 0) {
    const Point p{world.below(x.extent(I)), world.below(x.extent(J)), world.below(x.extent(K))};
    expect(x.at(K(p[2]), I(p[0]), J(p[1])) == f(p));
  }

  const Formula g = world.draw("IJK", false);
  const auto y = world.make<Named<float, Us...>, I, J, K>(g);
  world.check(x - y, both(f, g, minus));
  world.check(sum<J>(y) * x, both(world.fold(g, "J", 0, plus), f, times));
  X z = x.clone();
  z += sum<I>(x);
  world.check(z, both(f, world.fold(f, "I", 0, plus), plus));
  z.copy_from(y);
  world.check(z, g);
}

template <class X, auto... Us>
void check_reductions(World& world, const X& x, const Formula& f) {
  world.check(sum<I, K>(x), world.fold(f, "IK", 0, plus));
  world.check(sum_broadcast_to<K, pad(L, 3), I>(x, L(world.extent(L))), world.fold(f, "J", 0, plus));
  if (x.extent(J) > 0) world.check(max<J>(x), world.fold(f, "J", -1, larger));

  std::string folded = axes_of<X>();
  std::erase(folded, 'I');
  const auto hash = [](float total, float value) { return std::fmod(total * 7 + value, 1009.f); };
  const auto step = [&](Maybe total, Maybe value) { return total && value ? hash(*total, *value) : Maybe(); };
  world.check(reduce<K, J>((x + Named<Maybe>::zeros()).to("cpu"), step, 1), world.fold(f, folded, 1, hash));

  const Formula g = world.draw("JKL", true);
  const auto y = world.make<Named<Maybe, J / 2, pad(L, 2), K, J % 2>, J, K, L>(g);
  const Formula products = both(f, g, times);
  world.check(contract<J>(x, y), world.fold(products, "J", 0, plus));
  world.check(contract<K, J>(y, x), world.fold(products, "JK", 0, plus));
  world.check(contract_to<L, K, I>(x, y), world.fold(products, "J", 0, plus));
  world.check(contract_to<Us...>(x, y), world.fold(products, "L", 0, plus));
  world.check(contract_to<K>(x, y), world.fold(products, "IJL", 0, plus));
  world.check(contract_to<>(x, y), world.fold(products, "IJKL", 0, plus));
}

template <class X>
void check_selection(World& world, const X& x, const Formula& f) {
  if (x.extent(J) == 0) return;
  const Formula place = world.draw("KL", false, x.extent(J));
  const auto index = world.make<Named<int, pad(L, 3), K>, K, L>(place);
  const auto offsets = index * (4 * x.extent(I) * x.extent(K));
  const auto picked = [&](Point p) { return f({p[0], static_cast<Int>(place(p).value_or(-1)), p[2]}); };
  world.check(gather<J>(x, index), picked);
  world.check(gather<J>(x, offsets, IndexUnit::byte_offset), picked);

  const Formula g = world.draw("IKL", kHasHoles<X>);
  X z = x.clone();
  scatter<J>(z, world.make<Named<typename X::value_type, K, L, pad(I, 2)>, I, K, L>(g), index);
  world.check(z, [&](Point p) {
    Maybe value = f(p);
    for (const Point each : world.points("L", p))
      if (place(each) == static_cast<float>(p[1])) value = g(each);
    return value;
  });
}

template <class X, auto... Us>
void check_properties() {
  for (unsigned seed = 0; seed < (on_gpu() ? 2 : 40); ++seed) {
    SCOPED_TRACE(seed);
    World world(seed);
    const Formula f = world.draw("IJK", kHasHoles<X>);
    const X x = world.make<X, I, J, K>(f);
    check_layouts_and_arithmetic<X, Us...>(world, x, f);
    check_reductions<X, Us...>(world, x, f);
    check_selection(world, x, f);
  }
}

TEST(NamedProperties, PlainAndSplit) { check_properties<Named<float, I, J, K>, J % 2, K, J / 6, I, J / 2 % 3>(); }
TEST(NamedProperties, SplitsThatNest) { check_properties<Named<Maybe, J / 2, K, I, J % 2>, J % 6, I, K, J / 6>(); }
TEST(NamedProperties, SplitsThatCross) { check_properties<Named<float, K, J % 3, I, J / 3>, I, J / 2, K, J % 2>(); }
TEST(NamedProperties, Padded) {
  check_properties<Named<Maybe, pad(J, 4) / 4, I, pad(K, 3), pad(J, 4) % 4>, pad(K, 3), pad(J, 5), I>();
}

TEST(NamedProperties, PaddedOnBothSides) {
  using X = Named<float, pad(J, 8) % 2, pad(I, 2) / 2, pad(J, 8) / 8, K, pad(I, 2) % 2, pad(J, 8) / 2 % 4>;
  check_properties<X, pad(K, 3) % 1, pad(J, 5) / 5, I, pad(K, 3) / 1, pad(J, 5) % 5>();
}

TEST(NamedProperties, SlotsLieRowMajorOverTheTerms) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    World world(seed);
    const Formula f = world.draw("IJK", false);
    const auto x = world.make<Named<float, I, J, K>, I, J, K>(f);
    const auto [ni, nj, nk, nl] = world.extents;
    const Int blocks = (nj + 7) / 8;
    const Int depth = (nk + 2) / 3 * 3;
    Floats want(2 * depth * blocks * ni * 4);
    for (const Point p : world.points("IJK"))
      want[(((p[1] / 4 % 2 * depth + p[2]) * blocks + p[1] / 8) * ni + p[0]) * 4 + p[1] % 4] = f(p).value_or(NAN);
    expect(transpose<pad(J, 8) / 4 % 2, pad(K, 3), pad(J, 8) / 8, I, pad(J, 8) % 4>(x).to_buffer() == want);
  }
}

TEST(NamedProperties, TheLastRepeatInTheOrderOfTheIndexWins) {
  const auto index = Named<int, Side, Row>::from_buffer({1, 0, 0, 1});
  auto x = Named<float, Lane>::zeros();
  scatter<Lane>(x, Named<float, Row, Side>::from_buffer({1, 2, 3, 4}), index);
  expect(x.to_vector() == Floats{2, 4});
}

}  // namespace
}  // namespace plait::test
