#pragma once

// Assertions as functions, which compile far faster than GoogleTest's macros.

#include <exception>
#include <initializer_list>
#include <string>
#include <typeinfo>

#include "support/environment.hpp"
#include "support/values.hpp"

namespace plait::test {

/// The caller's place in the source, as a default argument.
struct Here {
  Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
  const char* file;
  int line;
};

void fail_test(const std::string& message, Here here = {});
void expect(bool condition, Here here = {});

/// How `got` differs in dtype, shape or elements; empty if it does not. An integer `want` is wrapped into its dtype,
/// NaN equals NaN, and the two zeros are equal.
std::string difference(const Tensor& got, const Values& want);

void expect_values(const Tensor& got, const Values& want, Here here = {});
/// `elements` are in row-major order, and each is rounded to `got`'s dtype.
void expect_elements(const Tensor& got, const Reals& elements, Here here = {});
/// As `expect_elements`, with the error of two math functions.
void expect_close(const Tensor& got, const Reals& elements, Here here = {});
/// `count(shape)` copies of `element`.
void expect_filled(const Tensor& got, DType dtype, const Shape& shape, Real element, Here here = {});

void check_error(const std::exception& error, const std::type_info& wanted, std::initializer_list<const char*> words,
                 Here here = {});

}  // namespace plait::test

/// Expects exactly this class of error, with a message that holds each of the given strings. A GPU reports a bad index
/// only when its result is read, or the thread synchronises.
#define EXPECT_ERROR(Class, expression, ...)                                   \
  try {                                                                        \
    (void)(expression);                                                        \
    if (plait::test::on_gpu()) plait::synchronize(plait::test::test_device()); \
    plait::test::fail_test(#expression " threw no " #Class);                   \
  } catch (const std::exception& error) {                                      \
    plait::test::check_error(error, typeid(Class), {__VA_ARGS__});             \
  }                                                                            \
  static_assert(true)
