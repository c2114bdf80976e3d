#pragma once

#include <string>
#include <type_traits>

#include <fmt/format.h>

#include <plait/device.hpp>
#include <plait/dtype.hpp>
#include <plait/errors.hpp>
#include <plait/shape.hpp>

namespace plait {
namespace detail {

template <class T>
const T& printable(const T& value) {
  return value;
}
inline std::string printable(const Shape& shape) { return to_string(shape); }
inline std::string printable(const Dims& dims) { return to_string(Shape(dims.begin(), dims.end())); }
inline std::string printable(DType dtype) { return to_string(dtype); }
inline std::string printable(Device device) { return to_string(device); }

}  // namespace detail

/// Throws `E`. A message opens with the operation, then gives the offending values and, if there is one, the cure.
template <class E, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(
    fmt::format_string<decltype(detail::printable(std::declval<const Args&>()))...> message, const Args&... args) {
  throw E(fmt::format(message, detail::printable(args)...));
}

}  // namespace plait
