#pragma once

#include <cstdint>
#include <string>

namespace plait::io {

/// Appends the lowest `width` bytes of `value`.
inline void append_little_endian(std::string& bytes, std::uint64_t value, std::size_t width) {
  for (std::size_t i = 0; i < width; ++i) bytes += static_cast<char>(value >> 8 * i);
}

}  // namespace plait::io
