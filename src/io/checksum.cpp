#include "io/checksum.hpp"

#include <zlib.h>

#include <algorithm>
#include <vector>

#include "io/fault.hpp"
#include "runtime/threads.hpp"

namespace plait::io {

std::uint32_t checksum_of(std::span<const char> bytes, std::uint32_t before) {
  constexpr std::size_t kShare = std::size_t{128} << 10;
  const auto of_share = [&](std::size_t i, std::uint32_t start) -> std::uint32_t {
    return crc32(start, reinterpret_cast<const Bytef*>(&bytes[i * kShare]),
                 std::min(kShare, bytes.size() - i * kShare));
  };
  if (bytes.size() <= kShare) return bytes.empty() ? before : of_share(0, before);
  std::vector<std::uint32_t> shares((bytes.size() + kShare - 1) / kShare);
  parallel_for(shares.size(), [&](std::size_t i) { shares[i] = of_share(i, 0); });
  for (std::size_t i = 0; i < shares.size(); ++i)
    before = crc32_combine(before, shares[i], static_cast<z_off_t>(std::min(kShare, bytes.size() - i * kShare)));
  return before;
}

void check_checksum(std::span<const char> bytes, std::optional<std::uint32_t> expected) {
  if (expected && checksum_of(bytes) != *expected) fail<Fault>("it is damaged: a CRC does not match");
}

}  // namespace plait::io
