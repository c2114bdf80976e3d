#include "support/expect.hpp"

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace plait::test {
namespace {

bool matches(DType dtype, Real got, Real want, Real error) {
  if (got == held(dtype, want)) return true;
  if (!is_floating_point(dtype)) return false;
  if (std::isnan(got) || std::isnan(want)) return std::isnan(got) && std::isnan(want);
  if (std::isinf(want)) return false;
  // Half precision is rounded from float32, and the reference's own result from long double.
  const Real first_rounding = std::fabs(want) * (element_size(dtype) == 2 ? FLT_EPSILON : LDBL_EPSILON);
  const DType arithmetic = dtype == float64 ? float64 : float32;
  Real slack = first_rounding + error * (dtype == float64 ? DBL_EPSILON : FLT_EPSILON);
  // Among subnormal numbers an ULP stops shrinking.
  if (error > 0) slack += math_ulps() * ulp(arithmetic, 0);
  return held(dtype, want - slack) <= got && got <= held(dtype, want + slack);
}

}  // namespace

void fail_test(const std::string& message, Here here) { ADD_FAILURE_AT(here.file, here.line) << message; }

void expect(bool condition, Here here) {
  if (!condition) fail_test("the condition is false", here);
}

std::string difference(const Tensor& got, const Values& want) {
  if (!got.defined()) return "got an undefined tensor";
  if (got.dtype() != want.dtype) return "got dtype " + to_string(got.dtype()) + ", not " + to_string(want.dtype);
  if (got.shape() != want.shape) return "got shape " + to_string(got.shape()) + ", not " + to_string(want.shape);
  const Reals elements = to_values(got).data;
  if (elements.size() != want.data.size()) return "got " + std::to_string(elements.size()) + " elements";
  std::ostringstream report;
  int reported = 0;
  for (std::size_t i = 0; i < elements.size() && reported < 4; ++i) {
    if (matches(want.dtype, elements[i], want.data[i], want.error.empty() ? 0 : want.error[i])) continue;
    const Real wanted = is_floating_point(want.dtype) ? want.data[i] : held(want.dtype, want.data[i]);
    report << std::setprecision(20) << (reported++ > 0 ? "; " : "") << "element " << i << " is " << elements[i]
           << ", not " << wanted;
  }
  return report.str();
}

void expect_values(const Tensor& got, const Values& want, Here here) {
  if (const std::string fault = difference(got, want); !fault.empty()) fail_test(fault, here);
}

void expect_elements(const Tensor& got, const Reals& elements, Here here) {
  // An integer dtype would truncate the expected numbers, and so hide that it is the wrong one.
  const Tensor compared = got.is_floating_point() ? got : got.to(got.dtype() == uint64 ? uint64 : int64);
  for (const Real element : elements)
    if (!got.is_floating_point() && held(compared.dtype(), element) != element)
      return fail_test("got dtype " + to_string(got.dtype()), here);
  expect_values(compared, {compared.dtype(), got.shape(), elements}, here);
}

void expect_close(const Tensor& got, const Reals& elements, Here here) {
  Values want{got.is_floating_point() ? got.dtype() : float32, got.shape()};
  for (const Real element : elements) want.push({element, 2 * math_ulps() * std::fabs(element)});
  expect_values(got, want, here);
}

void expect_filled(const Tensor& got, DType dtype, const Shape& shape, Real element, Here here) {
  expect_values(got, {dtype, shape, Reals(count(shape), element)}, here);
}

void check_error(const std::exception& error, const std::type_info& wanted, std::initializer_list<const char*> words,
                 Here here) {
  const std::string message = error.what();
  if (typeid(error) != wanted)
    fail_test(std::string("got ") + typeid(error).name() + ", not " + wanted.name() + ": " + message, here);
  for (const char* word : words)
    if (message.find(word) == std::string::npos) fail_test('"' + message + "\" lacks \"" + word + '"', here);
}

}  // namespace plait::test
