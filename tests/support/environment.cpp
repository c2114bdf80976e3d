#include "support/environment.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

namespace plait::test {
namespace {

std::string setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

}  // namespace

Device test_device() {
  static const Device device(setting("PLAIT_TEST_DEVICE", "cpu"));
  return device;
}

std::uint64_t seed_of(std::string_view label) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char c : label) hash = (hash ^ c) * 0x100000001b3;
  return hash ^ (hash >> 32);
}

bool is_sampled(std::string_view label) {
  static const int one_in = std::max(1, std::stoi(setting("PLAIT_TEST_SAMPLE", "1")));
  return seed_of(label) % one_in == 0;
}

double test_seconds(double usual) {
  const std::string seconds = setting("PLAIT_TEST_SECONDS", "");
  return seconds.empty() ? usual : std::stod(seconds);
}

}  // namespace plait::test
