// Each function on numbers small enough to check by eye.

#include <gtest/gtest.h>

#include <cmath>

#include "named/axes.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

TEST(NamedExamples, Layouts) {
  const Matrix x = one_to_eight();
  const auto blocks = transpose<Col / 2, Row, Col % 2>(x);
  expect(blocks.to_buffer() == Floats{1, 2, 5, 6, 3, 4, 7, 8});
  expect(blocks.to_vector() == Floats{1, 5, 2, 6, 3, 7, 4, 8});
  expect(transpose<Row, pad(Col, 3)>(x).to_buffer() == Floats{1, 2, 3, 4, 0, 0, 5, 6, 7, 8, 0, 0});
  expect(reshape<Side, Row, Lane>(x).to_buffer() == Floats{1, 2, 5, 6, 3, 4, 7, 8});
  expect(reshape<Batch>(blocks, Batch(8)).to_buffer() == blocks.to_vector());
  expect(transmute<Col, Row>(x).at(Row(0), Col(1)) == 3);
  expect(tile<Col, Lane>(x, 1).to_buffer() == Floats{2, 3, 6, 7});
  expect(tile<Col, Batch>(x, 4, Batch(0)).size() == 0);
  expect(broadcast_to<Row, Batch>(sum<Col>(x), Batch(2)).to_buffer() == Floats{10, 10, 26, 26});
}

TEST(NamedExamples, Arithmetic) {
  Matrix x = one_to_eight();
  expect((x - mean<Row>(x)).to_buffer() == Floats{-2, -2, -2, -2, 2, 2, 2, 2});
  expect((9 - x * 2).to_buffer() == Floats{7, 5, 3, 1, -1, -3, -5, -7});
  const Tensor t = x.tensor();
  expect(equal((-x).tensor(), -t) && equal(abs(4 - x).tensor(), abs(4 - t)) &&
         equal(relu(x - 4).tensor(), relu(t - 4)));
  expect(equal(exp(x).tensor(), exp(t)) && equal(log(x).tensor(), log(t)) && equal((1 / x).tensor(), 1 / t));
  expect(equal(sqrt(x).tensor(), sqrt(t)) && equal(tanh(x).tensor(), tanh(t)));
  expect(equal(softmax<Row>(transpose<pad(Row, 3), Col>(x * x)).tensor(), softmax(t * t, 0)));
  ((x *= 4) /= 2) -= min<Col>(one_to_eight());
  expect(x.to_buffer() == Floats{1, 3, 5, 7, 5, 7, 9, 11});
  expect(cast<int>(x / 2).to_buffer() == std::vector{0, 1, 2, 3, 2, 3, 4, 5});
}

TEST(NamedExamples, Reductions) {
  const Matrix x = one_to_eight();
  expect(sum_broadcast_to<Batch, Row>(x, Batch(3)).to_buffer() == Floats{10, 26, 10, 26, 10, 26});
  expect(sum<>(x).to_buffer() == x.to_buffer());
  expect(max<Row, Col>(x).item() == 8);
  expect(sum<Row>(Named<std::int8_t, Row>::full(100)).item() == -56);
}

TEST(NamedExamples, Callables) {
  const Matrix x = one_to_eight().to("cpu");
  expect(reduce<Row>(x, std::multiplies<>{}, 1.f).to_buffer() == Floats{5, 12, 21, 32});
  const auto digits = [](float total, float digit) { return 10 * total + digit; };
  expect(reduce_broadcast_to<Batch, Row>(x, digits, 9, Batch(2)).to_buffer() == Floats{91234, 95678, 91234, 95678});
  const auto odd = map(x, [](float value) { return std::fmod(value, 2) == 1 ? Maybe(value) : Maybe(); });
  expect(odd.to_buffer() == Maybes{1, {}, 3, {}, 5, {}, 7, {}});
  const auto skip = [](Maybe total, Maybe value) { return total.value_or(0) + value.value_or(0); };
  expect(reduce_to<Row>(odd, skip, 0).to_buffer() == Maybes{4, 12});
  const auto flags = Named<bool, Row>::from_buffer({false, true}).to("cpu");
  const auto chosen = zip_with(flags, odd, [](bool flag, Maybe value) { return flag && value ? 1 : 0; });
  expect(chosen.to_buffer() == std::vector{0, 0, 0, 0, 1, 0, 1, 0});
}

TEST(NamedExamples, GatherAndScatter) {
  const Matrix x = one_to_eight();
  const auto index = Places::from_buffer({3, 0}, Batch(2));
  const Named<float, Row, Batch> picked = gather<Col>(x, index);
  expect(picked.to_buffer() == Floats{4, 1, 8, 5});
  expect(gather<Col>(x, index * 8, IndexUnit::byte_offset).to_buffer() == picked.to_buffer());
  auto sparse = Named<Maybe, Col, Row>::uninit();
  scatter<Col>(sparse, picked, index);
  expect(sparse.to_buffer() == Maybes{1, 5, {}, {}, {}, {}, 4, 8});
  expect(sum<Row>(sparse).value_or(-1).to_buffer() == Floats{6, -1, -1, 12});
  expect(gather<Col>(x, Named<int>::full(2)).to_buffer() == Floats{3, 7});
  expect(gather<Batch>(picked, Places::from_buffer({1, 1, 0}, Batch(3))).to_buffer() == Floats{1, 1, 4, 5, 5, 8});
}

TEST(NamedExamples, ScatterReadsItsOperandsBeforeItWrites) {
  auto x = Places::from_buffer({1, 2, 0}, Batch(3));
  scatter<Batch>(x, x, x);
  expect(x.to_buffer() == std::vector{0, 1, 2});
  auto wide = Named<std::int64_t, Batch>::from_buffer({1, 2, 0}, Batch(3));
  scatter<Batch>(wide, wide, wide);
  expect(wide.to_buffer() == std::vector<std::int64_t>{0, 1, 2});
}

TEST(NamedExamples, Contraction) {
  const Tensor t = tensor({{1.f, 0.f}, {2.f, -1.f}});
  t.requires_grad_();
  const Named<float, Batch, Col> y = contract<Row>(Named<float, Batch, Row>{t}, one_to_eight());
  expect(y.to_buffer() == Floats{1, 2, 3, 4, -3, -2, -1, 0});
  expect(y.tensor().grad_fn().name() == "matmul");
  sum<Batch, Col>(y).backward();
  expect_elements(t.grad(), {10, 26, 10, 26});
}

TEST(NamedExamples, ASumOfNoProductsIsZeroAndDefined) {
  const auto none = Named<float, Batch>::zeros(Batch(0));
  expect(contract_to<Row>(none, Named<Maybe, Row>::from_buffer({INFINITY, {}})).to_buffer() == Maybes{0, 0});
}

}  // namespace
}  // namespace plait::test
