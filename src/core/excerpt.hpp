#pragma once

#include <string>
#include <string_view>

#include <fmt/format.h>

namespace plait {

/// Text from outside, made fit for a message: short, on one line, in UTF-8, and with no null to cut off what follows.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  const std::string quoted = fmt::format("{:?}", text.substr(0, kLongest));
  return quoted.substr(1, quoted.size() - 2) + (text.size() > kLongest ? "..." : "");
}

}  // namespace plait
