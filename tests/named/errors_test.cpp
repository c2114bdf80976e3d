#include <gtest/gtest.h>

#include "named/axes.hpp"
#include "support/expect.hpp"

namespace plait::test {
namespace {

using Line = Named<float, Batch>;

TEST(NamedErrors, AWrongExtentNamesItsAxis) {
  Line one = Line::zeros(Batch(1));
  const Line three = Line::zeros(Batch(3));
  EXPECT_ERROR(ShapeError, three + one, "Batch", "3", "1");
  EXPECT_ERROR(ShapeError, one += three, "Batch", "3", "1");
  EXPECT_ERROR(ShapeError, three.clone().copy_from(one), "Batch", "3", "1");
  EXPECT_ERROR(ShapeError, contract<Batch>(three, one), "Batch", "3", "1");
  EXPECT_ERROR(ShapeError, zip_with(three, one, std::plus<>{}), "Batch", "3", "1");
  EXPECT_ERROR(ShapeError, gather<Row>(three * one_to_eight(), Places::zeros(Batch(1))), "Batch", "3", "1");
  EXPECT_ERROR(ShapeError, scatter<Batch>(one, three, Places::zeros(Batch(2))), "Batch", "3", "2");
  EXPECT_ERROR(ShapeError, Matrix(zeros({2, 5})), "Col", "4", "5");
  EXPECT_ERROR(ShapeError, Line::from_physical(zeros({2}), Batch(3)), "Batch", "2", "3");
  EXPECT_ERROR(ShapeError, Line::zeros(Batch(-1)), "Batch", "-1");
  EXPECT_ERROR(ShapeError, (transpose<Batch / 2, Batch % 2>(three)), "Batch", "3", "2");
  EXPECT_ERROR(ShapeError, (Named<float, Batch / 2, Batch % 2>(zeros({3}))), "Batch", "3", "2");
  EXPECT_ERROR(ShapeError, max<Batch>(Line::zeros(Batch(0))), "Batch", "0");
  EXPECT_ERROR(ShapeError, (reshape<Pick, Row, Col>(one, Pick(std::int64_t{1} << 62))), "Pick", "too many");
}

TEST(NamedErrors, AWrongSizeGivesBothCounts) {
  EXPECT_ERROR(ShapeError, Matrix::from_buffer({1, 2, 3}), "8", "3");
  EXPECT_ERROR(ShapeError, reshape<Batch>(one_to_eight(), Batch(7)), "8", "7");
  EXPECT_ERROR(ShapeError, transmute<pad(Batch, 3)>(one_to_eight(), Batch(8)), "8", "9");
}

TEST(NamedErrors, ABadPlaceNamesItsAxisAndWritesNothing) {
  auto x = transpose<Row, pad(Col, 3)>(one_to_eight());
  EXPECT_ERROR(IndexError, x.at(Row(0), Col(4)), "Col", "4");
  EXPECT_ERROR(IndexError, x.set(0, Row(-1), Col(0)), "Row", "-1");
  EXPECT_ERROR(IndexError, (tile<Col, Lane>(x, 3)), "Col", "3");
  EXPECT_ERROR(IndexError, (tile<Col, Lane>(x, -1)), "Col", "-1");
  EXPECT_ERROR(IndexError, gather<Col>(x, Places::full(-1, Batch(1))), "Col", "-1");
  const auto source = Named<float, Batch, Row>::zeros(Batch(2));
  EXPECT_ERROR(IndexError, scatter<Col>(x, source, Places::from_buffer({0, 4}, Batch(2))), "Col", "4");
  EXPECT_ERROR(IndexError, scatter<Col>(x, source, Places::from_buffer({0, 12}, Batch(2)), IndexUnit::byte_offset),
               "Col", "12");
  expect(x.to_vector() == one_to_eight().to_vector());
}

TEST(NamedErrors, ATensorIsNeverConverted) {
  EXPECT_ERROR(DimensionError, Matrix(zeros({8})), "2", "[8]");
  EXPECT_ERROR(DimensionError, Matrix::from_physical(zeros({8})), "2", "[8]");
  EXPECT_ERROR(TypeError, Matrix(zeros({2, 4}, {.dtype = int32})), "int32", "float32");
}

TEST(NamedErrors, UndefinedElementsHaveNoValue) {
  EXPECT_ERROR(StorageError, (Named<Maybe, Row>::from_buffer({1, {}}).value()), "1 of the 2");
}

TEST(NamedErrors, ACallableHasNoGradient) {
  const Matrix x = one_to_eight().to("cpu").requires_grad_();
  EXPECT_ERROR(AutogradError, map(x, std::negate<>{}), "detach");
  EXPECT_ERROR(AutogradError, zip_with(x.detach(), x, std::plus<>{}), "detach");
  EXPECT_ERROR(AutogradError, reduce<Row>(x, std::plus<>{}, 0), "detach");
  const NoGrad guard;
  expect(map(x, std::negate<>{}).at(Row(0), Col(1)) == -2);
}

TEST(NamedErrors, ARefusedWriteLeavesTheMask) {
  auto x = Named<Maybe, Row>::zeros();
  EXPECT_ERROR(ShapeError, scatter<Row>(x, Named<Maybe, Batch>::uninit(Batch(2)), Places::zeros(Batch(1))), "Batch");
  expect(x.to_vector() == Maybes{0, 0});
}

TEST(NamedErrors, DevicesDoNotMix) {
  if (!on_gpu()) GTEST_SKIP() << "needs PLAIT_TEST_DEVICE";
  Matrix far = one_to_eight();
  const Matrix near = far.to("cpu");
  EXPECT_ERROR(DeviceError, far.data(), "cpu");
  EXPECT_ERROR(DeviceError, map(far, std::negate<>{}), "CPU");
  EXPECT_ERROR(DeviceError, (far + sum<Row, Col>(near)), "cpu");
  EXPECT_ERROR(DeviceError, far.copy_from(near), "cpu");
  EXPECT_ERROR(DeviceError, gather<Col>(far, Places::zeros(Batch(1)).to("cpu")), "cpu");
}

}  // namespace
}  // namespace plait::test
