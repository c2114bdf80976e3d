#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include "named/types.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

using Padded = Named<float, Col / 2, pad(Row, 3), Col % 2>;

template <class X>
std::string text_of(const X& x) {
  std::ostringstream out;
  out << x;
  return out.str();
}

TEST(NamedMembers, FactoriesWorkInLogicalOrder) {
  int calls = 0;
  const Padded x = Padded::from_fn([&](std::int64_t col, std::int64_t row) { return 100 * calls++ + 10 * col + row; });
  expect(x.to_vector() == Floats{0, 101, 210, 311, 420, 521, 630, 731});
  expect(x.size() == 8 && x.buffer_size() == 12 && x.extent(Row) == 2 && x.extent(Col) == 4);
  expect(Padded::from_buffer(Floats(12, 1)).to_buffer() == Floats{1, 1, 1, 1, 0, 0, 1, 1, 1, 1, 0, 0});
  expect(Named<Maybe, pad(Row, 3)>::zeros().to_buffer() == Maybes{0, 0, {}});
  expect(Named<float>::from_fn([] { return 3; }).item() == 3);
  expect(Named<float, Batch, Pick>::zeros(Pick(3), Batch(0)).extent(Pick) == 3);
  expect(Named<Float16, Row>::from_fn([](std::int64_t row) { return row; }).at(Row(1)) == 1);
}

TEST(NamedMembers, AnOptionalResultConvertsByItsValue) {
  using Flag = std::optional<bool>;
  using Flags = std::vector<Flag>;
  const std::vector<std::optional<int>> numbers{{}, 0, 2, 0};
  const auto x =
      Named<Flag, Side, Row>::from_fn([&](std::int64_t side, std::int64_t row) { return numbers[2 * side + row]; });
  expect(x.to_vector() == Flags{{}, false, true, false});
  const auto both = [](Flag a, Flag b) { return a && b ? std::optional<int>(*a && *b) : std::nullopt; };
  expect(reduce<Row>(x.to("cpu"), both, true).to_vector() == Flags{{}, false});
}

template <class V>
void expect_every_bit_drawn() {
  Generator generator(1);
  std::uint64_t ones = 0;
  std::uint64_t zeros = 0;
  for (const V value : Named<V, Batch>::rand(generator, Batch(64)).to_vector()) {
    ones |= static_cast<std::uint64_t>(value);
    zeros |= ~static_cast<std::uint64_t>(value);
  }
  expect(static_cast<V>(ones) == static_cast<V>(-1) && static_cast<V>(zeros) == static_cast<V>(-1));
}

TEST(NamedMembers, RandomElementsDoNotDependOnTheLayout) {
  Generator first(7);
  Generator second(7);
  expect(equal(Padded::rand(first).tensor(), rand({4, 2}, {.generator = second})));
  expect(first.get_state() == second.get_state());
  expect_every_bit_drawn<std::int32_t>();
  expect_every_bit_drawn<std::int64_t>();
  expect_every_bit_drawn<std::uint64_t>();
  expect(Named<std::optional<bool>, Batch>::rand(first, Batch(64)).value().tensor().any().item<bool>());
}

TEST(NamedMembers, CopiesAndViewsShareStorage) {
  Matrix x = one_to_eight();
  const Matrix copy = x;
  const Matrix clone = x.clone();
  const std::vector<Matrix> results{x + 0, x * 1, cast<float>(x)};
  const auto middle = tile<Col, Lane>(x.view_mut(), 1);
  middle.fill(0);
  middle.set(9, Lane(1), Row(0));
  tile<Row, Batch>(middle, 1, Batch(1)) += 2;
  transmute<Batch>(x, Batch(8)).set(-1, Batch(7));
  expect(copy.to_buffer() == Floats{1, 0, 9, 4, 5, 2, 2, -1});
  expect(clone.to_buffer() == one_to_eight().to_buffer());
  for (const Matrix& result : results) expect(result.to_buffer() == clone.to_buffer());
  tile<Col, Lane>(x.view_mut(), 2).copy_from(middle);
  expect(copy.to_buffer() == Floats{1, 0, 0, 9, 5, 2, 2, 2});
  expect(tile<Col, Lane>(one_to_eight(), 2).clone().to_buffer() == Floats{3, 4, 7, 8});
}

TEST(NamedMembers, DataIsThePhysicalOrder) {
  auto x = transpose<Col, Row>(one_to_eight()).to("cpu");
  expect(std::ranges::equal(std::as_const(x).data(), Floats{1, 5, 2, 6, 3, 7, 4, 8}));
  x.data()[1] = 0;
  expect(x.at(Row(1), Col(0)) == 0);
}

TEST(NamedMembers, TensorsAreSharedWherePossible) {
  const Tensor t = arange(8.f).view({2, 4});
  expect(Matrix(t).tensor().storage() == t.storage());
  expect(reshape<Row, Side, Lane>(Matrix(t)).physical().storage() == t.storage());
  expect(Named<float, Col, Row>(t.t()).physical().is_contiguous());
  expect(equal(Padded(t.t()).tensor(), t.t()));
  const Tensor slots = arange(12.f).view({2, 3, 2});
  expect(Padded::from_physical(slots).physical().storage() == slots.storage());
  expect(Padded::from_physical(slots).to_vector() == Floats{0, 2, 1, 3, 6, 8, 7, 9});
}

TEST(NamedMembers, TheMaskIsSharedWithCopiesAlone) {
  auto x = Named<Maybe, pad(Row, 3)>::from_buffer({1, 2, {}});
  expect(x.value().to_vector() == Floats{1, 2});
  const auto negated = -x;
  const auto doubled = x * Named<float>::full(2);
  x.defined().set(false, Row(0));
  expect(x.to_vector() == Maybes{{}, 2} && !x.at(Row(0)));
  expect(negated.to_vector() == Maybes{-1, -2} && doubled.to_vector() == Maybes{2, 4});
  expect(softmax<Row>(x).to_vector() == Maybes{{}, {}});
  x.set(5, Row(0));
  x.set(std::nullopt, Row(1));
  expect(x.to_vector() == Maybes{5, {}});
  x.copy_from(Named<float>::full(3));
  expect(x.to_vector() == Maybes{3, 3});
  x.fill(std::nullopt);
  expect(x.to_vector() == Maybes{{}, {}});
}

TEST(NamedMembers, Printing) {
  auto x = transpose<Col / 2, pad(Row, 4), Col % 2>(one_to_eight()).as_optional();
  x.set(1e-9f, Row(1), Col(0));
  x.defined().set(false, Row(1), Col(0));
  EXPECT_EQ(text_of(x),
            "Named<optional<float32>, Col/2, pad(Row,4), Col%2> Col=4 Row=2\n"
            "[[1., --],\n [2., 6.],\n [3., 7.],\n [4., 8.]]");
  EXPECT_EQ(text_of(Named<float>::full(0.5)), "Named<float32>\n0.5000");
  EXPECT_EQ(text_of(Places::zeros(Batch(0)).view()), "Named<int32, Batch> Batch=0\n[]");
  auto many = Places::from_fn([](std::int64_t i) { return i % 10; }, Batch(2000)).as_optional();
  many.set(std::nullopt, Batch(1998));
  EXPECT_EQ(text_of(many), "Named<optional<int32>, Batch> Batch=2000\n[ 0,  1,  2, ...,  7, --,  9]");
}

}  // namespace
}  // namespace plait::test
