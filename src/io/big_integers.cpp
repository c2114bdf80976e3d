#include <algorithm>

#include "io/fault.hpp"
#include "io/pickle.hpp"

namespace plait::io {
namespace {

bool has_sign_bit(char byte) { return (byte & 0x80) != 0; }

void negate(std::string& bytes) {
  unsigned carry = 1;
  for (char& byte : bytes) {
    carry += static_cast<unsigned char>(~byte);
    byte = static_cast<char>(carry);
    carry >>= 8;
  }
}

}  // namespace

std::string decimal_of(std::string bytes) {
  constexpr std::uint64_t kGroup = 10'000'000'000'000'000;  // 16 digits, with room for a byte more
  const bool is_negative = !bytes.empty() && has_sign_bit(bytes.back());
  if (is_negative) negate(bytes);
  std::string digits;
  while (true) {
    std::uint64_t rest = 0;
    for (std::size_t i = bytes.size(); i-- > 0;) {
      rest = rest << 8 | static_cast<unsigned char>(bytes[i]);
      bytes[i] = static_cast<char>(rest / kGroup);
      rest %= kGroup;
    }
    bytes.erase(bytes.find_last_not_of('\0') + 1);
    if (bytes.empty()) return fmt::format("{}{}{}", is_negative ? "-" : "", rest, digits);
    digits.insert(0, fmt::format("{:016}", rest));
  }
}

std::string twos_complement_of(std::string_view decimal) {
  const bool is_negative = decimal.starts_with('-');
  std::string bytes(1, '\0');
  for (const char digit : decimal.substr(is_negative ? 1 : 0)) {
    if (digit < '0' || digit > '9') fail<ValueError>("save: '{}' is not an integer", excerpt(decimal));
    unsigned carry = digit - '0';
    for (char& byte : bytes) {
      carry += 10 * static_cast<unsigned char>(byte);
      byte = static_cast<char>(carry);
      carry >>= 8;
    }
    if (carry != 0 || has_sign_bit(bytes.back())) bytes += static_cast<char>(carry);
    if (bytes.size() > kLongestInteger) fail<ValueError>("save: an integer takes over {} bytes", kLongestInteger);
  }
  if (is_negative) negate(bytes);
  return bytes;
}

}  // namespace plait::io
