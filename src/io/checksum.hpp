#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace plait::io {

/// The CRC-32 of some bytes whose own is `before`, followed by `bytes`. Threads share the work.
std::uint32_t checksum_of(std::span<const char> bytes, std::uint32_t before = 0);
/// Throws Fault if there is an `expected` checksum, and `bytes` have another.
void check_checksum(std::span<const char> bytes, std::optional<std::uint32_t> expected);

}  // namespace plait::io
